#include "base/device.h"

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

enum { GIDS_MAX = 256 };

static void read_bus_facts(struct device *device, const char *class)
{
	struct text bus = text_format("%s/%s/device", class, device->name);
	struct text speed = system_read("%s/current_link_speed", bus.s);

	if (*speed.s)
		TEXT_APPEND(device->pcie, "%s x%s", speed.s,
			    system_read("%s/current_link_width", bus.s).s);
	TEXT_COPY(device->driver, system_link_name("%s/driver", bus.s).s);
	TEXT_COPY(device->local_cpus, system_read("%s/local_cpulist", bus.s).s);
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

	for (char *c = word.s; *c; c++)
		*c = (char)tolower((unsigned char)*c);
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

static struct device rdma_port(const char *port_folder)
{
	const char *name = port_folder + strlen(RDMA "/");
	struct device device = { .port = (unsigned)strtoul(basename(port_folder), NULL, 10) };

	TEXT_APPEND(device.name, "%.*s", (int)strcspn(name, "/"), name);
	TEXT_COPY(device.state, state_word(port_fact(&device, "state")).s);
	device.active = !strcmp(device.state, "active");
	TEXT_COPY(device.link_layer, port_fact(&device, "link_layer").s);
	device.bytes_per_s = strtod(port_fact(&device, "rate").s, NULL) * 1e9 / 8;
	TEXT_COPY(device.interface, port_interface(&device).s);
	TEXT_COPY(device.firmware, system_read(RDMA "/%s/fw_ver", device.name).s);
	TEXT_COPY(device.guid, system_read(RDMA "/%s/node_guid", device.name).s);
	read_bus_facts(&device, RDMA);
	return device;
}

size_t device_list_rdma(struct device *devices, size_t capacity)
{
	glob_t found;
	size_t count = 0;

	if (glob(RDMA "/*/ports/[1-9]*", 0, NULL, &found))
		return 0;
	for (; count < MIN(found.gl_pathc, capacity); count++)
		devices[count] = rdma_port(found.gl_pathv[count]);
	globfree(&found);
	return count;
}

bool device_has_other_fabric(void)
{
	return !access("/sys/class/cxi/cxi0", F_OK);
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
	}
	if (fd >= 0)
		close(fd);
	return device;
}

size_t device_list_interfaces(struct device *devices, size_t capacity)
{
	struct if_nameindex *names = if_nameindex();
	size_t count = 0;

	if (!names)
		return 0;
	for (; count < capacity && names[count].if_name; count++)
		devices[count] = device_of_interface(names[count].if_name);
	if_freenameindex(names);
	return count;
}

struct gid device_gid_at(const struct device *device, int index)
{
	struct text text = port_fact(device, text_format("gids/%d", index).s);

	return (struct gid){ *text.s ? index : -1, text };
}

struct gid device_gid(const struct device *device, const struct address *address)
{
	struct gid found = { .index = -1 };

	if (!strcmp(device->link_layer, "InfiniBand"))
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
