#include "agent/relay.h"

#include <poll.h>

#include "control/handshake.h"
#include "control/signals.h"

#define LAST_WORDS_PATIENCE_NS (100 * NS_PER_MS)
#define LEAST_TIMEOUT_NS (100 * NS_PER_MS)

static int inspect(const struct relay *relay, json_t *message, struct error *err)
{
	const struct service *service = relay->service;

	return service->inspect ? service->inspect(service->context, message, err) : 0;
}

static const char *peer_name(const struct relay *relay)
{
	return relay->service->is_rank ? "rank 0" : "the client";
}

/* A failure to send shows in the next read, or as silence. */
static void say(struct relay *relay, json_t *message)
{
	struct error ignored;

	if (message)
		channel_send(&relay->channel, message, &ignored);
}

int relay_answer(struct relay *relay, struct error *err)
{
	const struct service *service = relay->service;
	const struct handshake handshake = { &relay->channel, service->token, service->timeout_ns,
					     relay->signals, "the client" };
	json_t *hello = handshake_answer(&handshake, &relay->welcome, err);

	if (!hello)
		return -1;
	relay->host = text_format("%.64s", json_text_at(hello, "host"));
	relay->same_host = is_this_host(hello);
	relay->timeout_ns =
		CLAMP(json_count_at(hello, "timeout_ns"), LEAST_TIMEOUT_NS, service->timeout_ns);
	relay->channel.patience_ns = relay->timeout_ns;
	relay->heartbeat.period_ns = heartbeat_period_ns(relay->timeout_ns);

	int rc = inspect(relay, hello, err);

	json_decref(hello);
	if (rc) {
		say(relay, message_from_error(err));
		json_decref(relay->welcome);
	}
	return rc;
}

/* The spec is read as the worker will read it. One that cannot be read is the worker's to refuse.
 */
static int check_memory_kind(const struct policy *policy, json_t *request, struct error *err)
{
	json_t *json = json_at(request, "spec");
	struct spec spec;

	if (!json || spec_from_json(&spec, json, err) || !spec_is_on_gpu(&spec) ||
	    policy->gpu_kinds & 1U << spec.memory.kind)
		return 0;
	return error_unsupported(err, "its GPUs are not offered; start it with --allow %s",
				 memory_names[spec.memory.kind]);
}

/* What the server alone decides is written over whatever the client sent. */
static int impose_policy(const struct relay *relay, json_t *request, struct error *err)
{
	const struct policy *policy = &relay->service->policy;
	uint64_t duration_ns = json_count_at(request, "pass.duration_ns") +
			       json_count_at(request, "pass.warmup_ns");

	if (!relay->service->is_rank) {
		json_object_del(request, "near");
		json_object_del(request, "is_client");
		json_object_del(request, "start_ns");
		json_object_del(request, "keep"); /* kept paths would outlast the memory limit */
		if (!relay->same_host)
			json_object_del(request, "peer_pid");
	}
	if (!*json_text_at(request, "near"))
		json_put_text(request, "near", address_text(&relay->near).s);
	json_put_count(request, "max_memory", policy->max_memory);
	request_set_mapping(request, relay->agent->spec.wants_mapped ? policy->mapped_path : NULL,
			    policy->mapped_offset);
	json_put_count(request, "gpu_kinds",
		       json_count_at(request, "gpu_kinds") & policy->gpu_kinds);
	if (check_memory_kind(policy, request, err))
		return -1;
	if (policy->max_duration_ns &&
	    clock_now_ns() - relay->started_ns + duration_ns > policy->max_duration_ns)
		return error_unsupported(
			err,
			"a further %s would pass its --max-duration of %s; ask for "
			"less, or raise that limit",
			time_text(duration_ns).s, time_text(policy->max_duration_ns).s);
	return 0;
}

static int take_bye(struct relay *relay, const json_t *bye, struct error *err)
{
	uint64_t status = json_count_at(bye, "status");
	const char *reason = json_text_at(bye, "reason");

	relay->is_done = true;
	if (!status)
		return 0;
	return error_with(err,
			  status == STATUS_MISSED || status == STATUS_CORRUPT ? (int)status
									      : STATUS_ERROR,
			  "the client reports: %s", *reason ? reason : "a failure");
}

static int take_request(struct relay *relay, json_t *request, struct error *err)
{
	struct error refusal;

	if (message_is(request, "beat"))
		return 0;
	if (inspect(relay, request, &refusal) || impose_policy(relay, request, &refusal)) {
		say(relay, message_from_error(&refusal));
	} else if (message_is(request, "result")) {
		relay->results++;
		relay->provider = text_format("%.40s", json_text_at(request, "result.provider"));
	} else if (!message_is(request, "bye") && !message_is(request, "interval")) {
		if (message_is(request, "meet"))
			relay->reaching_since_ns = clock_now_ns();
		say(relay, agent_ask(relay->agent, json_incref(request)));
	}
	return message_is(request, "bye") ? take_bye(relay, request, err) : 0;
}

static int read_client(struct relay *relay, struct error *err)
{
	json_t *request;
	int rc = channel_receive(&relay->channel, &request, err);

	if (rc < 0)
		return error_set(err, "%s %s%s", peer_name(relay), err->text,
				 relay->channel.is_garbled
					 ? ""
					 : "; check whether it was killed, and what it printed");
	if (!rc)
		return 0;
	relay->heard_at_ns = clock_now_ns();
	rc = take_request(relay, request, err);
	json_decref(request);
	return rc;
}

/*
 * Traffic can starve the control connection, so a client's data also shows that it lives. A rank's
 * data comes from other ranks, and says nothing of rank 0.
 */
static int keep_time(struct relay *relay, struct error *err)
{
	uint64_t now = clock_now_ns(), limit = relay->service->policy.max_duration_ns;

	if (!heartbeat_take(&relay->heartbeat))
		return 0;
	json_t *beat = agent_beat(relay->agent);

	if (json_count_at(beat, "progress") != relay->progress) {
		if (!relay->service->is_rank)
			relay->heard_at_ns = now;
		relay->reaching_since_ns = relay->reaching_since_ns ? now : 0;
	}
	relay->progress = json_count_at(beat, "progress");
	say(relay, beat);
	if (limit && now - relay->started_ns > limit)
		return error_set(err, "the server's --max-duration of %s has passed",
				 time_text(limit).s);
	/* Later than a client with the same timeout, which can say more. */
	if (relay->reaching_since_ns &&
	    now - relay->reaching_since_ns > 2 * relay->service->timeout_ns)
		return error_set(err, "the data path did not come up within twice the server's "
				      "--timeout; check firewalls and routes on that network");
	if (now - relay->heard_at_ns > relay->timeout_ns)
		return error_set(err,
				 "%s has not answered for %s: it is frozen, or the network "
				 "to it is down; check that it runs, and the link",
				 peer_name(relay), time_text(relay->timeout_ns).s);
	return 0;
}

/*
 * A launcher may end the ranks once rank 0 has ended with a bad verdict, and then give the highest
 * status. So a bye that is still unread outweighs the signal.
 */
static bool was_released(struct relay *relay)
{
	struct error ignored;
	json_t *message;

	while (relay->service->is_rank && !relay->is_done &&
	       channel_receive(&relay->channel, &message, &ignored) > 0) {
		relay->is_done = message_is(message, "bye");
		json_decref(message);
	}
	return relay->is_done;
}

static int turn(struct relay *relay, struct error *err)
{
	struct pollfd waits[] = {
		{ relay->signals, POLLIN, 0 },
		{ relay->agent->channel.fd, POLLIN, 0 },
		{ relay->channel.fd, POLLIN, 0 },
	};

	poll(waits, COUNT_OF(waits), poll_timeout(relay->heartbeat.due_ns));
	if (waits[0].revents && signals_check(relay->signals, err))
		return was_released(relay) ? 0 : -1;
	if (waits[1].revents || !relay->agent->pid) {
		relay->reaching_since_ns = 0;
		say(relay, agent_hear(relay->agent));
	}
	if (waits[2].revents && read_client(relay, err))
		return -1;
	return relay->is_done ? 0 : keep_time(relay, err);
}

int relay_serve(struct relay *relay, struct error *err)
{
	int rc = 0;

	relay->started_ns = relay->heard_at_ns = clock_now_ns();
	say(relay, relay->welcome);
	relay->welcome = NULL;
	while (!rc && !relay->is_done)
		rc = turn(relay, err);
	if (!relay->is_done) {
		relay->channel.patience_ns = LAST_WORDS_PATIENCE_NS;
		say(relay, json_pack("{ss si so}", "type", "bye", "status", err->status, "reason",
				     json_safe_string(err->status < STATUS_SIGNAL ||
								      relay->service->is_rank
							      ? err->text
							      : "it was killed or told to stop; "
								"start it again")));
	}
	if (!relay->is_done || relay->agent->is_running)
		agent_reset(relay->agent);
	return rc;
}

int relay_serve_alone(struct relay *relay, struct error *err)
{
	relay->agent = agent_open(err);

	int rc = relay->agent && !relay_answer(relay, err) ? relay_serve(relay, err) : -1;

	agent_close(relay->agent);
	return rc;
}
