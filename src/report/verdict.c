#include "report/verdict.h"

#include "report/check_rows.h"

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
	check_rows_note_verified(&notes, document);
	if (!summary_is_judged(document)) {
		summary_note_traffic(document, &notes);
		print_paragraph(file, "note", notes);
		return;
	}
	strings_extend(&notes, &document->notes);
	if (!notes.count)
		fputc('\n', file);
	print_paragraph(file, "note", notes);
	fprintf(file, "%s: %s\n", verdict_in_capitals(document), summary_text(document).s);
}
