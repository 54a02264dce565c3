#include "fabric/lane.h"

#include <stdlib.h>

#include "fabric/domain.h"
#include "fabric/entry.h"
#include "fabric/library.h"
#include "fabric/post.h"

enum {
	SPARE_TRANSMIT_SLOTS = 4, /* for control messages, and for sends that complete late */
	USUAL_QUEUE_SIZE = 1024,
};

/*
 * Some CPUs copy several times slower to an address just past the source's place in its page. A
 * page-aligned message meets that, since its copy starts a fresh page behind a short header.
 * So where the CPU copies, sends start a quarter into a page, and receives three quarters.
 */
static void stagger(struct shape *shape)
{
	shape->lead_bytes = PAGE_ALIGNMENT / 4;
	shape->area_stride += PAGE_ALIGNMENT / 2;
}

struct shape lane_shape(const struct spec *spec, const struct layout *layout,
			const struct fi_info *info)
{
	struct shape shape = {
		.prefix = info->mode & FI_MSG_PREFIX ? info->ep_attr->msg_prefix_size : 0,
		.transmit_slots = layout->drops_spares ? MAX(layout->window, LEAST_SLOTS)
						       : layout->window + SPARE_TRANSMIT_SLOTS,
		.receive_slots = layout->receive_depth,
		.cells = 1,
		.largest = layout->max_size,
	};
	size_t longest = shape.prefix + MAX(layout->max_size, SCRATCH_BYTES);
	bool on_receives_only = info->rx_attr->mode & ~info->tx_attr->mode & FI_MSG_PREFIX;
	size_t footprint = spec->footprint / spec_endpoints(spec) / 2;

	shape.send_prefix = on_receives_only ? 0 : shape.prefix;
	shape.cell_bytes =
		round_up(longest, longest < PAGE_ALIGNMENT ? CACHE_LINE : PAGE_ALIGNMENT);
	shape.scratch_bytes = round_up(shape.prefix + SCRATCH_BYTES, CACHE_LINE);

	/* Messages whose contents are read cannot share a buffer. */
	if (spec->verify || info->ep_attr->type == FI_EP_DGRAM)
		shape.cells = MAX(shape.transmit_slots, shape.receive_slots);
	shape.receive_stride = shape.cells > 1 ? shape.cell_bytes : 0;

	/* Any lane's path probe may land in any shared receive, and must not overwrite another's.
	 */
	if (spec->shared_receive && !shape.receive_stride)
		shape.receive_stride = SCRATCH_BYTES;

	size_t spread = (shape.receive_slots - 1) * shape.receive_stride + shape.cell_bytes;

	/* A receive at the end of the footprint still needs room for the largest size. */
	if (footprint)
		spread = MAX(spread, footprint + shape.cell_bytes);
	shape.area_bytes = round_up(MAX(shape.cells * shape.cell_bytes, spread), PAGE_ALIGNMENT);
	shape.area_stride = shape.area_bytes;
	shape.control_bytes = (shape.transmit_slots + shape.receive_slots) * shape.scratch_bytes;
	if (!provider_has_adapter(info->fabric_attr->prov_name) && !spec->mapped_path &&
	    !spec_is_on_gpu(spec))
		stagger(&shape);
	return shape;
}

static int open_queue(struct lane *lane, struct error *err)
{
	const struct domain *domain = lane->domain;
	size_t lanes = spec_has_many_peers(domain->spec) ? domain->lanes : 1;
	size_t outstanding = 2 * lanes * (lane->shape.transmit_slots + lane->shape.receive_slots);
	struct fi_cq_attr attributes = {
		.size = outstanding > USUAL_QUEUE_SIZE ? outstanding : 0,
		.format = FI_CQ_FORMAT_DATA,
		.wait_obj = domain->spec->wait == WAIT_BLOCK ? FI_WAIT_FD : FI_WAIT_NONE,
	};
	int rc = fi_cq_open(domain->handle, &attributes, &lane->provider_queue, NULL);

	lane->queue = lane->provider_queue;
	if (!rc && attributes.wait_obj == FI_WAIT_FD)
		rc = fi_control(&lane->queue->fid, FI_GETWAIT, &lane->wait_fd);
	if (rc && attributes.wait_obj == FI_WAIT_FD)
		return library_advise(err, lane->info, "sleep until a completion comes", rc,
				      ADVICE_BLOCK);
	return rc ? library_fail(err, lane->info, "open a completion queue", rc) : 0;
}

/* Flows out and flows in have an endpoint each, so that no credit queues behind data. */
static struct lane *find_owner(struct domain *domain, struct lane *lane, size_t flow)
{
	struct lane **owner = &domain->owners[flow < domain->spec->flows_out];

	return *owner = *owner ? *owner : lane;
}

int lane_open(struct lane *lane, struct domain *domain, struct error *err)
{
	const struct spec *spec = domain->spec;
	const struct shape *shape = &domain->shape;
	size_t index = domain->lanes_opened++, slots = shape->transmit_slots + shape->receive_slots;
	enum write_method method = plan_write_method(spec, entry_provider(domain->info));
	char *payload = domain->memory[REGION_PAYLOAD].base + shape->lead_bytes +
			index * 2 * shape->area_stride;
	char *control = domain->memory[REGION_CONTROL].base + index * shape->control_bytes;

	*lane = (struct lane){
		.peer = FI_ADDR_UNSPEC,
		.source = FI_ADDR_UNSPEC,
		.receive_bytes = op_is_message(spec->op) ? shape->cell_bytes : shape->scratch_bytes,
		.inject_below = domain->inject_limit ? domain->inject_limit + 1 : 0,
		.tagged = spec->op == OP_TAGGED,
		.is_selective =
			spec->signal_every > 1 && !entry_provider(domain->info)->signals_every_send,
		.writes_take_receives =
			(domain->info->mode | domain->info->rx_attr->mode) & FI_RX_CQ_DATA,
		.fence_flags =
			method == WRITE_TRANSMIT ? FI_TRANSMIT_COMPLETE : FI_DELIVERY_COMPLETE,
		.out = { payload, shape->area_bytes, NULL },
		.in = { payload + shape->area_stride, shape->area_bytes, NULL },
		.shape = *shape,
		.domain = domain,
		.stage = domain->stage,
		.info = domain->info,
		.slots = calloc(slots, sizeof(struct slot)),
		.wait_fd = -1,
		.owner = spec_has_many_peers(spec) ? find_owner(domain, lane, index) : lane,
	};
	if (!lane->slots)
		return error_no_memory(err);
	lane->receive_bytes =
		MIN(lane->receive_bytes - shape->prefix, lane->info->ep_attr->max_msg_size) +
		shape->prefix;
	for (size_t i = 0; i < slots; i++)
		lane->slots[i] = (struct slot){ .scratch = control + i * shape->scratch_bytes,
						.lane = lane };
	return lane->owner == lane ? open_queue(lane, err) : 0;
}

static int require_direct_path(const struct lane *lane)
{
	const int way = FI_HMEM_P2P_REQUIRED;

	if (!spec_is_on_gpu(lane->domain->spec) || !entry_provider(lane->info)->can_require_p2p)
		return 0;
	return fi_setopt(&lane->endpoint->fid, FI_OPT_ENDPOINT, FI_OPT_FI_HMEM_P2P, &way,
			 sizeof(way));
}

static int open_endpoint(struct lane *lane, struct fi_info *info)
{
	const struct domain *domain = lane->domain;
	size_t in_turn = entry_provider(lane->info)->drops_peers ? 1 : MAX(domain->peers, 1);
	struct fi_av_attr table = { .type = info->domain_attr->av_type,
				    .count = spec_has_many_peers(domain->spec) ? domain->lanes
									       : in_turn };
	int rc;

	if (domain->shared_receiver)
		info->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
	rc = fi_endpoint(domain->handle, info, &lane->endpoint, NULL);
	rc = rc ? rc : require_direct_path(lane);
	if (domain->events)
		rc = rc ? rc : fi_ep_bind(lane->endpoint, &domain->events->fid, 0);
	if (!domain_is_connected(domain)) {
		rc = rc ? rc : fi_av_open(domain->handle, &table, &lane->addresses, NULL);
		rc = rc ? rc : fi_ep_bind(lane->endpoint, &lane->addresses->fid, 0);
	}
	if (domain->shared_receiver)
		rc = rc ? rc : fi_ep_bind(lane->endpoint, &domain->shared_receiver->fid, 0);
	if (lane->is_selective) {
		rc = rc ? rc
			: fi_ep_bind(lane->endpoint, &lane->queue->fid,
				     FI_TRANSMIT | FI_SELECTIVE_COMPLETION);
		rc = rc ? rc : fi_ep_bind(lane->endpoint, &lane->queue->fid, FI_RECV);
	} else {
		rc = rc ? rc : fi_ep_bind(lane->endpoint, &lane->queue->fid, FI_TRANSMIT | FI_RECV);
	}
	lane->receiver = domain->shared_receiver ? domain->shared_receiver : lane->endpoint;
	return rc ? rc : fi_enable(lane->endpoint);
}

/* fi_getopt's names from libfabric 1.22 on, which older headers lack: each is the first of four. */
enum { OPTION_MAX_SIZE = 12, OPTION_INJECT_SIZE = 16 };

/* An endpoint's own limit for an operation, which its entry may overstate; or SIZE_MAX. */
static size_t ask_limit(const struct lane *lane, int option, enum op op)
{
	int kind = op == OP_SEND ? 0 : op == OP_TAGGED ? 1 : op_is_atomic(op) ? 3 : 2;
	size_t limit, length = sizeof(limit);

	if (fi_version() < FI_VERSION(1, 22) ||
	    fi_getopt(&lane->endpoint->fid, FI_OPT_ENDPOINT, option + kind, &limit, &length))
		return SIZE_MAX;
	return limit;
}

static int take_limits(struct lane *lane, struct error *err)
{
	const struct spec *spec = lane->domain->spec;
	struct text name =
		provider_label(lane->info->fabric_attr->prov_name, lane->info->fabric_attr->name);
	size_t largest = ask_limit(lane, OPTION_MAX_SIZE, spec->op);
	size_t inject = ask_limit(lane, OPTION_INJECT_SIZE, spec->op);

	if (lane->shape.largest > largest)
		return error_unsupported(err,
					 "%s carries at most %s for each %s; use smaller sizes",
					 name.s, size_text(largest).s, op_names[spec->op]);
	if (spec->inject_limit != NOT_SET && spec->inject_limit > inject)
		return error_unfit(err, "inject-limit", "%s injects at most %s for each %s", name.s,
				   size_text(inject).s, op_names[spec->op]);
	if (inject < lane->inject_below)
		lane->inject_below = inject ? inject + 1 : 0;
	return 0;
}

static int register_memory(struct lane *lane, struct error *err)
{
	struct domain *domain = lane->domain;
	struct fid_mr *const *regions = domain->regions;

	if (domain->spec->region_per_lane || domain_demands(domain, FI_MR_ENDPOINT)) {
		regions = lane->regions;
		if (domain_register(domain, REGION_PAYLOAD, lane->out.base,
				    2 * lane->shape.area_stride, lane->endpoint,
				    &lane->regions[REGION_PAYLOAD], err) ||
		    domain_register(domain, REGION_CONTROL, lane->slots[0].scratch,
				    lane->shape.control_bytes, lane->endpoint,
				    &lane->regions[REGION_CONTROL], err))
			return -1;
	} else {
		lane->region_offset =
			(uint64_t)(lane->out.base - domain->memory[REGION_PAYLOAD].base);
	}
	lane->payload_region = regions[REGION_PAYLOAD];
	if (regions[REGION_PAYLOAD])
		lane->out.descriptor = lane->in.descriptor = fi_mr_desc(regions[REGION_PAYLOAD]);
	if (regions[REGION_CONTROL])
		lane->scratch_descriptor = fi_mr_desc(regions[REGION_CONTROL]);
	return 0;
}

static void prepare_slots(struct lane *lane)
{
	const struct shape *shape = &lane->shape;
	enum op op = lane->domain->spec->op;
	const struct area *own = op == OP_READ ? &lane->in : &lane->out;

	for (size_t i = shape->transmit_slots; i--;) {
		struct slot *slot = &lane->slots[i];

		slot->buffer = own->base + i % shape->cells * shape->cell_bytes;
		slot->descriptor = own->descriptor;
		slot_push(&lane->free, slot);
	}
	for (size_t i = shape->receive_slots; i--;) {
		struct slot *slot = &lane->slots[shape->transmit_slots + i];

		slot->receives = true;
		slot->buffer =
			slot->scratch; /* beside one-sided traffic, only control messages arrive */
		slot->descriptor = lane->scratch_descriptor;
		if (op_is_message(op)) {
			slot->buffer = lane->in.base + i * shape->receive_stride;
			slot->descriptor = lane->in.descriptor;
		}
		slot_push(&lane->unposted, slot);
	}
}

int lane_start(struct lane *lane, struct fi_info *info, struct error *err)
{
	int rc = lane->owner == lane ? open_endpoint(lane, info) : 0;

	if (rc == -FI_EOPNOTSUPP && spec_is_on_gpu(lane->domain->spec))
		return error_unsupported(err, "%s cannot reach the GPU directly; %s",
					 info->fabric_attr->prov_name,
					 lane->domain->memory[REGION_PAYLOAD].ops->direct_remedy);
	if (rc)
		return library_fail(err, lane->info, "open an endpoint", rc);
	if (spec_has_many_peers(lane->domain->spec))
		lane_share(lane);
	if (take_limits(lane, err) || register_memory(lane, err))
		return -1;
	prepare_slots(lane);
	if (spec_has_many_peers(lane->domain->spec))
		return 0; /* its receives name the peer, so they wait for lane_connect */
	return lane_replenish(lane, lane->tagged, err);
}

int lane_copy(const struct lane *lane, void *to, const void *from, size_t bytes, struct error *err)
{
	return memory_copy(&lane->domain->memory[REGION_PAYLOAD], to, from, bytes, err);
}

/*
 * rxm's own flow control can send a credit after a run's last message. One that rxm finds while
 * it closes the connection has its buffer posted again, to the endpoint that was just freed. So
 * has any message that a failed run left. No call tells when rxm has read them all.
 */
void lane_settle(struct lane *lane)
{
	enum { READS = 2 * 128 / 32 }; /* a connection's two queues, in rxm's batches */
	struct fi_cq_data_entry none;

	if (!lane->has_peer || !entry_has_fault(lane->info, FAULT_UNREAD_CLOSE))
		return;
	for (int i = 0; i < READS; i++)
		fi_cq_read(lane->provider_queue, &none, 0);
}

void lane_close(struct lane *lane)
{
	if (lane->owner == lane) {
		lane_settle(lane);
	} else {
		lane->endpoint = NULL;
		lane->provider_queue = NULL;
	}
	if (lane->remote.key_is_mapped)
		fi_mr_unmap_key(lane->domain->handle, lane->remote.key);
	CLOSE_OBJECT(lane->group);
	CLOSE_OBJECT(lane->endpoint);
	for (enum region_kind kind = 0; kind < REGION_KINDS; kind++)
		CLOSE_OBJECT(lane->regions[kind]);
	CLOSE_OBJECT(lane->addresses);
	CLOSE_OBJECT(lane->provider_queue);
	free(lane->slots);
	json_decref(lane->past_peers);
	*lane = (struct lane){ 0 };
}
