/* Completion queues, and the contexts that the provider owns until their completion is read. */
#include <sched.h>

#include "strict.h"

#define CONTEXT_BYTES sizeof(struct fi_context2)

/* Never zero, and unlike its neighbours, so that most overwrites show. */
static uint8_t context_byte(const struct op *op, size_t i)
{
	return (uint8_t)(0x80 | (op->header.serial + i));
}

void cq_claim_context(struct op *op)
{
	const char *name = kind_rules[op->request.kind].name;
	struct domain *domain = op->endpoint->domain;
	uint8_t *context = op->request.context;
	struct op *other;

	if (!context)
		breach("%s without a context", name);
	LIST_FOREACH(other, &domain->contexts, context_link) {
		uintptr_t mine = (uintptr_t)context;
		uintptr_t theirs = (uintptr_t)other->request.context;

		if (mine < theirs + CONTEXT_BYTES && theirs < mine + CONTEXT_BYTES)
			breach("%s reuses or overlaps the context of an outstanding %s", name,
			       kind_rules[other->request.kind].name);
	}
	for (size_t i = 0; i < CONTEXT_BYTES; i++)
		context[i] = context_byte(op, i);
	op->owns_context = true;
	LIST_INSERT_HEAD(&domain->contexts, op, context_link);
}

static void op_free(struct op *op)
{
	if (op->owns_context)
		LIST_REMOVE(op, context_link);
	wire_free(op->packet);
	free(op);
}

/* Ends an operation that is in @queue. @error is 0 or a positive libfabric error number. */
void cq_complete(struct side *side, struct op_queue *queue, struct op *op, int error)
{
	TAILQ_REMOVE(queue, op, link);
	side->outstanding--;
	if (op->request.silent && !error) {
		op_free(op);
		return;
	}
	op->result.op_context =
		op->request.silent ? op->endpoint->fid.fid.context : op->request.context;
	op->result.err = error;
	op->result.prov_errno = error;
	TAILQ_INSERT_TAIL(&side->cq->done, op, link);
}

void cq_discard(struct op_queue *queue, const struct endpoint *endpoint)
{
	struct op *next;

	for (struct op *op = TAILQ_FIRST(queue); op; op = next) {
		next = TAILQ_NEXT(op, link);
		if (op->endpoint != endpoint)
			continue;
		TAILQ_REMOVE(queue, op, link);
		op_free(op);
	}
}

static struct fi_cq_err_entry cq_pop(struct cq *cq)
{
	struct op *op = TAILQ_FIRST(&cq->done);
	const uint8_t *context = op->request.context;
	struct fi_cq_err_entry result = op->result;

	for (size_t i = 0; op->owns_context && i < CONTEXT_BYTES; i++)
		if (context[i] != context_byte(op, i))
			breach("byte %zu of a %s's context changed while it was outstanding", i,
			       kind_rules[op->request.kind].name);
	TAILQ_REMOVE(&cq->done, op, link);
	op_free(op);
	return result;
}

static ssize_t cq_read(struct fid_cq *fid, void *buf, size_t count)
{
	struct fi_cq_data_entry *entries = buf;
	struct cq *cq = (struct cq *)fid;
	struct endpoint *endpoint;
	size_t taken = 0;

	LIST_FOREACH(endpoint, &cq->domain->endpoints, link)
		if (endpoint->enabled && (endpoint->tx.cq == cq || endpoint->rx.cq == cq))
			wire_progress(endpoint);
	if (TAILQ_EMPTY(&cq->done)) {
		/* On a busy test machine the peer may be waiting for this very core. */
		sched_yield();
		return -FI_EAGAIN;
	}
	while (taken < count && !TAILQ_EMPTY(&cq->done)) {
		struct fi_cq_err_entry result;

		if (TAILQ_FIRST(&cq->done)->result.err)
			return taken ? (ssize_t)taken : -FI_EAVAIL;
		result = cq_pop(cq);
		entries[taken++] = (struct fi_cq_data_entry){
			.op_context = result.op_context,
			.flags = result.flags,
			.len = result.len,
			.data = result.data,
		};
	}
	return (ssize_t)taken;
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
	void *callers_buffer = entry->err_data_size ? entry->err_data : NULL;
	struct cq *cq = (struct cq *)fid;

	if (TAILQ_EMPTY(&cq->done) || !TAILQ_FIRST(&cq->done)->result.err)
		return -FI_EAGAIN;
	*entry = cq_pop(cq);
	entry->err_data = callers_buffer;
	return 1;
}

static const char *cq_strerror(struct fid_cq *fid, int prov_errno, const void *err_data, char *text,
			       size_t size)
{
	const char *words =
		prov_errno == mode.other_job_error ? "VNI_NOT_FOUND" : fi_strerror(prov_errno);

	if (!text || !size)
		return words;
	snprintf(text, size, "%s", words);
	return text;
}

static int cq_close(struct fid *fid)
{
	struct cq *cq = (struct cq *)fid;

	if (cq->bindings)
		breach("completion queue closed before its endpoints");
	cq->domain->queues_and_vectors--;
	free(cq);
	return 0;
}

static struct fi_ops cq_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = cq_close,
};

static struct fi_ops_cq cq_ops = {
	.size = sizeof(struct fi_ops_cq),
	.read = cq_read,
	.readerr = cq_readerr,
	.strerror = cq_strerror,
};

int cq_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **out, void *context)
{
	struct cq *cq;

	if (attr->format != FI_CQ_FORMAT_DATA || attr->wait_obj != FI_WAIT_NONE)
		return -FI_ENOSYS;
	cq = allocate(sizeof(*cq));
	cq->fid.fid = (struct fid){ FI_CLASS_CQ, context, &cq_fid_ops };
	cq->fid.ops = &cq_ops;
	cq->domain = (struct domain *)fid;
	cq->domain->queues_and_vectors++;
	TAILQ_INIT(&cq->done);
	*out = &cq->fid;
	return 0;
}
