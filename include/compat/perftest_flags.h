/* perftest's command line: every flag that the stock tools have, and what becomes of it. */
#pragma once

#include "base/json.h"
#include "spec/options.h"

enum { PERFTEST_PORT = 18515 };

/* A bit for each of the eight commands. */
enum {
	SEND_BW = 1 << 0,
	WRITE_BW = 1 << 1,
	READ_BW = 1 << 2,
	ATOMIC_BW = 1 << 3,
	BW_TOOLS = 0x0f,
	LAT_TOOLS = 0xf0,
	SEND_TOOLS = SEND_BW * 0x11,
	WRITE_TOOLS = WRITE_BW * 0x11,
	READ_TOOLS = READ_BW * 0x11,
	ATOMIC_TOOLS = ATOMIC_BW * 0x11,
	ALL_TOOLS = BW_TOOLS | LAT_TOOLS,
};

/* The flags that some command takes, in the order of --help. The table goes on with the rest. */
enum flag {
	FLAG_ALL,
	FLAG_SIZE,
	FLAG_ITERS,
	FLAG_DURATION,
	FLAG_MARGIN,
	FLAG_INFINITELY,
	FLAG_WARM_UP,
	FLAG_BIDIRECTIONAL,
	FLAG_REVERSED,
	FLAG_ATOMIC_TYPE,
	FLAG_WITH_IMM,
	FLAG_VALIDATION,
	FLAG_RATE,
	FLAG_RATE_UNITS,
	FLAG_RATE_TYPE,
	FLAG_BURST,
	FLAG_GAP,

	FLAG_DEVICE,
	FLAG_IB_PORT,
	FLAG_DUAL_PORT,
	FLAG_GID,
	FLAG_SOURCE,
	FLAG_BIND_SOURCE,
	FLAG_IPV6,
	FLAG_IPV6_CONTROL,
	FLAG_PORT,
	FLAG_CONNECTION,
	FLAG_MULTICAST,
	FLAG_TOS,
	FLAG_TCLASS,
	FLAG_MTU,
	FLAG_LINK,

	FLAG_QPS,
	FLAG_TX_DEPTH,
	FLAG_RX_DEPTH,
	FLAG_OUTS,
	FLAG_INLINE,
	FLAG_POST_LIST,
	FLAG_RECV_POST_LIST,
	FLAG_CQ_MOD,
	FLAG_SRQ,
	FLAG_EVENTS,

	FLAG_PIN_CORES,
	FLAG_NUMA_NODE,
	FLAG_MR_PER_QP,
	FLAG_ODP,
	FLAG_STRICT_ORDERING,
	FLAG_HUGEPAGES,
	FLAG_MMAP,
	FLAG_MMAP_OFFSET,
	FLAG_CUDA,
	FLAG_CUDA_BUS_ID,
	FLAG_CUDA_DMABUF,
	FLAG_ROCM,
	FLAG_ROCM_DMABUF,

	FLAG_GBITS,
	FLAG_NO_PEAK,
	FLAG_BOTH,
	FLAG_PER_PORT,
	FLAG_CYCLES,
	FLAG_SORTED,
	FLAG_UNSORTED,
	FLAG_CPU_UTIL,
	FLAG_OUTPUT,
	FLAG_JSON,
	FLAG_JSON_FILE,
	FLAG_LIMIT_BW,
	FLAG_LIMIT_RATE,
	FLAG_VERSION,
	FLAG_HELP,

	FLAG_CPU_FREQ,
	FLAG_RDMA_CM,
	FLAG_COMM_RDMA_CM,
	FLAG_OLD_POST_SEND,
	FLAG_CUDA_PCIE,
	FLAG_NO_VERSIONS,

	FLAG_PROVIDER,
	FLAG_ENDPOINT,
	FLAG_TIMEOUT,
	FLAG_TOKEN,
	FLAG_RESULT_FILE,
	FLAGS,
};

/* The choices of -c, -A, --rate_units and --output. */
enum { CONNECTION_RC, CONNECTION_UD, CONNECTION_XRC, CONNECTION_SRD, CONNECTION_UC, CONNECTION_DC };
enum { ATOMIC_FETCH_ADD, ATOMIC_SWAP };
enum { UNITS_GBITS, UNITS_MIBS, UNITS_PACKETS };
enum { ONLY_BANDWIDTH, ONLY_MESSAGE_RATE, ONLY_LATENCY };

enum flag_kind { KIND_SWITCH, KIND_WHOLE, KIND_SIZE, KIND_DECIMAL, KIND_CHOICE, KIND_TEXT };

enum flag_reach {
	OWN_END,      /* each end's own affair */
	CLIENT_LEADS, /* a server that was not given it follows the client */
	BOTH_ENDS,
	UNIT_OF_LIMIT, /* each end's own, unless the server has a -w in that unit */
};

struct flag_def {
	const char *name;
	char letter;
	unsigned tools;	      /* those that take it; the others refuse it */
	const char *argument; /* NULL for a switch */
	const char *text;     /* its help or, if no tool takes it, why not */
	enum flag_kind kind;
	double min, max;
	const char *const *choices;
	enum flag_reach reach;
	unsigned ignored_by;  /* others that run all the same, as their figure means what stock's
				 does */
	const char *in_force; /* the value that is accepted all the same where it is refused */
	const char *alias;    /* stock's help and stock's parser differ on some names */
	bool is_later;	      /* than perftest 4.5, whose abbreviations it must not spoil */
	const char *heading;
};

/* Indexed by enum flag at first. Ends with an entry whose name is NULL. */
extern const struct flag_def flag_table[];

struct flags {
	const char *name; /* the command's */
	unsigned tool;
	const char *host; /* NULL at the server */
	struct flag_value {
		const char *text; /* as typed, or NULL if the flag was not given */
		double number;	  /* or its default; 1 for a switch; a choice's index */
	} each[FLAGS];
	char ignored[512]; /* a list of those that were typed, and change nothing */
};

/* The defaults of the command with this name. */
void flags_init(struct flags *flags, const char *name);
int flags_set(struct flags *flags, enum flag flag, const char *text, struct error *err);
int flags_parse(struct flags *flags, char *const *arguments, struct error *err);
void flags_help(const struct flags *flags);

/* Ignore a flag that another overrides or that needs another, if stock does, or else refuse it. */
int flags_check_pairs(struct flags *flags, struct error *err);

/* "-s", or "--reversed" for one without a letter. */
struct text flag_name(enum flag flag);

/* The flags that shape the test, for the client's hello. */
json_t *flags_to_json(const struct flags *flags);

/* Refuse a client's flags that differ from the server's, or fill those in. They are borrowed. */
int flags_check_peer(struct flags *flags, const json_t *peer_flags, struct error *err);

static inline bool flag_given(const struct flags *flags, enum flag flag)
{
	return flags->each[flag].text;
}

static inline uint64_t flag_count(const struct flags *flags, enum flag flag)
{
	return (uint64_t)flags->each[flag].number;
}
