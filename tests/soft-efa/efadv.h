/*
 * The part of libefa's ABI that the stand-in implements. One build serves every libfabric, and the
 * installed infiniband/efadv.h may be older than the one that a libfabric was built with.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

enum {
	CAN_READ = 1 << 0,
	CAN_RETRY_RNR = 1 << 1,
	CAN_REPORT_SOURCE = 1 << 2,
	CAN_WRITE = 1 << 3,
	CAN_TAKE_UNSOLICITED = 1 << 4, /* a write with immediate data, without a posted receive */
};

enum { QP_TAKES_UNSOLICITED = 1 << 0 };

struct efadv_device_attr {
	uint64_t comp_mask;
	uint32_t max_sq_wr, max_rq_wr;
	uint16_t max_sq_sge, max_rq_sge, inline_buf_size, reserved;
	uint32_t device_caps, max_rdma_size;
};

struct efadv_ah_attr {
	uint64_t comp_mask;
	uint16_t ahn;
};

struct efadv_qp_init_attr {
	uint64_t comp_mask;
	uint32_t driver_qp_type;
	uint16_t flags;
};

struct efadv_cq {
	uint64_t comp_mask;
	int (*wc_read_sgid)(struct efadv_cq *efa, union ibv_gid *gid);
	bool (*wc_is_unsolicited)(struct efadv_cq *efa);
};

int efadv_query_device(struct ibv_context *context, struct efadv_device_attr *attr, uint32_t size);
int efadv_query_ah(struct ibv_ah *ah, struct efadv_ah_attr *attr, uint32_t size);
int efadv_query_cq(struct ibv_cq *cq, void *attr, uint32_t size);
struct efadv_cq *efadv_cq_from_ibv_cq_ex(struct ibv_cq_ex *verbs);
struct ibv_cq_ex *efadv_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
				  void *efa, uint32_t size);
struct ibv_qp *efadv_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
				  struct efadv_qp_init_attr *efa, uint32_t size);
