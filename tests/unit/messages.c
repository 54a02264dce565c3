#include "unit.h"

#include <sys/socket.h>
#include <unistd.h>

#include "control/channel.h"

static struct error err;

static json_t *parse(const char *text)
{
	return message_parse(text, strlen(text), &err);
}

TEST(a_message_may_come_a_byte_at_a_time)
{
	static const char frame[] = "\0\0\0\x0f{\"type\":\"beat\"}";
	json_t *message = NULL;
	int pair[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
	struct channel channel = channel_on(pair[0], 0);

	for (size_t i = 0; i < sizeof(frame) - 1; i++) {
		assert_int_equal(write(pair[1], &frame[i], 1), 1);
		assert_int_equal(channel_receive(&channel, &message, &err), i == sizeof(frame) - 2);
	}
	assert_true(message_is(message, "beat"));
	json_decref(message);
	close(pair[1]);
	assert_int_equal(channel_receive(&channel, &message, &err), -1);
	channel_close(&channel);
}

TEST(brackets_inside_strings_are_not_nesting)
{
	json_t *message = parse("{\"type\":\"\\\"[[[[[[[[[[[[[[[[[[[[\"}");

	assert_non_null(message);
	json_decref(message);
	assert_null(parse("{\"type\":\"x\",\"a\":[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]}"));
	assert_contains(err.text, "nested");
}

TEST(control_characters_are_escaped_at_any_depth)
{
	json_t *message = parse("{\"type\":\"x\",\"a\":{\"b\":[\"\\u001b\"],\"\\n\":1}}");

	assert_string_equal(json_string_value(json_array_get(json_at(message, "a.b"), 0)), "\\x1b");
	assert_int_equal(json_object_size(json_at(message, "a")), 1);
	json_decref(message);
}

TEST(a_peer_cannot_turn_an_error_into_success)
{
	json_t *message = parse("{\"type\":\"error\",\"status\":0}");

	message_to_error(message, &err);
	assert_int_equal(err.status, STATUS_ERROR);
	json_decref(message);
}

/* The error as another end would get it, if that end had the given wording. */
static struct error as_received(const struct wording *theirs)
{
	const struct wording *ours = wording;
	json_t *message = message_from_error(&err);
	struct error received;

	wording = theirs;
	message_to_error(message, &received);
	wording = ours;
	json_decref(message);
	return received;
}

TEST(an_error_is_worded_for_the_command_line_that_receives_it)
{
	const struct spelling spellings[] = { { "batch", "-l" }, { 0 } };
	const struct wording other = { spellings, .remedies[ERROR_ENDPOINT_TYPE] = "try -c" };

	error_make(&err, STATUS_UNSUPPORTED, ERROR_ENDPOINT_TYPE, "batch", "not on %s", "--batch");
	assert_string_equal(err.text, "--batch: not on --batch; choose with -e");
	assert_string_equal(as_received(&other).text, "-l: not on --batch; try -c");
	assert_string_equal(as_received(&(struct wording){ .spellings = spellings + 1 }).text,
			    "not on --batch");
	assert_int_equal(as_received(&other).status, STATUS_UNSUPPORTED);
}

TEST(an_error_without_a_known_code_is_shown_as_it_was_sent)
{
	static const char *const sent[] = {
		"{\"type\":\"error\",\"reason\":\"--batch: no\"}",
		"{\"type\":\"error\",\"reason\":\"--batch: no\",\"cause\":\"no\",\"code\":999}",
	};

	for (size_t i = 0; i < COUNT_OF(sent); i++) {
		json_t *message = parse(sent[i]);

		message_to_error(message, &err);
		assert_string_equal(err.text, "--batch: no");
		assert_int_equal(err.code, ERROR_OTHER);
		json_decref(message);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_message_may_come_a_byte_at_a_time),
		cmocka_unit_test(brackets_inside_strings_are_not_nesting),
		cmocka_unit_test(control_characters_are_escaped_at_any_depth),
		cmocka_unit_test(a_peer_cannot_turn_an_error_into_success),
		cmocka_unit_test(an_error_is_worded_for_the_command_line_that_receives_it),
		cmocka_unit_test(an_error_without_a_known_code_is_shown_as_it_was_sent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
