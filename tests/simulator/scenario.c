#include "scenario.h"

#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "spec/hostlist.h"
#include "spec/spec.h"

enum { HOSTS_MAX = 4096, SPINES_MAX = 64 };

static const char *const effect_names[] = { "slow", "late", "lossy",  "busy",	"corrupt", "dead",
					    "down", "cut",  "frozen", "killed", NULL };
static const char *const component_names[] = { "host", "bus", "pair", "leaf", "uplinks", NULL };

/* A word of a line: "key" or "key=value". */
struct word {
	struct text key;
	const char *value;
};

static struct word word_of(const char *text)
{
	size_t length = strcspn(text, "=");

	return (struct word){ text_format("%.*s", (int)length, text),
			      text + length + (text[length] == '=') };
}

static bool key_is(const struct word *word, const char *key)
{
	return !strcmp(word->key.s, key);
}

/* The number after the prefix, counted from `first`. */
static uint64_t index_in(const char *name, const char *prefix, uint64_t first, uint64_t count)
{
	char *end = NULL;

	if (strncmp(name, prefix, strlen(prefix)) != 0)
		return NOT_SET;
	name += strlen(prefix);

	uint64_t index = strtoull(name, &end, 10) - first;

	return end != name && !*end && index < count ? index : NOT_SET;
}

uint64_t blueprint_host(const struct blueprint *blueprint, const char *name)
{
	return index_in(name, "n", 1, blueprint->nodes);
}

uint64_t blueprint_rail(const struct blueprint *blueprint, const char *name)
{
	return index_in(name, "eth", 0, blueprint->rails);
}

static int parse_between(const char *text, uint64_t least, uint64_t most, uint64_t *count,
			 struct error *err)
{
	if (parse_count(text, count, err))
		return -1;
	if (*count < least || *count > most)
		return error_usage(err, "must be from %zu to %zu", (size_t)least, (size_t)most);
	return 0;
}

static int parse_bandwidth(const char *text, double *bytes_per_s, struct error *err)
{
	struct rate rate;

	if (parse_rate(text, &rate, err))
		return -1;
	*bytes_per_s = rate.bytes_per_s;
	return *bytes_per_s > 0 ? 0 : error_usage(err, "expected a rate, such as 100Mbit/s");
}

static int take_fabric_word(struct scenario *scenario, const struct word *word, struct error *err)
{
	struct blueprint *blueprint = &scenario->blueprint;

	if (key_is(word, "nodes"))
		return parse_between(word->value, 2, HOSTS_MAX, &blueprint->nodes, err);
	if (key_is(word, "rails"))
		return parse_between(word->value, 1, RAILS_MAX, &blueprint->rails, err);
	if (key_is(word, "leaf"))
		return parse_between(word->value, 1, HOSTS_MAX, &blueprint->leaf_nodes, err);
	if (key_is(word, "machine"))
		return parse_between(word->value, 1, HOSTS_MAX, &blueprint->machine_nodes, err);
	if (key_is(word, "spines"))
		return parse_between(word->value, 1, SPINES_MAX, &blueprint->spines, err);
	if (key_is(word, "link"))
		return parse_bandwidth(word->value, &blueprint->link, err);
	if (key_is(word, "uplink"))
		return parse_bandwidth(word->value, &blueprint->uplink, err);
	if (key_is(word, "bus"))
		return parse_bandwidth(word->value, &blueprint->bus, err);
	if (key_is(word, "cpus"))
		return parse_bandwidth(word->value, &blueprint->cpus, err);
	if (key_is(word, "noise"))
		return parse_percent(word->value, &blueprint->noise, err);
	if (key_is(word, "opening"))
		return parse_time(word->value, true, &blueprint->opening_ns, err);
	if (key_is(word, "meeting"))
		return parse_time(word->value, true, &blueprint->meeting_ns, err);
	if (key_is(word, "metering"))
		return parse_time(word->value, true, &blueprint->metering_ns, err);
	if (key_is(word, "seed"))
		return parse_count(word->value, &blueprint->seed, err);
	if (key_is(word, "no-shortcut") && !*word->value) {
		blueprint->has_no_shortcut = true;
		return 0;
	}
	return error_usage(err, "a fabric has no such key");
}

/* What is not given is never in the way. */
static void complete_fabric(struct blueprint *blueprint)
{
	blueprint->leaf_nodes = MIN(blueprint->leaf_nodes, blueprint->nodes);
	if (!(blueprint->uplink > 0))
		blueprint->uplink = blueprint->link * (double)blueprint->leaf_nodes;
	if (!(blueprint->bus > 0))
		blueprint->bus = blueprint->link * (double)blueprint->rails;
}

static int take_test_word(struct scenario *scenario, const struct word *word, struct error *err)
{
	struct scenario_test *test = &scenario->tests.each[scenario->tests.count - 1];
	uint64_t ns = 0;

	if (key_is(word, "max-link-errors"))
		test->allows_no_errors = !strcmp(word->value, "0");
	if (key_is(word, "rails"))
		test->has_rails_together = !strcmp(word->value, "together");
	if (key_is(word, "min-node-total"))
		return parse_bandwidth(word->value, &test->least_node_bytes_per_s, err);
	if (key_is(word, "max-p50")) {
		int rc = parse_time(word->value, true, &ns, err);

		test->most_us = (double)ns / 1e3;
		return rc;
	}
	if (!key_is(word, "min-bandwidth") && !key_is(word, "min-sustained"))
		return 0; /* fabperf itself reads the others */
	if (parse_percent(word->value, &test->least_bytes_per_s, err))
		return parse_bandwidth(word->value, &test->least_bytes_per_s, err);
	test->least_bytes_per_s *= scenario->blueprint.link;
	return 0;
}

static int take_hosts(const struct blueprint *blueprint, struct fault *fault, const char *list,
		      struct error *err)
{
	struct strings names = { 0 };
	int rc = hostlist_expand(&names, list, err);

	list_for_each(name, names) {
		if (blueprint_host(blueprint, *name) == NOT_SET)
			rc = error_usage(err, "the fabric has no host %s", *name);
		else
			fault->hosts[blueprint_host(blueprint, *name)] = true;
	}
	if (!rc && fault->component == COMPONENT_PAIR && names.count != 2)
		rc = error_usage(err, "a pair is two hosts");
	strings_free(&names);
	return rc;
}

static int take_component(const struct blueprint *blueprint, struct fault *fault,
			  const struct word *word, struct error *err)
{
	uint64_t leaf = index_in(word->value, "leaf", 1, blueprint_leaves(blueprint));

	if (fault->component != COMPONENT_SPINE)
		return error_usage(err, "a fault has one component");
	fault->component = (enum component)text_index(component_names, word->key.s);
	if (fault->component < COMPONENT_LEAF)
		return take_hosts(blueprint, fault, word->value, err);
	for (uint64_t host = 0; host < blueprint->nodes; host++)
		fault->hosts[host] = blueprint_leaf(blueprint, host) == leaf;
	return leaf == NOT_SET ? error_usage(err, "the fabric has no such leaf") : 0;
}

static bool has_effect(const struct fault *fault)
{
	return fault_disrupts(fault) || fault->amount > 0;
}

static int take_effect(struct fault *fault, const struct word *word, struct error *err)
{
	char *end = NULL;

	if (has_effect(fault))
		return error_usage(err, "a fault has one effect");
	fault->effect = (enum effect)text_index(effect_names, word->key.s);
	if (fault_disrupts(fault))
		return *word->value ? error_usage(err, "that takes no amount") : 0;
	if (fault->effect == EFFECT_LATE) {
		fault->amount = strtod(word->value, &end);
		return fault->amount >= 1 && !*end ? 0
						   : error_usage(err, "expected a factor from 1");
	}
	if (parse_percent(word->value, &fault->amount, err))
		return -1;
	return fault->amount > 0 && fault->amount <= 1
		       ? 0
		       : error_usage(err, "must be above 0%% and at most 100%%");
}

static int take_fault_word(struct scenario *scenario, const struct word *word, struct error *err)
{
	static const char *const ways[] = { "out", "in", NULL };
	const struct blueprint *blueprint = &scenario->blueprint;
	struct fault *fault = &scenario->faults.each[scenario->faults.count - 1];

	if (text_index(effect_names, word->key.s) >= 0)
		return take_effect(fault, word, err);
	if (text_index(component_names, word->key.s) >= 0)
		return take_component(blueprint, fault, word, err);
	if (key_is(word, "rail")) {
		fault->rail = blueprint_rail(blueprint, word->value);
		return fault->rail == NOT_SET ? error_usage(err, "the fabric has no such rail") : 0;
	}
	if (key_is(word, "spine")) {
		fault->spine = index_in(word->value, "spine", 1, blueprint->spines);
		return fault->spine == NOT_SET ? error_usage(err, "the fabric has no such spine")
					       : 0;
	}
	if (key_is(word, "way")) {
		fault->ways = (unsigned)(text_index(ways, word->value) + 1);
		return fault->ways ? 0 : error_usage(err, "expected out or in");
	}
	if (key_is(word, "size"))
		return parse_size(word->value, &fault->size, err);
	if (key_is(word, "from"))
		return parse_time(word->value, true, &fault->from_ns, err);
	if (key_is(word, "for"))
		return parse_time(word->value, true, &fault->for_ns, err);
	if (key_is(word, "every"))
		return parse_time(word->value, true, &fault->every_ns, err);
	if (key_is(word, "request"))
		return parse_between(word->value, 1, UINT32_MAX, &fault->request, err);
	if (key_is(word, "gpu") && !*word->value) {
		fault->needs_gpu = true;
		return 0;
	}
	return error_usage(err, "a fault has no such key");
}

static int complete_fault(const struct blueprint *blueprint, struct fault *fault, struct error *err)
{
	bool is_of_rank = fault_silences(fault) || fault->effect == EFFECT_BUSY;

	if (!has_effect(fault))
		return error_usage(err, "a fault needs an effect, such as slow=50%% or dead");
	if (fault->component == COMPONENT_SPINE && fault->spine == NOT_SET)
		return error_usage(err, "a fault needs a component, such as host=n3");
	if (is_of_rank && (fault->component != COMPONENT_HOST || fault->rail != NOT_SET))
		return error_usage(err, "only a whole host can be %s", effect_names[fault->effect]);
	if (fault->request && fault->component != COMPONENT_HOST)
		return error_usage(err, "only a host gets requests");
	if (fault->effect == EFFECT_KILLED && fault->for_ns != NEVER)
		return error_usage(err, "a rank that was killed does not return");
	if (!fault->for_ns || (fault->every_ns != NEVER && fault->every_ns <= fault->for_ns))
		return error_usage(err, "for= must be above 0, and shorter than every=");
	if (fault->component == COMPONENT_SPINE)
		memset(fault->hosts, true, blueprint->nodes);
	if (fault->request)
		fault->from_ns = NEVER;
	return 0;
}

typedef int word_taker(struct scenario *scenario, const struct word *word, struct error *err);

static int take_words(struct scenario *scenario, const struct strings *words, word_taker *take,
		      struct error *err)
{
	for (size_t i = 1; i < words->count; i++) {
		struct word word = word_of(words->each[i]);

		if (take(scenario, &word, err)) {
			error_prefix(err, "%s: ", words->each[i]);
			return -1;
		}
	}
	return 0;
}

static int take_fault(struct scenario *scenario, const struct strings *words, struct error *err)
{
	struct fault *fault = LIST_ADD(scenario->faults);

	*fault = (struct fault){ .component = COMPONENT_SPINE,
				 .hosts = allocate(scenario->blueprint.nodes, sizeof(bool)),
				 .rail = NOT_SET,
				 .spine = NOT_SET,
				 .ways = WAY_BOTH,
				 .size = NOT_SET,
				 .for_ns = NEVER,
				 .every_ns = NEVER };
	if (take_words(scenario, words, take_fault_word, err))
		return -1;
	return complete_fault(&scenario->blueprint, fault, err);
}

static int take_test(struct scenario *scenario, const struct strings *words, struct error *err)
{
	struct scenario_test *test = LIST_ADD(scenario->tests);

	if (words->count < 2 || strchr(words->each[1], '='))
		return error_usage(err, "a test needs a name before its keys");
	strings_extend(&test->words, &(struct strings){ words->each + 1, words->count - 1 });
	return take_words(scenario, words, take_test_word, err);
}

static int take_fabric(struct scenario *scenario, const struct strings *words, struct error *err)
{
	scenario->blueprint = (struct blueprint){ 4, 1, HOSTS_MAX, 1, 1, .link = 100e6 / 8 };

	int rc = take_words(scenario, words, take_fabric_word, err);

	complete_fabric(&scenario->blueprint);
	return rc;
}

/* `mended` is how many of the faults so far are gone. */
static int take_line(struct scenario *scenario, const struct strings *words, size_t *mended,
		     struct error *err)
{
	const char *kind = words->each[0];

	if (!strcmp(kind, "fabric") == (scenario->blueprint.nodes > 0))
		return error_usage(err, "the first line, and no other, describes the fabric");
	if (!strcmp(kind, "fabric"))
		return take_fabric(scenario, words, err);
	if (!strcmp(kind, "test"))
		return take_test(scenario, words, err);
	if (!strcmp(kind, "fault"))
		return take_fault(scenario, words, err);
	if (!strcmp(kind, "mend")) {
		*mended = scenario->faults.count;
		return words->count > 1
			       ? error_usage(err, "mend takes no words: it ends every fault")
			       : 0;
	}
	if (strcmp(kind, "cluster") != 0 && strcmp(kind, "report") != 0)
		return error_usage(err, "expected test, fault, mend, cluster or report");
	struct scenario_command *command = LIST_ADD(scenario->commands);

	strings_extend(&command->words, words);
	command->first_fault = *mended;
	command->fault_count = scenario->faults.count - *mended;
	return 0;
}

int scenario_parse(struct scenario *scenario, const char *text, struct error *err)
{
	char *copy = strdup(text), *rest = copy;
	size_t mended = 0, number = 0;
	int rc = 0;

	*scenario = (struct scenario){ 0 };
	for (char *line; !rc && (line = strsep(&rest, "\n")); number++) {
		struct strings words = { 0 };

		line[strcspn(line, "#")] = '\0';
		for (const char *word; (word = strsep(&line, " \t\r"));)
			if (*word)
				strings_add(&words, "%s", word);
		rc = words.count ? take_line(scenario, &words, &mended, err) : 0;
		strings_free(&words);
	}
	free(copy);
	if (rc)
		error_prefix(err, "line %zu: ", number);
	else if (!scenario->commands.count)
		rc = error_usage(err, "there is no line that begins with cluster");
	return rc;
}

void scenario_close(struct scenario *scenario)
{
	list_for_each(test, scenario->tests)
		strings_free(&test->words);
	list_for_each(fault, scenario->faults)
		free(fault->hosts);
	list_for_each(command, scenario->commands)
		strings_free(&command->words);
	free(scenario->tests.each);
	free(scenario->faults.each);
	free(scenario->commands.each);
}

const char *scenario_option(const struct scenario_command *command, const char *name)
{
	for (size_t i = 0; i < command->words.count; i++) {
		struct word word = word_of(command->words.each[i]);

		if (key_is(&word, name))
			return *word.value || i + 1 == command->words.count
				       ? word.value
				       : command->words.each[i + 1];
	}
	return NULL;
}
