#include "report/verdict.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "model/checks.h"
#include "model/result.h"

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

struct text verdict_check_name(const json_t *check)
{
	return text_format("%s%s%s", json_text_at(check, "name"),
			   json_at(check, "where") ? " on " : "", json_text_at(check, "where"));
}

struct text verdict_margin(const json_t *check)
{
	double percent = 100 * json_number_at(check, "margin");

	if (!json_at(check, "margin"))
		return text_format("%s", "");
	return text_format("%+.*f%%", fabs(percent) < 0.1 ? 3 : fabs(percent) < 1000, percent);
}

/* The spread is that of the headline figure, so it goes with the checks of that one. */
static bool shares_the_spread(const json_t *check)
{
	static const char *const names[] = { "",	 "max-p50",  "min-bandwidth",
					     "min-rate", "baseline", NULL };

	return !json_at(check, "where") && text_index(names, json_text_at(check, "name")) >= 0;
}

struct text verdict_remark(const json_t *result, const json_t *check)
{
	struct text remark = text_format("%s", json_text_at(check, "reason"));

	if (json_at(check, "baseline"))
		TEXT_APPEND(remark.s, "%swas %s", *remark.s ? "; " : "",
			    check_text(check, "baseline").s);
	if (json_at(result, "repeats.spread") && shares_the_spread(check))
		TEXT_APPEND(remark.s, "%sspread %.1f%% in %" PRIu64 " runs", *remark.s ? "; " : "",
			    100 * json_number_at(result, "repeats.spread"),
			    json_count_at(result, "repeats.count"));
	return remark;
}

static const char *verdict_word(const json_t *check)
{
	if (!json_at(check, "measured"))
		return "NOT MEASURED";
	return strcmp(json_text_at(check, "verdict"), "pass") ? "FAIL" : "pass";
}

void verdict_print_rows(FILE *file, const json_t *result)
{
	const json_t *checks = json_at(result, "checks"), *check;
	struct text size = json_at(result, "size") ? size_text(json_count_at(result, "size"))
						   : text_format("-");
	struct headline headline = headline_of(result);
	bool is_whole = result_is_whole(result);
	size_t i;

	json_array_foreach(checks, i, check)
		print_row(file,
			  (struct row){ size.s, verdict_check_name(check).s,
					check_text(check, "measured").s,
					check_text(check, "limit").s, verdict_margin(check).s,
					verdict_word(check), verdict_remark(result, check).s });
	if (json_array_size(checks))
		return;
	struct text figure = unit_text(headline.unit, json_number_at(result, headline.key));

	print_row(file, (struct row){ size.s, headline.name, is_whole ? figure.s : "", "none", "",
				      is_whole ? "measured" : "NOT MEASURED",
				      verdict_remark(result, NULL).s });
}

const char *verdict_in_capitals(const json_t *document)
{
	const char *verdict = json_text_at(document, "verdict");

	return !strcmp(verdict, "pass") ? "PASS" : !strcmp(verdict, "fail") ? "FAIL" : "INCOMPLETE";
}

void verdict_print(FILE *file, const json_t *document)
{
	const json_t *note;
	size_t i;

	if (!summary_is_judged(document))
		return;
	fputc('\n', file);
	json_array_foreach(json_at(document, "notes"), i, note)
		fprintf(file, "note: %s\n", json_string_value(note));
	fprintf(file, "%s: %s\n", verdict_in_capitals(document), summary_text(document).s);
}
