#include "cluster/departures.h"

#include <stdlib.h>
#include <string.h>

#include "result/facts.h"
#include "spec/hostlist.h"

/* A count stands out at this many times the fleet's median, unless it is small. */
#define IN_RUN_FACTOR 4
#define IN_RUN_LEAST 8
#define IN_RUN_LEAST_PER_BYTE (1e-4 / 4096)
#define SINCE_BOOT_FACTOR 10 /* nodes have run other jobs, and for other times */
#define SINCE_BOOT_LEAST 100
#define LEAST_MORE_DOWNS 2

/* A healthy node counts only in its tests with a bad one. */
#define LEAST_SHARE_OF_TRAFFIC 0.25

void host_groups_add(struct host_groups *groups, const char *host, const char *words)
{
	size_t index = set_add(&groups->words, words)->index;

	strings_add(index < groups->hosts.count ? &groups->hosts.each[index]
						: LIST_ADD(groups->hosts),
		    "%s", host);
}

void host_groups_close(struct host_groups *groups, struct strings *lines)
{
	set_for_each(words, groups->words) {
		const char *hosts = hostlist_compress(&groups->hosts.each[words->index]);

		strings_add(lines, "%s: %s", hosts, words->text);
		string_free(hosts);
		strings_free(&groups->hosts.each[words->index]);
	}
	set_free(&groups->words);
	free(groups->hosts.each);
}

/* Empty unless more than half of the nodes agree. */
static struct text majority(const struct cluster_run *run, const struct rail *rail,
			    const struct fact *fact)
{
	struct set counts = { 0 };
	size_t supporters = 0;

	for (size_t rank = 0; rank < run->hosts.count; rank++) {
		if (!*rail->ports[rank].setup.host)
			continue;
		supporters++;
		set_add(&counts, fact_text(fact, &rail->ports[rank].setup, 0).s);
	}
	const struct set_entry *winner = set_commonest(&counts);
	struct text text = text_format("%s", 2 * winner->count > supporters ? winner->text : "");

	set_free(&counts);
	return text;
}

static void note_difference(struct host_groups *found, const char *host, const struct fact *fact,
			    struct text own, struct text other, const char *whose)
{
	char words[4 * sizeof(own)] = "";

	if (!*own.s || !*other.s || !strcmp(own.s, other.s))
		return;
	TEXT_APPEND(words, "%s %s, where %s %s", fact->name, own.s, whose, other.s);
	host_groups_add(found, host, words);
}

/* A flaw is listed however many nodes have it. */
static void note_flaws(struct host_groups *found, const char *host, const struct setup *setup)
{
	struct port port = setup_device(setup, 0);
	struct strings flaws = { 0 };

	port_list_flaws(&port, &flaws);
	list_for_each(flaw, flaws) {
		char words[512] = "";

		TEXT_APPEND(words, "%s %s", port.name, *flaw);
		host_groups_add(found, host, words);
	}
	strings_free(&flaws);
}

static void compare_ranks(const struct cluster_run *run, const struct rail *rail,
			  const struct counts *ranks, struct strings *lines)
{
	struct host_groups found = { 0 };

	fact_for_each(fact) {
		if (!(fact->compared & AGAINST_FLEET))
			continue;
		struct text usual = majority(run, rail, fact);

		list_for_each(rank, *ranks) {
			struct text own = fact_text(fact, &rail->ports[*rank].setup, 0);
			const struct setup *baseline = past_setup(&rail->baseline, (uint32_t)*rank);
			const char *host = run->hosts.each[*rank];

			note_difference(&found, host, fact, own, usual, "most have");
			if (baseline)
				note_difference(&found, host, fact, own,
						fact_text(fact, baseline, 0), "the baseline had");
		}
	}

	/* Ranks on one host take each other's near CPUs, which is no flaw of a node. */
	list_for_each(rank, *ranks)
		if (!run->is_one_host)
			note_flaws(&found, run->hosts.each[*rank], &rail->ports[*rank].setup);
	host_groups_close(&found, lines);
}

void departures_add(const struct cluster_run *run, const struct rail *rail,
		    struct fleet_suspect *suspect)
{
	LIST_OPEN(suspect->departures);
	compare_ranks(run, rail, &suspect->culprit.ranks, &suspect->departures);
}

void departures_of_rail(const struct cluster_run *run, const struct rail *rail,
			struct strings *lines)
{
	struct counts all = { 0 };

	for (size_t rank = 0; rank < run->hosts.count; rank++)
		*LIST_ADD(all) = rank;
	compare_ranks(run, rail, &all, lines);
	free(all.each);
}

static struct counter_total total_of(const struct rail_port *port, const char *name)
{
	list_for_each(total, port->counters)
		if (!strcmp(total->name, name))
			return *total;
	return (struct counter_total){ name, .in_run = 0 };
}

static struct counter_total usual_total(const struct rail_port *ports, size_t count,
					const char *name)
{
	double *in_run = allocate(2 * count, sizeof(*in_run)), *since_boot = in_run + count;

	for (size_t i = 0; i < count; i++) {
		in_run[i] = ports[i].bytes > 0 ? total_of(&ports[i], name).in_run : ABSENT;
		since_boot[i] =
			ports[i].has_counters ? total_of(&ports[i], name).since_boot : ABSENT;
	}
	struct counter_total usual = { name, median_of(in_run, count),
				       .since_boot = median_of(since_boot, count) };

	free(in_run);
	return usual;
}

static void compare_total(const char *host, const struct rail_port *port,
			  struct counter_total usual, struct strings *lines)
{
	struct counter_total own = total_of(port, usual.name);
	bool is_of_downs = !strcmp(own.name, LINK_DOWNS);

	if (own.in_run >= MAX(IN_RUN_LEAST, IN_RUN_LEAST_PER_BYTE * port->bytes) &&
	    own.in_run > IN_RUN_FACTOR * usual.in_run &&
	    own.bytes > LEAST_SHARE_OF_TRAFFIC * port->bytes)
		strings_add(lines, "%s: %s %s, where the median is %s", host,
			    unit_text(UNIT_COUNT, own.in_run).s, own.name,
			    unit_text(UNIT_COUNT, usual.in_run).s);
	else if (is_of_downs ? own.since_boot >=
				       usual.since_boot + MAX(usual.since_boot, LEAST_MORE_DOWNS)
			     : own.since_boot >=
				       MAX(SINCE_BOOT_FACTOR * usual.since_boot, SINCE_BOOT_LEAST))
		strings_add(lines, "%s: %s %s since boot, where the median is %s", host,
			    unit_text(UNIT_COUNT, own.since_boot).s,
			    is_of_downs ? "link losses" : own.name,
			    unit_text(UNIT_COUNT, usual.since_boot).s);
}

void departures_of_counters(const struct cluster_run *run, const struct rail_port *ports,
			    struct strings *lines)
{
	size_t count = run->coordinator.count;
	struct set names = { 0 };

	for (size_t rank = 0; rank < count; rank++)
		list_for_each(total, ports[rank].counters)
			set_add(&names, total->name);
	set_for_each(name, names) {
		struct counter_total usual = usual_total(ports, count, name->text);

		for (size_t rank = 0; rank < count; rank++)
			compare_total(run->coordinator.nodes[rank].name.s, &ports[rank], usual,
				      lines);
	}
	set_free(&names);
}
