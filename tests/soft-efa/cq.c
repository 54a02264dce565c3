/* Completion queues and their channels. */
#include <sched.h>

#include "soft_efa.h"

/* The caller holds the lock. */
void cq_complete(struct qp *qp, unsigned cq_index, struct completion entry)
{
	struct cq *cq = &shared->cqs[cq_index];

	if (cq->tail - cq->head == (unsigned)cq->verbs.cqe)
		DIE("a completion queue of process %d overflows at %d", cq->owner, cq->verbs.cqe);
	entry.qpn = qp->verbs.qp_base.qp_num;
	entry.serial = qp->serial;
	shared->completions[cq_index][cq->tail % cq->verbs.cqe] = entry;
	cq->tail++;
	if (cq->armed) {
		int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

		cq->armed = false;
		sendto(fd, &cq_index, sizeof(cq_index), 0, (void *)&cq->channel_name,
		       cq->channel_name_length);
		close(fd);
	}
}

static int next_poll(struct ibv_cq_ex *verbs)
{
	struct cq *cq = CQ_OF(verbs);
	struct completion *entry = &cq->current;

	do {
		if (cq->head == cq->tail)
			return ENOENT;
		*entry = shared->completions[verbs->handle][cq->head % verbs->cqe];
		cq->head++;
	} while (entry->serial != shared->qps[entry->qpn].serial); /* its queue pair is gone */
	if (!(entry->opcode & IBV_WC_RECV))
		shared->qps[entry->qpn].sends--;
	else if (!entry->unsolicited)
		shared->qps[entry->qpn].receives--;
	verbs->wr_id = entry->id;
	verbs->status = entry->fault ? IBV_WC_GENERAL_ERR : IBV_WC_SUCCESS;
	return 0;
}

static int start_poll(struct ibv_cq_ex *verbs, struct ibv_poll_cq_attr *attr)
{
	if (CQ_OF(verbs)->head == CQ_OF(verbs)->tail)
		sched_yield(); /* there may be more pollers than cores */
	return next_poll(verbs);
}

static void end_poll(struct ibv_cq_ex *verbs)
{
}

#define READER(type, name, value)                                                                  \
	static type name(struct ibv_cq_ex *verbs)                                                  \
	{                                                                                          \
		const struct completion *entry = &CQ_OF(verbs)->current;                           \
		return value;                                                                      \
	}
READER(enum ibv_wc_opcode, read_opcode, entry->opcode)
READER(uint32_t, read_fault, entry->fault)
READER(uint32_t, read_length, entry->length)
READER(uint32_t, read_imm, entry->imm)
READER(uint32_t, read_qpn, entry->qpn)
READER(uint32_t, read_source_qpn, entry->from_qpn)
READER(uint32_t, read_source_handle, entry->source_is_unknown ? 0xffff : entry->from_node)
READER(unsigned, read_flags, entry->has_imm ? IBV_WC_WITH_IMM : 0)

static int read_source_gid(struct efadv_cq *efa, union ibv_gid *gid)
{
	const struct completion *entry = &CONTAINER_OF(efa, struct cq, efa)->current;

	*gid = gid_of(entry->from_node);
	return entry->source_is_unknown ? 0 : -ENOENT;
}

static bool is_unsolicited(struct efadv_cq *efa)
{
	return CONTAINER_OF(efa, struct cq, efa)->current.unsolicited;
}

int cq_arm(struct ibv_cq *verbs, int solicited_only)
{
	shared_lock();
	CQ_OF(verbs)->armed = verbs->channel;
	shared_unlock();
	return 0;
}

struct ibv_cq_ex *efadv_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
				  void *efa, uint32_t size)
{
	struct cq cq = {
		.owner = getpid(),
		.verbs = { .context = context,
			   .channel = attr->channel,
			   .cq_context = attr->cq_context,
			   .cqe = (int)power_of_two(attr->cqe),
			   .start_poll = start_poll,
			   .next_poll = next_poll,
			   .end_poll = end_poll,
			   .read_opcode = read_opcode,
			   .read_vendor_err = read_fault,
			   .read_byte_len = read_length,
			   .read_imm_data = read_imm,
			   .read_qp_num = read_qpn,
			   .read_src_qp = read_source_qpn,
			   .read_slid = read_source_handle,
			   .read_wc_flags = read_flags },
		.efa = { .wc_read_sgid = read_source_gid, .wc_is_unsolicited = is_unsolicited },
		.channel_name_length = sizeof(cq.channel_name),
	};
	int index;

	if (attr->cqe > CQ_MAX)
		return BREACH(refuse(EINVAL), "a completion queue of %u entries", attr->cqe);
	if (attr->channel)
		getsockname(attr->channel->fd, (void *)&cq.channel_name, &cq.channel_name_length);
	shared_lock();
	cq.verbs.handle = index = CLAIM(shared->cqs);
	if (index >= 0)
		shared->cqs[index] = cq;
	shared_unlock();
	return index < 0 ? refuse(ENOMEM) : &shared->cqs[index].verbs;
}

struct efadv_cq *efadv_cq_from_ibv_cq_ex(struct ibv_cq_ex *verbs)
{
	return &CQ_OF(verbs)->efa;
}

int ibv_destroy_cq(struct ibv_cq *verbs)
{
	CQ_OF(verbs)->owner = 0;
	return 0;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct ibv_comp_channel *channel = zeroed(sizeof(*channel));
	struct sockaddr any = { .sa_family = AF_UNIX };

	channel->context = context;
	channel->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (bind(channel->fd, &any, sizeof(any.sa_family)))
		DIE("cannot make a completion channel: %m");
	return channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	close(channel->fd);
	free(channel);
	return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **context)
{
	unsigned index;

	if (read(channel->fd, &index, sizeof(index)) < 0)
		return -1;
	*cq = ibv_cq_ex_to_cq(&shared->cqs[index].verbs);
	*context = (*cq)->cq_context;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned events)
{
}

/* Refusing this keeps the provider off the hardware's rings, and on the calls of libibverbs. */
int efadv_query_cq(struct ibv_cq *cq, void *attr, uint32_t size)
{
	return EOPNOTSUPP;
}
