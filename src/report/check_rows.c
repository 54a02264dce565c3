#include "report/check_rows.h"

#include <stdlib.h>
#include <string.h>

#include "judge/checks.h"
#include "spec/limits.h"

static bool is_of_port(const struct check *check)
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

struct text check_rows_spread(const struct result *result)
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
		add_remark(&row.remark, check_rows_spread(result));
	return row;
}

void check_rows_add_figures(struct check_rows *rows, const struct result *result)
{
	list_for_each(check, result->checks)
		if (!is_of_port(check))
			*LIST_ADD(*rows) = row_of(result, check);
}

/* One port's check of one limit, over the sizes. */
struct port_check {
	const struct result *result; /* in which it went worst */
	const struct check *worst;
	size_t sizes;
	bool varies;
};

static bool is_worse(const struct check *check, const struct check *than)
{
	if (check->verdict == than->verdict)
		return check->measured > than->measured;
	return check->verdict == CHECK_FAIL || than->verdict == CHECK_PASS;
}

static bool is_same_limit(const struct check *a, const struct check *b)
{
	return !strcmp(a->name, b->name) && !strcmp(a->where, b->where) && a->limit == b->limit;
}

static void take_size(struct port_check *port, const struct result *result,
		      const struct check *check)
{
	bool is_worst = !port->worst || is_worse(check, port->worst);

	port->varies |= port->worst && (is_worst || is_worse(port->worst, check));
	port->sizes++;
	if (is_worst) {
		port->result = result;
		port->worst = check;
	}
}

static void add_ports(struct check_rows *rows, struct results sizes)
{
	LIST(struct port_check) ports = { 0 };

	list_for_each(result, sizes) {
		list_for_each(check, result->checks) {
			size_t i = 0;

			if (!is_of_port(check))
				continue;
			while (i < ports.count && !is_same_limit(ports.each[i].worst, check))
				i++;
			take_size(i < ports.count ? &ports.each[i] : LIST_ADD(ports), result,
				  check);
		}
	}
	list_for_each(port, ports) {
		struct check_row row = row_of(port->result, port->worst);

		if (port->sizes > 1 && port->sizes == sizes.count && !port->varies)
			row.size = text_format("all");
		else if (port->sizes > 1)
			add_remark(&row.remark, text_format("the worst of %zu sizes", port->sizes));
		*LIST_ADD(*rows) = row;
	}
	free(ports.each);
}

static void add_verified(struct check_rows *rows, struct results sizes)
{
	struct check_row row = { { "all" }, { "data verified" }, { "intact" }, .sign = "" };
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
	}
	if (intact < sizes.count)
		row.size = text_format("%zu of %zu", intact, sizes.count);
	if (intact)
		*LIST_ADD(*rows) = row;
}

void check_rows_add_common(struct check_rows *rows, struct results sizes)
{
	if (!sizes.count)
		return;
	add_ports(rows, sizes);

	/* A cluster's summary does not know of a pair whose data was corrupted. */
	if (!is_known(sizes.each->pairs))
		add_verified(rows, sizes);
}
