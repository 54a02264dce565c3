/* The adapters that a mode finds in sysfs: their fi_info's nic, and their byte counters. */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/file.h>
#include <unistd.h>

#include "strict.h"

#define CARRIER "device/net/*/carrier"

static struct adapter adapters[ADAPTERS_MAX];
static size_t found_count;

/* The one file under the adapter's folder that the pattern names. Empty if there is none. */
static void find_file(const struct adapter *adapter, const char *pattern, char path[PATH_MAX])
{
	glob_t found;

	snprintf(path, PATH_MAX, "%s/%s/%s", mode.adapters.class, adapter->name, pattern);
	bool exists = !glob(path, 0, NULL, &found);

	if (!exists || !realpath(found.gl_pathv[0], path))
		*path = '\0';
	globfree(&found);
}

/* The number that a file starts with, or 0. */
static uint64_t read_number(int file)
{
	char text[64] = "";

	return pread(file, text, sizeof(text) - 1, 0) > 0 ? strtoull(text, NULL, 10) : 0;
}

static int open_file(const struct adapter *adapter, const char *pattern, int flags)
{
	char path[PATH_MAX];

	find_file(adapter, pattern, path);
	return open(path, flags | O_CLOEXEC);
}

static uint64_t read_fact(const struct adapter *adapter, const char *pattern)
{
	int file = open_file(adapter, pattern, O_RDONLY);

	if (file < 0)
		return 0;
	uint64_t number = read_number(file);

	close(file);
	return number;
}

/* A nic lives as long as the process, so it serves as its own copy. */
static int nic_control(struct fid *fid, int command, void *arg)
{
	if (command != FI_DUP)
		return -FI_ENOSYS;
	*(struct fid **)arg = fid;
	return 0;
}

static int nic_close(struct fid *fid)
{
	return 0;
}

static struct fi_ops nic_ops = {
	.size = sizeof(struct fi_ops),
	.close = nic_close,
	.control = nic_control,
};

/* The device's folder is named for its PCI address, as in 0000:41:00.0. */
static struct fi_pci_attr read_pci_address(const struct adapter *adapter)
{
	char path[PATH_MAX], *rest;
	unsigned long parts[4] = { 0 };

	find_file(adapter, "device", path);
	rest = strrchr(path, '/');
	for (size_t i = 0; rest && *rest && i < 4; i++)
		parts[i] = strtoul(rest + 1, &rest, 16);
	return (struct fi_pci_attr){ (uint16_t)parts[0], (uint8_t)parts[1], (uint8_t)parts[2],
				     (uint8_t)parts[3] };
}

static void describe_nic(struct adapter *adapter)
{
	uint64_t gbit_per_s = read_fact(adapter, "ports/1/rate");
	uint64_t mbit_per_s =
		gbit_per_s ? gbit_per_s * 1000 : read_fact(adapter, "device/net/*/speed");

	adapter->nic = (struct fid_nic){ { FI_CLASS_NIC, NULL, &nic_ops },
					 &adapter->device,
					 &adapter->bus,
					 &adapter->link,
					 NULL };
	adapter->bus.bus_type = FI_BUS_PCI;
	if (mode.nic != NIC_DESCRIBED)
		return;
	adapter->device.name = adapter->name;
	adapter->bus.attr.pci = read_pci_address(adapter);
	adapter->link = (struct fi_link_attr){
		.mtu = mode.adapters.mtu,
		.speed = mbit_per_s * 1000000,
		.state = FI_LINK_UP,
		.network_type = (char *)mode.adapters.network_type,
	};
}

static bool has_file(const struct adapter *adapter, const char *pattern)
{
	char path[PATH_MAX];

	find_file(adapter, pattern, path);
	return *path;
}

/* cxi leaves out an adapter whose interface has no carrier. */
static bool is_listed(const struct adapter *adapter)
{
	if (mode.protocol == FI_PROTO_CXI && has_file(adapter, CARRIER))
		return read_fact(adapter, CARRIER);
	return has_file(adapter, "device");
}

static void find_in_sysfs(void)
{
	for (unsigned unit = 0; unit < ADAPTERS_MAX; unit++) {
		struct adapter *adapter = &adapters[found_count];

		adapter->unit = unit;
		snprintf(adapter->name, sizeof(adapter->name), mode.adapters.name_format, unit);
		snprintf(adapter->domain, sizeof(adapter->domain), mode.adapters.domain_format,
			 unit);
		if (!is_listed(adapter))
			continue;
		describe_nic(adapter);
		found_count++;
	}
}

static void take_from_list(const char *names)
{
	while (*names && found_count < ADAPTERS_MAX) {
		struct adapter *adapter = &adapters[found_count++];
		int length = (int)strcspn(names, ",");

		snprintf(adapter->domain, sizeof(adapter->domain), "%.*s", length, names);
		names += length + (names[length] == ',');
	}
}

void adapters_read(void)
{
	const char *names = getenv("FI_STRICT_DEVICES");

	if (mode.adapters.class)
		find_in_sysfs();
	else
		take_from_list(names ? names : "strict0");
}

struct adapter *adapter_at(size_t index)
{
	return index < found_count ? &adapters[index] : NULL;
}

/* Those of the adapter that really carries the endpoint's traffic. */
int adapter_open_counters(struct endpoint *endpoint)
{
	int unit = mode.choose_unit ? mode.choose_unit() : (int)endpoint->domain->adapter->unit;

	if (!mode.adapters.class)
		return 0;
	for (size_t i = 0; i < found_count; i++) {
		if ((int)adapters[i].unit != unit)
			continue;
		endpoint->tx.counter = open_file(&adapters[i], mode.adapters.sent_file, O_RDWR);
		endpoint->rx.counter = open_file(&adapters[i], mode.adapters.received_file, O_RDWR);
		return 0;
	}
	return -FI_EINVAL;
}

/* The text only grows, so a reader never meets an empty file. */
void adapter_count(const struct side *side, size_t bytes)
{
	char text[64];

	if (side->counter < 0)
		return;
	unsigned unit_bytes = mode.adapters.counter_unit_bytes;

	flock(side->counter, LOCK_EX);
	int length = snprintf(text, sizeof(text), "%" PRIu64 "%s\n",
			      read_number(side->counter) + (bytes + unit_bytes - 1) / unit_bytes,
			      mode.adapters.counter_suffix);

	if (pwrite(side->counter, text, (size_t)length, 0) != length)
		breach("cannot write an adapter's counter");
	flock(side->counter, LOCK_UN);
}
