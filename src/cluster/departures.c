/* How a node's set-up stands out. */
#include "cluster/departures.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/history.h"
#include "result/facts.h"
#include "spec/hostlist.h"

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
static struct text majority(const struct rail *rail, const struct fact *fact)
{
	struct set counts = { 0 };
	size_t supporters = 0;

	for (size_t rank = 0; rank < rail->matrix.nodes; rank++) {
		if (!*rail->ranks[rank].setup.host)
			continue;
		supporters++;
		set_add(&counts, fact_text(fact, &rail->ranks[rank].setup, 0).s);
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

static void compare_ranks(const struct cluster_run *run, const struct rail *rail,
			  const struct counts *ranks, struct strings *lines)
{
	const struct setup **baseline =
		history_setups(&run->cluster->baseline.fleet, &run->coordinator, rail);
	struct host_groups found = { 0 };

	fact_for_each(fact) {
		if (!(fact->compared & AGAINST_FLEET))
			continue;
		struct text usual = majority(rail, fact);

		list_for_each(rank, *ranks) {
			struct text own = fact_text(fact, &rail->ranks[*rank].setup, 0);
			const char *host = run->coordinator.nodes[*rank].host.s;

			note_difference(&found, host, fact, own, usual, "most have");
			if (baseline[*rank])
				note_difference(&found, host, fact, own,
						fact_text(fact, baseline[*rank], 0),
						"the baseline had");
		}
	}
	host_groups_close(&found, lines);
	free(baseline);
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

	for (size_t rank = 0; rank < rail->matrix.nodes; rank++)
		*LIST_ADD(all) = rank;
	compare_ranks(run, rail, &all, lines);
	free(all.each);
}
