/* This host's adapters, and what they say of themselves. */
#include "soft_efa.h"

static struct device devices[DEVICES];
static int device_count, generation;
bool reorders;

static const char *variable(const char *name, const char *otherwise)
{
	const char *value = getenv(name);

	return value ? value : otherwise;
}

/* SOFT_EFA_ADAPTERS holds a NAME:NODE word for each of this host's devices. */
static void start(void)
{
	char *list = (char *)variable("SOFT_EFA_ADAPTERS", "");

	for (const char *colon; device_count < DEVICES && (colon = strchr(list, ':'));) {
		struct device *device = &devices[device_count++];
		const char *name = list + strspn(list, " ");
		int length = (int)(colon - name);

		snprintf(device->verbs.name, sizeof(device->verbs.name), "%.*s", length, name);
		snprintf(device->verbs.ibdev_path, sizeof(device->verbs.ibdev_path),
			 "/sys/class/infiniband/%.*s", length, name);
		device->node = (unsigned)strtoul(colon + 1, &list, 10);
	}
	generation = (int)strtol(variable("SOFT_EFA_GENERATION", "2"), NULL, 10);
	reorders = strtol(variable("SOFT_EFA_REORDER", "0"), NULL, 10);
	shared_open();
}

struct ibv_device **ibv_get_device_list(int *length)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct ibv_device **list = zeroed(sizeof(struct ibv_device * [DEVICES + 1]));

	pthread_once(&once, start);
	for (int i = 0; i < device_count; i++)
		list[i] = &devices[i].verbs;
	if (length)
		*length = device_count;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct verbs_context *verbs = zeroed(sizeof(*verbs));

	verbs->sz = sizeof(*verbs);
	verbs->create_qp_ex = qp_create_datagram;
	verbs->context = (struct ibv_context){
		.device = device,
		.ops = { .post_send = post_send, .post_recv = post_recv, .req_notify_cq = cq_arm },
		.cmd_fd = -1,
		.async_fd = -1,
		.num_comp_vectors = 32,
		.abi_compat = __VERBS_ABI_IS_EXTENDED,
	};
	return &verbs->context;
}

int ibv_close_device(struct ibv_context *context)
{
	free(verbs_get_ctx(context));
	return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	*attr = (struct ibv_device_attr){ .fw_ver = "0.0.0.0",
					  .vendor_id = 0x1d0f,
					  .vendor_part_id = 0xefa0 + generation,
					  .max_mr_size = 96ULL << 30,
					  .max_qp = QPS,
					  .max_cq = CQS,
					  .max_cqe = CQ_MAX,
					  .max_mr = MRS,
					  .max_sge_rd = 1 };
	return 0;
}

int efadv_query_device(struct ibv_context *context, struct efadv_device_attr *attr, uint32_t size)
{
	unsigned caps = CAN_RETRY_RNR | CAN_REPORT_SOURCE;

	if (generation > 0)
		caps |= CAN_READ;
	if (generation > 1)
		caps |= CAN_WRITE | CAN_TAKE_UNSOLICITED;
	*attr = (struct efadv_device_attr){ .max_sq_wr = SQ_MAX,
					    .max_rq_wr = RQ_MAX,
					    .max_sq_sge = SEND_SGES,
					    .max_rq_sge = RECV_SGES,
					    .inline_buf_size = INLINE_MAX,
					    .device_caps = caps,
					    .max_rdma_size = generation ? RDMA_MAX : 0 };
	return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *old)
{
	struct ibv_port_attr attr = { .state = IBV_PORT_ACTIVE,
				      .max_mtu = IBV_MTU_4096,
				      .active_mtu = IBV_MTU_4096,
				      .gid_tbl_len = 1,
				      .max_msg_sz = MTU,
				      .active_width = 2 /* 4X */,
				      .active_speed = 32 /* EDR */ };

	memcpy(old, &attr, offsetof(struct ibv_port_attr, flags));
	return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
	*gid = gid_of(NODE_OF(context));
	return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}

int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
	return 0;
}
