/* Only Flux gets a fence: elsewhere, a rank that never starts does not hold up those that did. */
#include "launch/launch.h"

#ifdef HAVE_PMIX

#include <pmix.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "control/channel.h"
#include "control/signals.h"

#define CARD_KEY "fabperf.card"
#define RETRY_NS (50 * NS_PER_MS)

static int failure(const char *action, pmix_status_t status, struct error *err)
{
	return error_set(err, "PMIx cannot %s (%s); name rank 0's host with --rendezvous instead",
			 action, PMIx_Error_string(status));
}

/* NULL unless it is there, and of this type. The process is too short-lived to release it. */
static const pmix_value_t *look_up(const pmix_proc_t *self, pmix_rank_t rank, const char *key,
				   pmix_data_type_t type, bool only_if_known)
{
	pmix_info_t optional = { PMIX_OPTIONAL, .value = { PMIX_BOOL, .data.flag = true } };
	pmix_proc_t owner = *self;
	pmix_value_t *value = NULL;

	owner.rank = rank;
	if (PMIx_Get(&owner, key, only_if_known ? &optional : NULL, only_if_known, &value))
		return NULL;
	return value && value->type == type ? value : NULL;
}

static int tell_job(const pmix_proc_t *self, struct channel *channel, struct error *err)
{
	const pmix_value_t *size =
		look_up(self, PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32, false);

	if (!size)
		return failure("tell the job's size", PMIX_ERR_NOT_FOUND, err);
	json_t *job = message_new("job");

	json_put_count(job, "size", size->data.uint32);
	for (pmix_rank_t rank = 0; !self->rank && rank < size->data.uint32; rank++) {
		const pmix_value_t *host = look_up(self, rank, PMIX_HOSTNAME, PMIX_STRING, true);

		if (host)
			json_append_at(job, "hosts", json_safe_string(host->data.string));
	}
	return channel_send(channel, job, err);
}

/*
 * Flux's server cannot fetch a key from another node, so there the keys must be collected. Every
 * rank must decide alike, and mpirun within a Flux job passes Flux's variables to only some.
 */
static int collect_keys(struct error *err)
{
	pmix_info_t collect = { PMIX_COLLECT_DATA, .value = { PMIX_BOOL, .data.flag = true } };
	bool is_flux = getenv("FLUX_JOB_ID") && !getenv("OMPI_COMM_WORLD_RANK");
	pmix_status_t status = is_flux ? PMIx_Fence(NULL, 0, &collect, 1) : PMIX_SUCCESS;

	return status ? failure("share rank 0's address", status, err) : 0;
}

static int publish_card(struct channel *channel, struct error *err)
{
	json_t *card;

	if (channel_await(channel, -1, UINT64_MAX, &card, err) < 0)
		return -1;
	pmix_value_t value = { PMIX_STRING, .data.string = json_dumps(card, JSON_COMPACT) };
	pmix_status_t status = PMIx_Put(PMIX_GLOBAL, CARD_KEY, &value);

	status = status ? status : PMIx_Commit();
	return status ? failure("publish rank 0's address", status, err) : collect_keys(err);
}

/* The rank's own deadline bounds this: it closes the channel. */
static int fetch_card(const pmix_proc_t *self, struct channel *channel, struct error *err)
{
	const pmix_value_t *card;

	if (collect_keys(err))
		return -1;
	while (!(card = look_up(self, 0, CARD_KEY, PMIX_STRING, false)))
		if (signals_wait(-1, channel->fd, POLLIN, clock_now_ns() + RETRY_NS, err))
			return 0;
	return channel_send(channel, json_loads(card->data.string, 0, NULL), err);
}

/* A launcher ends the whole job for a rank that dies unless it has finalised, so do that early. */
static void converse(struct channel *channel)
{
	pmix_proc_t self;
	pmix_status_t status = PMIx_Init(&self, NULL, 0);
	struct error err;
	int rc = status ? failure("reach its launcher", status, &err)
			: tell_job(&self, channel, &err);

	if (!rc)
		rc = self.rank ? fetch_card(&self, channel, &err) : publish_card(channel, &err);
	if (rc)
		channel_send(channel, message_from_error(&err), &err);
	else if (!self.rank)
		signals_wait(-1, channel->fd, POLLIN, UINT64_MAX, &err);
	if (!status)
		PMIx_Finalize(NULL, 0);
}

int pmix_start(struct child *child, struct error *err)
{
	if (child_start(child, SIGKILL, -1, err))
		return -1;
	if (child->pid)
		return 0;
	struct channel channel = channel_on(child->fd, DEFAULT_TIMEOUT_NS);

	converse(&channel);
	_exit(STATUS_OK);
}

#else

int pmix_start(struct child *child, struct error *err)
{
	(void)child;
	return error_usage(err, "this fabperf was built without PMIx; name rank 0's host with "
				"--rendezvous, or rebuild it with libpmix-dev (pmix-devel)");
}

#endif
