/*
 * What the adapters do with a request, under the lock. The poster acts for both: it checks the
 * keys, copies between the two processes and writes both completions. So the target need not poll.
 */
#include <signal.h>
#include <sys/uio.h>

#include "soft_efa.h"

static bool permits(const struct qp *qp, struct ibv_sge sge, unsigned access)
{
	const struct mr *mr = &shared->mrs[sge.lkey % MRS];
	uint64_t offset = sge.addr - (uintptr_t)mr->verbs.addr;

	if (mr->owner == qp->owner && mr->pd == qp->pd && mr->verbs.lkey == sge.lkey &&
	    !(access & ~mr->access) && offset <= mr->verbs.length &&
	    sge.length <= mr->verbs.length - offset)
		return true;
	return BREACH(false, "key %#x of process %d does not give access %#x to %u bytes at %#jx",
		      sge.lkey, qp->owner, access, sge.length, (uintmax_t)sge.addr);
}

static bool permits_all(const struct qp *qp, const struct ibv_sge *sges, int n, unsigned access)
{
	for (int i = 0; i < n; i++)
		if (sges[i].length && !permits(qp, sges[i], access))
			return false;
	return true;
}

static void to_iovecs(struct iovec *iov, const struct ibv_sge *sges, int n, size_t skip)
{
	for (int i = 0; i < n; i++) {
		size_t cut = MIN(skip, sges[i].length);

		iov[i] = (struct iovec){ (char *)sges[i].addr + cut, sges[i].length - cut };
		skip -= cut;
	}
}

static enum fault copy(struct request *r, pid_t peer, const struct ibv_sge *sges, int n, int skip)
{
	struct iovec here[SEND_SGES], there[RECV_SGES];
	ssize_t moved;

	to_iovecs(here, r->sges, r->count, 0);
	to_iovecs(there, sges, n, skip);
	moved = (r->opcode == IBV_WC_RDMA_READ ? process_vm_readv : process_vm_writev)(
		peer, here, r->count, there, n, 0);
	if (moved == (ssize_t)r->length)
		return NO_FAULT;
	if (moved < 0 && errno == ESRCH)
		return NO_QP;
	return BREACH(BAD_RKEY, "cannot copy with process %d; is the memory still mapped?", peer);
}

static const struct receive *next_receive(const struct qp *qp)
{
	return &shared->receives[qp->verbs.qp_base.qp_num][qp->head % qp->rq_size];
}

static enum fault deliver(struct request *r, struct qp *peer, struct completion *arrival)
{
	const struct receive *receive = next_receive(peer);
	int header = peer->verbs.qp_base.qp_type == IBV_QPT_UD ? UD_HEADER : 0;
	uint64_t room = 0;

	arrival->length += header;
	for (int i = 0; i < receive->count; i++)
		room += receive->sges[i].length;
	if (!permits_all(peer, receive->sges, receive->count, IBV_ACCESS_LOCAL_WRITE)) {
		arrival->fault = BAD_LKEY;
		return BAD_RKEY;
	}
	if (room < arrival->length) {
		arrival->fault = TOO_LONG;
		return BREACH(TOO_SHORT, "%u bytes for a receive of %ju", arrival->length, room);
	}
	return copy(r, peer->owner, receive->sges, receive->count, header);
}

static enum fault access_memory(struct request *r, struct qp *peer, bool source_is_unknown)
{
	struct ibv_sge target = { r->address, r->length, r->rkey };
	bool reads = r->opcode == IBV_WC_RDMA_READ;

	if (source_is_unknown)
		return BREACH(NO_AH, "RDMA to process %d, which lacks our address", peer->owner);
	if (!permits_all(peer, &target, 1,
			 reads ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE))
		return BAD_RKEY;
	return copy(r, peer->owner, &target, 1, 0);
}

static enum fault check_locally(const struct qp *qp, const struct request *r)
{
	unsigned access = r->opcode == IBV_WC_RDMA_READ ? IBV_ACCESS_LOCAL_WRITE : 0;
	unsigned most = r->opcode == IBV_WC_SEND ? MTU : RDMA_MAX;

	if (r->length > most)
		return BREACH(TOO_LONG, "a request of %ju bytes; the limit is %u", r->length, most);
	return r->is_inline || permits_all(qp, r->sges, r->count, access) ? NO_FAULT : BAD_LKEY;
}

static enum fault reach(struct qp *qp, struct request *r)
{
	struct qp *peer = &shared->qps[r->qpn % QPS];
	unsigned node = shared->pds[qp->pd].node;
	bool sends = r->opcode == IBV_WC_SEND, reads = r->opcode == IBV_WC_RDMA_READ;
	struct completion arrival = {
		.opcode = sends ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM,
		.length = r->length,
		.imm = r->imm,
		.has_imm = r->has_imm,
		.unsolicited = !sends && peer->takes_unsolicited,
		.from_qpn = qp->verbs.qp_base.qp_num,
		.from_node = node,
		.source_is_unknown = !shared->pds[peer->pd].handles[node],
	};
	bool announces = sends || r->has_imm, consumes = announces && !arrival.unsolicited;
	enum fault fault;

	if (!is_alive(peer->owner) || shared->pds[peer->pd].node != r->node ||
	    peer->qkey != r->qkey)
		return NO_QP;
	if (consumes && peer->head == peer->tail)
		return NOT_READY;
	fault = sends ? deliver(r, peer, &arrival)
		      : access_memory(r, peer, arrival.source_is_unknown);
	if (fault && !arrival.fault)
		return fault;
	shared_count_traffic(reads ? r->node : node, reads ? node : r->node, r->length);
	if (consumes) {
		arrival.id = next_receive(peer)->id;
		peer->head++;
	}
	if (announces)
		cq_complete(peer, peer->recv_cq, arrival);
	return fault;
}

/* False if the request must be tried again. A datagram's sender never learns of its fate. */
static bool execute(struct qp *qp, struct request *r)
{
	/* libefa reports a read as a send, and libfabric 1.17 counts on it. */
	enum ibv_wc_opcode reported = r->opcode == IBV_WC_RDMA_READ ? IBV_WC_SEND : r->opcode;
	enum fault fault = check_locally(qp, r);

	if (!fault && qp->verbs.qp_base.qp_type != IBV_QPT_UD)
		fault = reach(qp, r);
	else if (!fault && reach(qp, r))
		shared_count(r->node, RX_DROPS, 1);
	if (fault == NOT_READY && (qp->retries == RETRY_FOREVER || r->tries++ < qp->retries))
		return false;
	cq_complete(qp, qp->send_cq,
		    (struct completion){ .id = r->id, .opcode = reported, .fault = fault });
	return true;
}

static void execute_waiting(struct qp *qp)
{
	for (struct request *r = TAILQ_FIRST(&qp->waiting), *next; r; r = next) {
		next = TAILQ_NEXT(r, link);
		if (execute(qp, r)) {
			TAILQ_REMOVE(&qp->waiting, r, link);
			free(r);
		}
	}
}

/* A thread that lives while requests wait, so that they go out though their poster sleeps. */
static void *retry(void *serial_and_qpn)
{
	struct qp *qp = &shared->qps[(uintptr_t)serial_and_qpn % QPS];

	for (bool more = true; more; shared_unlock()) {
		usleep(50);
		shared_lock();
		more = qp->serial == (uintptr_t)serial_and_qpn / QPS;
		if (more) {
			execute_waiting(qp);
			more = qp->has_thread = !TAILQ_EMPTY(&qp->waiting);
		}
	}
	return NULL;
}

static void start_retrying(struct qp *qp)
{
	uintptr_t name = (uintptr_t)qp->serial * QPS + qp->verbs.qp_base.qp_num;
	sigset_t all, before;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (pthread_create(&thread, NULL, retry, (void *)name) || pthread_detach(thread))
		DIE("cannot start a thread");
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	qp->has_thread = true;
}

void transfer_batch(struct qp *qp)
{
	shared_lock();
	if (reorders) { /* the newest batch overtakes the others */
		TAILQ_CONCAT(&qp->batch, &qp->waiting, link);
		TAILQ_CONCAT(&qp->waiting, &qp->batch, link);
	} else {
		TAILQ_CONCAT(&qp->waiting, &qp->batch, link);
		execute_waiting(qp);
	}
	if (!TAILQ_EMPTY(&qp->waiting) && !qp->has_thread)
		start_retrying(qp);
	shared_unlock();
}
