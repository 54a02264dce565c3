/* perftest names an RDMA port and a GID. A spec names devices and an IP address. */
#include "compat/perftest.h"

#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>

struct device perftest_rdma_port(const char *name, unsigned port)
{
	struct devices ports = devices_read_ports();
	struct device found = { 0 };

	list_for_each(device, ports) {
		name = name || device->is_internal ? name : device->name;
		if (name && !strcmp(device->name, name) && device->port == port)
			found = *device;
	}
	free(ports.each);
	return found;
}

static bool uses_sockets(const struct spec *spec)
{
	return provider_of(spec->provider)->medium == MEDIUM_SOCKETS;
}

static struct address ipv6_of_interface(const char *interface)
{
	struct address best = { 0 };
	struct ifaddrs *all;

	if (getifaddrs(&all))
		return best;
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		struct address address = address_from_socket(each->ifa_addr);

		if (address.family == AF_INET6 && !strcmp(each->ifa_name, interface) &&
		    (!best.family || address_is_link_local(&best)))
			best = address;
	}
	freeifaddrs(all);
	return best;
}

/* An InfiniBand port's first GID stands for no IP address, and is the one in use anyway. */
static int address_of_gid(const struct device *port, int index, struct address *address,
			  struct error *err)
{
	const struct address unused = address_parse("::");

	if (!port->port)
		return error_unsupported(err, "-x: only an RDMA device has GIDs; leave it out, or "
					      "give --source_ip");
	if (!strcmp(port->link_layer, "InfiniBand"))
		return index ? error_unsupported(err, "-x: on InfiniBand, libfabric uses GID 0")
			     : 0;
	*address = address_parse(device_gid_at(port, index).text.s);
	if (!address->family || address_equal(address, &unused))
		return error_unsupported(err, "-x: %s port %u has no GID %d; see ibv_devinfo -v",
					 port->name, port->port, index);
	return 0;
}

/* `*address` stays as it is unless the flags choose one. */
static int choose_address(const struct flags *flags, const struct device *port,
			  const char *interface, struct address *address, struct error *err)
{
	bool wants_ipv6 = flag_given(flags, FLAG_IPV6);
	const struct address named = *address;

	if (flag_given(flags, FLAG_GID) &&
	    address_of_gid(port, (int)flag_count(flags, FLAG_GID), address, err))
		return -1;
	if (named.family && !address_equal(&named, address))
		return error_usage(err, "-x stands for %s, but --source_ip is %s",
				   address_text(address).s, address_text(&named).s);
	if (wants_ipv6 && address->family == AF_INET)
		return error_usage(err, "--ipv6: %s is not an IPv6 address",
				   address_text(address).s);
	if (!wants_ipv6 || address->family || !*interface)
		return 0;
	*address = ipv6_of_interface(interface);
	return address->family
		       ? 0
		       : error_unsupported(err, "--ipv6: %s has no IPv6 address", interface);
}

/* Adds one device to the spec. `name` is "" if the user gave none. */
static int add_rail(const struct flags *flags, const char *name, unsigned number, struct spec *spec,
		    struct error *err)
{
	bool is_dual = flag_given(flags, FLAG_DUAL_PORT);
	bool needs_device = *name || is_dual || number > 1 || flag_given(flags, FLAG_GID) ||
			    (flag_given(flags, FLAG_IPV6) && !uses_sockets(spec));
	struct device port = needs_device ? perftest_rdma_port(*name ? name : NULL, number)
					  : (struct device){ 0 };
	struct address address = address_parse(spec->source);
	struct text item = text_format("%s", name);

	if (!port.port && number > 1)
		return error_unsupported(err, "%s: %s has no port %u", is_dual ? "-O" : "-i",
					 *name ? name : "the first RDMA device", number);
	if (choose_address(flags, &port, port.port ? port.interface : name, &address, err))
		return -1;
	if (port.port)
		item = uses_sockets(spec) && *port.interface ? text_format("%s", port.interface)
							     : text_format("%s:%u", port.name,
									   port.port);
	if (is_dual && address.family)
		item = address_text(&address);
	else if (address.family)
		TEXT_COPY(spec->source, address_text(&address).s);
	else if (!*item.s && flag_given(flags, FLAG_IPV6))
		item = text_format("::/0");
	TEXT_APPEND(spec->domain, "%s%s", *spec->domain ? "," : "", item.s);
	return 0;
}

int perftest_place(const struct flags *flags, struct spec *spec, struct error *err)
{
	const char *list = flag_given(flags, FLAG_DEVICE) ? flags->each[FLAG_DEVICE].text : "";
	unsigned number = (unsigned)flag_count(flags, FLAG_IB_PORT);
	bool is_dual = flag_given(flags, FLAG_DUAL_PORT);
	struct text first = { "" }, second;

	if (spec_rails(spec) > (is_dual ? 2 : 1) || spec_takes_all_ports(spec))
		return error_usage(err, "-d takes one device, or two with -O");
	*spec->domain = '\0';
	text_list_next(&list, &first);
	if (add_rail(flags, first.s, number, spec, err))
		return -1;
	if (!is_dual)
		return 0;
	if (text_list_next(&list, &second))
		return add_rail(flags, second.s, number, spec, err);
	return add_rail(flags, first.s, number + 1, spec, err);
}

int perftest_confine(const struct flags *flags, struct error *err)
{
	enum flag flag = flag_given(flags, FLAG_PIN_CORES) ? FLAG_PIN_CORES : FLAG_NUMA_NODE;
	const char *text = flags->each[flag].text;

	if (!text ||
	    !(flag == FLAG_PIN_CORES ? cpu_confine(text, err)
				     : cpu_confine_to_node((unsigned)flag_count(flags, flag), err)))
		return 0;
	error_prefix(err, "%s '%.80s': ", flag_name(flag).s, text);
	return -1;
}
