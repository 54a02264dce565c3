#include "result/saved.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "spec/unicode.h"

static int check_results(const struct document *document, struct error *err)
{
	for (size_t i = 0; i < document->results.count; i++) {
		const struct result *result = &document->results.each[i];

		/* A front end's server counts round trips, but may not time them. */
		if (result_is_whole(result) && !is_known(result_headline_value(result)) &&
		    !is_known(result->figures.total.iterations))
			return error_usage(err, "results[%zu].%s is missing", i,
					   result_headline(result)->key);
		if (!result_exit_status(result) &&
		    result_count_checks(result, CHECK_PASS) < result->checks.count)
			return error_usage(err, "results[%zu] is ok, yet misses a check", i);
	}
	if (document->origin.verdict == VERDICT_PASS && document_exit_status(document))
		return error_usage(err, "its verdict is a pass, and its results are not");
	return 0;
}

/* Leave out each row that is not of two nodes on one rail. */
static void drop_senseless_pairs(struct fleet *fleet)
{
	size_t kept = 0;

	list_for_each(pair, fleet->pairs) {
		if (pair->rail < fleet->rails.count && MAX(pair->a, pair->b) < fleet->nodes.count &&
		    pair->a != pair->b)
			fleet->pairs.each[kept++] = *pair;
		else
			free(pair->values.each);
	}
	fleet->pairs.count = kept;
}

static int take_document(struct document *document, json_t *json, const char *path,
			 struct error *err)
{
	const json_t *format = json_object_get(json, "format");

	if (!json_is_whole(format) || json_number_value(format) < 1)
		return error_usage(
			err, "%s is not a result file of fabperf: it has no format number", path);
	if (json_number_value(format) > RESULT_FORMAT)
		return error_usage(err,
				   "%s has the newer format %.0f, and this fabperf reads format "
				   "%d; upgrade it",
				   path, json_number_value(format), RESULT_FORMAT);
	json_make_safe(json);
	if (!record_from_json(&document_record, document, json, err) &&
	    !check_results(document, err)) {
		drop_senseless_pairs(&document->fleet);
		return 0;
	}
	error_prefix(err, "%s is damaged: ", path);
	return -1;
}

/* A file that has been through Windows starts with a byte-order mark, and may be UTF-16. */
static json_t *load_marked(FILE *file, json_error_t *fault)
{
	char *bytes = NULL, chunk[BUFSIZ];
	size_t length = 0, got;
	FILE *copy = open_memstream(&bytes, &length);
	struct error ignored;

	while (copy && (got = fread(chunk, 1, sizeof(chunk), file)))
		fwrite(chunk, 1, got, copy);

	if (!copy || (ferror(copy) | fclose(copy)))
		out_of_memory();

	char *text = unicode_decode(bytes, length, &ignored);
	json_t *document = json_loads(text ? text : "", JSON_REJECT_DUPLICATES, fault);

	free(text);
	free(bytes);
	return document;
}

int saved_parse(struct document *document, FILE *file, const char *path, struct error *err)
{
	int first = ungetc(fgetc(file), file), rc;
	json_error_t fault;
	json_t *json = first == 0xef || first >= 0xfe
			       ? load_marked(file, &fault)
			       : json_loadf(file, JSON_REJECT_DUPLICATES, &fault);

	record_init(&document_record, document);
	if (ferror(file))
		rc = error_usage(err, "cannot read %s: %s", path, strerror(errno));
	else if (first == EOF)
		rc = error_usage(err, "%s is empty", path);
	else if (!json)
		rc = error_usage(err, "%s is damaged, or is not JSON: line %d: %s", path,
				 fault.line, fault.text);
	else
		rc = take_document(document, json, path, err);
	json_decref(json);
	return rc;
}

int saved_read(struct document *document, const char *path, struct error *err)
{
	FILE *file = fopen(path, "re");

	if (!file) {
		record_init(&document_record, document);
		return error_usage(err, "cannot read %s: %s", path, strerror(errno));
	}
	int rc = saved_parse(document, file, path, err);

	fclose(file);
	return rc;
}

int saved_read_cluster(struct document *document, const char *option, const char *path,
		       struct error *err)
{
	record_init(&document_record, document);
	if (path && saved_read(document, path, err)) {
		error_prefix(err, "%s: ", option);
		return -1;
	}
	if (path && !document_is_cluster(document))
		return error_usage(err, "%s: %s is not a run of fabperf cluster", option, path);
	return 0;
}
