/* Every command, in the order that --help shows them. */
#include "cli/cli.h"

const struct command commands[] = {
	{ "lat", run_lat, FOR_LAT, "[HOST]", "latency, with percentiles",
	  .examples = "\tbetween two cores of this machine\n"
		      "node2\tto a host that runs fabperf serve\n"
		      "-S 8 --max-p99 5us node2\tone size, with a verdict\n" },
	{ "bw", run_bw, FOR_BW, "[HOST]", "bandwidth and message rate",
	  .examples = "node2\tto a host that runs fabperf serve\n"
		      "--ssh node2\tstart the peer there through ssh\n"
		      "-p tcp -S all -o bw.json node2\tevery size, saved as JSON too\n"
		      "--op write -d all node2\tRDMA writes on every adapter\n"
		      "-d all --verify\teach adapter of this node\n" },
	{ "serve", run_serve, FOR_SERVE, "", "the passive end; the client sends the test",
	  .examples = "\tserve clients until interrupted\n"
		      "--once --token-file token\tone client, which has the secret\n" },
	{ "compare", run_compare, FOR_COMPARE, "[HOST]", "every provider, side by side",
	  .examples = "node2\tall that both hosts have\n"
		      "-p verbs,tcp -D 1s node2\ttwo of them, for longer\n"
		      "-S 8..1M -o all.html node2\twith curves against size\n" },
	{ "check", run_check, FOR_CHECK, "SPEC.ini [HOST]", "an acceptance test with a verdict",
	  .examples = "site.ini node2\trun each section, and judge it\n"
		      "site.ini node2 -o site.html\twith a page for the vendor\n"
		      "site.ini --window 8 node2\twith another window than the file's\n",
	  .of_tests = FOR_TESTS },
	{ "cluster", run_cluster, FOR_CLUSTER, "[SPEC.ini]", "test a fleet, and name the bad node",
	  .examples = "site.ini -o site.html\tunder srun --mpi=pmix, or mpirun\n"
		      "--hosts 'n[001-256]'\tfrom a head node, through ssh\n"
		      "--rendezvous node1\tany launcher; node1 has rank 0\n"
		      "site.ini --retest site.json\tafter repairs\n"
		      "--dry-run --nodes 512\thow long it would take\n",
	  .of_tests = FOR_TESTS },
	{ "report", run_report, FOR_REPORT, "FILE.json...", "saved results, in any format",
	  .examples = "run.json -o run.html\tas a page\n"
		      "a.json b.json -o both.html\ttwo runs overlaid\n"
		      "new.json --baseline old.json\twhat has got worse\n" },
	{ "info", run_info, FOR_INFO, "[HOST]", "what can be measured, and why not the rest",
	  .examples = "\ton this host\n"
		      "-p verbs node2\tone provider, at a server\n" },
	{ 0 },
};
