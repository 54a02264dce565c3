#include "outcome.h"

#include <stdlib.h>
#include <string.h>

#include "spec/text_file.h"

bool outcome_is(const struct outcome *outcome, const char *verdict)
{
	return !strcmp(json_text_at(outcome->document, "verdict"), verdict);
}

uint32_t outcome_rail(const struct outcome *outcome, size_t place)
{
	const char *name =
		json_text_at(json_array_get(json_at(outcome->document, "rails"), place), "domain");

	return *name ? (uint32_t)blueprint_rail(outcome_blueprint(outcome), name) : 0;
}

uint32_t outcome_host(const struct outcome *outcome, size_t place)
{
	const json_t *node = json_array_get(json_at(outcome->document, "nodes"), place);

	return (uint32_t)blueprint_host(outcome_blueprint(outcome), json_text_at(node, "host"));
}

static void add_host(const struct outcome *outcome, struct claim *claim, const json_t *name)
{
	uint64_t host = blueprint_host(outcome_blueprint(outcome), json_string_value(name));

	if (host == NOT_SET)
		return;
	if (claim->host_count < COUNT_OF(claim->ends))
		claim->ends[claim->host_count] = (uint32_t)host;
	claim->hosts[host] = true;
	claim->host_count++;
}

/* One that names no device is of all. */
static uint64_t rails_of(const struct outcome *outcome, const json_t *json)
{
	const json_t *name;
	uint64_t rails = 0;
	size_t i;

	json_array_foreach(json_at(json, "domains"), i, name)
		rails |=
			UINT64_C(1)
			<< blueprint_rail(outcome_blueprint(outcome), json_string_value(name)) % 64;
	if (!rails && json_at(json, "rail"))
		rails = UINT64_C(1) << outcome_rail(outcome, json_count_at(json, "rail")) % 64;
	return rails ? rails : UINT64_MAX;
}

static struct claims read_claims(const struct outcome *outcome, const char *key, const char *kind)
{
	struct claims claims = { 0 };
	const json_t *json, *name;
	size_t i, j;

	json_array_foreach(json_at(outcome->document, key), i, json) {
		struct claim *claim = LIST_ADD(claims);
		const json_t *group = json_array_get(json_at(json, "groups"), 0);

		*claim = (struct claim){ json, kind ? kind : json_text_at(json, "kind"),
					 allocate(outcome_blueprint(outcome)->nodes, sizeof(bool)),
					 .rails = rails_of(outcome, json) };
		json_array_foreach(group ? group : json_at(json, "hosts"), j, name)
			add_host(outcome, claim, name);
		if (json_at(json, "host"))
			add_host(outcome, claim, json_at(json, "host"));
	}
	return claims;
}

static void read_turns(struct outcome *outcome)
{
	const json_t *node;
	size_t i;

	outcome->takes_turns = allocate(outcome_blueprint(outcome)->nodes, sizeof(bool));
	json_array_foreach(json_at(outcome->document, "nodes"), i, node)
		if (json_at(node, "rail_turns"))
			outcome->takes_turns[outcome_host(outcome, i)] = true;
}

static int read_verdict_line(struct outcome *outcome, const char *path, struct error *err)
{
	static const char *const verdicts[] = { "PASS", "FAIL", "INCOMPLETE", NULL };
	struct text_file table;
	int rc = text_file_open(&table, path, err);

	for (const char *line; !rc && (line = text_file_line(&table));)
		if (text_index(verdicts, text_format("%.*s", (int)strcspn(line, ":"), line).s) >= 0)
			string_set(&outcome->verdict_line, line);
	text_file_close(&table);
	return rc;
}

int outcome_read(struct outcome *outcome, const char *json_path, const char *table_path,
		 struct error *err)
{
	json_error_t fault;

	outcome->verdict_line = no_string;
	outcome->document = json_load_file(json_path, 0, &fault);
	if (!outcome->document)
		return error_set(err, "it left no result: %s", fault.text);
	outcome->suspects = read_claims(outcome, "suspects", NULL);
	outcome->intermittent = read_claims(outcome, "intermittent", "node");
	outcome->contention = read_claims(outcome, "contention", "contention");
	outcome->repairs = read_claims(outcome, "repairs", NULL);
	read_turns(outcome);
	return read_verdict_line(outcome, table_path, err);
}

static void free_claims(struct claims *claims)
{
	list_for_each(claim, *claims)
		free(claim->hosts);
	free(claims->each);
}

void outcome_close(struct outcome *outcome)
{
	ledger_close(&outcome->ledger);
	json_decref(outcome->document);
	string_free(outcome->verdict_line);
	free_claims(&outcome->suspects);
	free_claims(&outcome->intermittent);
	free_claims(&outcome->contention);
	free_claims(&outcome->repairs);
	free(outcome->takes_turns);
}

bool outcome_blames_contention(const struct outcome *outcome, const struct entry *entry)
{
	list_for_each(group, outcome->contention)
		if (group->rails >> entry->rail & 1 &&
		    (!group->host_count || group->hosts[entry->from] != group->hosts[entry->to]))
			return true;
	return false;
}

struct text claim_title(const struct claim *claim)
{
	const char *hosts = json_text_at(claim->json, "hostlist");

	return text_format("%s %s", claim->kind,
			   *hosts ? hosts : json_text_at(claim->json, "host"));
}
