/* Making sure that the two ends were asked for the same test. */
#include "compat/perftest_flags.h"

#include <string.h>

json_t *flags_to_json(const struct flags *flags)
{
	json_t *given = json_object();

	for (enum flag flag = 0; flag < FLAGS; flag++)
		if (flag_given(flags, flag) && flag_table[flag].reach != OWN_END)
			json_object_set_new(given, flag_table[flag].name,
					    json_safe_string(flags->each[flag].text));
	return json_pack("{ss so}", "command", flags->name, "flags", given);
}

static int read_peer_flags(struct flags *theirs, json_t *given, struct error *err)
{
	const char *name;
	json_t *value;

	json_object_foreach(given, name, value) {
		enum flag flag = 0;

		while (flag < FLAGS && strcmp(flag_table[flag].name, name) != 0)
			flag++;
		if (flag == FLAGS || !json_is_string(value) ||
		    flags_set(theirs, flag, json_string_value(value), err))
			return error_set(err, "the server does not understand --%.40s", name);
	}
	return 0;
}

static struct text describe(const struct flags *flags, enum flag flag)
{
	const char *text = flags->each[flag].text;

	if (!text)
		return text_format("no %s", flag_name(flag).s);
	return text_format("%s%s%.40s", flag_name(flag).s, *text ? " " : "", text);
}

int flags_check_peer(struct flags *flags, const json_t *peer_flags, struct error *err)
{
	const char *command = json_text_at(peer_flags, "command");
	char client[256] = "", server[256] = "";
	bool has_limit = flag_given(flags, FLAG_LIMIT_BW);
	struct flags theirs;

	if (strcmp(command, flags->name) != 0)
		return error_set(err,
				 "the client is %.40s, and the server %s; run the same command at "
				 "both ends",
				 command, flags->name);
	flags_init(&theirs, flags->name);
	if (read_peer_flags(&theirs, json_at(peer_flags, "flags"), err))
		return -1;
	for (enum flag flag = 0; flag < FLAGS; flag++) {
		enum flag_reach reach = flag_table[flag].reach;

		if (reach == CLIENT_LEADS && !flag_given(flags, flag))
			flags->each[flag] = theirs.each[flag];
		if (reach == OWN_END || (reach == UNIT_OF_LIMIT && !has_limit) ||
		    flags->each[flag].number == theirs.each[flag].number)
			continue;
		text_list_add(client, sizeof(client), describe(&theirs, flag).s);
		text_list_add(server, sizeof(server), describe(flags, flag).s);
	}
	if (*client)
		return error_set(err,
				 "the ends' options differ: the client has %s, and the server has "
				 "%s; give both the same",
				 client, server);
	if (!flags_check_pairs(flags, err))
		return 0;
	error_prefix(err, "the ends' options clash: ");
	err->status = STATUS_ERROR;
	return -1;
}
