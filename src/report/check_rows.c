#include "report/check_rows.h"

#include <stdlib.h>
#include <string.h>

#include "judge/checks.h"
#include "result/metric.h"
#include "spec/limits.h"

bool check_is_of_port(const struct check *check)
{
	for (enum limit_kind kind = LIMIT_LINK_ERRORS; kind < LIMIT_KINDS; kind++)
		if (!strcmp(check->name, limit_names[kind]))
			return true;
	return false;
}

static struct text margin_text(const struct check *check)
{
	double percent = 100 * check->margin;

	if (!is_known(percent))
		return text_format("%s", "");
	return text_format("%+.*f%%", fabs(percent) < 0.1 ? 3 : fabs(percent) < 1000, percent);
}

static void add_remark(struct text *remark, struct text more)
{
	TEXT_APPEND(remark->s, "%s%s", *remark->s && *more.s ? "; " : "", more.s);
}

static struct text spread_text(const struct result *result)
{
	if (!is_known(result->repeats.spread))
		return text_format("%s", "");
	return text_format("spread %.1f%% in %.0f runs", 100 * result->repeats.spread,
			   result->repeats.count);
}

static struct check_row row_of(const struct result *result, const struct check *check)
{
	static const char *const signs[] = { "\u2265", "\u2264", "=" };
	static const char *const of_headline[] = { "max-p50", "min-bandwidth", "min-rate",
						   "baseline", NULL };
	struct check_row row = {
		.size = result_size_text(result),
		.title = check_title(check),
		.measured = unit_text(check->unit, check->measured),
		.limit = unit_text(check->unit, check->limit),
		.margin = margin_text(check),
		.remark = text_format("%s", check->reason),
		.sign = signs[check->bound],
		.verdict = check->verdict,
	};

	if (is_known(check->baseline))
		add_remark(&row.remark,
			   text_format("was %s", unit_text(check->unit, check->baseline).s));
	if (!*check->where && text_index(of_headline, check->name) >= 0)
		add_remark(&row.remark, spread_text(result));
	return row;
}

void check_rows_add_figures(struct check_rows *rows, const struct result *result)
{
	list_for_each(check, result->checks)
		if (!check_is_of_port(check))
			*LIST_ADD(*rows) = row_of(result, check);
}

void check_rows_add_unjudged(struct check_rows *rows, const struct result *result)
{
	const struct metric *headline = result_headline(result);
	bool is_whole = result_is_whole(result);

	*LIST_ADD(*rows) = (struct check_row){
		.size = result_size_text(result),
		.title = text_format("%s", headline->name),
		.measured = unit_text(headline->unit,
				      is_whole ? result_headline_value(result) : ABSENT),
		.limit = { "none" },
		.remark = spread_text(result),
		.sign = "",
		.verdict = CHECK_UNMEASURED,
		.is_unjudged = is_whole,
	};
}

/* One port's check of one limit, over the sizes. */
struct port_check {
	const struct result *result; /* in which it went worst */
	const struct check *worst;
	size_t sizes;
	bool varies;
};

static bool is_same_limit(const struct check *a, const struct check *b)
{
	return !strcmp(a->name, b->name) && !strcmp(a->where, b->where) && a->limit == b->limit;
}

static void take_size(struct port_check *port, const struct result *result,
		      const struct check *check)
{
	bool is_worst = !port->worst || check_is_worse(check, port->worst);

	port->varies |= port->worst && (is_worst || check_is_worse(port->worst, check));
	port->sizes++;
	if (is_worst) {
		port->result = result;
		port->worst = check;
	}
}

static struct text share_of(size_t count, struct results sizes)
{
	return count == sizes.count ? text_format("all")
				    : text_format("%zu of %zu", count, sizes.count);
}

void check_rows_add_ports(struct check_rows *rows, struct results sizes)
{
	LIST(struct port_check) ports = { 0 };

	list_for_each(result, sizes) {
		list_for_each(check, result->checks) {
			size_t i = 0;

			if (!check_is_of_port(check))
				continue;
			while (i < ports.count && !is_same_limit(ports.each[i].worst, check))
				i++;
			take_size(i < ports.count ? &ports.each[i] : LIST_ADD(ports), result,
				  check);
		}
	}
	list_for_each(port, ports) {
		struct check_row row = row_of(port->result, port->worst);

		if (port->varies)
			add_remark(&row.remark, text_format("the worst of %zu sizes", port->sizes));
		else if (port->sizes > 1)
			row.size = share_of(port->sizes, sizes);
		*LIST_ADD(*rows) = row;
	}
	free(ports.each);
}

void check_rows_add_verified(struct check_rows *rows, struct results sizes)
{
	struct check_row row = { .title = { "data verified" },
				 .measured = { "intact" },
				 .sign = "" };
	size_t intact = 0;

	list_for_each(result, sizes) {
		if (result->corrupt > 0) {
			row.size = result_size_text(result);
			row.measured = text_format("corrupted");
			row.verdict = CHECK_FAIL;
			*LIST_ADD(*rows) = row;
			return;
		}
		intact += result_is_verified(result);
		if (result->figures.total.lost > 0)
			row.remark = text_format("of what arrived; some was lost");
	}
	row.size = share_of(intact, sizes);
	if (intact)
		*LIST_ADD(*rows) = row;
}

bool check_rows_tell_of_verifying(const struct document *document)
{
	return !document_is_cluster(document) && !document_is_burn_in(document) &&
	       !document->comparison.each;
}

void check_rows_note_verified(struct strings *notes, const struct document *document)
{
	char tests[TITLE_MAX] = "";

	if (check_rows_tell_of_verifying(document) || summary_score(document).corrupt)
		return;
	list_for_each(result, document->results)
		if (result_is_verified(result))
			text_list_add(tests, sizeof(tests),
				      *result->section ? text_format("[%s]", result->section).s
						       : "each test");
	if (*tests)
		strings_add(notes, "the data that arrived was verified, and was intact, in %s",
			    tests);
}
