#include "cluster/identity.h"

#include <string.h>

#include "spec/host_index.h"
#include "spec/hostlist.h"

#define node_for_each(name, run)                                                                   \
	for (struct node * (name) = (run)->coordinator.nodes;                                      \
	     (name) < (run)->coordinator.nodes + (run)->coordinator.count; (name)++)

/* Sets each node's `machine`. Returns how many there are among the nodes that are present. */
static size_t number_machines(struct cluster_run *run, bool by_boot_alone)
{
	struct set keys = { 0 };
	size_t rank = 0, count = 0;

	node_for_each(node, run) {
		node->machine = rank++;
		if (node->presence != NODE_PRESENT)
			continue;
		struct text key =
			text_format("%s %s %s", node->boot.s, node->network.s, node->own_name.s);
		struct set_entry *entry = set_add(&keys, by_boot_alone ? node->boot.s : key.s);

		count += entry->count == 1;
		if (entry->count == 1)
			entry->value = node->machine;
		node->machine = entry->value;
	}
	set_free(&keys);
	return count;
}

/* The name that is dropped still finds its host, by the rank that this has afterwards. */
static void drop_repeats(struct cluster_run *run)
{
	const struct node *nodes = run->coordinator.nodes;
	size_t kept = 0;

	node_for_each(node, run) {
		const char *first = nodes[node->machine].host.s;
		bool is_repeat = node != &nodes[node->machine];

		host_index_add(&run->ranks, node->host.s,
			       is_repeat ? host_index_find(&run->ranks, first) : kept++);
		if (is_repeat)
			cluster_warn(run, "%s is the same host as %s, so it is tested once, as %s",
				     node->host.s, first, first);
	}
	coordinator_drop_repeats(&run->coordinator);
}

/* The text's value is the machine that has it, or NOT_SET if several have. */
static void claim(struct set *claims, const char *text, const struct node *node)
{
	struct set_entry *entry = set_add(claims, text);

	entry->value = entry->count == 1 || entry->value == node->machine ? node->machine : NOT_SET;
}

/* Rank 0's host calls over loopback, and has the address at which the others reached it. */
static struct text address_of(const struct cluster_run *run, const struct node *node)
{
	if (address_is_loopback(&node->address))
		node_for_each(other, run)
			if (other->facing.family && !address_is_loopback(&other->facing))
				return address_text(&other->facing);
	return address_text(&node->address);
}

/* A name that several hosts give themselves is no host's. Through ssh each has its listed one. */
static void rename_clones(struct cluster_run *run)
{
	struct set names = { 0 }, addresses = { 0 };

	node_for_each(node, run) {
		if (node->presence == NODE_PRESENT)
			claim(&names, node->own_name.s, node);
		claim(&addresses, address_of(run, node).s, node);
	}
	node_for_each(node, run) {
		const struct set_entry *own = set_find(&names, node->own_name.s);
		size_t rank = (size_t)(node - run->coordinator.nodes);
		struct text name = address_of(run, node);

		if (!own || own->value != NOT_SET)
			continue;
		if (!node->address.family || set_find(&addresses, name.s)->value == NOT_SET)
			name = text_format("%s-rank%zu", own->text, rank);
		node_name_rank(node, rank, (run->coordinator.ssh ? node->host : name).s);
		if (!run->coordinator.ssh)
			cluster_warn(run,
				     "several hosts call themselves %s, so each is named by its "
				     "address or rank",
				     own->text);
	}
	set_free(&names);
	set_free(&addresses);
}

static void warn_of_sharing(struct cluster_run *run)
{
	struct strings shared = { 0 };
	bool names_differ = false;

	node_for_each(node, run) {
		const struct node *first = &run->coordinator.nodes[node->machine];

		if (node == first)
			continue;
		strings_add(&shared, "%s", first->own_name.s);
		strings_add(&shared, "%s", node->own_name.s);
		names_differ |= strcmp(first->own_name.s, node->own_name.s) != 0;
	}
	const char *list = hostlist_compress(&shared);

	if (shared.count)
		cluster_warn(run, "several ranks %s %s, so %s; start one rank on each node%s",
			     names_differ ? "share a host, among" : "have the host name", list,
			     run->is_one_host ? "no cable may have been tested"
					      : "the speed between them is not judged",
			     names_differ ? "" : " (--ntasks-per-node=1)");
	string_free(list);
	strings_free(&shared);
}

/* The name by which a host was listed wins over one that another host gives itself. */
static void index_names(struct cluster_run *run)
{
	const struct node *nodes = run->coordinator.nodes;

	node_for_each(node, run)
		host_index_add(&run->ranks, node->host.s, (size_t)(node - nodes));
	node_for_each(node, run)
		if (host_index_find(&run->ranks, node->own_name.s) == NOT_SET)
			host_index_add(&run->ranks, node->own_name.s, (size_t)(node - nodes));
}

/* Where as many ranks lack a host as hosts lack a rank, they are the same. */
static void find_missing(struct cluster_run *run)
{
	struct strings *missing = &run->missing_hosts;
	size_t nameless = 0, next = 0;

	list_for_each(login, run->cluster->expected_hosts)
		if (host_index_find(&run->ranks, host_of_login(*login)) == NOT_SET)
			strings_add(missing, "%s", host_of_login(*login));
	node_for_each(node, run)
		nameless += !*node->host.s;
	if (nameless != missing->count)
		return;
	node_for_each(node, run)
		if (!*node->host.s)
			node_name_rank(node, 0, missing->each[next++]);
	strings_free(missing);
	index_names(run);
}

void identity_settle(struct cluster_run *run)
{
	if (run->coordinator.ssh && number_machines(run, false) > 1)
		drop_repeats(run);
	run->is_one_host = number_machines(run, true) == 1 && number_machines(run, false) == 1;
	rename_clones(run);
	warn_of_sharing(run);
	index_names(run);
	find_missing(run);
}
