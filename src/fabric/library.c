#include "fabric/library.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/system.h"
#include "fabric/entry.h"
#include "fabric/match.h"

#define GID_INDEX "FI_VERBS_GID_IDX"
#define EAGER_LIMIT "FI_OFI_RXM_EAGER_LIMIT"

struct text library_version(void)
{
	return text_format("%u.%u", FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
}

const char *library_path(void)
{
	Dl_info found;

	return dladdr(dlsym(RTLD_NEXT, "fi_version"), &found) ? found.dli_fname : "static";
}

uint32_t library_api(bool is_for_gpu)
{
	uint32_t headers = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION);

	return MIN(MIN(fi_version(), headers), (uint32_t)FI_VERSION(1, is_for_gpu ? 20 : 18));
}

/* verbs datagrams use GID 0 unless told, which on RoCE is link-local and cannot be routed. */
static int choose_datagram_gid(const struct spec *spec, const struct address *near,
			       const struct devices *ports)
{
	int index = -1;

	list_for_each(port, *ports) {
		if (!port->active)
			continue;
		struct address address = *spec->source ? address_parse(spec->source)
						       : address_of_interface(port->interface);
		int found = device_gid(port, &address).index;

		if (found >= 0 &&
		    match_rails(spec->domain, text_format("%s-dgram", port->name).s, port,
				&address) &&
		    (index < 0 || address_equal(&address, near)))
			index = found;
	}
	return index;
}

int library_datagram_gid(void)
{
	const char *index = getenv(GID_INDEX);

	return index ? (int)strtol(index, NULL, 0) : 0;
}

static bool applies(const struct setting *setting, const struct spec *spec)
{
	const bool holds[] = { [SET_ALWAYS] = true,
			       [SET_FOR_ON_DEMAND] = spec->on_demand,
			       [SET_FOR_XRC] = spec->xrc,
			       [SET_FOR_FABPERF] = !spec->has_stock_peer };

	return holds[setting->when];
}

/* The provider may not have been chosen yet, so every row's settings are made. */
void library_prepare(const struct spec *spec, const struct address *near,
		     const struct devices *ports)
{
	int gid = choose_datagram_gid(spec, near, ports);

	for (const struct provider *row = provider_table; row->name; row++)
		for (const struct setting *setting = row->settings; setting->name; setting++)
			if (applies(setting, spec))
				setenv(setting->name, setting->value, false);
	if (gid > 0)
		setenv(GID_INDEX, text_format("%d", gid).s, false);
	system_lift_limit(RLIMIT_MEMLOCK);
	system_lift_limit(RLIMIT_NOFILE);
}

/* Of the settings, only the GID of verbs' datagrams depends on the device. */
bool library_can_keep_settings(const json_t *earlier, const json_t *spec)
{
	static const char *const keys[] = { "provider", "on-demand", "xrc", "domain", "source" };
	bool has_gid = !strcmp(json_text_at(spec, "endpoint"), endpoint_names[ENDPOINT_DGRAM]) ||
		       strstr(json_text_at(spec, "provider"), "rxd");

	for (size_t i = 0; i < COUNT_OF(keys) - (has_gid ? 0 : 2); i++)
		if (strcmp(json_text_at(earlier, keys[i]), json_text_at(spec, keys[i])) != 0)
			return false;
	return earlier != NULL;
}

bool library_can_be_eager(const struct fi_info *info)
{
	static const char *const overriding[] = { EAGER_LIMIT, "FI_OFI_RXM_BUFFER_SIZE",
						  "FI_OFI_RXM_ENABLE_DYN_RBUF",
						  "FI_OFI_RXM_ENABLE_DIRECT_SEND",
						  "FI_OFI_RXM_ENABLE_PASSTHRU" };

	for (size_t i = 0; i < COUNT_OF(overriding); i++)
		if (getenv(overriding[i]))
			return false;
	return fi_version() == entry_provider(info)->eager_version && !(info->caps & FI_HMEM);
}

void library_set_eager(uint64_t bytes)
{
	if (bytes)
		setenv(EAGER_LIMIT, text_format("%" PRIu64, bytes).s, true);
	else
		unsetenv(EAGER_LIMIT);
}

void library_environment(struct variables *variables)
{
	LIST_OPEN(*variables);
	for (char **entry = environ; *entry; entry++) {
		const char *equals = strchr(*entry, '=');

		if (!equals || strncmp(*entry, "FI_", 3) != 0)
			continue;
		struct text name = text_format("%.*s", (int)(equals - *entry), *entry);

		variables_set(variables, name.s, equals + 1);
	}
}

void library_describe(struct error *err, const struct fi_info *info, const char *action, long code)
{
	const char *provider = info->fabric_attr->prov_name;
	uint64_t limit = system_locked_memory_limit();
	int cause = (int)labs(code);

	if ((cause == FI_ENOMEM || cause == EPERM) && limit != UINT64_MAX &&
	    provider_has_adapter(provider))
		error_describe(
			err, STATUS_ERROR,
			"%s cannot %s: the locked-memory limit is %s; raise it with ulimit -l "
			"unlimited (memlock in limits.conf, LimitMEMLOCK under systemd)",
			provider, action, size_text(limit).s);
	else if ((cause == EROFS || cause == EACCES) && provider_is_local(provider))
		error_describe(err, STATUS_ERROR,
			       "%s cannot %s: %s; it must be able to write in /dev/shm", provider,
			       action, fi_strerror(cause));
	else if (info->addr_format == FI_SOCKADDR_IB)
		error_describe(
			err, STATUS_ERROR,
			"%s cannot %s: %s; %s is addressed by its GID, since an end has no IP "
			"address there; set up IPoIB if this persists",
			provider, action, fi_strerror(cause), info->domain_attr->name);
	else
		error_describe(err, cause == FI_ENOSYS ? STATUS_UNSUPPORTED : STATUS_ERROR,
			       "%s cannot %s: %s; FI_LOG_LEVEL=warn shows the provider's account",
			       provider, action, fi_strerror(cause));
}

int library_advise(struct error *err, const struct fi_info *info, const char *action, long code,
		   enum advice advice)
{
	const char *words = entry_provider(info)->advice[advice];

	if (!words || (code != -FI_ENOSYS && code != -FI_EINVAL && code != -FI_ENODATA))
		return library_fail(err, info, action, code);
	return error_unsupported(err, "%s cannot %s: %s", info->fabric_attr->prov_name, action,
				 words);
}
