/* The front ends: stock tools' command lines and output, over the ordinary engine. */
#pragma once

/* `argv` is the whole line, and `arguments` starts at the tool's name. Gives the exit status. */
typedef int front_end(char *const *argv, char *const *arguments, int signals);

front_end pingpong_main, perftest_main;

struct stock_tool {
	const char *name;
	front_end *main;
};

/* Ends with an entry whose name is NULL. */
extern const struct stock_tool stock_tools[];

/* NULL if no stock tool has that name. */
front_end *front_end_named(const char *name);
