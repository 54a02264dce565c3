#include "fabric/match.h"

#include <string.h>

#include "fabric/entry.h"
#include "fabric/verbs.h"

/* Providers name a domain after its device, some with a suffix: "mlx5_0-dgram". */
static bool domain_is_on(const char *domain, const struct device *device)
{
	size_t length = strlen(device->name);

	return !strncmp(domain, device->name, length) && (!domain[length] || domain[length] == '-');
}

/* libfabric lists an address for each GID, and puts the port's number in its scope. */
static unsigned port_number(const struct fi_info *info)
{
	const struct gid_address *address = info->src_addr;

	return info->addr_format == FI_SOCKADDR_IB && info->src_addrlen >= sizeof(*address)
		       ? (unsigned)address->scope
		       : 0;
}

/* `number` is 0, and `interface` is empty, where they are not known. */
static const struct device *find_port(const struct devices *ports, const char *domain,
				      unsigned number, const char *interface)
{
	const struct device *best = NULL;

	for (size_t i = 0; i < ports->count; i++) {
		const struct device *port = &ports->each[i];

		if (!domain_is_on(domain, port))
			continue;
		if (port->port == number || (*interface && !strcmp(port->interface, interface)))
			return port;
		if (!best || (port->active && !best->active))
			best = port;
	}
	return best;
}

static bool is_ip(uint32_t format)
{
	return format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6;
}

struct device match_device(const struct fi_info *info, const struct devices *ports,
			   struct address *address)
{
	*address = address_from_socket(is_ip(info->addr_format) ? info->src_addr : NULL);

	struct text name = entry_device_name(info);
	struct text interface = address_interface(address);
	const struct device *port = find_port(ports, name.s, port_number(info), interface.s);
	struct device device =
		port ? *port : device_of_interface(*interface.s ? interface.s : name.s);

	if (*interface.s)
		TEXT_COPY(device.interface, interface.s); /* it may be a VLAN on the port's own */
	else if (!is_ip(info->addr_format) && info->addr_format != FI_SOCKADDR_IB)
		*address = address_of_interface(device.interface);
	return device;
}

/* libfabric gives every port of a device the MTU of the first that is active. */
unsigned match_port_mtu(const struct fi_info *info, const struct devices *ports,
			const struct device *port)
{
	if (!device_is_on(port, find_port(ports, entry_device_name(info).s, 0, "")))
		return verbs_port_mtu(port);
	return info->nic && info->nic->link_attr ? (unsigned)info->nic->link_attr->mtu : 0;
}

bool match_lacks_ipoib(const struct fi_info *info, const struct device *device)
{
	return info->addr_format == FI_SOCKADDR_IB && device_is_infiniband(device) &&
	       entry_has_fault(info, FAULT_NO_GID);
}

bool match_is_usable(const struct spec *spec, const struct fi_info *info,
		     const struct device *device)
{
	/* RoCE ports are listed by GID too, but the kernel resolves one only on InfiniBand. */
	bool is_reachable = is_ip(info->addr_format) ||
			    (device_is_infiniband(device) && !match_lacks_ipoib(info, device));

	if (device->is_internal && !*spec->domain)
		return false;
	return !device->port || (device->active && (is_reachable || !entry_connects_by_cm(info)));
}

static bool names(const char *item, const char *domain, const struct device *device,
		  const struct address *address)
{
	struct address subnet = address_parse(item);

	if (subnet.family)
		return address_in_subnet(address, &subnet);
	return !*item || !strcmp(item, domain) || !strcmp(item, device->name) ||
	       !strcmp(item, device->interface) ||
	       (device->port && !strcmp(item, text_format("%s:%u", device->name, device->port).s));
}

uint32_t match_rails(const char *list, const char *domain, const struct device *device,
		     const struct address *address)
{
	uint32_t rails = 0;
	struct text item;

	for (unsigned rail = 0; text_list_next(&list, &item); rail++)
		rails |= (uint32_t)names(item.s, domain, device, address) << rail;
	return rails;
}

uint32_t match_exclusions(const struct spec *spec, const struct device *port)
{
	struct address address = { 0 };

	if (!*spec->excluded)
		return 0;
	if (port->active)
		address = address_of_interface(port->interface);
	return match_rails(spec->excluded, "", port, &address);
}

/* With no provider named, all the ports must be for the same one. */
static int check_one_provider(const struct device *a, const struct device *b, struct error *err)
{
	if (provider_for_port(a) == provider_for_port(b))
		return 0;
	return error_unsupported(err, "-d all: %s is for %s, and %s for %s; choose one with -p",
				 a->name, provider_for_port(a)->name, b->name,
				 provider_for_port(b)->name);
}

int match_all_ports(struct spec *spec, const struct devices *ports, struct error *err)
{
	const char *provider = provider_named(spec);
	bool is_one = *provider && !strchr(provider, ',');
	const struct device *first = NULL;
	size_t active = 0;

	*spec->domain = '\0';
	list_for_each(port, *ports) {
		bool is_wanted = device_can_be_rail(port) && !match_exclusions(spec, port);

		active += is_wanted;
		if (!is_wanted || (is_one && !provider_drives(provider, port)))
			continue;
		first = first ? first : port;
		if (!is_one && check_one_provider(first, port, err))
			return -1;
		text_list_add(spec->domain, sizeof(spec->domain),
			      provider_has_adapter(provider) ? device_port_name(port).s
							     : port->interface);
	}
	if (!active)
		return error_unsupported(
			err, "-d all: this host has no active RDMA port%s; see fabperf info",
			*spec->excluded ? " that is not left out" : "");
	if (!first)
		return error_unsupported(err, "-d all: %s runs on none of this host's RDMA ports",
					 provider);
	if (strlen(spec->domain) + 1 == sizeof(spec->domain))
		return error_unsupported(err,
					 "-d all: %zu ports are too many for one test; name "
					 "some with -d",
					 active);
	return 0;
}
