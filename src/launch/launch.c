#include "launch/launch.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/system.h"
#include "control/channel.h"
#include "control/net.h"
#include "control/ssh.h"
#include "host/device.h"
#include "spec/hostfile.h"
#include "spec/hostlist.h"

#define DEFAULT_STARTUP_TIMEOUT_NS (120 * NS_PER_S)
#define PMIX_EXIT_PATIENCE_NS (5 * NS_PER_S)

/* Innermost first: mpirun within a Slurm job passes Slurm's variables on. */
static const struct launcher {
	const char *rank, *size;
} launchers[] = {
	{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE" },
	{ "PMI_RANK", "PMI_SIZE" },
	{ "RANK", "WORLD_SIZE" },
	{ "FLUX_TASK_RANK", "FLUX_JOB_SIZE" },
	{ "SLURM_PROCID", "SLURM_STEP_NUM_TASKS" },
	{ "PALS_RANKID", "PMI_SIZE" }, /* PALS has no variable of its own for the size */
	{ "PALS_RANKID", "WORLD_SIZE" },
	{ "SLURM_PROCID", "SLURM_NTASKS" },
};

static const struct launcher *find_launcher(void)
{
	for (size_t i = 0; i < COUNT_OF(launchers); i++)
		if (getenv(launchers[i].rank) && getenv(launchers[i].size))
			return &launchers[i];
	return NULL;
}

static long number_in(const char *variable)
{
	const char *text = getenv(variable);

	return text ? strtol(text, NULL, 10) : 0;
}

bool launch_is_bystander(const struct options *options)
{
	const struct launcher *launcher = find_launcher();

	/* Others' variables may be left over from another job, as RANK=0 often is. */
	if (getenv("PMIX_RANK") && (!*options->fleet.rendezvous.host || !launcher))
		return number_in("PMIX_RANK") > 0;
	if (!launcher)
		return number_in("PALS_RANKID") > 0;
	return number_in(launcher->rank) > 0 &&
	       number_in(launcher->rank) < number_in(launcher->size);
}

struct text launch_host_name(void)
{
	const char *node = getenv("SLURMD_NODENAME");

	/* Under mpirun or Flux, Slurm's variables may be those of the node where it was typed. */
	if (node && *node && !getenv("OMPI_COMM_WORLD_RANK") && !getenv("HYDI_CONTROL_FD") &&
	    !getenv("FLUX_TASK_RANK") && getenv("SLURM_STEP_NODELIST"))
		return text_safe(node);
	return system_host_name();
}

static int read_variable(const char *name, size_t *number, struct error *err)
{
	const char *text = getenv(name);
	uint64_t value;

	if (!text || parse_count(text, &value, err) || value > NODES_MAX)
		return error_usage(err, "%s is '%.40s', and must be a number up to %d", name,
				   text ? text : "", NODES_MAX);
	*number = value;
	return 0;
}

static int check_size(size_t size, struct error *err)
{
	if (size < 2)
		return error_usage(err,
				   "a cluster needs two ranks or more, and this job has %zu; "
				   "give srun -N, or mpirun -n",
				   size);
	return 0;
}

static int read_identity(size_t *rank, size_t *size, struct error *err)
{
	const struct launcher *launcher = find_launcher();

	if (!launcher && getenv("PALS_RANKID"))
		return error_usage(err, "--rendezvous needs the job's size, which PALS does not "
					"tell; export WORLD_SIZE as the number of ranks");
	if (!launcher)
		return error_usage(err,
				   "--rendezvous needs this process's rank and the job's size; "
				   "start it with a launcher, or set RANK and WORLD_SIZE");
	if (read_variable(launcher->rank, rank, err) || read_variable(launcher->size, size, err) ||
	    check_size(*size, err))
		return -1;
	if (*rank >= *size)
		return error_usage(err, "%s is %zu, but ranks count from 0 and %s is %zu",
				   launcher->rank, *rank, launcher->size, *size);
	return 0;
}

static int read_hostfile(struct strings *hosts, const char *path, struct error *err)
{
	struct text_file file;
	int rc = text_file_open(&file, path, err) ? -1 : hostfile_read(hosts, &file, err);

	text_file_close(&file);
	return rc;
}

int launch_read_hosts(struct options *options, struct error *err)
{
	struct fleet_options *fleet = &options->fleet;

	if (!!fleet->hosts + !!fleet->hostfile + !!*fleet->rendezvous.host > 1)
		return error_usage(err, "give only one of --hosts, --hostfile and --rendezvous");
	if (fleet->hosts && hostlist_expand(&fleet->ssh_hosts, fleet->hosts, err)) {
		error_prefix(err, "--hosts '%.80s': ", fleet->hosts);
		return -1;
	}
	if (fleet->hostfile && read_hostfile(&fleet->ssh_hosts, fleet->hostfile, err))
		return -1;
	if (fleet->ssh_hosts.count == 1)
		return error_usage(err,
				   "a cluster needs two hosts or more, and only %s is listed; "
				   "this host takes part only if it is listed too",
				   *fleet->ssh_hosts.each);
	return ssh_check(&options->contact, &fleet->ssh_hosts, err);
}

int launch_check(const struct options *options, struct error *err)
{
	size_t rank, size;

	if (launch_is_by_ssh(options))
		return 0;
	if (*options->fleet.rendezvous.host)
		return read_identity(&rank, &size, err);
	if (!getenv("PMIX_RANK"))
		return error_usage(
			err,
			"no launcher with PMIx started this; use srun --mpi=pmix, "
			"mpirun or flux run -o pmi=pmix, name rank 0's host with --rendezvous, "
			"or start the ranks through ssh with --hosts");
	return 0;
}

bool launch_has_other_ranks(const struct options *options)
{
	struct error ignored;

	return !launch_is_by_ssh(options) && !launch_check(options, &ignored);
}

/* With a task on each node, Slurm's list of nodes is in the order of the ranks. */
static void take_hosts_from_slurm(struct launch *launch)
{
	const char *list = getenv("SLURM_STEP_NODELIST");
	struct error ignored;

	if (list && !hostlist_expand(&launch->hosts, list, &ignored) &&
	    launch->hosts.count != launch->size)
		strings_free(&launch->hosts);
}

static int find_at_rendezvous(struct launch *launch, const struct options *options,
			      struct error *err)
{
	const struct rendezvous *place = &options->fleet.rendezvous;

	if (read_identity(&launch->rank, &launch->size, err))
		return -1;
	launch->port = (unsigned)(place->port ? place->port : options->contact.port);
	strings_add(&launch->ways_in, "%s", place->host);
	if (launch->rank)
		return 0;
	take_hosts_from_slurm(launch);
	launch->listener = net_listen(NULL, AF_UNSPEC, launch->port, err);
	return launch->listener < 0 ? -1 : 0;
}

static json_t *hear_pmix(struct launch *launch, struct channel *channel, int signals,
			 const char *what, struct error *err)
{
	json_t *message;
	int rc = channel_await(channel, signals, launch->deadline_ns, &message, err);

	if (rc > 0 && !message_is(message, "error"))
		return message;
	if (rc > 0)
		message_to_error(message, err);
	else if (!rc || err->status < STATUS_SIGNAL)
		error_describe(err, STATUS_ERROR, "PMIx did not give %s%s", what,
			       rc ? ": it crashed; try --rendezvous"
				  : " in time; check that every rank started, or raise "
				    "--startup-timeout");
	json_decref(message);
	return NULL;
}

/* The name comes first, as the site's own choice of network. */
static json_t *list_ways_in(void)
{
	json_t *ways = json_pack("[s]", system_host_name().s);
	struct devices interfaces = devices_read_interfaces();

	list_for_each(interface, interfaces) {
		struct address address = address_of_interface(interface->name);

		if (address.family && !address_is_loopback(&address) &&
		    !address_is_link_local(&address))
			json_array_append_new(ways, json_string(address_text(&address).s));
	}
	free(interfaces.each);
	json_array_append_new(ways, json_string("127.0.0.1"));
	return ways;
}

static int publish_card(struct launch *launch, const struct options *options,
			struct channel *channel, struct error *err)
{
	bool port_is_named = option_was_given(options, "port");

	launch->listener = net_listen(NULL, AF_UNSPEC,
				      port_is_named ? (unsigned)options->contact.port : 0, err);
	if (launch->listener < 0)
		return -1;
	json_t *card = json_pack("{ss so si}", "type", "card", "ways_in", list_ways_in(), "port",
				 net_local_port(launch->listener));

	if (!launch->token.length) {
		token_invent(&launch->token);
		json_object_set_new(card, "token", token_to_json(&launch->token));
	}
	return channel_send(channel, card, err);
}

static int fetch_card(struct launch *launch, struct channel *channel, int signals,
		      struct error *err)
{
	json_t *card = hear_pmix(launch, channel, signals, "rank 0's address", err);

	if (!card)
		return -1;
	json_read_strings(json_at(card, "ways_in"), &launch->ways_in);
	launch->port = (unsigned)json_count_at(card, "port");
	token_adopt(&launch->token, json_at(card, "token"));
	json_decref(card);
	return 0;
}

static int find_through_pmix(struct launch *launch, const struct options *options, int signals,
			     struct error *err)
{
	if (read_variable("PMIX_RANK", &launch->rank, err) || pmix_start(&launch->pmix, err))
		return -1;
	struct channel channel = channel_on(launch->pmix.fd, options->contact.timeout_ns);
	json_t *job = hear_pmix(launch, &channel, signals, "the job's size", err);
	int rc = job ? 0 : -1;

	launch->size = json_count_at(job, "size");
	if (json_array_size(json_at(job, "hosts")) == launch->size)
		json_read_strings(json_at(job, "hosts"), &launch->hosts);
	json_decref(job);
	rc = rc ? rc : check_size(launch->size, err);
	if (!rc)
		rc = launch->rank ? fetch_card(launch, &channel, signals, err)
				  : publish_card(launch, options, &channel, err);
	free(channel.body);
	free(channel.backlog);
	return rc;
}

/* Each host has the timeout from its own start, so the whole has no deadline. */
static int prepare_ssh(struct launch *launch, const struct options *options)
{
	launch->ssh = &options->contact.ssh;
	launch->size = options->fleet.ssh_hosts.count;
	launch->deadline_ns = UINT64_MAX;
	strings_extend(&launch->hosts, &options->fleet.ssh_hosts);
	if (!launch->token.length)
		token_invent(&launch->token);
	return 0;
}

int launch_open(struct launch *launch, const struct options *options, int signals,
		struct error *err)
{
	uint64_t timeout_ns = options->fleet.startup_timeout_ns;

	*launch = (struct launch){
		.listener = -1,
		.keeps_silent = options->burn_in_ns,
		.timeout_ns = timeout_ns ? timeout_ns : DEFAULT_STARTUP_TIMEOUT_NS,
	};
	launch->deadline_ns = clock_now_ns() + launch->timeout_ns;
	if (token_read(&launch->token, options->contact.token_file, err))
		return -1;
	if (launch_is_by_ssh(options))
		return prepare_ssh(launch, options);
	return *options->fleet.rendezvous.host ? find_at_rendezvous(launch, options, err)
					       : find_through_pmix(launch, options, signals, err);
}

void launch_close(struct launch *launch)
{
	if (launch->pmix.pid) {
		close(launch->pmix.fd);
		child_end(launch->pmix.pid, PMIX_EXIT_PATIENCE_NS);
	}
	if (launch->listener >= 0)
		close(launch->listener);
	strings_free(&launch->hosts);
	strings_free(&launch->ways_in);
	launch->pmix.pid = 0;
	launch->listener = -1;
}
