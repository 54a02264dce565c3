/* libfabric's data transfer calls, each reduced to a struct request. */
#include "strict.h"

/* The calls that take no flags use the endpoint's. */
static uint64_t tx_flags(const struct fid_ep *ep)
{
	return ((const struct endpoint *)ep)->tx.op_flags;
}

static uint64_t rx_flags(const struct fid_ep *ep)
{
	return ((const struct endpoint *)ep)->rx.op_flags;
}

static struct buffer only_buffer(const struct iovec *iov, void **desc, size_t count)
{
	if (count > 1)
		breach("%zu buffers in one operation, over the limit of 1", count);
	if (!count)
		return (struct buffer){ 0 };
	return (struct buffer){ iov->iov_base, iov->iov_len, desc ? *desc : NULL };
}

static struct request send_request(enum kind kind, const void *buf, size_t len, void *desc,
				   fi_addr_t peer, uint64_t tag)
{
	return (struct request){
		.kind = kind,
		.source = { (void *)buf, len, desc },
		.peer = peer,
		.tag = tag,
	};
}

static struct request remote_request(enum kind kind, const void *buf, size_t len, void *desc,
				     fi_addr_t peer, uint64_t addr, uint64_t key)
{
	struct request request = {
		.kind = kind,
		.peer = peer,
		.remote_addr = addr,
		.remote_key = key,
	};

	*(kind == KIND_READ ? &request.sink : &request.source) =
		(struct buffer){ (void *)buf, len, desc };
	return request;
}

static struct request with_data(struct request request, uint64_t data)
{
	request.data = data;
	request.flags |= FI_REMOTE_CQ_DATA;
	return request;
}

static ssize_t transmit(struct fid_ep *ep, struct request request, void *context)
{
	request.flags |= tx_flags(ep);
	request.context = context;
	return post_transmit(ep, request);
}

static ssize_t inject(struct fid_ep *ep, struct request request)
{
	request.flags |= FI_INJECT;
	request.silent = true;
	return post_transmit(ep, request);
}

static ssize_t msg_send(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t peer,
			void *context)
{
	return transmit(ep, send_request(KIND_SEND, buf, len, desc, peer, 0), context);
}

static ssize_t msg_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer)
{
	return inject(ep, send_request(KIND_SEND, buf, len, NULL, peer, 0));
}

static ssize_t msg_senddata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			    uint64_t data, fi_addr_t peer, void *context)
{
	struct request request = send_request(KIND_SEND, buf, len, desc, peer, 0);

	return transmit(ep, with_data(request, data), context);
}

static ssize_t msg_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data,
			      fi_addr_t peer)
{
	return inject(ep, with_data(send_request(KIND_SEND, buf, len, NULL, peer, 0), data));
}

static ssize_t msg_sendmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	struct request request = {
		.kind = KIND_SEND,
		.source = only_buffer(msg->msg_iov, msg->desc, msg->iov_count),
		.peer = msg->addr,
		.data = msg->data,
		.flags = flags,
		.context = msg->context,
	};

	return post_transmit(ep, request);
}

static ssize_t msg_recvmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	struct request request = {
		.kind = KIND_RECV,
		.sink = only_buffer(msg->msg_iov, msg->desc, msg->iov_count),
		.flags = flags,
		.context = msg->context,
	};

	return post_receive(ep, request);
}

static ssize_t msg_recv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer,
			void *context)
{
	struct fi_msg msg = { &(struct iovec){ buf, len }, &desc, 1, peer, context, 0 };

	return msg_recvmsg(ep, &msg, rx_flags(ep));
}

struct fi_ops_msg msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = msg_recv,
	.recvmsg = msg_recvmsg,
	.send = msg_send,
	.sendmsg = msg_sendmsg,
	.inject = msg_inject,
	.senddata = msg_senddata,
	.injectdata = msg_injectdata,
};

static ssize_t tagged_send(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			   fi_addr_t peer, uint64_t tag, void *context)
{
	return transmit(ep, send_request(KIND_TAGGED_SEND, buf, len, desc, peer, tag), context);
}

static ssize_t tagged_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer,
			     uint64_t tag)
{
	return inject(ep, send_request(KIND_TAGGED_SEND, buf, len, NULL, peer, tag));
}

static ssize_t tagged_sendmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct request request = {
		.kind = KIND_TAGGED_SEND,
		.source = only_buffer(msg->msg_iov, msg->desc, msg->iov_count),
		.peer = msg->addr,
		.tag = msg->tag,
		.data = msg->data,
		.flags = flags,
		.context = msg->context,
	};

	return post_transmit(ep, request);
}

static ssize_t tagged_recvmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct request request = {
		.kind = KIND_TAGGED_RECV,
		.sink = only_buffer(msg->msg_iov, msg->desc, msg->iov_count),
		.tag = msg->tag,
		.ignore = msg->ignore,
		.flags = flags,
		.context = msg->context,
	};

	return post_receive(ep, request);
}

static ssize_t tagged_recv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer,
			   uint64_t tag, uint64_t ignore, void *context)
{
	struct iovec iov = { buf, len };
	struct fi_msg_tagged msg = { &iov, &desc, 1, peer, tag, ignore, context, 0 };

	return tagged_recvmsg(ep, &msg, rx_flags(ep));
}

struct fi_ops_tagged tagged_ops = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = tagged_recv,
	.recvmsg = tagged_recvmsg,
	.send = tagged_send,
	.sendmsg = tagged_sendmsg,
	.inject = tagged_inject,
};

static ssize_t rma_read(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer,
			uint64_t addr, uint64_t key, void *context)
{
	return transmit(ep, remote_request(KIND_READ, buf, len, desc, peer, addr, key), context);
}

static ssize_t rma_write(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t peer,
			 uint64_t addr, uint64_t key, void *context)
{
	return transmit(ep, remote_request(KIND_WRITE, buf, len, desc, peer, addr, key), context);
}

static ssize_t rma_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer,
			  uint64_t addr, uint64_t key)
{
	return inject(ep, remote_request(KIND_WRITE, buf, len, NULL, peer, addr, key));
}

/* 0, or what the mode's provider answers to a write with CQ data. */
static int refusal(enum call call, const char *name)
{
	if (call == CALL_IS_NULL)
		breach("%s, which is a null pointer in %s", name, mode.name);
	if (call == CALL_REFUSES_FLAG)
		return -FI_EBADFLAGS;
	return call == CALL_NOT_IMPLEMENTED ? -FI_ENOSYS : 0;
}

static ssize_t rma_writedata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			     uint64_t data, fi_addr_t peer, uint64_t addr, uint64_t key,
			     void *context)
{
	struct request request = remote_request(KIND_WRITE, buf, len, desc, peer, addr, key);
	int rc = refusal(mode.writedata, "fi_writedata");

	return rc ? rc : transmit(ep, with_data(request, data), context);
}

static ssize_t rma_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data,
			      fi_addr_t peer, uint64_t addr, uint64_t key)
{
	struct request request = remote_request(KIND_WRITE, buf, len, NULL, peer, addr, key);
	int rc = refusal(mode.inject_writedata, "fi_inject_writedata");

	return rc ? rc : inject(ep, with_data(request, data));
}

static ssize_t rma_post(struct fid_ep *ep, enum kind kind, const struct fi_msg_rma *msg,
			uint64_t flags)
{
	struct buffer local = only_buffer(msg->msg_iov, msg->desc, msg->iov_count);
	struct request request;

	if (msg->rma_iov_count != 1 || msg->rma_iov->len != local.bytes)
		breach("%s needs one remote range, as long as its buffer", kind_rules[kind].name);
	request = remote_request(kind, local.base, local.bytes, local.desc, msg->addr,
				 msg->rma_iov->addr, msg->rma_iov->key);
	request.data = msg->data;
	request.flags = flags;
	request.context = msg->context;
	return post_transmit(ep, request);
}

static ssize_t rma_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return rma_post(ep, KIND_READ, msg, flags);
}

static ssize_t rma_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	int rc = flags & FI_REMOTE_CQ_DATA ? refusal(mode.writemsg_data, "fi_writemsg") : 0;

	if (mode.writemsg_data == CALL_IGNORES_FLAG)
		flags &= ~FI_REMOTE_CQ_DATA;
	return rc ? rc : rma_post(ep, KIND_WRITE, msg, flags);
}

struct fi_ops_rma rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = rma_read,
	.readmsg = rma_readmsg,
	.write = rma_write,
	.writemsg = rma_writemsg,
	.inject = rma_inject,
	.writedata = rma_writedata,
	.injectdata = rma_injectdata,
};

static int atomic_valid(struct fid_ep *ep, enum fi_datatype type, bool op_is_known, size_t *count)
{
	if (((struct endpoint *)ep)->datagram || type != FI_UINT64 || !op_is_known)
		return -FI_EOPNOTSUPP;
	*count = 1;
	return 0;
}

static int atomic_write_valid(struct fid_ep *ep, enum fi_datatype type, enum fi_op op,
			      size_t *count)
{
	return -FI_EOPNOTSUPP;
}

static int atomic_fetch_valid(struct fid_ep *ep, enum fi_datatype type, enum fi_op op,
			      size_t *count)
{
	return atomic_valid(ep, type, op == FI_SUM, count);
}

static int atomic_compare_valid(struct fid_ep *ep, enum fi_datatype type, enum fi_op op,
				size_t *count)
{
	return atomic_valid(ep, type, op == FI_CSWAP, count);
}

static ssize_t atomic_fetch(struct fid_ep *ep, const void *buf, size_t count, void *desc,
			    void *result, void *result_desc, fi_addr_t peer, uint64_t addr,
			    uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	struct request request =
		remote_request(KIND_FETCH_ADD, buf, sizeof(uint64_t), desc, peer, addr, key);

	if (op != FI_SUM || type != FI_UINT64 || count != 1)
		breach("fi_fetch_atomic does only FI_SUM, on one FI_UINT64");
	request.sink = (struct buffer){ result, sizeof(uint64_t), result_desc };
	return transmit(ep, request, context);
}

static ssize_t atomic_compare(struct fid_ep *ep, const void *buf, size_t count, void *desc,
			      const void *compare, void *compare_desc, void *result,
			      void *result_desc, fi_addr_t peer, uint64_t addr, uint64_t key,
			      enum fi_datatype type, enum fi_op op, void *context)
{
	struct request request =
		remote_request(KIND_COMPARE_SWAP, buf, sizeof(uint64_t), desc, peer, addr, key);

	if (op != FI_CSWAP || type != FI_UINT64 || count != 1)
		breach("fi_compare_atomic does only FI_CSWAP, on one FI_UINT64");
	request.compare = (struct buffer){ (void *)compare, sizeof(uint64_t), compare_desc };
	request.sink = (struct buffer){ result, sizeof(uint64_t), result_desc };
	return transmit(ep, request, context);
}

struct fi_ops_atomic atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.readwrite = atomic_fetch,
	.compwrite = atomic_compare,
	.writevalid = atomic_write_valid,
	.readwritevalid = atomic_fetch_valid,
	.compwritevalid = atomic_compare_valid,
};
