#include "host/device.h"

#include <ctype.h>
#include <glob.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/system.h"

#define RDMA "/sys/class/infiniband"
#define SLINGSHOT "/sys/class/cxi"
#define CONNECTX_7 "0x1021"

enum { GIDS_MAX = 256 };

static struct text first_match(const char *pattern)
{
	struct text path = { "" };
	glob_t found;

	if (!glob(pattern, 0, NULL, &found)) {
		TEXT_COPY(path.s, found.gl_pathv[0]);
		globfree(&found);
	}
	return path;
}

/*
 * A function's folder lies in those of the bridges above it. Behind a switch, the last three are
 * a port that leads to the switch, its upstream port, and one of its downstream ports.
 */
static struct text pcie_switch_above(const char *function)
{
	char *path = realpath(function, NULL), *slash;
	struct text name = { "" };
	int level = 0;

	for (; path && level < 4 && (slash = strrchr(path, '/')); level++) {
		if (level && (strncmp(slash, "/pci", 4) == 0 || !strchr(slash, ':')))
			break;
		if (level == 2)
			TEXT_COPY(name.s, slash + 1);
		*slash = '\0';
	}
	free(path);
	return level == 4 ? name : (struct text){ "" };
}

static void read_bus_facts(struct device *device, const char *class)
{
	struct text bus = text_format("%s/%s/device", class, device->name);
	struct text numa_node = system_read("%s/numa_node", bus.s);

	device->bus_id = bus_id_parse(system_link_name("%s", bus.s).s);
	TEXT_COPY(device->pcie, pcie_link(bus.s).s);
	TEXT_COPY(device->driver, system_link_name("%s/driver", bus.s).s);
	TEXT_COPY(device->pcie_switch, pcie_switch_above(bus.s).s);
	device->numa_node =
		isdigit((unsigned char)*numa_node.s) ? strtoul(numa_node.s, NULL, 10) + 1 : 0;
	system_read_bytes(bus.s, "local_cpulist", device->local_cpus, sizeof(device->local_cpus));
	device->local_cpus[strcspn(device->local_cpus, "\n")] = '\0';
}

static struct text port_fact(const struct device *device, const char *file)
{
	return system_read(RDMA "/%s/ports/%u/%s", device->name, device->port, file);
}

/* "4: ACTIVE" becomes "active". */
static struct text state_word(struct text raw)
{
	const char *space = strchr(raw.s, ' ');
	struct text word = text_format("%s", space ? space + 1 : raw.s);

	text_lower(word.s);
	return word;
}

/* On InfiniBand the GID table names no interface; IPoIB's are listed under the adapter. */
static struct text port_interface(const struct device *device)
{
	struct text name = port_fact(device, "gid_attrs/ndevs/0");
	glob_t found;

	if (*name.s || glob(text_format(RDMA "/%s/device/net/*", device->name).s, 0, NULL, &found))
		return name;
	for (size_t i = 0; i < found.gl_pathc && !*name.s; i++)
		if (strtoul(system_read("%s/dev_port", found.gl_pathv[i]).s, NULL, 10) + 1 ==
		    device->port)
			name = text_format("%s", basename(found.gl_pathv[i]));
	globfree(&found);
	return name;
}

/* InfiniBand's rates count the line code up to QDR (8b/10b), and part of it at FDR (64b/66b). */
static double infiniband_data_rate(const char *rate)
{
	double nominal = strtod(rate, NULL) * 1e9 / 8;

	if (strstr(rate, "SDR)") || strstr(rate, "DDR)") || strstr(rate, "QDR)"))
		return nominal * 8 / 10;
	return strstr(rate, "FDR)") ? nominal * (14.0625 / 14) * 64 / 66 : 0;
}

static struct device rdma_port(const char *port_folder)
{
	const char *name = port_folder + strlen(RDMA "/");
	struct device device = { .port = (unsigned)strtoul(basename(port_folder), NULL, 10) };

	TEXT_APPEND(device.name, "%.*s", (int)strcspn(name, "/"), name);
	device.has_siblings = *system_read(RDMA "/%s/ports/2/state", device.name).s;
	TEXT_COPY(device.state, state_word(port_fact(&device, "state")).s);
	device.active = !strcmp(device.state, "active");
	TEXT_COPY(device.interface, port_interface(&device).s);
	TEXT_COPY(device.firmware, system_read(RDMA "/%s/fw_ver", device.name).s);
	TEXT_COPY(device.guid, system_read(RDMA "/%s/node_guid", device.name).s);
	read_bus_facts(&device, RDMA);
	TEXT_COPY(device.link_layer, port_fact(&device, "link_layer").s);
	if (!strcmp(device.link_layer, "Unknown"))
		TEXT_COPY(device.link_layer, strcmp(device.driver, "efa") ? "" : "EFA");

	/* Other link layers borrow InfiniBand's names: 40 Gbit/s Ethernet is "4X QDR". */
	struct text rate = port_fact(&device, "rate");

	device.bytes_per_s = strtod(rate.s, NULL) * 1e9 / 8;
	if (device_is_infiniband(&device))
		device.data_bytes_per_s = infiniband_data_rate(rate.s);

	/*
	 * On Ethernet the links have the true rate. The port reports one member's on a bond, and
	 * 40 Gbit/s in a link mode that the kernel does not know.
	 */
	if (device_is_roce(&device))
		device.links = links_under(device.interface, *device.bus_id.s ? device.name : "");

	/* A container's own interface may have the name of the adapter's, which it hides. */
	if (*device.bus_id.s && device.links.are_stacked)
		device.links = (struct links){ 0 };
	if (device.links.bytes_per_s > 0)
		device.bytes_per_s = device.links.bytes_per_s;
	return device;
}

/* The link is its interface's, which a container may hide. libfabric then has the last word. */
static struct device slingshot_port(const char *folder)
{
	struct text net = first_match(text_format("%s/device/net/*", folder).s);
	struct text state = system_read("%s/operstate", net.s);
	struct device device = { .port = 1, .link_layer = "Slingshot" };

	TEXT_COPY(device.name, basename(folder));
	TEXT_COPY(device.interface, basename(net.s));
	device.active = !*net.s || !strcmp(state.s, "up") ||
			(!strcmp(state.s, "unknown") && *system_read("%s/carrier", net.s).s == '1');
	if (*net.s)
		TEXT_COPY(device.state, device.active ? "active" : "down");
	device.bytes_per_s = MAX(strtod(system_read("%s/speed", net.s).s, NULL), 0) * 1e6 / 8;
	read_bus_facts(&device, SLINGSHOT);
	return device;
}

static int in_natural_order(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static void add_ports(struct devices *ports, const char *pattern,
		      struct device (*read_port)(const char *folder))
{
	glob_t found;

	if (glob(pattern, GLOB_NOSORT, NULL, &found))
		return;
	qsort(found.gl_pathv, found.gl_pathc, sizeof(*found.gl_pathv), in_natural_order);
	for (size_t i = 0; i < found.gl_pathc; i++)
		*LIST_ADD(*ports) = read_port(found.gl_pathv[i]);
	globfree(&found);
}

/* Whether two ports are of physical functions of one card. */
static bool share_a_card(const struct device *a, const struct device *b)
{
	return *a->bus_id.s && !strncmp(a->bus_id.s, b->bus_id.s, strcspn(a->bus_id.s, ".")) &&
	       !*system_link_name(RDMA "/%s/device/physfn", b->name).s &&
	       !strcmp(system_read(RDMA "/%s/sys_image_guid", a->name).s,
		       system_read(RDMA "/%s/sys_image_guid", b->name).s);
}

/*
 * HGX B200 and B300 boards reach their NVSwitches through a ConnectX-7 at 100 Gbit/s. Its product
 * data says so, but only root can read that. No other card has four InfiniBand functions.
 */
static bool manages_nvswitches(const struct device *port, const struct devices *ports)
{
	if (!device_is_infiniband(port) || port->has_siblings || port->bytes_per_s > 100e9 / 8)
		return false;
	struct text function = text_format(RDMA "/%s/device", port->name);
	struct text model = system_read("%s/device", function.s);
	size_t functions = 0;
	char data[1024];

	if (*model.s && strcmp(model.s, CONNECTX_7) != 0)
		return false;
	list_for_each(other, *ports)
		functions += device_is_infiniband(other) && share_a_card(port, other);
	return functions >= 4 ||
	       memmem(data, system_read_bytes(function.s, "vpd", data, sizeof(data)), "SW_MNG", 6);
}

/* A multi-plane adapter has a second device, smiN, only for the subnet manager's packets. */
static bool is_for_subnet_manager(const struct device *port)
{
	return !strncmp(port->name, "smi", 3) && isdigit((unsigned char)port->name[3]);
}

/* In switchdev mode, each port after the uplink's stands for a function of this host. */
static bool is_representor(const struct device *port)
{
	if (!device_is_roce(port) || port->port == 1 || strncmp(port->driver, "mlx5", 4) != 0)
		return false;
	return !*port->interface ||
	       strstr(system_read("%s/phys_port_name", link_folder(port->interface).s).s, "pf");
}

struct devices devices_read_ports(void)
{
	struct devices ports = { 0 };

	add_ports(&ports, RDMA "/*/ports/[1-9]*", rdma_port);
	add_ports(&ports, SLINGSHOT "/cxi*", slingshot_port);
	list_for_each(port, ports)
		port->is_internal = is_for_subnet_manager(port) || is_representor(port) ||
				    manages_nvswitches(port, &ports);
	return ports;
}

struct text device_port_name(const struct device *device)
{
	return device->has_siblings ? text_format("%s:%u", device->name, device->port)
				    : text_format("%s", device->name);
}

bool device_is_on(const struct device *device, const struct device *port)
{
	if (!device->port)
		return *device->name && !strcmp(device->name, port->interface);
	return device->port == port->port && !strcmp(device->name, port->name);
}

bool device_is_infiniband(const struct device *device)
{
	return !strcmp(device->link_layer, "InfiniBand");
}

bool device_is_roce(const struct device *device)
{
	return device->port && !strcmp(device->link_layer, "Ethernet");
}

static const char *link_layer_name(unsigned hardware_type)
{
	switch (hardware_type) {
	case ARPHRD_ETHER:
		return "Ethernet";
	case ARPHRD_INFINIBAND:
		return "IPoIB";
	case ARPHRD_LOOPBACK:
		return "loopback";
	default:
		return "";
	}
}

static void ask_ethtool(int fd, struct ifreq *request, struct device *device)
{
	struct ethtool_cmd link = { .cmd = ETHTOOL_GSET };
	struct ethtool_drvinfo driver = { .cmd = ETHTOOL_GDRVINFO };

	request->ifr_data = (void *)&link;
	if (!ioctl(fd, SIOCETHTOOL, request) && ethtool_cmd_speed(&link) != (uint32_t)SPEED_UNKNOWN)
		device->bytes_per_s = ethtool_cmd_speed(&link) * 1e6 / 8;
	request->ifr_data = (void *)&driver;
	if (!ioctl(fd, SIOCETHTOOL, request)) {
		TEXT_COPY(device->driver, driver.driver);
		TEXT_COPY(device->firmware, driver.fw_version);
	}
}

/* An IPoIB interface reports the nominal rate of the port under it. */
static double ipoib_data_rate(const char *interface)
{
	struct text net = text_format("/sys/class/net/%s", interface);
	struct text adapter = first_match(text_format("%s/device/infiniband/*", net.s).s);
	unsigned long port = strtoul(system_read("%s/dev_port", net.s).s, NULL, 10) + 1;

	return infiniband_data_rate(system_read("%s/ports/%lu/rate", adapter.s, port).s);
}

/* What /sys says lies under an interface counts only if this namespace has it too. */
static void find_links(struct device *device)
{
	struct links links = links_under(device->name, "");
	struct text first = text_format("%.*s", (int)strcspn(links.names, ","), links.names);
	bool is_own = !strcmp(first.s, device->name);

	device->links = (struct links){ .count = 1, .are_blind = is_own && links.are_blind };
	TEXT_COPY(device->links.names, device->name);
	if (!is_own && if_nametoindex(first.s))
		device->links = links;
	if (device->links.bytes_per_s > 0)
		device->bytes_per_s = device->links.bytes_per_s;
}

/* By ioctl where possible: /sys may show the interfaces of another network namespace. */
struct device device_of_interface(const char *interface)
{
	struct device device = { 0 };
	struct ifreq request = { 0 };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	TEXT_COPY(request.ifr_name, interface);
	if (fd >= 0 && !ioctl(fd, SIOCGIFFLAGS, &request)) {
		TEXT_COPY(device.name, interface);
		TEXT_COPY(device.interface, interface);
		device.active = request.ifr_flags & IFF_UP;
		TEXT_COPY(device.state, request.ifr_flags & IFF_RUNNING ? "up"
					: device.active			? "no carrier"
									: "down");
		if (!ioctl(fd, SIOCGIFMTU, &request))
			device.mtu = (unsigned)request.ifr_mtu;
		if (!ioctl(fd, SIOCGIFHWADDR, &request))
			TEXT_COPY(device.link_layer, link_layer_name(request.ifr_hwaddr.sa_family));
		read_bus_facts(&device, "/sys/class/net");
		ask_ethtool(fd, &request, &device);
		find_links(&device);
		if (!strcmp(device.link_layer, "IPoIB"))
			device.data_bytes_per_s = ipoib_data_rate(interface);
	}
	if (fd >= 0)
		close(fd);
	return device;
}

struct devices devices_read_interfaces(void)
{
	struct if_nameindex *names = if_nameindex();
	struct devices interfaces = { 0 };

	if (!names)
		return interfaces;
	for (const struct if_nameindex *name = names; name->if_name; name++)
		*LIST_ADD(interfaces) = device_of_interface(name->if_name);
	if_freenameindex(names);
	return interfaces;
}

struct gid device_gid_at(const struct device *device, int index)
{
	struct text text = port_fact(device, text_format("gids/%d", index).s);

	return (struct gid){ *text.s ? index : -1, text };
}

struct gid device_gid(const struct device *device, const struct address *address)
{
	struct gid found = { .index = -1 };

	if (device_is_infiniband(device))
		return device_gid_at(device, 0);
	for (int index = 0; index < GIDS_MAX; index++) {
		struct gid gid = device_gid_at(device, index);
		struct address held = address_parse(gid.text.s);

		if (gid.index < 0)
			break;
		if (!address_equal(&held, address))
			continue;
		/* An address has a GID for each RoCE version, and connections use the second. */
		found = gid;
		if (strstr(port_fact(device, text_format("gid_attrs/types/%d", index).s).s, "v2"))
			break;
	}
	return found;
}
