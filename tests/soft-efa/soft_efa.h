/*
 * EFA adapters in software: an LD_PRELOAD stand-in for the parts of libibverbs and libefa that
 * libfabric's efa provider calls. Every queue and memory key is in one shared file, under one lock.
 */
#pragma once

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "efadv.h"

/* The header's macros wrap the functions that are defined here. */
#undef ibv_query_port
#undef ibv_reg_mr

/* The application under test may well use the same names. */
#pragma GCC visibility push(hidden)

/* The libraries fix the signature of every entry point, and most need few of their arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define STATE "/dev/shm/soft-efa"
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define DIE(...) (complain(__VA_ARGS__), abort())
#define BREACH(code, ...) (complain(__VA_ARGS__), (code))
#define CLAIM(table) shared_claim(table, sizeof(*(table)), sizeof(table) / sizeof(*(table)))

enum { MTU = 8928, INLINE_MAX = 32, RDMA_MAX = 1 << 30, UD_HEADER = 40, RETRY_FOREVER = 7 };
enum { SQ_MAX = 4096, RQ_MAX = 32768, CQ_MAX = 1 << 20, SEND_SGES = 2, RECV_SGES = 3 };
enum { DEVICES = 32, NODES = 1024, PDS = 256, CQS = 512, QPS = 512, MRS = 1 << 16 };
enum { TX_BYTES, TX_PKTS, RX_BYTES, RX_PKTS, RX_DROPS, COUNTERS };

/* The adapter's own codes, which the provider reads as vendor errors. */
enum fault {
	NO_FAULT,
	BAD_LKEY = 5,
	TOO_LONG,
	BAD_RKEY,
	NO_QP = 9,
	NOT_READY,
	TOO_SHORT,
	NO_AH = 14
};

/* A node is one adapter of one host. Its number ends its GID, and is its address handle. */
struct device {
	struct ibv_device verbs;
	unsigned node;
};

/* Each shared object starts with its owner. Its pointers mean nothing to other processes. */
struct pd {
	pid_t owner;
	struct ibv_pd verbs;
	unsigned node, handles[NODES];
};

struct mr {
	pid_t owner;
	struct ibv_mr verbs;
	unsigned pd, access;
};

struct completion {
	uint64_t id;
	enum ibv_wc_opcode opcode;
	enum fault fault;
	uint32_t length, imm, serial;
	uint16_t qpn, from_qpn, from_node;
	bool has_imm, unsolicited, source_is_unknown;
};

struct cq {
	pid_t owner;
	struct ibv_cq_ex verbs;
	struct efadv_cq efa;
	struct sockaddr_un channel_name;
	socklen_t channel_name_length;
	bool armed;
	atomic_uint head, tail;
	struct completion current;
};

struct receive {
	uint64_t id;
	int count;
	struct ibv_sge sges[RECV_SGES];
};

struct request {
	TAILQ_ENTRY(request) link;
	enum ibv_wc_opcode opcode;
	uint64_t id, address, length;
	uint32_t rkey, imm, node, qpn, qkey, tries;
	int count;
	bool has_imm, is_inline;
	struct ibv_sge sges[SEND_SGES];
	char bytes[INLINE_MAX];
};

struct qp {
	pid_t owner;
	struct ibv_qp_ex verbs;
	uint32_t serial, pd, send_cq, recv_cq, qkey, retries, sq_size, rq_size, head, tail;
	atomic_uint sends, receives; /* posted, and not yet polled */
	bool takes_unsolicited, has_thread;
	int batch_error;
	TAILQ_HEAD(requests, request) batch, waiting;
};

struct shared {
	pthread_mutex_t lock;
	uint32_t serial;
	uint64_t counters[NODES][COUNTERS];
	struct pd pds[PDS];
	struct mr mrs[MRS];
	struct cq cqs[CQS];
	struct qp qps[QPS];
	struct completion completions[CQS][CQ_MAX]; /* the file is sparse */
	struct receive receives[QPS][RQ_MAX];
};

#define CQ_OF(pointer) CONTAINER_OF(pointer, struct cq, verbs)
#define QP_OF(pointer) CONTAINER_OF(pointer, struct qp, verbs)
#define NODE_OF(context) CONTAINER_OF((context)->device, struct device, verbs)->node

/* util.c */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *refuse(int error); /* sets errno, and gives NULL */
void *zeroed(size_t size);
bool is_alive(pid_t pid);
unsigned power_of_two(unsigned least);
union ibv_gid gid_of(unsigned node);

/* shared.c: the caller of the last three holds the lock */
extern struct shared *shared;
void shared_open(void);
void shared_lock(void);
void shared_unlock(void);
int shared_claim(const void *table, size_t size, int slots);
void shared_count(unsigned node, int counter, uint64_t amount);
void shared_count_traffic(unsigned from, unsigned to, uint64_t bytes);

/* device.c */
extern bool reorders;

/* cq.c */
void cq_complete(struct qp *qp, unsigned cq_index, struct completion entry);
int cq_arm(struct ibv_cq *verbs, int solicited_only);

/* qp.c */
struct ibv_qp *qp_create_datagram(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);

/* post.c */
extern const struct ibv_qp_ex post_calls;
int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
void post_discard(struct qp *qp, struct requests *list);

/* transfer.c */
void transfer_batch(struct qp *qp);

#pragma GCC visibility pop
