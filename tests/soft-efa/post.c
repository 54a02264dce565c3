/* Posting work requests. One bad request, or a full queue, cancels its whole batch. */
#include "soft_efa.h"

static struct request *newest(struct ibv_qp_ex *verbs)
{
	return TAILQ_LAST(&QP_OF(verbs)->batch, requests);
}

static void add_request(struct ibv_qp_ex *verbs, struct request request)
{
	struct qp *qp = QP_OF(verbs);
	struct request *r = zeroed(sizeof(*r));

	*r = request;
	r->id = verbs->wr_id;
	TAILQ_INSERT_TAIL(&qp->batch, r, link);
	if (verbs->qp_base.state != IBV_QPS_RTS)
		qp->batch_error = BREACH(EINVAL, "a request on a queue pair that is not ready");
	if (++qp->sends > qp->sq_size)
		qp->batch_error = ENOMEM;
}

static void wr_start(struct ibv_qp_ex *verbs)
{
	QP_OF(verbs)->batch_error = 0;
}

static void wr_send(struct ibv_qp_ex *verbs)
{
	add_request(verbs, (struct request){ .opcode = IBV_WC_SEND });
}

static void wr_send_imm(struct ibv_qp_ex *verbs, __be32 imm)
{
	add_request(verbs, (struct request){ .opcode = IBV_WC_SEND, .imm = imm, .has_imm = true });
}

static void wr_read(struct ibv_qp_ex *verbs, uint32_t key, uint64_t at)
{
	add_request(verbs,
		    (struct request){ .opcode = IBV_WC_RDMA_READ, .rkey = key, .address = at });
}

static void wr_write(struct ibv_qp_ex *verbs, uint32_t key, uint64_t at)
{
	add_request(verbs,
		    (struct request){ .opcode = IBV_WC_RDMA_WRITE, .rkey = key, .address = at });
}

static void wr_write_imm(struct ibv_qp_ex *verbs, uint32_t key, uint64_t at, __be32 imm)
{
	wr_write(verbs, key, at);
	newest(verbs)->imm = imm;
	newest(verbs)->has_imm = true;
}

static void wr_set_address(struct ibv_qp_ex *verbs, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	newest(verbs)->node = ah->handle;
	newest(verbs)->qpn = qpn;
	newest(verbs)->qkey = qkey;
}

static void wr_set_sges(struct ibv_qp_ex *verbs, size_t n, const struct ibv_sge *sges)
{
	struct request *r = newest(verbs);

	if (n > (r->opcode == IBV_WC_SEND ? SEND_SGES : 1))
		QP_OF(verbs)->batch_error = BREACH(EINVAL, "a request with %zu buffers", n);
	for (; r->count < (int)MIN(n, SEND_SGES); r->count++) {
		r->sges[r->count] = sges[r->count];
		r->length += sges[r->count].length;
	}
}

static void wr_set_inline(struct ibv_qp_ex *verbs, size_t n, const struct ibv_data_buf *parts)
{
	struct request *r = newest(verbs);

	for (size_t i = 0; i < n; r->length += parts[i++].length)
		if (r->length + parts[i].length <= INLINE_MAX)
			memcpy(r->bytes + r->length, parts[i].addr, parts[i].length);
	if (r->length > INLINE_MAX || r->opcode != IBV_WC_SEND)
		QP_OF(verbs)->batch_error = BREACH(EINVAL, "cannot inline %ju bytes", r->length);
	r->sges[r->count++] = (struct ibv_sge){ (uintptr_t)r->bytes, r->length, 0 };
	r->is_inline = true;
}

void post_discard(struct qp *qp, struct requests *list)
{
	for (struct request *r; (r = TAILQ_FIRST(list)); qp->sends--) {
		TAILQ_REMOVE(list, r, link);
		free(r);
	}
}

static int wr_complete(struct ibv_qp_ex *verbs)
{
	struct qp *qp = QP_OF(verbs);

	if (qp->batch_error) {
		post_discard(qp, &qp->batch);
		return qp->batch_error;
	}
	transfer_batch(qp);
	return 0;
}

const struct ibv_qp_ex post_calls = {
	.wr_start = wr_start,
	.wr_complete = wr_complete,
	.wr_send = wr_send,
	.wr_send_imm = wr_send_imm,
	.wr_rdma_read = wr_read,
	.wr_rdma_write = wr_write,
	.wr_rdma_write_imm = wr_write_imm,
	.wr_set_ud_addr = wr_set_address,
	.wr_set_sge_list = wr_set_sges,
	.wr_set_inline_data_list = wr_set_inline,
};

/* How libfabric 1.17 sends. */
int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct ibv_qp_ex *verbs = &QP_OF(qp)->verbs;
	int error = 0;

	for (; !error && (*bad = wr); wr = wr->next) {
		struct ibv_data_buf parts[SEND_SGES];
		int n = MIN(wr->num_sge, SEND_SGES);

		wr_start(verbs);
		verbs->wr_id = wr->wr_id;
		wr_send_imm(verbs, wr->imm_data);
		newest(verbs)->has_imm = wr->opcode == IBV_WR_SEND_WITH_IMM;
		wr_set_address(verbs, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
		for (int i = 0; i < n; i++)
			parts[i] = (struct ibv_data_buf){ (void *)wr->sg_list[i].addr,
							  wr->sg_list[i].length };
		if (wr->send_flags & IBV_SEND_INLINE && n == wr->num_sge)
			wr_set_inline(verbs, n, parts);
		else
			wr_set_sges(verbs, wr->num_sge, wr->sg_list);
		error = wr_complete(verbs);
	}
	return error;
}

int post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct qp *qp = QP_OF(verbs);

	for (; (*bad = wr); wr = wr->next) {
		struct receive receive = { .id = wr->wr_id, .count = wr->num_sge };

		if (wr->num_sge > RECV_SGES)
			return BREACH(EINVAL, "a receive with %d buffers", wr->num_sge);
		if (qp->receives == qp->rq_size)
			return ENOMEM;
		memcpy(receive.sges, wr->sg_list, wr->num_sge * sizeof(*wr->sg_list));
		qp->receives++;
		shared_lock();
		shared->receives[verbs->qp_num][qp->tail++ % qp->rq_size] = receive;
		shared_unlock();
	}
	return 0;
}
