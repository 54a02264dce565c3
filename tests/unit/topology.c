/* The readers of topologies and of pairs, and where they put each node. */
#include "unit.h"

#define random_next schedule_random_next /* unit.h has its own */
#include "plan/cabling.h"
#include "plan/pairs_file.h"
#include "plan/placement.h"
#include "plan/topology_file.h"
#include "spec/hostlist.h"

static int open_included(struct text_file *file, const char *path, struct error *err)
{
	const char *text = !strcmp(path, "etc/leaves") ? "\nSwitchName=s1 Nodes=n1"
			   : !strcmp(path, "etc/loop") ? "Include loop"
						       : NULL;

	return text ? text_file_decode(file, path, text, strlen(text), err)
		    : error_usage(err, "cannot read %s", path);
}

static int parse(struct topology *topology, const char *text, struct error *err)
{
	struct text_file file;

	assert_int_equal(text_file_decode(&file, "etc/t", text, strlen(text), err), 0);

	int rc = topology_parse(topology, &file, open_included, err);

	text_file_close(&file);
	return rc;
}

static struct topology read_topology(const char *text)
{
	struct topology topology;
	struct error err;

	if (parse(&topology, text, &err))
		fail_msg("%s", err.text);
	return topology;
}

static void expect_refusal(const char *text, const char *cause)
{
	struct topology topology;
	struct error err;

	assert_int_equal(parse(&topology, text, &err), -1);
	assert_int_equal(err.status, STATUS_USAGE);
	assert_contains(err.text, cause);
	topology_close(&topology);
}

/* Each host in the order by leaf, as HOST@LEAF:DISTANCE from the list's first. Closes it. */
static void expect_places(struct topology topology, const char *list, const char *expected)
{
	struct strings hosts = { 0 };
	struct placement placement;
	uint32_t cables[16];
	char text[512] = "";
	struct error err;

	assert_int_equal(hostlist_expand(&hosts, list, &err), 0);
	for (size_t i = 0; i < hosts.count; i++)
		cables[i] = topology_find_host(&topology, hosts.each[i]);
	placement_open(&placement, &topology, cables, hosts.count);
	for (size_t i = 0; i < placement.nodes; i++) {
		uint32_t node = placement.order[i], leaf = placement_leaf(&placement, node);

		TEXT_APPEND(text, "%s%s@%s:%u", i ? " " : "", hosts.each[node],
			    leaf == NO_VERTEX ? "" : topology.vertices.each[leaf].name,
			    placement_distance(&placement, 0, node));
	}
	assert_string_equal(text, expected);
	placement_close(&placement);
	strings_free(&hosts);
	topology_close(&topology);
}

TEST(topology_conf_is_read_in_each_spelling_that_slurm_takes)
{
	expect_places(read_topology("# parents may come first\r\n"
				    "switchname = top\tSWITCHES=s[1-2] LinkSpeed=900 # root\r\n"
				    "SwitchName=s2 Nodes=\"n[08-09], \\\r\n  m1\"\r\n"
				    "SwitchName=spare\\#1\r\n"
				    "Include leaves"),
		      "m1,n09,n1,n9", "n1@s1:3 m1@s2:1 n09@s2:1 n9@:0");
}

TEST(leaves_under_one_switch_come_together_whatever_their_names)
{
	expect_places(
		read_topology("SwitchName=a Nodes=n1\nSwitchName=b Nodes=n2\n"
			      "SwitchName=c Nodes=n3\nSwitchName=d Nodes=n4\n"
			      "SwitchName=p1 Switches=a,c\nSwitchName=p2 Switches=a,c\n"
			      "SwitchName=q Switches=b\nSwitchName=top Switches=p[1-2],q,d\n"),
		"n[1-4]", "n1@a:1 n3@c:3 n4@d:4 n2@b:5");
}

TEST(scontrol_gives_an_upper_switch_no_nodes_of_its_own)
{
	expect_places(
		read_topology("SwitchName=top Level=1 LinkSpeed=1 Nodes=n[1-2] Switches=s[1-2]\n"
			      "SwitchName=s1 Level=0 LinkSpeed=1 Nodes=n1\n"
			      "SwitchName=s2 Level=0 LinkSpeed=1 Nodes=n2\n"),
		"n[1-2]", "n1@s1:1 n2@s2:3");
}

TEST(blocks_have_no_path_between_them)
{
	expect_places(read_topology("BlockName=b1 BlockIndex=0 Nodes=n[1-2] BlockSize=2\n"
				    "BlockName=b2 Nodes=n3\nBlockSizes=2,4\n"
				    "AggregatedBlock=b[1-2] BlockIndex=2 Nodes=n[1-3] BlockSize=4"),
		      "n[1-3]", "n1@b1:1 n2@b1:1 n3@b2:15");
}

TEST(the_placements_that_scontrol_lists_under_a_torus_are_passed_over)
{
	expect_places(read_topology("TorusName=a Dims=2x1x1 Nodes=n[1-2]\n"
				    "  TorusName=a PlacementDims=1x1x1(1) Anchors=2\n"
				    "  TorusName=a PlacementDims=2x1x1(2) Anchors=1\n"
				    "TorusName=b Dims=1x1x1 Nodes=n3\n"),
		      "n[1-3]", "n1@a:1 n2@a:1 n3@b:15");
}

TEST(only_the_word_all_takes_the_hosts_that_no_other_leaf_names)
{
	expect_places(read_topology("SwitchName=s1 Nodes=ALL\nSwitchName=s2 Nodes=n2"), "n[1-3]",
		      "n1@s1:1 n3@s1:1 n2@s2:15");
	expect_places(read_topology("SwitchName=s1 Nodes=n1,all.lab"), "n[1-2]", "n1@s1:1 n2@:0");
}

TEST(a_host_is_found_with_or_without_its_domain_and_keeps_its_first_leaf)
{
	expect_places(
		read_topology("SwitchName=s1 Nodes=N1,n2.lab,n3.a\nSwitchName=s2 Nodes=n3.b,N1"),
		"n1.lab,n2,n2.other,n3,n3.b", "n1.lab@s1:1 n2@s1:1 n3.b@s2:15 n2.other@:0 n3@:0");
}

TEST(an_address_places_only_the_host_that_it_ends_with)
{
	const char *tree = "switch.switch.switch.node";
	struct topology topology = { 0 };

	slurm_topology_add_address(&topology, "n1", "top.s[4-7].a.n1", tree);
	slurm_topology_add_address(&topology, "n2.lab", "top.s[4-7].b.n2.lab", tree);
	slurm_topology_add_address(&topology, "n3", "top..c.n3", tree);
	slurm_topology_add_address(&topology, "n4", "top.s[4-7].a.n1", tree);
	slurm_topology_add_address(&topology, "n5", "...n5", tree);
	slurm_topology_add_address(&topology, "n6", "n6", "node");
	slurm_topology_add_address(&topology, "n7", "ring0:3.n7", "ring:position.node");
	expect_places(topology, "n1,n2.lab,n[3-7]",
		      "n1@a:1 n2.lab@b:3 n3@c:4 n7@ring0:15 n4@:0 n5@:0 n6@:0");
}

#define LEAF                                                                                       \
	"Switch\t8 \"S-0000000000000010\"\t\t# \"MF0;leaf1:MQM9700/U1\" enhanced port 0 lid 1 "    \
	"lmc 0\n"

TEST(a_malformed_topology_is_refused_with_its_line_and_cause)
{
	static const char *const cases[][2] = {
		{ "# nothing\n", "etc/t: describes no switch" },
		{ "\n- topology: tree", "scontrol show topology > " },
		{ "# ours\n---\n- topology: tree", "scontrol show topology > " },
		{ "%YAML 1.2\n---", "scontrol show topology > " },
		{ "\nswitch s1", "t:2: expected KEY=VALUE" },
		{ "ibwarn: [7] mad_rpc_open_port: can't open UMAD port ((null):0)\n"
		  "src/ibnetdisc.c:786; can't open MAD port ((null):0)\n"
		  "/usr/sbin/ibnetdiscover: iberror: failed: discover failed",
		  "t:3: ibnetdiscover gave up here" },
		{ "ibpanic: [7] main: no memory", "t:1: ibnetdiscover gave up here" },
		{ "SwitchName=s Node=n1", "found 'Node'" },
		{ "Nodes=n1", "t:1: there is no SwitchName" },
		{ "SwitchName=s Nodes=a Nodes=b", "Nodes is given twice" },
		{ "SwitchName=s Nodes=\"a", "not closed" },
		{ "SwitchName=s Nodes=a Switches=t", "and not both" },
		{ "SwitchName=s Nodes=n[1-999999999]", "t:1: Nodes: names more than 65536 hosts" },
		{ "SwitchName=s Nodes=n[1-65536]\nSwitchName=t Nodes=m",
		  "t:2: there are more than 65536" },
		{ "SwitchName=s Switches=s[1-16384]", "t:1: there are more than 16384 switches" },
		{ "Include leaves\nSwitchName=s1", "t:2: s1 was defined before, at etc/leaves:2" },
		{ "\nSwitchName=s Switches=t", "t:2: the switch t has no line of its own" },
		{ "SwitchName=s Switches=s", "t:1: the switch s is below itself" },
		{ "SwitchName=s Switches=t\nSwitchName=t Switches=s", "in a cycle" },
		{ "Include loop", "etc/loop:1: more than 64 files are included" },
		{ "\nInclude /none", "t:2: cannot read /none" },
		{ "vendid=0x2c9\n[1] \"H-2\"[1](2) # \"n1\" lid 3 4xNDR",
		  "t:2: expected a Switch or Ca" },
		{ LEAF "[1] \"H-2\"[1](2) # \"n1\" lid 3", "t:2: expected a width" },
		{ LEAF "[1] \"n1\"[1]", "t:2: expected a GUID" },
		{ LEAF "[256] \"H-2\"[1](2) # \"n1\" lid 3 4xNDR", "up to 255" },
		{ LEAF "[1] \"S-2\"[1] # \"top\" lid 3 4xNDR",
		  "t:2: the switch top has no record" },
		{ LEAF "[1] \"H-2\"[1] # \"a\" lid 3 4xNDR\n[1] \"H-4\"[1] # \"b\" lid 4 4xNDR",
		  "t:3: port 1 of leaf1 has another cable" },
		{ LEAF "SwitchName=s", "t:2: ibnetdiscover prints no such line" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		expect_refusal(cases[i][0], cases[i][1]);
}

static void expect_port(const struct topology *topology, const char *guid, unsigned port,
			const char *leaf, unsigned leaf_port)
{
	uint32_t cable = topology_find_port(topology, guid, port);
	struct placement placement;

	assert_int_not_equal(cable, NO_CABLE);
	placement_open(&placement, topology, &cable, 1);
	assert_string_equal(topology->vertices.each[placement.each->leaf].name, leaf);
	assert_int_equal(placement.each->port, leaf_port);
	placement_close(&placement);
}

TEST(a_port_is_found_by_its_adapters_guid_or_its_own)
{
	struct topology topology = read_topology(
		"Chassis 1 (guid 0x9)\n"
		"Switch 8 \"S-10\" # \"leaf1\" base port 0 lid 1 lmc 0\n"
		"[3][ext 5]\t\"H-000a0002\"[1](a0003) \t\t# \"a \"b\" #1\" lid 3 4xNDR s=4 w=2\n"
		"[9] \"H-18\"[1](18) # \"Mellanox Technologies Aggregation Node\" lid 9 4xNDR\n"
		"Switch 8 \"S-20\" # \"MF0;core:MCS8500/L01/U1\" base port 0 lid 2 lmc 0\n"
		"Ca\t2 \"H-00000000000a0002\"\t\t# \"a\"\n"
		"[1](a0003) \"S-10\"[3] # lid 3 lmc 0 \"MF0;leaf1:MQM9700/U1\" lid 1 4xNDR\n"
		"[2](a0004) \"S-20\"[7] # lid 4 lmc 0 \"MF0;core:MCS8500/L01/U1\" lid 2 ?????\n");

	assert_int_equal(topology.vertices.count, 3);
	assert_int_equal(topology.cables.count, 2);
	expect_port(&topology, "0000:0000:000a:0002", 1, "leaf1", 3);
	expect_port(&topology, "0000:0000:000a:0002", 2, "core/L01", 7);
	expect_port(&topology, "fe80:0000:0000:0000:0000:0000:000a:0004", 2, "core/L01", 7);
	assert_int_equal(topology_find_port(&topology, "0000:0000:000a:0004", 1), NO_CABLE);
	topology_close(&topology);
}

TEST(switches_with_one_description_are_told_apart_by_guid)
{
	struct topology topology =
		read_topology("CA 3 1 0x3 4x QDR - SW 1 81 0x10 ( 'n1' - ' IS4 ' )\n"
			      "SW 2 1 0x20 4x ???        'IS4'\n");

	expect_port(&topology, "3", 1, "IS4 (0x0000000000000010)", 81);
	topology_close(&topology);
}

TEST(warnings_of_a_discovery_are_counted_and_those_of_a_name_map_are_not)
{
	struct strings faults = { 0 };
	struct topology topology = read_topology(
		"WARNING failed to open node name map \"names\" (No such file or directory)\n"
		"src/query_smp.c:100; umad (DR path 0,1 Attr 0x11:0) bad status 110; Timed out\n"
		"CA 3 1 0x3 4x QDR - SW 1 81 0x10 ( 'n1 a.c:1; b' - 'leaf' )\n"
		"/build/rdma-core-50.0/libibnetdisc/chassis.c:507; Unexpected node found\n"
		"ibwarn: [7] _do_madrpc: recv failed: Connection timed out\n");

	expect_port(&topology, "3", 1, "leaf", 81);
	cabling_find_faults(&topology, &faults);
	assert_int_equal(faults.count, 1);
	assert_contains(faults.each[0], "ibnetdiscover gave 3 warnings, from line 2 ");
	strings_free(&faults);
	topology_close(&topology);
}

/* The adapters' cables are all slower than the switches', which is no fault. */
TEST(odd_cables_and_short_leaves_are_found_among_their_like)
{
	struct strings faults = { 0 };
	char text[4096] = "";

	for (int leaf = 1; leaf <= 3; leaf++) {
		TEXT_APPEND(text, "CA 1 1 0x%d 4x %s - SW 1 1 0x1%d ( 'n%d' - 'leaf%d' )\n", leaf,
			    leaf == 3 ? "FDR" : "EDR", leaf, leaf, leaf);
		for (int up = 2; up <= (leaf == 2 ? 2 : 3); up++)
			TEXT_APPEND(text,
				    "SW 1 %d%d 0x99 %dx HDR - SW 1 %d 0x1%d ( 'top' - 'leaf%d' )\n",
				    leaf, up, leaf == 1 && up == 3 ? 2 : 4, up, leaf, leaf);
	}
	struct topology topology = read_topology(text);

	cabling_find_faults(&topology, &faults);
	assert_int_equal(faults.count, 3);
	assert_string_equal(faults.each[0], "the leaf leaf2 has 1 uplink, where most have 2");
	assert_string_equal(faults.each[1],
			    "the cable from leaf1 port 3 to top port 13 is at 2x HDR, "
			    "where most like it are at 4x HDR");
	assert_contains(faults.each[2], "from n3 port 1 to leaf3 port 1 is at 4x FDR");
	strings_free(&faults);
	topology_close(&topology);
}

/* The pairs as places in the file's hosts, or the error. */
static struct text read_pairs(const char *text)
{
	struct pairs_file pairs;
	struct text_file file;
	struct text out = { "" };
	struct error err;

	assert_int_equal(text_file_decode(&file, "p", text, strlen(text), &err), 0);
	if (pairs_file_parse(&pairs, &file, &err))
		TEXT_COPY(out.s, err.text);
	else
		for (size_t i = 0; i < pairs.pairs.count; i++)
			TEXT_APPEND(out.s, "%u-%u ", pairs.pairs.matches[i].a,
				    pairs.pairs.matches[i].b);
	pairs_file_close(&pairs);
	text_file_close(&file);
	return out;
}

TEST(a_file_of_pairs_gives_each_once_or_its_bad_line)
{
	assert_string_equal(read_pairs("# plan\r\na\tb\r\n\r\n b , c # new\nB a\n,\n\"d\";\"a\"").s,
			    "0-1 0-3 1-2 ");
	assert_contains(read_pairs("a b\nc\n").s, "p:2: expected two different hosts");
	assert_contains(read_pairs("a b c").s, "found 3");
	assert_contains(read_pairs("a A.lab").s, "found 1");
	assert_contains(read_pairs("a $b").s, "p:1: a host's name has no '$'");
	assert_string_equal(read_pairs("# none\n").s, "p: lists no pair");
}

TEST(a_file_of_pairs_may_have_a_header_users_and_addresses)
{
	assert_string_equal(read_pairs("# plan\n\"From\";\"To\"\na,b").s, "0-1 ");
	assert_string_equal(read_pairs("a,b\nfrom,to").s, "0-1 2-3 ");
	assert_string_equal(read_pairs("from,to").s, "p: lists no pair");
	assert_string_equal(read_pairs("root@a fd00::1\n[fd00::1],a\nn[2-4/2]").s, "0-1 2-3 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(topology_conf_is_read_in_each_spelling_that_slurm_takes),
		cmocka_unit_test(leaves_under_one_switch_come_together_whatever_their_names),
		cmocka_unit_test(scontrol_gives_an_upper_switch_no_nodes_of_its_own),
		cmocka_unit_test(blocks_have_no_path_between_them),
		cmocka_unit_test(the_placements_that_scontrol_lists_under_a_torus_are_passed_over),
		cmocka_unit_test(only_the_word_all_takes_the_hosts_that_no_other_leaf_names),
		cmocka_unit_test(
			a_host_is_found_with_or_without_its_domain_and_keeps_its_first_leaf),
		cmocka_unit_test(an_address_places_only_the_host_that_it_ends_with),
		cmocka_unit_test(a_malformed_topology_is_refused_with_its_line_and_cause),
		cmocka_unit_test(a_port_is_found_by_its_adapters_guid_or_its_own),
		cmocka_unit_test(switches_with_one_description_are_told_apart_by_guid),
		cmocka_unit_test(
			warnings_of_a_discovery_are_counted_and_those_of_a_name_map_are_not),
		cmocka_unit_test(odd_cables_and_short_leaves_are_found_among_their_like),
		cmocka_unit_test(a_file_of_pairs_gives_each_once_or_its_bad_line),
		cmocka_unit_test(a_file_of_pairs_may_have_a_header_users_and_addresses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
