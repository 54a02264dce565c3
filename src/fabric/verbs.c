#include "fabric/verbs.h"

#include <dlfcn.h>
#include <string.h>

#include "spec/spec.h"

/* The build needs no header of rdma-core's. These are the parts of its interface that are used. */
#define CM "librdmacm.so.1"
#define VERBS "libibverbs.so.1"

enum { RDMA_OPTION_ID = 0, RDMA_OPTION_ID_TOS = 0, RDMA_CM_EVENT_ESTABLISHED = 9 };
enum { IBV_ACCESS_RELAXED_ORDERING = 1 << 20, IBV_QP_AV = 1 << 7 };

struct ibv_context {
	void *device;
};

struct rdma_cm_id {
	void *verbs, *channel, *context, *qp;
};

struct rdma_cm_event {
	struct rdma_cm_id *id, *listen_id;
	int event;
};

/* Each ends in room for the members that are not named. */
struct ibv_qp_attr {
	_Alignas(8) uint8_t before[77];
	uint8_t hop_limit, traffic_class, after[177];
};

struct ibv_port_attr {
	int state, max_mtu, active_mtu, after[61];
};

int rdma_set_option(struct rdma_cm_id *id, int level, int name, void *value, size_t length);
struct ibv_context **rdma_get_devices(int *count);
void rdma_free_devices(struct ibv_context **list);
const char *ibv_get_device_name(void *device);
int ibv_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attributes);
int ibv_query_qp(void *qp, struct ibv_qp_attr *attributes, int mask, void *init_attributes);

/* A provider that was loaded as a plugin keeps its libraries out of the global scope. */
static void *find(void *scope, const char *library, const char *name)
{
	void *call = dlsym(scope, name);
	void *loaded = call ? NULL : dlopen(library, RTLD_LAZY | RTLD_NOLOAD);

	return loaded ? dlsym(loaded, name) : call;
}

#define REAL(library, name) ((typeof(&(name)))find(RTLD_NEXT, library, #name))
#define CALL(library, name) ((typeof(&(name)))find(RTLD_DEFAULT, library, #name))

/* libfabric's calls carry nothing of ours, so this has to be global. */
static struct verbs_tuning none, *current = &none;

void verbs_follow(struct verbs_tuning *tuning)
{
	current = tuning;
}

void verbs_forget(const struct verbs_tuning *tuning)
{
	if (current == tuning)
		current = &none;
}

/* A failure to set the class shows when it is read back. */
int rdma_create_id(void *channel, struct rdma_cm_id **id, void *context, int port_space)
{
	int rc = REAL(CM, rdma_create_id)(channel, id, context, port_space);
	typeof(&rdma_set_option) set_option = CALL(CM, rdma_set_option);

	if (!rc && current->sets_class)
		set_option(*id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &current->class_byte, 1);
	return rc;
}

/*
 * A hop limit of 0 shows that the driver does not tell the queue pair's IP header. Once one
 * connection has had the wrong class, later ones do not overwrite that.
 */
static void read_class_back(const struct rdma_cm_id *id)
{
	struct ibv_qp_attr attributes = { 0 }, unused;
	uint8_t asked = current->class_byte >> ECN_BITS;

	current->has_connected = true;
	if (!id->qp || CALL(VERBS, ibv_query_qp)(id->qp, &attributes, IBV_QP_AV, &unused) ||
	    !attributes.hop_limit || (current->class_is_told && current->told_dscp != asked))
		return;
	bool is_dscp = current->may_tell_dscp && attributes.traffic_class == asked;

	current->told_dscp = is_dscp ? asked : attributes.traffic_class >> ECN_BITS;
	current->class_is_told = current->sets_class || !current->may_tell_dscp;
}

int rdma_accept(struct rdma_cm_id *id, void *parameters)
{
	int rc = REAL(CM, rdma_accept)(id, parameters);

	if (!rc)
		read_class_back(id);
	return rc;
}

int rdma_get_cm_event(void *channel, struct rdma_cm_event **event)
{
	int rc = REAL(CM, rdma_get_cm_event)(channel, event);

	if (!rc && (*event)->event == RDMA_CM_EVENT_ESTABLISHED)
		read_class_back((*event)->id);
	return rc;
}

/* A driver or a kernel that lacks relaxed ordering ignores the flag. */
static unsigned ordering_flag(void)
{
	current->has_relaxed |= current->relaxes_ordering;
	return current->relaxes_ordering ? IBV_ACCESS_RELAXED_ORDERING : 0;
}

void *ibv_reg_mr_iova2(void *pd, void *base, size_t bytes, uint64_t iova, unsigned access)
{
	return REAL(VERBS, ibv_reg_mr_iova2)(pd, base, bytes, iova, access | ordering_flag());
}

void *ibv_reg_dmabuf_mr(void *pd, uint64_t offset, size_t bytes, uint64_t iova, int fd,
			unsigned access)
{
	return REAL(VERBS, ibv_reg_dmabuf_mr)(pd, offset, bytes, iova, fd,
					      access | ordering_flag());
}

unsigned verbs_port_mtu(const struct device *port)
{
	struct ibv_context **all =
		CALL(CM, rdma_get_devices) ? CALL(CM, rdma_get_devices)(NULL) : NULL;
	struct ibv_port_attr attributes = { 0 };

	if (!all)
		return 0;
	for (struct ibv_context **each = all; *each; each++)
		if (!strcmp(CALL(VERBS, ibv_get_device_name)((*each)->device), port->name))
			CALL(VERBS, ibv_query_port)(*each, (uint8_t)port->port, &attributes);
	CALL(CM, rdma_free_devices)(all);
	return attributes.active_mtu ? 128U << attributes.active_mtu : 0; /* 1 stands for 256 */
}
