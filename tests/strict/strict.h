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

#define PRIMARY_CAPS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)
#define MESSAGE_DIRECTIONS (FI_SEND | FI_RECV)
#define MEMORY_DIRECTIONS (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)

enum {
	RAW_KEY_BYTES = 16,
	PREFIX_BYTES = 40,
	DGRAM_MAX_BYTES = 1024,
	STALE_MAX_BYTES = 65536,
	ADAPTERS_MAX = 32,
};

/* What becomes of a call that asks for a write with CQ data. */
enum call { CALL_WORKS, CALL_NOT_IMPLEMENTED, CALL_REFUSES_FLAG, CALL_IGNORES_FLAG, CALL_IS_NULL };

/* All that differs between the providers that this one can be. */
struct mode {
	const char *name;
	uint32_t version;
	const char *fabric;
	struct {
		const char *class;	   /* in sysfs; NULL for a provider that needs no adapter */
		const char *name_format;   /* of its unit number */
		const char *domain_format; /* likewise; with no number, all are one domain */
		const char *network_type;
		size_t mtu;
		const char *sent_file;
		const char *received_file;
		unsigned counter_unit_bytes;
		const char *counter_suffix;
	} adapters;
	enum { NIC_NONE, NIC_EMPTY, NIC_DESCRIBED } nic;

	bool has_datagrams;
	bool ignores_hints; /* of names, modes, orders and sizes; the endpoint type is echoed */
	bool lists_auto_progress; /* in a second entry for each domain, whatever was asked */
	uint32_t protocol;
	uint32_t address_format;
	uint64_t caps;
	uint64_t mode_bits;
	int mr_mode;
	uint64_t orders; /* each holds only if it is asked for */
	size_t max_bytes;
	size_t inject_bytes;
	size_t cq_data_bytes;
	size_t tx_depth;
	size_t rx_depth;

	enum call writedata;
	enum call inject_writedata;
	enum call writemsg_data;
	bool rma_needs_completion_flag; /* and atomics too, though completion is not selective */
	bool implies_completion_flag;	/* in the calls that take no flags */
	bool regions_hold_endpoint;	/* they bind once it is enabled, and must close first */
	bool places_out_of_order;

	/* Both give a negative error on failure. Endpoints of different keys cannot talk. */
	int (*job_key)(const char *domain);
	int (*choose_unit)(void); /* NULL if the domain chooses the adapter */
	int other_job_error;	  /* 0 if what is sent to another job vanishes */
};

extern struct mode mode;

struct adapter {
	struct fid_nic nic;
	struct fi_device_attr device;
	struct fi_bus_attr bus;
	struct fi_link_attr link;
	unsigned unit;
	char name[32];
	char domain[32];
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
	uint8_t previous[STALE_MAX_BYTES];
};

struct address {
	char magic[8];
	uint64_t id;
};

#define ADDRESS_MAGIC "strict"

struct header {
	uint64_t kind;
	uint64_t
		flags; /* FI_REMOTE_CQ_DATA; FI_DELIVERY_COMPLETE for a reply; FI_FENCE for order */
	uint64_t from;
	uint64_t serial;
	uint64_t tag;
	uint64_t data;
	uint64_t remote_addr;
	uint64_t remote_key;
	uint64_t remote_bytes;
	uint64_t file_bytes; /* of a payload that travels in a file */
};

struct packet {
	TAILQ_ENTRY(packet) link;
	uint64_t to;
	int file; /* the sender's copy of a payload that is too long for the socket, or 0 */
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
	bool owns_context;
	enum fault fault;
	struct fi_cq_err_entry result;
};

TAILQ_HEAD(op_queue, op);
TAILQ_HEAD(packet_queue, packet);

struct domain {
	struct fid_domain fid;
	struct fabric *fabric;
	const struct adapter *adapter;
	uint16_t job_key;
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
	size_t outstanding;
	int counter; /* the adapter's file for the bytes of this direction, or -1 */
	struct op_queue posted;
};

struct endpoint {
	struct fid_ep fid;
	LIST_ENTRY(endpoint) link;
	struct domain *domain;
	struct av *av;
	uint64_t id; /* its low 16 bits are the job key */
	uint64_t caps;
	bool orders_writes;
	bool datagram;
	bool enabled;
	bool scatters_to_cqe;
	size_t prefix_bytes;
	int socket;
	int trace; /* the file of FI_STRICT_TRACE, or -1 */
	uint64_t next_serial;
	struct side tx;
	struct side rx;
	struct op_queue awaiting_reply;
	struct packet_queue unexpected;
	struct packet_queue partly_placed;
	struct packet_queue replies;
	struct fault_plan plan;
};

/* util.c: none of these returns a failure, since a test cannot go on after one */
_Noreturn void breach(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same memory as the CPU can reach it. That differs only for the stand-in GPU's. */
void *reach(const void *address);
struct stand_in_owner owner_of(const void *address);

/* Places what was received or read. As on mlx5, the CPU may do that for a small payload. */
void land(const struct endpoint *endpoint, void *buffer, const void *payload, size_t bytes);

void *allocate(size_t bytes);
uint64_t random_id(void);

/* mode.c */
void mode_choose(void);

/* adapter.c */
void adapters_read(void);
struct adapter *adapter_at(size_t index); /* NULL past the last */
int adapter_open_counters(struct endpoint *endpoint);
void adapter_count(const struct side *side, size_t bytes);

/* domain.c */
int fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **out, void *context);

/* av.c */
int av_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **out, void *context);
uint64_t av_resolve(const struct av *av, fi_addr_t addr);

/* mr.c */
extern struct fi_ops_mr mr_ops;
int mr_key_control(struct fid *fid, int command, void *arg);
uint64_t mr_resolve_key(const struct domain *domain, uint64_t key);
bool mr_is_any_bound(const struct endpoint *endpoint);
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
void wire_free(struct packet *packet);
void wire_load(struct op *op);
void wire_drain(struct endpoint *endpoint);
void wire_progress(struct endpoint *endpoint);

/* target.c */
void target_accept(struct endpoint *endpoint, struct packet *packet);
void target_match(struct endpoint *endpoint);
void target_finish_writes(struct endpoint *endpoint);

/* fault.c */
int fault_read_plan(struct fault_plan *plan);
void fault_choose(struct op *op, size_t payload_bytes);
void fault_damage(struct op *op, uint8_t *payload, size_t bytes);

#pragma GCC visibility pop

#endif
