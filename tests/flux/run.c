/*
 * run NODES COMMAND...: a stand-in for "flux run -o pmi=pmix", on the real PMIx server library.
 * Each node has a server and one task. As in flux-pmix, a server cannot fetch another's keys, so
 * they arrive only by a fence of the whole job that collects data. $TMPDIR holds the sockets.
 */
#include <pmix.h>
#include <pmix_server.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define JOB "f2Kx3Ta"

enum { NODES_MAX = 8, FENCE_BYTES_MAX = 1 << 16 };

static struct {
	pthread_barrier_t barrier;
	_Atomic size_t length;
	char data[FENCE_BYTES_MAX];
} * fence;

static void require(bool succeeded, const char *action)
{
	if (succeeded)
		return;
	fprintf(stderr, "flux stand-in: cannot %s\n", action);
	exit(125);
}

static bool is_done(pmix_status_t status)
{
	return status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_fence(const pmix_proc_t procs[], size_t proc_count,
			      const pmix_info_t info[], size_t info_count, char *data,
			      size_t length, pmix_modex_cbfunc_t answer, void *caller)
{
	bool collects = false;

	if (proc_count != 1 || procs->rank != PMIX_RANK_WILDCARD)
		return PMIX_ERR_NOT_SUPPORTED;
	for (size_t i = 0; i < info_count; i++)
		collects |= !strcmp(info[i].key, PMIX_COLLECT_DATA);
	if (collects && length) {
		size_t end = atomic_fetch_add(&fence->length, length) + length;

		require(end <= FENCE_BYTES_MAX, "hold the fence's data");
		memcpy(fence->data + end - length, data, length);
	}
	pthread_barrier_wait(&fence->barrier);
	answer(PMIX_SUCCESS, fence->data, fence->length, caller, NULL, NULL);
	return PMIX_SUCCESS;
}

static pmix_status_t on_fetch(const pmix_proc_t *proc, const pmix_info_t info[], size_t info_count,
			      pmix_modex_cbfunc_t answer, void *caller)
{
	(void)proc, (void)info, (void)info_count;
	fputs("flux stand-in: direct modex is not implemented\n", stderr);
	answer(PMIX_ERR_NOT_SUPPORTED, NULL, 0, caller, NULL, NULL);
	return PMIX_SUCCESS;
}

static void register_job(const char *host, uint32_t size)
{
	char hosts[8 * NODES_MAX] = "", ranks[4 * NODES_MAX] = "", *node_map, *rank_map;
	static pmix_server_module_t calls = { .fence_nb = on_fence, .direct_modex = on_fetch };
	const pmix_nspace_t job = JOB;
	pmix_info_t info[3] = { 0 };

	PMIX_INFO_LOAD(&info[0], PMIX_HOSTNAME, host, PMIX_STRING);
	require(is_done(PMIx_server_init(&calls, info, 1)), "start a PMIx server");
	for (uint32_t rank = 0; rank < size; rank++) {
		sprintf(strchr(hosts, '\0'), "%sn%u", rank ? "," : "", rank);
		sprintf(strchr(ranks, '\0'), "%s%u", rank ? ";" : "", rank);
	}
	require(is_done(PMIx_generate_regex(hosts, &node_map)) &&
			is_done(PMIx_generate_ppn(ranks, &rank_map)),
		"map the job");
	PMIX_INFO_LOAD(&info[0], PMIX_JOB_SIZE, &size, PMIX_UINT32);
	PMIX_INFO_LOAD(&info[1], PMIX_NODE_MAP, node_map, PMIX_REGEX);
	PMIX_INFO_LOAD(&info[2], PMIX_PROC_MAP, rank_map, PMIX_REGEX);
	require(is_done(PMIx_server_register_nspace(job, 1, info, 3, NULL, NULL)),
		"register the job");
}

static void set_number(const char *name, uint32_t number)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", number);
	setenv(name, text, true);
}

/* The highest exit status of this process's children. */
static int await_children(void)
{
	int highest = 0;

	for (int status; wait(&status) > 0;) {
		status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
		highest = status > highest ? status : highest;
	}
	return highest;
}

static int run_node(uint32_t rank, uint32_t size, char **command)
{
	const pmix_proc_t task = { JOB, rank };
	char host[16], **variables = NULL;

	snprintf(host, sizeof(host), "n%u", rank);
	register_job(host, size);
	require(is_done(PMIx_server_register_client(&task, getuid(), getgid(), NULL, NULL, NULL)) &&
			is_done(PMIx_server_setup_fork(&task, &variables)),
		"register the task");
	if (fork())
		return await_children();
	for (; *variables; variables++)
		putenv(*variables);
	setenv("FLUX_JOB_ID", JOB, true);
	set_number("FLUX_TASK_RANK", rank);
	set_number("FLUX_JOB_SIZE", size);
	execvp(*command, command);
	return 127;
}

int main(int argc, char **argv)
{
	uint32_t size = argc > 2 ? (uint32_t)strtoul(argv[1], NULL, 10) : 0;
	pthread_barrierattr_t shared;

	require(size && size <= NODES_MAX, "run without NODES, from 1 to 8, and a COMMAND");
	fence = mmap(NULL, sizeof(*fence), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	require(fence != MAP_FAILED, "share memory");
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&fence->barrier, &shared, size);
	for (uint32_t rank = 0; rank < size; rank++)
		if (!fork())
			_exit(run_node(rank, size, argv + 2));
	return await_children();
}
