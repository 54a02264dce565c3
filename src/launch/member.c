#include "launch/member.h"

#include <poll.h>
#include <string.h>

#include "agent/relay.h"
#include "control/handshake.h"
#include "control/net.h"
#include "control/signals.h"
#include "control/ssh.h"

#define DIAL_NS (2 * NS_PER_S)
#define DIAL_PAUSE_NS (100 * NS_PER_MS)
#define REPORT_PATIENCE_NS (60 * NS_PER_S)

enum {
	HELLOS_MAX = 3,
	RANK_ZERO_TIMEOUTS = 3, /* of silence. All is lost without it, so it gets more than one */
};

/* Gives rank 0's hello. */
static json_t *say_hello(struct relay *relay, const struct launch *launch, int protocol,
			 struct error *err)
{
	uint64_t now = clock_now_ns();
	const struct handshake handshake = { &relay->channel, &launch->token,
					     MAX(launch->deadline_ns, now + DIAL_NS) - now,
					     relay->signals, "rank 0" };
	json_t *self =
		json_pack("{si sI sI ss}", "protocol", protocol, "rank", (json_int_t)launch->rank,
			  "size", (json_int_t)launch->size, "node", launch_host_name().s);
	json_t *welcome = handshake_greet(&handshake, self, err);

	json_decref(self);
	return welcome;
}

/*
 * A rank 0 of the first protocol goes on waiting for a rank that it has refused. This rank calls
 * again in that protocol and leaves, so that rank 0 names it at once.
 */
static void take_leave(struct relay *relay, const struct launch *launch,
		       const struct dialling *dialling)
{
	struct error ignored;

	relay->channel = channel_on(net_connect(dialling, &ignored), DIAL_NS);
	if (relay->channel.fd < 0)
		return;
	json_decref(say_hello(relay, launch, FIRST_PROTOCOL, &ignored));
	channel_send(&relay->channel,
		     json_pack("{ss ss}", "type", "bye", "reason",
			       "fabperf " PACKAGE_VERSION "; upgrade rank 0"),
		     &ignored);
	channel_close(&relay->channel);
}

/* Such a rank 0 tells its protocol only in the words of its refusal. */
static bool is_first_protocol_refusal(const struct error *err)
{
	return strstr(err->text, text_format("and its peer version %d (", FIRST_PROTOCOL).s);
}

/* Rank 0 may not be up yet, nor its name known, so every address is tried until the deadline. */
static json_t *reach_rank_zero(struct relay *relay, const struct launch *launch, struct error *err)
{
	size_t ways = launch->ways_in.count, hellos = 0;
	struct dialling dialling = { .port = launch->port,
				     .timeout_ns = DIAL_NS,
				     .signals = relay->signals,
				     .server_command = "rank 0" };
	struct error first = { .status = STATUS_ERROR, .text = "the launcher gave no address" };

	for (size_t tries = 0; ways && hellos < HELLOS_MAX * ways; tries++) {
		dialling.host = launch->ways_in.each[tries % ways];
		relay->channel = channel_on(net_connect(&dialling, err), DIAL_NS);

		bool has_answered = relay->channel.fd >= 0;
		json_t *welcome =
			has_answered ? say_hello(relay, launch, PROTOCOL_VERSION, err) : NULL;

		if (welcome)
			return welcome;
		channel_close(&relay->channel);
		if (is_first_protocol_refusal(err))
			take_leave(relay, launch, &dialling);
		if (is_first_protocol_refusal(err) || err->status == STATUS_UNSUPPORTED) {
			first = *err; /* the protocols differ, and no further try can mend that */
			break;
		}
		if (!hellos && (has_answered || tries % ways == 0))
			first = *err;
		hellos += has_answered;
		if (err->status >= STATUS_SIGNAL ||
		    signals_wait(relay->signals, -1, 0, clock_now_ns() + DIAL_PAUSE_NS, err))
			return NULL;
		if (clock_now_ns() >= launch->deadline_ns)
			break;
	}
	error_describe(err, STATUS_ERROR, "rank %zu cannot join the job: %s", launch->rank,
		       first.text);
	return NULL;
}

static int serve(struct relay *relay, struct service *service, const json_t *welcome,
		 struct error *err)
{
	uint64_t timeout_ns =
		CLAMP(json_count_at(welcome, "patience_ns"), LEAST_SILENCE_NS, 3600 * NS_PER_S);

	service->timeout_ns = RANK_ZERO_TIMEOUTS * timeout_ns;
	relay->timeout_ns = relay->channel.patience_ns = service->timeout_ns;
	relay->heartbeat.period_ns =
		CLAMP(json_count_at(welcome, "beat_ns"), NS_PER_MS, timeout_ns);
	relay->agent = agent_open(err);

	int rc = relay->agent ? relay_serve(relay, err) : -1;

	agent_close(relay->agent);

	/* A launcher may end the job soon after its first rank has left, so rank 0 leaves first. */
	if (!rc || err->status >= STATUS_SIGNAL)
		signals_wait(-1, relay->channel.fd, POLLRDHUP,
			     clock_now_ns() + (rc ? NS_PER_S : REPORT_PATIENCE_NS), NULL);
	return rc;
}

int member_join(struct launch *launch, int signals, struct error *err)
{
	struct service service = { .policy = { .gpu_kinds = ALL_GPU_KINDS }, .is_rank = true };
	struct relay relay = { &service, channel_on(-1, 0), .signals = signals };
	json_t *welcome = reach_rank_zero(&relay, launch, err);

	relay.near = net_local_address(relay.channel.fd);
	launch_close(launch);

	int rc = welcome ? serve(&relay, &service, welcome, err) : -1;

	json_decref(welcome);
	channel_close(&relay.channel);
	return rc;
}

static int serve_as_rank(struct relay *relay, struct service *service, const struct launch *launch,
			 struct error *err)
{
	json_t *welcome = say_hello(relay, launch, PROTOCOL_VERSION, err);

	service->is_rank = true;

	int rc = welcome ? serve(relay, service, welcome, err) : -1;

	json_decref(welcome);
	return rc;
}

/* Once there is a job, its coordinator tells what goes wrong. */
int member_serve_ssh(int signals)
{
	struct launch launch = { 0 };
	struct service service = { .policy = { .gpu_kinds = ALL_GPU_KINDS },
				   .token = &launch.token };
	struct relay relay = { &service, .signals = signals };
	struct error err;
	json_t *card = ssh_answer(&relay.channel, &launch.token, signals, &err);

	if (!card)
		return error_report(&err);
	launch.rank = json_count_at(card, "rank");
	launch.size = json_count_at(card, "size");
	service.timeout_ns = relay.channel.patience_ns = json_count_at(card, "timeout_ns");
	launch.deadline_ns = clock_now_ns() + RANK_ZERO_TIMEOUTS * service.timeout_ns;
	relay.near = address_parse(json_text_at(card, "near"));
	json_decref(card);

	int rc = launch.size ? serve_as_rank(&relay, &service, &launch, &err)
			     : relay_serve_alone(&relay, &err);

	channel_close(&relay.channel);
	return rc ? STATUS_ERROR : STATUS_OK;
}
