/* A list of events stays bounded, and forgets none of them. */
#include "unit.h"

#include "result/event.h"
#include "run/events.h"

static const struct event *add(struct events *events, enum event_kind kind, const char *device,
			       double from, double seconds, bool ongoing)
{
	struct event event;

	record_init(&event_record, &event);
	event.kind = kind;
	event.host = "n3";
	event.device = device;
	event.from_seconds = from;
	event.to_seconds = from + seconds;
	event.seconds = seconds;
	event.count = 1;
	event.ongoing = ongoing;
	return events_add(events, &event);
}

TEST(test_ten_days_of_flapping_keep_their_count_length_start_and_end)
{
	double now = 5, end = 0, seconds = 0, count = 0;
	struct events events = { 0 };
	uint64_t seed = 1;

	while (now < 10 * 86400) {
		double length = (double)(1 + random_next(&seed) % 8);

		add(&events, EVENT_DOWN, "eth0", now, length, false);
		assert_in_range(events.count, 1, LIKE_EVENTS_MAX);
		seconds += length;
		count++;
		end = now + length;
		now = end + (double)(2 + random_next(&seed) % 100);
	}
	list_for_each(event, events) {
		seconds -= event->seconds;
		count -= event->count;
	}
	assert_true(seconds == 0 && count == 0);
	assert_true(events.each && events.each->from_seconds == 5 &&
		    events.each[events.count - 1].to_seconds == end);
	events_free(&events);
}

TEST(test_only_neighbours_of_one_device_and_kind_are_merged)
{
	struct events events = { 0 };

	add(&events, EVENT_DOWN, "eth0", 10, 2, false);
	add(&events, EVENT_DOWN, "eth1", 10, 2, false);
	add(&events, EVENT_OUTAGE, "eth0", 10, 2, false);
	assert_string_equal(event_text(add(&events, EVENT_DOWN, "eth0", 20, 2, true)).s,
			    "n3 eth0 was down for 2.0 s, until the end");
	assert_string_equal(event_text(add(&events, EVENT_DOWN, "eth0", 8.5, 1, false)).s,
			    "n3 eth0 was down 2 times in 3.5 s, for 3.0 s in all");
	assert_int_equal(events.count, 4);
	events_free(&events);
}

static void hear_clock(struct coordinator *coordinator, struct node *node, uint64_t theirs_ms,
		       uint64_t ours_ms)
{
	json_t *beat = message_new("beat");

	json_put_count(beat, "clock_ns", theirs_ms * NS_PER_MS);
	node->heard_at_ns = ours_ms * NS_PER_MS;
	node_take_events(coordinator, node, beat);
	json_decref(beat);
}

TEST(test_a_start_is_set_on_the_agent_s_clock_by_its_quickest_message)
{
	struct coordinator coordinator = { .started_ns = 5 * NS_PER_S };
	struct node node = { 0 };

	assert_int_equal(node_clock_ns(&coordinator, &node, 7 * NS_PER_S), 0);
	hear_clock(&coordinator, &node, 900000, 6040);
	hear_clock(&coordinator, &node, 900250, 6250);
	hear_clock(&coordinator, &node, 900500, 6600);
	assert_in_range(node_clock_ns(&coordinator, &node, 7 * NS_PER_S) / NS_PER_US,
			901000000 - 100, 901000000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_ten_days_of_flapping_keep_their_count_length_start_and_end),
		cmocka_unit_test(test_a_start_is_set_on_the_agent_s_clock_by_its_quickest_message),
		cmocka_unit_test(test_only_neighbours_of_one_device_and_kind_are_merged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
