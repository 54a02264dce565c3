/* The checks behind --verify. Messages are reported counting from 1, and bytes from 0. */
#include "engine/flow.h"

#include <inttypes.h>

int verify_payload(struct run *run, const char *payload, size_t size, uint64_t index)
{
	uint64_t number = run->pass.first + index;
	struct text remark = { "" };
	struct flaw flaw, ignored;

	if (payload_matches(run->pattern, payload, size, number, &flaw))
		return 0;
	uint64_t claimed = payload_number(payload, size, number);

	if (size > PAYLOAD_HEADER_BYTES && claimed - run->pass.first < PASS_FIRST_MAX &&
	    payload_matches(run->pattern, payload, size, claimed, &ignored))
		remark = text_format(" (the buffer holds message %s)",
				     count_text(claimed - run->pass.first + 1).s);
	return error_with(&run->err, STATUS_CORRUPT,
			  "data corrupted: in message %s, byte %zu is 0x%02x, not 0x%02x%s",
			  count_text(index + 1).s, flaw.at, flaw.found, flaw.expected, remark.s);
}

/* Messages may overtake each other within the window, so each says which it is. */
int verify_arrival(struct run *run, struct flow *flow, const char *payload)
{
	const struct pass *pass = &run->pass;
	uint64_t index = flow->ledger.missing;

	if (run->spec->test == TEST_BW) {
		uint64_t claimed = payload_number(payload, pass->size, pass->first + index);
		uint64_t span = pass->count ? MIN(pass->window, pass->count - index) : pass->window;

		if (ledger_admit(&flow->ledger, claimed - pass->first, span))
			return verify_payload(run, payload, pass->size, claimed - pass->first);
	}
	ledger_admit(&flow->ledger, index, 1);
	return verify_payload(run, payload, pass->size, index);
}

int verify_write(struct run *run, struct flow *flow, uint64_t cell)
{
	const struct lane *lane = flow->lane;
	uint64_t missing = flow->ledger.missing, window = run->pass.window;
	uint64_t index = missing + (cell + window - missing % window) % window;

	if (cell >= window || !ledger_admit(&flow->ledger, index, window))
		return error_with(&run->err, STATUS_CORRUPT,
				  "data corrupted: near message %s, a write's CQ data is %" PRIu64
				  ", which no write in flight has",
				  count_text(missing + 1).s, cell);
	return verify_payload(run, lane->in.base + cell * lane->shape.cell_bytes, run->pass.size,
			      index);
}

static int verify_read(struct run *run, const struct flow *flow, const struct slot *slot)
{
	uint64_t cell = slot->sequence % flow->lane->shape.cells;
	struct flaw flaw;

	if (payload_matches(run->pattern, slot->buffer, run->pass.size, run->pass.first + cell,
			    &flaw))
		return 0;
	return error_with(&run->err, STATUS_CORRUPT,
			  "data corrupted: in read %s, byte %zu is 0x%02x, not 0x%02x",
			  count_text(slot->sequence + 1).s, flaw.at, flaw.found, flaw.expected);
}

/* Each atomic moves the counter on by one, so each value must be fetched exactly once. */
int verify_fetch(struct run *run, struct flow *flow, const struct slot *slot)
{
	if (run->op == OP_READ)
		return verify_read(run, flow, slot);

	uint64_t fetched = ((const struct operands *)slot->scratch)->fetched;
	uint64_t index = fetched - run->pass.first;

	if (index < flow->sent && ledger_admit(&flow->ledger, index, LEDGER_SPAN))
		return 0;
	return error_with(&run->err, STATUS_CORRUPT,
			  "data corrupted: atomic %s fetched 0x%" PRIx64 ", not 0x%" PRIx64,
			  count_text(slot->sequence + 1).s, fetched,
			  run->pass.first + flow->ledger.missing);
}
