/* A queue pair's life. */
#include "soft_efa.h"

static bool fits(const struct ibv_qp_cap *cap)
{
	return cap->max_send_wr <= SQ_MAX && cap->max_recv_wr * cap->max_recv_sge <= RQ_MAX &&
	       cap->max_send_sge <= SEND_SGES && cap->max_recv_sge <= RECV_SGES &&
	       cap->max_inline_data <= INLINE_MAX;
}

struct ibv_qp *efadv_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
				  struct efadv_qp_init_attr *efa, uint32_t size)
{
	struct qp qp = {
		.owner = getpid(),
		.verbs = post_calls,
		.pd = attr->pd->handle,
		.send_cq = attr->send_cq->handle,
		.recv_cq = attr->recv_cq->handle,
		.sq_size = power_of_two(attr->cap.max_send_wr),
		.rq_size = power_of_two(attr->cap.max_recv_wr),
		.retries = RETRY_FOREVER,
		.takes_unsolicited = efa && efa->flags & QP_TAKES_UNSOLICITED,
	};
	int index;

	qp.verbs.qp_base = (struct ibv_qp){ .context = context,
					    .qp_context = attr->qp_context,
					    .pd = attr->pd,
					    .send_cq = attr->send_cq,
					    .recv_cq = attr->recv_cq,
					    .qp_type = attr->qp_type };
	if (!fits(&attr->cap))
		return BREACH(refuse(EINVAL), "a queue pair beyond the adapter's limits");
	shared_lock();
	qp.verbs.qp_base.qp_num = index = CLAIM(shared->qps);
	qp.serial = ++shared->serial;
	if (index >= 0) {
		shared->qps[index] = qp;
		TAILQ_INIT(&shared->qps[index].batch);
		TAILQ_INIT(&shared->qps[index].waiting);
	}
	shared_unlock();
	return index < 0 ? refuse(ENOMEM) : &shared->qps[index].verbs.qp_base;
}

struct ibv_qp *qp_create_datagram(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	return attr->qp_type == IBV_QPT_UD ? efadv_create_qp_ex(context, attr, NULL, 0)
					   : refuse(EOPNOTSUPP);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = { .qp_context = attr->qp_context,
						.send_cq = attr->send_cq,
						.recv_cq = attr->recv_cq,
						.cap = attr->cap,
						.qp_type = attr->qp_type,
						.pd = pd };

	return qp_create_datagram(pd->context, &extended);
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *verbs)
{
	return &QP_OF(verbs)->verbs;
}

int ibv_modify_qp(struct ibv_qp *verbs, struct ibv_qp_attr *attr, int mask)
{
	if (mask & IBV_QP_STATE)
		verbs->state = attr->qp_state;
	if (mask & IBV_QP_QKEY)
		QP_OF(verbs)->qkey = attr->qkey;
	if (mask & IBV_QP_RNR_RETRY)
		QP_OF(verbs)->retries = attr->rnr_retry;
	return 0;
}

int ibv_destroy_qp(struct ibv_qp *verbs)
{
	struct qp *qp = QP_OF(verbs);

	shared_lock();
	post_discard(qp, &qp->batch);
	post_discard(qp, &qp->waiting);
	qp->owner = 0;
	qp->serial = 0;
	shared_unlock();
	return 0;
}
