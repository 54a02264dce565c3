/* The facts of an end's set-up: what the page lists, and what is compared between runs or nodes. */
#pragma once

#include "result/result.h"

enum { AGAINST_BASELINE = 1 << 0, AGAINST_FLEET = 1 << 1 };

struct fact {
	const char *title; /* on the page, or NULL */
	const char *name;  /* in a sentence */
	unsigned compared;
	bool is_of_device;
	size_t offset; /* in struct port, or else in struct setup */
	enum { FACT_TEXT, FACT_NUMBER, FACT_RATE, FACT_BYTES } style;
};

/* Ends with a row that has no name. */
extern const struct fact facts[];

#define fact_for_each(each) for (const struct fact *(each) = facts; (each)->name; (each)++)

/* Empty if it is not known. */
struct text fact_text(const struct fact *fact, const struct setup *setup, size_t device);
