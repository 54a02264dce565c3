/*
 * Running pairs. In a round, all pairs take each step together, so that one pair's latency is
 * never measured under another's stream.
 */
#include "cluster/campaign.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cluster/history.h"
#include "model/result.h"

/*
 * A node that has never got through costs every round a timeout, so it sits out the rest of the
 * sweep after a few strikes. Failing with a partner that works is the clearer sign.
 */
enum { STRIKES_MAX = 9, CLEAR_STRIKES = 3, WARNINGS_MAX = 8 };

const char *const detail_keys[DETAILS] = { "min", "mean", "stdev", "p99", "p99_9", "max" };

struct bout {
	uint32_t index; /* of the pair */
	enum { BOUT_GOING, BOUT_FAILED, BOUT_BROKEN, BOUT_VOID } state;
};

struct round {
	struct campaign *campaign;
	struct rail *rail;
	struct bout *bouts;
	size_t count;
	uint32_t doubt; /* NO_PAIR in the sweep */
	bool is_bisection;
	double measuring_s; /* summed over the pairs */

	/* The step in hand. */
	size_t probe;
	enum way way;
};

static struct text evidence_key(uint32_t index, size_t probe, enum way way)
{
	return text_format("%u %zu %d", index, probe, way);
}

json_t *rail_evidence(const struct rail *rail, uint32_t index, size_t probe, enum way way)
{
	return json_object_get(rail->evidence, evidence_key(index, probe, way).s);
}

json_t *rail_breakage(const struct rail *rail, uint32_t index)
{
	return rail_evidence(rail, index, SIZE_MAX, FORTH);
}

static void note_who_is_out(const struct campaign *campaign, struct rail *rail)
{
	for (size_t rank = 0; rank < rail->logbook.nodes; rank++)
		rail->logbook.is_out[rank] = rail->berths[rank].lack ||
					     campaign->roster.nodes[rank].presence != NODE_PRESENT;
}

static void find_roles(const struct round *round, const struct bout *bout, uint32_t *client,
		       uint32_t *server)
{
	const struct pair *pair = &round->rail->logbook.pairs[bout->index];

	*client = exercise_client(&round->rail->exercises[round->probe], pair, round->way);
	*server = pair_partner(pair, *client);
}

static void give_order(struct round *round, const struct bout *bout)
{
	struct roster *roster = &round->campaign->roster;
	const struct rail *rail = round->rail;
	uint32_t client, server;

	find_roles(round, bout, &client, &server);

	const struct node *partner = &roster->nodes[server];
	bool is_retest = round->doubt != NO_PAIR;
	bool in_full = is_retest || !rail->berths[client].setup || !rail->berths[server].setup;

	roster_ask(roster, client,
		   json_pack("{ss sO ss ss si sb sb}", "type", "measure", "test",
			     rail->exercises[round->probe].test, "host", partner->host.s, "address",
			     address_text(&partner->address).s, "port", partner->port, "is_retest",
			     is_retest, "in_full", in_full));
}

static void take_setup(struct berth *berth, json_t *setup)
{
	if (!berth->setup && json_is_object(setup))
		berth->setup = json_incref(setup);
}

static struct figure figure_of(const json_t *result)
{
	struct figure figure = { (float)json_number_at(result, headline_of(result).key),
				 .marks = result_exit_status(result) ? MARK_LIMIT : 0 };

	for (size_t i = 0; i < DETAILS; i++)
		figure.details[i] =
			(float)json_number_at(json_at(result, "latency_us"), detail_keys[i]);
	return figure;
}

static void add_to_exercise(struct round *round, json_t *result, const struct figure *figure)
{
	struct exercise *exercise = &round->rail->exercises[round->probe];
	const json_t *warning;
	size_t i;

	if (!exercise->sample)
		exercise->sample = json_incref(result);
	exercise->iterations += json_count_at(result, "iterations");
	exercise->seconds += json_number_at(result, "seconds");
	round->measuring_s += json_number_at(result, "seconds");
	exercise->spans_hosts |= !json_flag_at(result, "same_host");
	json_array_foreach(json_at(result, "warnings"), i, warning)
		if (json_is_string(warning) && json_object_size(exercise->warnings) < WARNINGS_MAX)
			json_object_set_new(exercise->warnings, json_string_value(warning),
					    json_null());
	exercise->misses += round->is_bisection && figure->marks;
	if (round->is_bisection && exercise->section->spec.test == TEST_BW) {
		exercise->totals[round->way] += figure->value;
		exercise->crossings[round->way]++;
	}
}

static void take_figure(struct round *round, const struct bout *bout, json_t *result)
{
	struct rail *rail = round->rail;
	struct figure figure = figure_of(result);

	judge_take(&rail->logbook, bout->index, round->probe, round->way, &figure, round->doubt);
	logbook_figure(&rail->logbook, bout->index, round->probe, round->way)->baseline =
		past_figure(rail->baseline, &rail->logbook.pairs[bout->index], round->probe,
			    round->way);
	add_to_exercise(round, result, &figure);
	if (round->doubt != NO_PAIR)
		json_object_set(rail->evidence,
				evidence_key(bout->index, round->probe, round->way).s, result);
}

static json_t *failed_result(const struct round *round, const json_t *reply)
{
	struct error err;

	if (json_is_object(json_at(reply, "result")))
		return json_incref(json_at(reply, "result"));
	error_describe(&err, STATUS_ERROR, "%s", json_text_at(reply, "reason"));
	return trouble_new(round->rail->exercises[round->probe].section, &err);
}

static void take_failure(struct round *round, struct bout *bout, const json_t *reply)
{
	struct pair *pair = &round->rail->logbook.pairs[bout->index];

	if (!pair->is_corrupt) /* which no later failure may hide */
		json_object_set_new(
			round->rail->evidence, evidence_key(bout->index, SIZE_MAX, FORTH).s,
			json_pack("{sI si so}", "probe", (json_int_t)round->probe, "way",
				  round->way, "result", failed_result(round, reply)));
	pair->is_corrupt |= json_count_at(reply, "result.corrupt") > 0;
	bout->state = BOUT_FAILED;
}

/* A partner of a failed test may be dead, or still waiting. Its next answer settles which. */
static void take_reply(struct round *round, struct bout *bout)
{
	struct roster *roster = &round->campaign->roster;
	uint32_t client, server;

	find_roles(round, bout, &client, &server);

	const json_t *reply = roster->nodes[client].reply;
	json_t *result = json_at(reply, "result");

	take_setup(&round->rail->berths[client], json_at(result, "client"));
	take_setup(&round->rail->berths[server], json_at(result, "server"));
	if (result_is_whole(result) && figure_of(result).value > 0) {
		take_figure(round, bout, result);
		return;
	}
	if (reply)
		take_failure(round, bout, reply);
	else
		bout->state = BOUT_VOID;
	roster_ask(roster, server, message_new("settle"));
}

static bool is_attended(const struct round *round, const struct bout *bout)
{
	const struct pair *pair = &round->rail->logbook.pairs[bout->index];
	const struct node *nodes = round->campaign->roster.nodes;

	return nodes[pair->a].presence == NODE_PRESENT && nodes[pair->b].presence == NODE_PRESENT;
}

static int run_step(struct round *round)
{
	struct bout *end = round->bouts + round->count;

	for (struct bout *bout = round->bouts; bout < end; bout++) {
		if (bout->state == BOUT_GOING && !is_attended(round, bout))
			bout->state = BOUT_VOID;
		if (bout->state == BOUT_GOING)
			give_order(round, bout);
	}
	if (roster_await(&round->campaign->roster))
		return -1;
	for (struct bout *bout = round->bouts; bout < end; bout++)
		if (bout->state == BOUT_GOING)
			take_reply(round, bout);
	if (roster_await(&round->campaign->roster))
		return -1;
	for (struct bout *bout = round->bouts; bout < end; bout++)
		if (bout->state == BOUT_FAILED)
			bout->state = is_attended(round, bout) ? BOUT_BROKEN : BOUT_VOID;
	return 0;
}

static void close_bout(struct round *round, const struct bout *bout)
{
	struct pair *pair = &round->rail->logbook.pairs[bout->index];
	struct berth *a = &round->rail->berths[pair->a], *b = &round->rail->berths[pair->b];

	if (bout->state == BOUT_VOID)
		return;
	pair->had_company |= round->count > 1;
	pair->is_inherited = false;
	pair->state = bout->state == BOUT_BROKEN ? PAIR_BROKEN : PAIR_MEASURED;
	if (pair->state == PAIR_MEASURED) {
		a->has_worked = b->has_worked = true;
	} else {
		a->strikes += b->has_worked ? CLEAR_STRIKES : 1;
		b->strikes += a->has_worked ? CLEAR_STRIKES : 1;
	}
}

static int run_round(struct round *round)
{
	struct campaign *campaign = round->campaign;
	const struct rail *rail = round->rail;

	for (round->probe = 0; round->probe < rail->exercise_count; round->probe++) {
		size_t ways = section_ways(rail->exercises[round->probe].section);

		for (round->way = FORTH; round->way < ways; round->way++) {
			uint64_t start_ns = clock_now_ns();

			if (run_step(round))
				return -1;
			campaign->steps_done++;
			campaign->stepping_ns += clock_now_ns() - start_ns;
		}
	}
	for (size_t i = 0; i < round->count; i++)
		close_bout(round, &round->bouts[i]);
	return 0;
}

static int run_timed_round(struct round *round)
{
	uint64_t start_ns = clock_now_ns();

	round->measuring_s = 0;
	if (run_round(round))
		return -1;
	json_array_append_new(round->campaign->rounds,
			      json_pack("{sI sf sf}", "pairs", (json_int_t)round->count, "seconds",
					(double)(clock_now_ns() - start_ns) / 1e9,
					"measuring_seconds",
					round->measuring_s / (double)MAX(round->count, 1)));
	return 0;
}

static bool sits_out(const struct rail *rail, uint32_t rank)
{
	const struct berth *berth = &rail->berths[rank];

	return rail->logbook.is_out[rank] || (!berth->has_worked && berth->strikes >= STRIKES_MAX);
}

int campaign_sweep(struct campaign *campaign, struct rail *rail, struct error *err)
{
	const struct schedule *schedule = &rail->schedule;
	struct round round = { campaign, rail, calloc(rail->logbook.nodes, sizeof(struct bout)),
			       .doubt = NO_PAIR };
	const struct match *match = schedule->matches, *end = match + schedule->count;

	if (!round.bouts)
		return error_no_memory(err);
	for (size_t number = 0; number < schedule->rounds; number++) {
		note_who_is_out(campaign, rail);
		round.is_bisection = campaign->draw.pairing == PAIRING_BISECTION && !number;
		for (round.count = 0; match < end && match->round == number; match++)
			if (!sits_out(rail, match->a) && !sits_out(rail, match->b))
				round.bouts[round.count++] = (struct bout){
					logbook_find(&rail->logbook, match->a, match->b), BOUT_GOING
				};
		campaign->activity = text_format("%s: round %zu of %zu", rail_name(rail).s,
						 number + 1, schedule->rounds);
		if (run_timed_round(&round))
			break;
	}
	free(round.bouts);
	return 0;
}

static int retest(void *context, uint32_t index, uint32_t doubt, size_t retests_left)
{
	struct round *round = context;
	struct campaign *campaign = round->campaign;
	const struct pair *pair = &round->rail->logbook.pairs[index];

	if (campaign->roster.cause.status)
		return -1;
	rail_enter(campaign, round->rail, pair->a, pair->b);
	*round->bouts = (struct bout){ index, BOUT_GOING };
	round->doubt = doubt;
	campaign->retests_left = retests_left;
	campaign->steps += rail_steps(round->rail);
	campaign->activity = text_format("%s: retesting %.30s with %.30s", rail_name(round->rail).s,
					 roster_name(&campaign->roster, pair->a).s,
					 roster_name(&campaign->roster, pair->b).s);
	if (run_round(round))
		return -1;
	campaign->retests++;
	campaign->retests_left = 0;
	note_who_is_out(campaign, round->rail);
	return 0;
}

int campaign_inquire(struct campaign *campaign, struct rail *rail, struct error *err)
{
	struct bout bout;
	struct round round = { campaign, rail, &bout, .count = 1 };

	note_who_is_out(campaign, rail);
	if (inquire(&rail->logbook, &campaign->cluster->standards, retest, &round,
		    &rail->explanation))
		return error_no_memory(err);
	return 0;
}
