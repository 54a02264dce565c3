#include "scripted.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>

#include "unit.h"

#pragma GCC diagnostic ignored "-Wunused-parameter" /* libfabric sets the signatures */

enum { ENDPOINTS_MAX = 16, QUEUE_MAX = 512, PAYLOAD_MAX = 512, PREFIX_BYTES = 40 };

/* Time passes faster in a long wait, which makes timers cheap to test. */
enum { IDLE_READS = 200, IDLE_POLL_NS = 16 * POLL_NS };

#define NEVER UINT64_MAX

struct transfer {
	uint64_t kind;	/* FI_MSG, FI_TAGGED, FI_WRITE, FI_READ or FI_ATOMIC */
	uint64_t flags; /* FI_INJECT stands for the calls that have no completion */
	void *buffer, *context;
	size_t length;
	uint64_t address, key, cq_data;
	const uint64_t *compare;
	uint64_t *result;

	bool is_data, is_held, found_no_receive;
	enum fault fault;
	uint64_t arrives_ns, completes_ns; /* NEVER once it has */
	uint8_t payload[PAYLOAD_MAX];
};

struct receive {
	char *buffer;
	size_t length;
	void *context;
	uint64_t kind;
};

struct queue {
	struct fid_cq fid;
	struct fi_cq_err_entry entries[QUEUE_MAX];
	size_t count;
};

struct endpoint {
	struct fid_ep fid;
	struct endpoint *peer;
	struct queue *queue;
	bool is_selective, is_client;
	struct iovec data;
	struct scripted_traffic traffic;
	uint64_t last_due_ns;
	size_t transfer_count, receive_count;
	struct transfer *transfers[QUEUE_MAX];
	struct receive receives[QUEUE_MAX];
};

struct region {
	struct fid_mr fid;
	struct iovec memory;
};

static struct {
	struct script script;
	struct endpoint endpoints[ENDPOINTS_MAX];
	struct queue queues[ENDPOINTS_MAX];
	struct region regions[ENDPOINTS_MAX];
	size_t endpoint_count, queue_count, region_count;
	uint64_t bucket_empty_ns[2]; /* when each end has paid for all that it has posted */
	uint64_t idle_reads;	     /* since the last post or arrival */
} fabric;

uint64_t scripted_now_ns;

#define REMOVE(array, count, index)                                                                \
	memmove((array) + (index), (array) + (index) + 1,                                          \
		(size_t)((char *)((array) + --(count)) - (char *)((array) + (index))))

static void demand(bool holds, const char *breach)
{
	if (!holds)
		scripted_breach(breach);
}

static uint64_t below(uint64_t bound)
{
	return random_next(&fabric.script.seed) % bound;
}

static bool happens(unsigned percent)
{
	return below(100) < percent;
}

static bool covers(struct iovec memory, uint64_t address, size_t length)
{
	return length <= memory.iov_len &&
	       address - (uintptr_t)memory.iov_base <= memory.iov_len - length;
}

static bool is_message(const struct transfer *t)
{
	return t->kind & (FI_MSG | FI_TAGGED);
}

static bool fetches(const struct transfer *t)
{
	return t->kind & (FI_READ | FI_ATOMIC);
}

/* Arrival and completion. */

static void enqueue(struct endpoint *endpoint, struct fi_cq_err_entry entry)
{
	demand(endpoint->queue->count < QUEUE_MAX, "the completion queue overflowed");
	endpoint->queue->entries[endpoint->queue->count++] = entry;
}

static char *remote_memory(const struct transfer *t)
{
	struct iovec memory = fabric.regions[t->key].memory;

	demand(covers(memory, t->address, t->length), "an access was outside its region");
	return (char *)memory.iov_base + (t->address - (uintptr_t)memory.iov_base);
}

static void place(const struct transfer *t, void *to, const void *from)
{
	memcpy(to, from, t->length);
	if (t->fault == FAULT_CORRUPT)
		((char *)to)[t->length - 1] ^= 1;
}

static void apply_atomic(const struct transfer *t)
{
	uint64_t *counter = (uint64_t *)remote_memory(t), operand = *(uint64_t *)t->buffer;

	place(t, t->result, counter);
	if (t->fault != FAULT_IGNORE && (!t->compare || *t->compare == *counter))
		*counter = t->compare ? operand : *counter + operand;
}

/* False if it needs a receive, and none is posted. */
static bool deliver(struct endpoint *target, const struct transfer *t)
{
	bool has_data = t->flags & FI_REMOTE_CQ_DATA;
	struct receive receive = { 0 };

	if (is_message(t) || (has_data && fabric.script.writes_take_receives)) {
		if (!target->receive_count)
			return false;
		receive = target->receives[0];
		REMOVE(target->receives, target->receive_count, 0);
	}
	struct fi_cq_err_entry entry = { receive.context, FI_RECV | t->kind,
					 .len = t->length - (t->fault == FAULT_TRUNCATE) };

	if (is_message(t)) {
		demand(receive.kind == t->kind && t->length <= receive.length,
		       "a message did not fit its receive");
		place(t, receive.buffer, t->payload);
	} else if (t->kind == FI_WRITE) {
		place(t, remote_memory(t), t->payload);
		entry.flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA;
		entry.data = t->cq_data;
	} else if (t->kind == FI_READ) {
		if (t->fault != FAULT_IGNORE)
			place(t, t->buffer, remote_memory(t));
	} else {
		apply_atomic(t);
	}
	if (is_message(t) || has_data)
		enqueue(target, entry);
	return true;
}

/* False if it must wait for a receive. */
static bool arrive(struct endpoint *source, struct transfer *t)
{
	bool is_lost = t->fault == FAULT_DROP || happens(fabric.script.loss_percent);

	if (!is_lost && !deliver(source->peer, t)) {
		source->traffic.unexpected += !t->found_no_receive;
		t->found_no_receive = true;
		if (!fabric.script.datagrams)
			return false;
		is_lost = true;
	}
	if (!is_lost && happens(fabric.script.repeat_percent))
		deliver(source->peer, t);
	t->arrives_ns = NEVER;
	fabric.idle_reads = 0;
	source->traffic.lost += t->is_data && is_lost;
	if (t->is_data && !is_lost) {
		source->traffic.arrived++;
		source->traffic.last_arrival_ns = scripted_now_ns;
	}
	return true;
}

static void complete(struct endpoint *source, struct transfer *t)
{
	demand(fetches(t) || t->arrives_ns == NEVER || !memcmp(t->buffer, t->payload, t->length),
	       "a buffer was changed while the provider had it");
	enqueue(source,
		(struct fi_cq_err_entry){ t->context, t->kind,
					  .err = t->fault == FAULT_COMPLETION ? FI_ETIMEDOUT : 0 });
	t->completes_ns = NEVER;
}

static void advance(struct endpoint *source)
{
	bool is_blocked = false; /* by an earlier transfer that waits for a receive */

	for (size_t i = 0; i < source->transfer_count;) {
		struct transfer *t = source->transfers[i];

		if (t->is_held)
			break;
		if (t->arrives_ns <= scripted_now_ns && !is_blocked && !arrive(source, t))
			is_blocked = !fabric.script.reorders_transfers;
		if (t->completes_ns <= scripted_now_ns && t->arrives_ns > scripted_now_ns)
			complete(source, t);
		if (t->arrives_ns == NEVER && t->completes_ns == NEVER) {
			free(t);
			REMOVE(source->transfers, source->transfer_count, i);
		} else {
			i++;
		}
	}
}

static void advance_all(uint64_t ns)
{
	scripted_now_ns += ns;
	for (size_t i = 0; i < fabric.endpoint_count; i++)
		advance(&fabric.endpoints[i]);
}

static ssize_t queue_read(struct fid_cq *fid, void *buffer, size_t room)
{
	struct queue *queue = (struct queue *)fid;
	struct fi_cq_data_entry *entries = buffer;
	size_t count = 0;

	scripted_yield();
	advance_all(++fabric.idle_reads < IDLE_READS ? POLL_NS : IDLE_POLL_NS);
	if (fabric.script.short_reads)
		room = below(MIN(room, 3) + 1);
	for (; count < room && queue->count; count++) {
		size_t at = fabric.script.reorders_completions ? below(queue->count) : 0;
		struct fi_cq_err_entry entry = queue->entries[at];

		if (entry.err)
			return count ? (ssize_t)count : -FI_EAVAIL;
		entries[count] = (struct fi_cq_data_entry){ entry.op_context, entry.flags,
							    entry.len, .data = entry.data };
		REMOVE(queue->entries, queue->count, at);
	}
	return count ? (ssize_t)count : -FI_EAGAIN;
}

static ssize_t queue_read_error(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
	struct queue *queue = (struct queue *)fid;

	for (size_t at = 0; at < queue->count; at++) {
		if (queue->entries[at].err) {
			*entry = queue->entries[at];
			REMOVE(queue->entries, queue->count, at);
			return 1;
		}
	}
	return -FI_EAGAIN;
}

static const char *queue_strerror(struct fid_cq *fid, int code, const void *data, char *text,
				  size_t capacity)
{
	return "";
}

/* Posting. */

static void demand_unused(const struct endpoint *endpoint, const void *context)
{
	bool is_used = false;

	for (size_t i = 0; i < endpoint->transfer_count; i++)
		is_used |= endpoint->transfers[i]->completes_ns != NEVER &&
			   endpoint->transfers[i]->context == context;
	for (size_t i = 0; i < endpoint->receive_count; i++)
		is_used |= endpoint->receives[i].context == context;
	for (size_t i = 0; i < endpoint->queue->count; i++)
		is_used |= endpoint->queue->entries[i].op_context == context;
	demand(context && !is_used, "a context was missing, or still in use");
}

static enum fault fault_for(const struct endpoint *source, const struct transfer *t)
{
	const struct script *script = &fabric.script;
	uint64_t number = source->traffic.posted + t->is_data;

	if (source->is_client && script->fault == FAULT_STALL && number >= script->fault_at)
		return FAULT_STALL;
	return source->is_client && t->is_data && number == script->fault_at ? script->fault
									     : FAULT_NONE;
}

static uint64_t departure_ns(const struct endpoint *source, const struct transfer *t)
{
	uint64_t *empty_ns = &fabric.bucket_empty_ns[source->is_client];
	uint64_t burst_ns = fabric.script.burst_messages * fabric.script.ns_per_message;

	if (!t->is_data)
		return scripted_now_ns;
	*empty_ns = MAX(*empty_ns, scripted_now_ns) + fabric.script.ns_per_message;
	return MAX(*empty_ns, scripted_now_ns + burst_ns) - burst_ns;
}

static void schedule(struct endpoint *source, struct transfer *t, bool is_signalled)
{
	const struct script *script = &fabric.script;
	bool proves_arrival = fetches(t) || t->flags & FI_DELIVERY_COMPLETE;
	uint64_t due_ns =
		departure_ns(source, t) + (fetches(t) ? 2 : 1) * (DELAY_NS + script->more_delay_ns);

	if (script->reorders_transfers)
		due_ns += below(DELAY_NS);
	else
		due_ns = MAX(due_ns, source->last_due_ns);
	source->last_due_ns = due_ns += t->fault == FAULT_DELAY ? LATE_NS : 0;
	t->arrives_ns = t->fault == FAULT_STALL || t->fault == FAULT_COMPLETION ? NEVER : due_ns;
	t->completes_ns = proves_arrival ? t->arrives_ns : scripted_now_ns;
	if (script->completes_late && t->completes_ns != NEVER)
		t->completes_ns += below(4 * DELAY_NS);
	if (!is_signalled)
		t->completes_ns = NEVER;
	if (t->fault == FAULT_COMPLETION) /* a failure is reported, asked for or not */
		t->completes_ns = due_ns;
}

static void count(struct scripted_traffic *traffic, const struct transfer *t, bool is_signalled)
{
	traffic->control_messages += !t->is_data;
	if (!t->is_data)
		return;
	traffic->posted++;
	traffic->signalled += is_signalled;
	traffic->injected += !!(t->flags & FI_INJECT);
	traffic->delivery_complete += !!(t->flags & FI_DELIVERY_COMPLETE);
	traffic->with_more += !!(t->flags & FI_MORE);
	traffic->most_in_flight =
		MAX(traffic->most_in_flight, traffic->posted - traffic->arrived - traffic->lost);
}

static ssize_t post(struct fid_ep *fid, struct transfer t)
{
	struct endpoint *source = (struct endpoint *)fid;
	bool is_busy = happens(fabric.script.busy_percent) || source->transfer_count == QUEUE_MAX;
	bool is_signalled = source->is_selective ? t.flags & FI_COMPLETION : !(t.flags & FI_INJECT);

	demand(t.length <= (t.flags & FI_INJECT ? INJECT_BYTES : PAYLOAD_MAX),
	       "a transfer was too long");
	if (is_signalled)
		demand_unused(source, t.context);
	/* FI_MORE holds a transfer back until one comes without it, or a post fails. */
	t.is_held = t.flags & FI_MORE && !is_busy;
	for (size_t i = 0; !t.is_held && i < source->transfer_count; i++)
		source->transfers[i]->is_held = false;
	if (is_busy)
		return -FI_EAGAIN;
	t.is_data = !is_message(&t) || covers(source->data, (uintptr_t)t.buffer, t.length);
	t.fault = fault_for(source, &t);
	if (t.fault == FAULT_POST)
		return -FI_ECONNRESET;
	if (t.fault == FAULT_STOP)
		scripted_stop();
	memcpy(t.payload, t.buffer, t.length);
	schedule(source, &t, is_signalled);
	count(&source->traffic, &t, is_signalled);

	struct transfer *copy = malloc(sizeof(t));

	demand(copy, "out of memory");
	*copy = t;
	fabric.idle_reads = 0;
	source->transfers[source->transfer_count++] = copy;
	return 0;
}

static ssize_t post_receive(struct fid_ep *fid, struct receive receive)
{
	struct endpoint *endpoint = (struct endpoint *)fid;

	demand_unused(endpoint, receive.context);
	if (happens(fabric.script.busy_receive_percent) || endpoint->receive_count == QUEUE_MAX)
		return -FI_EAGAIN;
	endpoint->receives[endpoint->receive_count++] = receive;
	return 0;
}

#define POST(kind, flags, buffer, context, ...)                                                    \
	post(ep, (struct transfer){ kind, flags, (void *)(buffer), context, .length = __VA_ARGS__ })

static ssize_t do_recv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t from,
		       void *context)
{
	return post_receive(ep, (struct receive){ buf, len, context, FI_MSG });
}

static ssize_t do_trecv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t from,
			uint64_t tag, uint64_t ignore, void *context)
{
	return post_receive(ep, (struct receive){ buf, len, context, FI_TAGGED });
}

static ssize_t do_send(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t to,
		       void *context)
{
	return POST(FI_MSG, 0, buf, context, len);
}

static ssize_t do_sendmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	return POST(FI_MSG, flags, msg->msg_iov->iov_base, msg->context, msg->msg_iov->iov_len);
}

static ssize_t do_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t to)
{
	return POST(FI_MSG, FI_INJECT, buf, NULL, len);
}

static ssize_t do_tsend(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t to,
			uint64_t tag, void *context)
{
	return POST(FI_TAGGED, 0, buf, context, len);
}

static ssize_t do_tsendmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	return POST(FI_TAGGED, flags, msg->msg_iov->iov_base, msg->context, msg->msg_iov->iov_len);
}

static ssize_t do_tinject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t to,
			  uint64_t tag)
{
	return POST(FI_TAGGED, FI_INJECT, buf, NULL, len);
}

static ssize_t do_read(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t from,
		       uint64_t addr, uint64_t key, void *context)
{
	return POST(FI_READ, 0, buf, context, len, addr, key);
}

static ssize_t do_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return POST(FI_READ, flags, msg->msg_iov->iov_base, msg->context, msg->msg_iov->iov_len,
		    msg->rma_iov->addr, msg->rma_iov->key);
}

static ssize_t do_write(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t to,
			uint64_t addr, uint64_t key, void *context)
{
	return POST(FI_WRITE, 0, buf, context, len, addr, key);
}

static ssize_t do_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return POST(FI_WRITE, flags, msg->msg_iov->iov_base, msg->context, msg->msg_iov->iov_len,
		    msg->rma_iov->addr, msg->rma_iov->key, msg->data);
}

static ssize_t do_inject_write(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t to,
			       uint64_t addr, uint64_t key)
{
	return POST(FI_WRITE, FI_INJECT, buf, NULL, len, addr, key);
}

static ssize_t do_writedata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			    uint64_t data, fi_addr_t to, uint64_t addr, uint64_t key, void *context)
{
	return POST(FI_WRITE, FI_REMOTE_CQ_DATA, buf, context, len, addr, key, data);
}

static ssize_t do_inject_writedata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data,
				   fi_addr_t to, uint64_t addr, uint64_t key)
{
	return POST(FI_WRITE, FI_INJECT | FI_REMOTE_CQ_DATA, buf, NULL, len, addr, key, data);
}

static ssize_t do_fetch_atomic(struct fid_ep *ep, const void *buf, size_t count, void *desc,
			       void *result, void *result_desc, fi_addr_t to, uint64_t addr,
			       uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	demand(count == 1 && type == FI_UINT64 && op == FI_SUM, "an unknown atomic");
	return POST(FI_ATOMIC, 0, buf, context, sizeof(uint64_t), addr, key, .result = result);
}

static ssize_t do_compare_atomic(struct fid_ep *ep, const void *buf, size_t count, void *desc,
				 const void *compare, void *compare_desc, void *result,
				 void *result_desc, fi_addr_t to, uint64_t addr, uint64_t key,
				 enum fi_datatype type, enum fi_op op, void *context)
{
	demand(count == 1 && type == FI_UINT64 && op == FI_CSWAP, "an unknown atomic");
	return POST(FI_ATOMIC, 0, buf, context, sizeof(uint64_t), addr, key, 0, compare, result);
}

/* Objects. */

static int do_close(struct fid *fid)
{
	return 0;
}

static int do_control(struct fid *fid, int command, void *argument)
{
	return 0;
}

static int do_getopt(fid_t fid, int level, int name, void *value, size_t *length)
{
	return -FI_ENOPROTOOPT;
}

static int do_setopt(fid_t fid, int level, int name, const void *value, size_t length)
{
	return -FI_ENOPROTOOPT;
}

/* Sleep is refused, as it may be at any time: simulated time passes only in a read. */
static int do_trywait(struct fid_fabric *fid, struct fid **queues, int count)
{
	return -FI_EAGAIN;
}

static int do_bind(struct fid *fid, struct fid *bound, uint64_t flags)
{
	struct endpoint *endpoint = (struct endpoint *)fid;

	if (bound->fclass == FI_CLASS_CQ)
		endpoint->queue = (struct queue *)bound;
	endpoint->is_selective |= flags & FI_SELECTIVE_COMPLETION;
	return 0;
}

static int close_endpoint(struct fid *fid)
{
	struct endpoint *endpoint = (struct endpoint *)fid;

	while (endpoint->transfer_count)
		free(endpoint->transfers[--endpoint->transfer_count]);
	return 0;
}

static struct fi_ops plain_ops = { .close = do_close, .control = do_control };

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
			 void *context)
{
	static struct fi_ops ops = { .close = close_endpoint,
				     .bind = do_bind,
				     .control = do_control };
	static struct fi_ops_ep options = { .getopt = do_getopt, .setopt = do_setopt };
	static struct fi_ops_msg msg = {
		.recv = do_recv, .send = do_send, .sendmsg = do_sendmsg, .inject = do_inject
	};
	static struct fi_ops_tagged tagged = {
		.recv = do_trecv, .send = do_tsend, .sendmsg = do_tsendmsg, .inject = do_tinject
	};
	static struct fi_ops_rma rma = { .read = do_read,
					 .readmsg = do_readmsg,
					 .write = do_write,
					 .writemsg = do_writemsg,
					 .inject = do_inject_write,
					 .writedata = do_writedata,
					 .injectdata = do_inject_writedata };
	static struct fi_ops_atomic atomic = { .readwrite = do_fetch_atomic,
					       .compwrite = do_compare_atomic };

	assert_true(fabric.endpoint_count < ENDPOINTS_MAX);
	fabric.endpoints[fabric.endpoint_count] =
		(struct endpoint){ .fid = { .fid = { FI_CLASS_EP, .ops = &ops },
					    .ops = &options,
					    .msg = &msg,
					    .rma = &rma,
					    .tagged = &tagged,
					    .atomic = &atomic } };
	*ep = &fabric.endpoints[fabric.endpoint_count++].fid;
	return 0;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **cq,
		      void *context)
{
	static struct fi_ops_cq ops = { .read = queue_read,
					.readerr = queue_read_error,
					.strerror = queue_strerror };

	assert_true(fabric.queue_count < ENDPOINTS_MAX);
	assert_int_equal(attributes->format, FI_CQ_FORMAT_DATA);
	fabric.queues[fabric.queue_count] =
		(struct queue){ .fid = { { FI_CLASS_CQ, .ops = &plain_ops }, &ops } };
	*cq = &fabric.queues[fabric.queue_count++].fid;
	return 0;
}

static int open_addresses(struct fid_domain *domain, struct fi_av_attr *attributes,
			  struct fid_av **av, void *context)
{
	static struct fid_av addresses = { .fid = { FI_CLASS_AV, .ops = &plain_ops } };

	*av = &addresses;
	return 0;
}

static int open_region(struct fid *domain, const struct fi_mr_attr *attributes, uint64_t flags,
		       struct fid_mr **mr)
{
	assert_true(fabric.region_count < ENDPOINTS_MAX);
	fabric.regions[fabric.region_count] =
		(struct region){ { { FI_CLASS_MR, .ops = &plain_ops }, .key = fabric.region_count },
				 *attributes->mr_iov };
	*mr = &fabric.regions[fabric.region_count++].fid;
	return 0;
}

static int open_domain(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **domain,
		       void *context)
{
	static struct fi_ops_domain ops = { .av_open = open_addresses,
					    .cq_open = open_queue,
					    .endpoint = open_endpoint };
	static struct fi_ops_mr mr = { .regattr = open_region };
	static struct fid_domain only = { { FI_CLASS_DOMAIN, .ops = &plain_ops }, &ops, &mr };

	*domain = &only;
	return 0;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): ld --wrap */
int __wrap_fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fid, void *context)
{
	static struct fi_ops_fabric ops = { .domain = open_domain, .trywait = do_trywait };
	static struct fid_fabric only = { { FI_CLASS_FABRIC, .ops = &plain_ops }, .ops = &ops };

	*fid = &only;
	return 0;
}

struct fi_info *scripted_open(const struct script *script)
{
	static struct fi_fabric_attr names = { .name = "scripted", .prov_name = "scripted" };
	static struct fi_domain_attr domain = { .name = "scripted0",
						.mr_mode = FI_MR_VIRT_ADDR | FI_MR_PROV_KEY,
						.cq_data_size = 4 };
	static struct fi_tx_attr tx = { .inject_size = INJECT_BYTES, .size = QUEUE_MAX };
	static struct fi_rx_attr rx = { .size = QUEUE_MAX };
	static struct fi_ep_attr ep = { .max_msg_size = PAYLOAD_MAX - PREFIX_BYTES,
					.msg_prefix_size = PREFIX_BYTES,
					.max_order_waw_size = PAYLOAD_MAX };
	static struct fi_info info = { .tx_attr = &tx,
				       .rx_attr = &rx,
				       .ep_attr = &ep,
				       .domain_attr = &domain,
				       .fabric_attr = &names };

	fabric.script = *script;
	memset(fabric.bucket_empty_ns, 0, sizeof(fabric.bucket_empty_ns));
	fabric.endpoint_count = fabric.queue_count = fabric.region_count = fabric.idle_reads = 0;
	scripted_now_ns = NS_PER_S;
	ep.type = script->datagrams ? FI_EP_DGRAM : FI_EP_RDM;
	tx.msg_order = script->reorders_transfers ? 0 : FI_ORDER_SAS | FI_ORDER_WAW;
	info.mode = (script->needs_prefix ? FI_MSG_PREFIX : 0) |
		    (script->writes_take_receives ? FI_RX_CQ_DATA : 0);
	return &info;
}

void scripted_connect(struct fid_ep *fid, struct fid_ep *peer, bool is_client, struct iovec data)
{
	struct endpoint *endpoint = (struct endpoint *)fid;

	endpoint->peer = (struct endpoint *)peer;
	endpoint->is_client = is_client;
	endpoint->data = data;
}

struct scripted_traffic *scripted_traffic(struct fid_ep *fid)
{
	return &((struct endpoint *)fid)->traffic;
}

void scripted_end_run(void)
{
	advance_all(NS_PER_MS);
	for (size_t i = 0; i < fabric.endpoint_count; i++)
		fabric.endpoints[i].traffic = (struct scripted_traffic){ 0 };
}
