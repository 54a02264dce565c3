/* Faults on request: reads the plan from the environment, picks its victims and damages them. */
#include <ctype.h>
#include <signal.h>

#include "strict.h"

enum { SHIFT_BYTES = 8 };

static const char *const fault_names[] = {
	[FAULT_CORRUPT] = "corrupt", [FAULT_STALE] = "stale", [FAULT_SHIFT] = "shift",
	[FAULT_DROP] = "drop",	     [FAULT_FAIL] = "fail",   [FAULT_HANG] = "hang",
	[FAULT_CRASH] = "crash",
};

/* Returns what follows the number, or NULL if there is no number. */
static const char *parse_number(const char *text, size_t *number)
{
	char *rest;

	if (!isdigit((unsigned char)*text))
		return NULL;
	*number = strtoull(text, &rest, 10);
	return rest;
}

static bool parse_schedule(struct fault_plan *plan, const char *text)
{
	if (*text == '%') {
		plan->repeat = REPEAT_EVERY;
		text++;
	}
	text = parse_number(text, &plan->nth);
	if (!text || !plan->nth)
		return false;
	if (*text == '+' && plan->repeat == REPEAT_NEVER) {
		plan->repeat = REPEAT_ONWARD;
		text++;
	}
	return !*text;
}

static bool parse_fault(struct fault_plan *plan, const char *text)
{
	if (!strcmp(text, "atomic-operand")) {
		plan->wrong_operand = true;
		return true;
	}
	for (enum fault fault = FAULT_CORRUPT; fault <= FAULT_CRASH; fault++) {
		size_t length = strlen(fault_names[fault]);

		if (!strncmp(text, fault_names[fault], length) && text[length] == ':') {
			plan->fault = fault;
			return parse_schedule(plan, text + length + 1);
		}
	}
	return false;
}

/* A mistyped fault must not pass for a run in which nothing went wrong. */
static int refuse(const char *variable)
{
	fprintf(stderr, "strict: cannot understand %s\n", variable);
	return -FI_EINVAL;
}

static int read_number(const char *variable, size_t *number)
{
	const char *text = getenv(variable);

	if (!text || !*text)
		return 0;
	text = parse_number(text, number);
	return text && !*text ? 0 : refuse(variable);
}

int fault_read_plan(struct fault_plan *plan)
{
	const char *text = getenv("FI_STRICT_FAULT");
	size_t reorder = 0;

	if (text && *text && !parse_fault(plan, text))
		return refuse("FI_STRICT_FAULT");
	plan->offset = SIZE_MAX;
	if (read_number("FI_STRICT_FAULT_MIN_SIZE", &plan->min_bytes) ||
	    read_number("FI_STRICT_FAULT_OFFSET", &plan->offset) ||
	    read_number("FI_STRICT_REORDER", &reorder))
		return -FI_EINVAL;
	plan->reorder = reorder;
	return 0;
}

static bool is_due(const struct fault_plan *plan)
{
	switch (plan->repeat) {
	case REPEAT_ONWARD:
		return plan->seen >= plan->nth;
	case REPEAT_EVERY:
		return plan->seen % plan->nth == 0;
	default:
		return plan->seen == plan->nth;
	}
}

static _Noreturn void spin_for_ever(void)
{
	for (;;)
		continue;
}

void fault_choose(struct op *op, size_t payload_bytes)
{
	struct fault_plan *plan = &op->endpoint->plan;

	if (plan->fault == FAULT_NONE || payload_bytes < plan->min_bytes)
		return;
	op->counted = true;
	plan->seen++;
	if (!is_due(plan))
		return;
	op->fault = plan->fault;
	if (op->fault == FAULT_HANG)
		spin_for_ever();
	if (op->fault == FAULT_CRASH)
		raise(SIGSEGV);
}

/* Every payload that is not empty passes through here once, since a later one may need it. */
void fault_damage(struct op *op, uint8_t *payload, size_t bytes)
{
	struct fault_plan *plan = &op->endpoint->plan;
	size_t shift = bytes < SHIFT_BYTES ? bytes : SHIFT_BYTES;

	if (!op->counted)
		return;
	for (size_t i = 0; plan->fault == FAULT_STALE && i < bytes && i < STALE_MAX_BYTES; i++) {
		uint8_t fresh = payload[i];

		if (op->fault == FAULT_STALE)
			payload[i] = plan->previous[i];
		plan->previous[i] = fresh;
	}
	if (op->fault == FAULT_CORRUPT)
		payload[plan->offset < bytes ? plan->offset : bytes - 1] ^= 1;
	if (op->fault == FAULT_SHIFT) {
		memmove(payload + shift, payload, bytes - shift);
		memset(payload, 0, shift);
	}
}
