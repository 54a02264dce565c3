#include "fabric/match.h"

#include <string.h>

#include "fabric/entry.h"

void rdma_ports_read(struct rdma_ports *ports)
{
	ports->count = device_list_rdma(ports->each, DEVICES_MAX);
}

/* Providers name a domain after its device, some with a suffix: "mlx5_0-dgram". */
static bool domain_is_on(const char *domain, const struct device *device)
{
	size_t length = strlen(device->name);

	return !strncmp(domain, device->name, length) && (!domain[length] || domain[length] == '-');
}

static const struct device *find_port(const struct rdma_ports *ports, const char *domain,
				      const char *interface)
{
	const struct device *best = NULL;

	for (size_t i = 0; i < ports->count; i++) {
		const struct device *port = &ports->each[i];

		if (!domain_is_on(domain, port))
			continue;
		if (*interface && !strcmp(port->interface, interface))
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

struct device match_device(const struct fi_info *info, const struct rdma_ports *ports,
			   struct address *address)
{
	*address = address_from_socket(is_ip(info->addr_format) ? info->src_addr : NULL);

	struct text name = entry_device_name(info);
	struct text interface = address_interface(address);
	const struct device *port = find_port(ports, name.s, interface.s);
	struct device device = port ? *port : device_of_interface(interface.s);

	if (!port)
		return device;
	if (*interface.s)
		TEXT_COPY(device.interface, interface.s); /* it may be a VLAN on the port's own */
	else
		*address = address_of_interface(device.interface);
	if (info->nic && info->nic->link_attr)
		device.mtu = (unsigned)info->nic->link_attr->mtu;
	return device;
}

bool match_is_usable(const struct fi_info *info, const struct device *device)
{
	bool connects = entry_provider(info)->needs_ip && info->ep_attr->type != FI_EP_DGRAM;

	return !device->port || (device->active && (is_ip(info->addr_format) || !connects));
}

static bool names(const char *item, const char *domain, const struct device *device,
		  const struct address *address)
{
	struct address subnet = address_parse(item);

	if (subnet.family)
		return address_in_subnet(address, &subnet);
	return !*item || !strcmp(item, domain) || !strcmp(item, device->name) ||
	       !strcmp(item, device->interface) ||
	       !strcmp(item, text_format("%s:%u", device->name, device->port).s);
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
