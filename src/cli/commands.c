/* Every command, in the order that --help shows them. */
#include "cli/cli.h"

const struct command commands[] = {
	{ "lat", run_lat, FOR_LAT, "[HOST]", "latency, with percentiles",
	  "\tbetween two cores of this machine\n"
	  "node2\tto a host that runs fabperf serve\n"
	  "-p verbs -S 8 -D 10s node2\tone size, for longer\n" },
	{ "bw", run_bw, FOR_BW, "[HOST]", "bandwidth and message rate",
	  "node2\tto a host that runs fabperf serve\n"
	  "-p tcp -S all -o bw.json node2\tevery size, saved as JSON too\n"
	  "--op write -d mlx5_0,mlx5_1 node2\tRDMA writes on two devices\n" },
	{ "serve", run_serve, FOR_SERVE, "", "the passive end; the client sends the test",
	  "\tserve clients until interrupted\n"
	  "--once --token-file token\tone client, which must have the secret\n" },
	{ "info", run_info, FOR_INFO, "[HOST]", "what can be measured, and why not the rest",
	  "\ton this host\n"
	  "-p verbs node2\tone provider, on a host that runs fabperf serve\n" },
	{ NULL },
};
