/*
 * A libfabric provider for tests: it demands all that a portable application must honour, and
 * aborts on any breach. Every object starts with its fid, so a cast leads from one to the other.
 */
#ifndef STRICT_H
#define STRICT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

/* The application under test may well use the same names. */
#pragma GCC visibility push(hidden)

/* libfabric fixes the signature of every entry point, and most need few of their arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum {
	TX_DEPTH = 4,
	RX_DEPTH = 8,
	INJECT_BYTES = 8,
	CQ_DATA_BYTES = 4,
	RAW_KEY_BYTES = 16,
	PREFIX_BYTES = 40,
	DGRAM_MAX_BYTES = 1024,
	RDM_MAX_BYTES = 65536,
};

enum kind {
	KIND_SEND,
	KIND_TAGGED_SEND,
	KIND_RECV,
	KIND_TAGGED_RECV,
	KIND_WRITE,
	KIND_READ,
	KIND_FETCH_ADD,
	KIND_COMPARE_SWAP,
	KIND_REPLY,
};

/* The capabilities that an operation needs. Their direction bits double as access rights. */
struct kind_rules {
	const char *name;
	uint64_t caps;
	uint64_t target_caps;
};

extern const struct kind_rules kind_rules[];

enum fault {
	FAULT_NONE,
	FAULT_CORRUPT,
	FAULT_STALE,
	FAULT_SHIFT,
	FAULT_DROP,
	FAULT_FAIL,
	FAULT_HANG,
	FAULT_CRASH,
};

/* What the environment asks of one endpoint, and how far that has got. */
struct fault_plan {
	enum fault fault;
	enum { REPEAT_NEVER, REPEAT_ONWARD, REPEAT_EVERY } repeat;
	size_t nth;
	size_t seen;
	size_t min_bytes;
	size_t offset;
	bool wrong_operand;
	bool reorder;
	uint8_t previous[RDM_MAX_BYTES];
};

struct address {
	char magic[8];
	uint64_t id;
};

#define ADDRESS_MAGIC "strict"

struct header {
	uint64_t kind;
	uint64_t flags; /* FI_REMOTE_CQ_DATA, and FI_DELIVERY_COMPLETE to ask for a reply */
	uint64_t from;
	uint64_t serial;
	uint64_t tag;
	uint64_t data;
	uint64_t remote_addr;
	uint64_t remote_key;
	uint64_t remote_bytes;
};

struct packet {
	TAILQ_ENTRY(packet) link;
	uint64_t to;
	size_t bytes;
	struct header header;
	uint8_t payload[];
};

struct buffer {
	void *base;
	size_t bytes;
	void *desc;
};

/* One data transfer call, whichever of libfabric's many forms it took. */
struct request {
	enum kind kind;
	struct buffer source;
	struct buffer compare;
	struct buffer sink;
	fi_addr_t peer;
	uint64_t tag;
	uint64_t ignore;
	uint64_t data;
	uint64_t remote_addr;
	uint64_t remote_key;
	uint64_t flags;
	void *context;
	bool silent; /* no completion unless it fails, and so no context */
};

/* An accepted request. It lives until the application has read its completion. */
struct op {
	TAILQ_ENTRY(op) link; /* in one of the endpoint's queues, then in the CQ */
	LIST_ENTRY(op) context_link;
	struct endpoint *endpoint;
	struct request request;
	struct header header;
	uint64_t to;
	struct packet *packet; /* set once the source has been read */
	bool counted;	       /* large enough for the fault plan */
	bool swapped;
	enum fault fault;
	struct fi_cq_err_entry result;
};

TAILQ_HEAD(op_queue, op);
TAILQ_HEAD(packet_queue, packet);

struct domain {
	struct fid_domain fid;
	struct fabric *fabric;
	int queues_and_vectors;
	LIST_HEAD(, endpoint) endpoints;
	LIST_HEAD(, region) regions;
	LIST_HEAD(, mapped_key) keys;
	LIST_HEAD(, op) contexts;
};

struct av {
	struct fid_av fid;
	struct domain *domain;
	int bindings;
	fi_addr_t first;
	size_t count;
	uint64_t *ids;
};

struct cq {
	struct fid_cq fid;
	struct domain *domain;
	int bindings;
	struct op_queue done;
};

/* The transmit or the receive half of an endpoint. */
struct side {
	struct cq *cq;
	bool selective;
	uint64_t op_flags;
	int outstanding;
	struct op_queue posted;
};

struct endpoint {
	struct fid_ep fid;
	LIST_ENTRY(endpoint) link;
	struct domain *domain;
	struct av *av;
	uint64_t id;
	uint64_t caps;
	bool datagram;
	bool enabled;
	size_t prefix_bytes;
	int socket;
	uint64_t next_serial;
	struct side tx;
	struct side rx;
	struct op_queue awaiting_reply;
	struct packet_queue unexpected;
	struct packet_queue replies;
	struct fault_plan plan;
};

/* util.c: none of these returns a failure, since a test cannot go on after one */
_Noreturn void breach(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same memory as the CPU can reach it. That differs only for the stand-in GPU's. */
void *reach(const void *address);
bool is_on_gpu(const void *address);

void *allocate(size_t bytes);
uint64_t random_id(void);

/* domain.c */
int fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **out, void *context);

/* av.c */
int av_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **out, void *context);
uint64_t av_resolve(const struct av *av, fi_addr_t addr);

/* mr.c */
extern struct fi_ops_mr mr_ops;
int mr_key_control(struct fid *fid, int command, void *arg);
uint64_t mr_resolve_key(const struct domain *domain, uint64_t key);
void mr_check_local(const struct endpoint *endpoint, const struct request *request);
void *mr_check_remote(const struct endpoint *endpoint, const struct header *header);

/* cq.c */
int cq_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **out, void *context);
void cq_claim_context(struct op *op);
void cq_complete(struct side *side, struct op_queue *queue, struct op *op, int error);
void cq_discard(struct op_queue *queue, const struct endpoint *endpoint);

/* endpoint.c */
int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **out, void *context);

/* calls.c */
extern struct fi_ops_msg msg_ops;
extern struct fi_ops_tagged tagged_ops;
extern struct fi_ops_rma rma_ops;
extern struct fi_ops_atomic atomic_ops;

/* post.c */
ssize_t post_transmit(struct fid_ep *fid, struct request request);
ssize_t post_receive(struct fid_ep *fid, struct request request);

/* wire.c */
int wire_open(struct endpoint *endpoint);
void wire_close(struct endpoint *endpoint);
struct packet *wire_packet(const struct header *header, uint64_t to, size_t bytes);
void wire_load(struct op *op);
void wire_drain(struct endpoint *endpoint);
void wire_progress(struct endpoint *endpoint);

/* target.c */
void target_accept(struct endpoint *endpoint, struct packet *packet);
void target_match(struct endpoint *endpoint);

/* fault.c */
int fault_read_plan(struct fault_plan *plan);
void fault_choose(struct op *op, size_t payload_bytes);
void fault_damage(struct op *op, uint8_t *payload, size_t bytes);

#pragma GCC visibility pop

#endif
