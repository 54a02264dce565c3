#include "report/verdict.h"

#include <string.h>

struct row {
	const char *size, *check, *measured, *limit, *margin, *verdict, *remark;
};

static void print_row(FILE *file, struct row row)
{
	fprintf(file, "%8s  %-31s %16s %16s %8s  %s%s%s\n", row.size, row.check, row.measured,
		row.limit, row.margin, row.verdict, *row.remark ? "  " : "", row.remark);
}

void verdict_print_titles(FILE *file)
{
	print_row(file,
		  (struct row){ "size", "check", "measured", "limit", "margin", "verdict", "" });
}

struct text verdict_margin(const struct check *check)
{
	double percent = 100 * check->margin;

	if (!is_known(percent))
		return text_format("%s", "");
	return text_format("%+.*f%%", fabs(percent) < 0.1 ? 3 : fabs(percent) < 1000, percent);
}

/* The spread is that of the headline figure, so it goes with the checks of that one. */
static bool shares_the_spread(const struct check *check)
{
	static const char *const names[] = { "max-p50", "min-bandwidth", "min-rate", "baseline",
					     NULL };

	return !check || (!*check->where && text_index(names, check->name) >= 0);
}

struct text verdict_remark(const struct result *result, const struct check *check)
{
	struct text remark = text_format("%s", check ? check->reason : "");

	if (check && is_known(check->baseline))
		TEXT_APPEND(remark.s, "%swas %s", *remark.s ? "; " : "",
			    unit_text(check->unit, check->baseline).s);
	if (is_known(result->repeats.spread) && shares_the_spread(check))
		TEXT_APPEND(remark.s, "%sspread %.1f%% in %.0f runs", *remark.s ? "; " : "",
			    100 * result->repeats.spread, result->repeats.count);
	return remark;
}

void verdict_print_rows(FILE *file, const struct result *result)
{
	static const char *const words[] = { "pass", "FAIL", "NOT MEASURED" };
	const struct metric *headline = result_headline(result);
	struct text size = result_size_text(result);
	bool is_whole = result_is_whole(result);

	list_for_each(check, result->checks)
		print_row(file, (struct row){ size.s, check_title(check).s,
					      unit_text(check->unit, check->measured).s,
					      unit_text(check->unit, check->limit).s,
					      verdict_margin(check).s, words[check->verdict],
					      verdict_remark(result, check).s });
	if (result->checks.count)
		return;
	struct text figure =
		unit_text(headline->unit, is_whole ? result_headline_value(result) : ABSENT);

	print_row(file, (struct row){ size.s, headline->name, figure.s, "none", "",
				      is_whole ? "measured" : words[CHECK_UNMEASURED],
				      verdict_remark(result, NULL).s });
}

const char *verdict_in_capitals(const struct document *document)
{
	static const char *const words[] = { "INCOMPLETE", "PASS", "FAIL" };

	return words[document->origin.verdict];
}

static void print_paragraph(FILE *file, const char *lead, struct strings lines)
{
	list_for_each(line, lines)
		fprintf(file, "%s%s: %s\n", line == lines.each ? "\n" : "", lead, *line);
	strings_free(&lines);
}

void verdict_print(FILE *file, const struct document *document)
{
	struct strings notes = { 0 };

	print_paragraph(file, "event", events_describe(&document->events, EVENTS_SHOWN));
	if (!summary_is_judged(document)) {
		summary_note_traffic(document, &notes);
		print_paragraph(file, "note", notes);
		return;
	}
	fputc('\n', file);
	list_for_each(note, document->notes)
		fprintf(file, "note: %s\n", *note);
	fprintf(file, "%s: %s\n", verdict_in_capitals(document), summary_text(document).s);
}
