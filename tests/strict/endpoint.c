/* An endpoint's life: open, bind, enable, name and close. */
#include <fcntl.h>
#include <unistd.h>

#include "strict.h"

static void side_bind(struct side *side, struct cq *cq, uint64_t flags)
{
	if (side->cq)
		breach("two completion queues bound for one direction");
	side->cq = cq;
	side->selective = flags & FI_SELECTIVE_COMPLETION;
	cq->bindings++;
}

static void side_close(struct side *side, const struct endpoint *endpoint)
{
	cq_discard(&side->posted, endpoint);
	if (side->counter >= 0)
		close(side->counter);
	if (!side->cq)
		return;
	cq_discard(&side->cq->done, endpoint);
	side->cq->bindings--;
}

static int endpoint_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct endpoint *endpoint = (struct endpoint *)fid;

	if (endpoint->enabled)
		breach("fi_ep_bind after fi_enable");
	switch (other->fclass) {
	case FI_CLASS_AV:
		if (endpoint->av)
			breach("two address vectors bound to one endpoint");
		endpoint->av = (struct av *)other;
		endpoint->av->bindings++;
		return 0;
	case FI_CLASS_CQ:
		if (flags & FI_TRANSMIT)
			side_bind(&endpoint->tx, (struct cq *)other, flags);
		if (flags & FI_RECV)
			side_bind(&endpoint->rx, (struct cq *)other, flags);
		return 0;
	default:
		return -FI_ENOSYS;
	}
}

static int endpoint_control(struct fid *fid, int command, void *arg)
{
	struct endpoint *endpoint = (struct endpoint *)fid;

	if (command != FI_ENABLE)
		return -FI_ENOSYS;
	if (!endpoint->av || !endpoint->tx.cq || !endpoint->rx.cq)
		breach("fi_enable before an address vector and completion queues were bound");
	if (mode.implies_completion_flag && !endpoint->tx.selective)
		endpoint->tx.op_flags |= FI_COMPLETION;
	int rc = adapter_open_counters(endpoint);

	endpoint->enabled = !rc;
	return rc;
}

static int endpoint_close(struct fid *fid)
{
	struct endpoint *endpoint = (struct endpoint *)fid;

	if (mode.regions_hold_endpoint && mr_is_any_bound(endpoint))
		breach("endpoint closed before its regions: %s gives -FI_EBUSY, and frees nothing",
		       mode.name);
	if (endpoint->trace >= 0)
		close(endpoint->trace);
	wire_close(endpoint);
	cq_discard(&endpoint->awaiting_reply, endpoint);
	side_close(&endpoint->tx, endpoint);
	side_close(&endpoint->rx, endpoint);
	if (endpoint->av)
		endpoint->av->bindings--;
	LIST_REMOVE(endpoint, link);
	free(endpoint);
	return 0;
}

static int endpoint_getname(fid_t fid, void *addr, size_t *size)
{
	struct address address = { ADDRESS_MAGIC, ((struct endpoint *)fid)->id };
	size_t room = *size;

	*size = sizeof(address);
	if (room < sizeof(address))
		return -FI_ETOOSMALL;
	memcpy(addr, &address, sizeof(address));
	return 0;
}

static ssize_t endpoint_cancel(fid_t fid, void *context)
{
	struct side *rx = &((struct endpoint *)fid)->rx;
	struct op *op;

	TAILQ_FOREACH(op, &rx->posted, link)
		if (op->request.context == context)
			break;
	if (op)
		cq_complete(rx, &rx->posted, op, FI_ECANCELED);
	return 0;
}

static int endpoint_getopt(fid_t fid, int level, int name, void *value, size_t *size)
{
	return -FI_ENOPROTOOPT;
}

static int endpoint_setopt(fid_t fid, int level, int name, const void *value, size_t size)
{
	return name == FI_OPT_FI_HMEM_P2P && !strcmp(mode.name, "efa") ? 0 : -FI_ENOPROTOOPT;
}

static struct fi_ops endpoint_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = endpoint_close,
	.bind = endpoint_bind,
	.control = endpoint_control,
};

static struct fi_ops_ep endpoint_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = endpoint_cancel,
	.getopt = endpoint_getopt,
	.setopt = endpoint_setopt,
};

static struct fi_ops_cm cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.getname = endpoint_getname,
};

int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **out, void *context)
{
	struct endpoint *endpoint = allocate(sizeof(*endpoint));
	const char *trace = getenv("FI_STRICT_TRACE");
	const char *scatter = getenv("MLX5_SCATTER_TO_CQE");
	int rc;

	endpoint->domain = (struct domain *)fid;
	endpoint->scatters_to_cqe = !strncmp(endpoint->domain->adapter->domain, "mlx5", 4) &&
				    (!scatter || strcmp(scatter, "0") != 0);
	rc = fault_read_plan(&endpoint->plan);
	if (!rc)
		rc = wire_open(endpoint);
	if (rc) {
		free(endpoint);
		return rc;
	}
	endpoint->fid = (struct fid_ep){
		.fid = { FI_CLASS_EP, context, &endpoint_fid_ops },
		.ops = &endpoint_ops,
		.cm = &cm_ops,
		.msg = &msg_ops,
		.rma = &rma_ops,
		.tagged = &tagged_ops,
		.atomic = &atomic_ops,
	};
	endpoint->caps = info->caps;
	endpoint->orders_writes = info->tx_attr->msg_order & (FI_ORDER_WAW | FI_ORDER_RMA_WAW);
	endpoint->trace = trace ? open(trace, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
	endpoint->tx.counter = endpoint->rx.counter = -1;
	endpoint->datagram = mode.has_datagrams && info->ep_attr->type == FI_EP_DGRAM;
	endpoint->prefix_bytes = endpoint->datagram ? PREFIX_BYTES : 0;
	endpoint->tx.op_flags = info->tx_attr->op_flags;
	endpoint->rx.op_flags = info->rx_attr->op_flags;
	TAILQ_INIT(&endpoint->tx.posted);
	TAILQ_INIT(&endpoint->rx.posted);
	TAILQ_INIT(&endpoint->awaiting_reply);
	LIST_INSERT_HEAD(&endpoint->domain->endpoints, endpoint, link);
	*out = &endpoint->fid;
	return 0;
}
