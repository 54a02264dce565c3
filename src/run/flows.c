#include "run/flows.h"

#include <stdlib.h>

/* The members that have an item for each lane. A node's lanes follow the order of its flows. */
static const char *const lane_keys[] = { "names", "access", "heard", "readings" };

/* The members in which a node's flows must agree. */
static const char *const common_keys[] = { "type", "spec", "offers", "layout", "pass" };

static size_t count_flows(const struct node *node)
{
	return node->tests[CLIENT].count + node->tests[SERVER].count;
}

/* The flows out come first. */
static struct test *flow_at(const struct node *node, size_t index, enum end *end)
{
	size_t out = node->tests[CLIENT].count;

	*end = index < out ? CLIENT : SERVER;
	return node->tests[*end].each[index < out ? index : index - out];
}

void flows_join(struct test *test, enum end end)
{
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
	*LIST_ADD(test->ends[end]->tests[end]) = test;
	test->step->most_flows = MAX(test->step->most_flows, count_flows(test->ends[end]));
	test->replies[end] = json_object();
}

void flows_leave(struct test *test, enum end end)
{
	struct node *node = test->ends[end];

	free(node->tests[end].each);
	node->tests[end] = (typeof(node->tests[end])){ 0 };
	node->held = node->owes_sample = node->owes_reset = 0;
	json_decref(test->requests[end]);
	json_decref(test->replies[end]);
}

/* Always one item for each device, so that a peer's short list cannot shift another's. */
static void add_lanes(json_t *to, const json_t *from, size_t flow, const struct spec *spec)
{
	size_t rails = spec_rails(spec);

	for (size_t key = 0; key < COUNT_OF(lane_keys); key++) {
		const json_t *items = json_at(from, lane_keys[key]);

		for (size_t rail = 0; json_at(to, lane_keys[key]) && rail < rails; rail++) {
			json_t *item = json_array_get(items, flow * rails + rail);

			json_append_at(to, lane_keys[key], item ? json_incref(item) : json_null());
		}
	}
}

static json_t *copy_without_lanes(json_t *message)
{
	json_t *copy = json_copy(message);

	for (size_t key = 0; key < COUNT_OF(lane_keys); key++)
		if (json_at(copy, lane_keys[key]))
			json_object_set_new(copy, lane_keys[key], json_array());
	return copy;
}

static void end_step(struct step *step, const struct error *cause)
{
	if (!step->cause.status)
		step->cause = *cause;
	step->check_at_ns = 0;
}

static void ask_for_all(struct step *step, struct node *node, json_t *like)
{
	json_t *joined = copy_without_lanes(like), *spec = json_copy(json_at(like, "spec"));
	struct error err = { 0 };
	enum end end;

	for (size_t i = 0; i < count_flows(node); i++) {
		const struct test *test = flow_at(node, i, &end);

		add_lanes(joined, test->requests[end], 0, test->spec);
		for (const char *const *key = common_keys;
		     key < common_keys + COUNT_OF(common_keys); key++)
			if (json_at(like, *key) &&
			    !json_equal(json_at(like, *key), json_at(test->requests[end], *key)))
				error_describe(
					&err, STATUS_UNSUPPORTED,
					"the flows at %s must be alike, but differ in their '%s'; "
					"give every host the same provider and device",
					node->name.s, *key);
	}
	if (spec) {
		json_put_text(spec, "flows-out", text_format("%zu", node->tests[CLIENT].count).s);
		json_put_text(spec, "flows-in", text_format("%zu", node->tests[SERVER].count).s);
		json_object_set_new(joined, "spec", spec);
	}
	if (err.status)
		end_step(step, &err);
	else
		coordinator_ask(step->coordinator, node, json_incref(joined));
	json_decref(joined);
}

void flows_ask(struct test *test, enum end end, json_t *request)
{
	struct node *node = test->ends[end];
	bool *is_owed = message_is(request, "sample")  ? &node->owes_sample
			: message_is(request, "reset") ? &node->owes_reset
						       : NULL;

	if (test->step->most_flows == 1) {
		coordinator_ask(test->step->coordinator, node, request);
		return;
	}
	json_object_del(test->replies[end], json_text_at(request, "type"));
	if (message_is(request, "go"))
		json_object_del(test->replies[end], "finished");
	json_decref(test->requests[end]);
	test->requests[end] = request;
	if (is_owed && !*is_owed) {
		*is_owed = true;
		coordinator_ask(test->step->coordinator, node, json_incref(request));
	} else if (!is_owed && ++node->held == count_flows(node)) {
		node->held = 0;
		ask_for_all(test->step, node, request);
	}
}

static json_t *part_of(json_t *reply, size_t flow, const struct spec *spec)
{
	json_t *part = copy_without_lanes(reply);

	add_lanes(part, reply, flow, spec);
	return part;
}

void flows_deliver(struct node *node)
{
	const char *type;
	json_t *reply;
	enum end end;

	if (!count_flows(node) || flow_at(node, 0, &end)->step->most_flows == 1)
		return;
	for (size_t i = 0; i < count_flows(node); i++) {
		struct test *test = flow_at(node, i, &end);

		json_object_foreach(node->replies, type, reply) {
			json_t *part = part_of(reply, i, test->spec);

			json_object_set_new(part, "sample",
					    part_of(json_at(reply, "sample"), i, test->spec));
			json_object_set_new(test->replies[end], type, part);
		}
	}
	node->owes_sample &= !json_at(node->replies, "sample");
	node->owes_reset &= !json_at(node->replies, "reset");
	json_object_clear(node->replies);
}

void flows_fail(struct test *test)
{
	struct error cause = test->error;

	if (test->step->most_flows == 1)
		return;
	error_prefix(&cause, "stopped with the flow from %s to %s: ", test->ends[CLIENT]->name.s,
		     test->ends[SERVER]->name.s);
	end_step(test->step, &cause);
}
