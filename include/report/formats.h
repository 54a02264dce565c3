/* The output formats. Each writes a whole document. */
#pragma once

#include <stdio.h>

#include "result/document.h"
#include "result/survey.h"
#include "spec/options.h"

typedef void format_writer(FILE *file, const struct document *document);
format_writer table_write, json_write, csv_write, junit_write, html_write, prometheus_write;
format_writer ndjson_write;

/* `path` and `running` may be NULL. The latter's latest period stands for its figures. */
void prometheus_write_file(FILE *file, const char *path, const struct document *document,
			   bool is_unfinished, const struct result *running);

/* Whether a result could be saved under this name. */
int file_check(const char *path, struct error *err);

/* Save the run so far to each output that can be saved again, which a pipe or a device cannot. */
void file_save_checkpoint(const struct output_list *outputs, struct document *document);

format_writer *format_writer_of(enum format format);

/* A file that exists is replaced only by a whole one. */
int file_save(const char *path, enum format format, const struct document *document,
	      struct error *err);
int file_save_text(const char *path, const char *text, struct error *err);

/* Replace the Prometheus files of a run that goes on, without waiting for the disk. */
void file_save_gauges(const struct output_list *outputs, const struct document *document,
		      const struct result *running);

/* As fopen for writing, but a pipe or a device does not block. */
FILE *file_open(const char *path);

/* The table for what the "info" command found. */
void survey_write(FILE *file, const struct survey *survey);
void survey_write_json(FILE *file, const struct survey *survey);
