/* How a suspect's set-up stands out. */
#include "cluster/suspects.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/history.h"
#include "result/facts.h"
#include "spec/hostlist.h"

/* The hosts under each way of differing. */
struct differences {
	struct set words;
	LIST(struct strings) hosts;
};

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

static void note_difference(struct differences *found, const char *host, const struct fact *fact,
			    struct text own, struct text other, const char *whose)
{
	char words[4 * sizeof(own)] = "";

	if (!*own.s || !*other.s || !strcmp(own.s, other.s))
		return;
	TEXT_APPEND(words, "%s %s, where %s %s", fact->name, own.s, whose, other.s);

	size_t index = set_add(&found->words, words)->index;

	strings_add(index < found->hosts.count ? &found->hosts.each[index] : LIST_ADD(found->hosts),
		    "%s", host);
}

void departures_add(const struct cluster_run *run, const struct rail *rail,
		    struct fleet_suspect *suspect)
{
	const struct setup **baseline =
		history_setups(&run->cluster->baseline.fleet, &run->coordinator, rail);
	struct differences found = { 0 };

	fact_for_each(fact) {
		if (!(fact->compared & AGAINST_FLEET))
			continue;
		struct text usual = majority(rail, fact);

		list_for_each(rank, suspect->culprit.ranks) {
			struct text own = fact_text(fact, &rail->ranks[*rank].setup, 0);
			const char *host = run->coordinator.nodes[*rank].host.s;

			note_difference(&found, host, fact, own, usual, "most have");
			if (baseline[*rank])
				note_difference(&found, host, fact, own,
						fact_text(fact, baseline[*rank], 0),
						"the baseline had");
		}
	}
	LIST_OPEN(suspect->departures);
	set_for_each(words, found.words) {
		const char *hosts = hostlist_compress(&found.hosts.each[words->index]);

		strings_add(&suspect->departures, "%s: %s", hosts, words->text);
		string_free(hosts);
		strings_free(&found.hosts.each[words->index]);
	}
	set_free(&found.words);
	free(found.hosts.each);
	free(baseline);
}
