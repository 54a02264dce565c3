#include "unit.h"

#include <stdlib.h>

#include "spec/options.h"
#include "spec/plan.h"

static struct options options;
static struct error err;

static void set(const char *name, const char *value)
{
	assert_int_equal(option_set(&options, option_find(name), value, &err), 0);
}

TEST(no_two_options_share_a_name_or_a_letter)
{
	for (const struct option_def *a = option_table; a->name; a++)
		for (const struct option_def *b = a + 1; b->name; b++)
			if (a->commands & b->commands)
				assert_true(strcmp(a->name, b->name) != 0 &&
					    (!a->letter || a->letter != b->letter));
}

TEST(a_spec_crosses_the_wire_unchanged)
{
	struct spec received;

	options_init(&options, TEST_BW);
	set("provider", "verbs;ofi_rxm");
	set("domain", "mlx5_0,10.0.0.0/8");
	set("op", "write");
	set("rate", "123.456Mbit/s");
	set("cpu", "3,1");
	set("inject-limit", "0");
	set("bidirectional", "yes");

	json_t *json = spec_to_json(&options.spec);

	assert_int_equal(json_object_size(json), 8); /* what is at its default is not sent */
	assert_int_equal(spec_from_json(&received, json, &err), 0);
	assert_memory_equal(&received, &options.spec, sizeof(received));
	json_decref(json);
}

TEST(a_range_doubles_and_ends_on_its_bound)
{
	static const uint64_t expected[] = { 0, 1, 2, 4, 5, 1024 };

	options_init(&options, TEST_BW);
	set("size", "0..5, 1k, 4");
	assert_int_equal(options.spec.sizes.count, COUNT_OF(expected));
	for (size_t i = 0; i < COUNT_OF(expected); i++)
		assert_int_equal(options.spec.sizes.each[i].bytes, expected[i]);
}

TEST(a_counted_sweep_has_its_long_warm_up_only_before_the_first_size)
{
	const struct path_limits limits = { .max_size = GIB, .receive_queue = 1024 };
	struct run first, second;
	struct layout layout;

	options_init(&options, TEST_LAT);
	set("size", "8,16");
	set("iterations", "100");
	assert_int_equal(plan_layout(&options.spec, &limits, &layout, &err), 0);
	first = plan_run(&options.spec, &limits, &layout, 8);
	second = plan_run(&options.spec, &limits, &layout, 16);
	assert_int_equal(first.warmup.duration_ns, 50 * NS_PER_MS);
	assert_int_equal(second.warmup.duration_ns, NS_PER_MS);
}

TEST(every_planned_run_fits_the_lanes_and_the_provider)
{
	uint64_t seed = 1;
	int planned = 0;

	for (int i = 0; i < 5000; i++) {
		const struct path_limits limits = { .datagrams = i % 3 == 0,
						    .max_size = random_magnitude(&seed, 30),
						    .receive_queue =
							    2 + random_magnitude(&seed, 14) };
		uint64_t size = random_magnitude(&seed, 24);
		struct layout layout;
		struct run read_back;

		spec_init(&options.spec, TEST_BW);
		options.spec.sizes = (struct size_list){ 1, { { size, false } } };
		options.spec.verify = i % 2;
		options.spec.window = i % 5 ? 0 : random_magnitude(&seed, 12);
		if (plan_layout(&options.spec, &limits, &layout, &err))
			continue;
		struct run run = plan_run(&options.spec, &limits, &layout, size);
		json_t *json = run_to_json(&run);

		assert_true(size <= limits.max_size &&
			    layout.receive_depth <= limits.receive_queue);
		assert_true(run.window < layout.receive_depth);
		assert_true(!options.spec.window || run.window == options.spec.window);
		assert_int_equal(run_from_json(&read_back, &layout, json, &err), 0);
		json_decref(json);
		planned++;
	}
	assert_true(planned > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_two_options_share_a_name_or_a_letter),
		cmocka_unit_test(a_spec_crosses_the_wire_unchanged),
		cmocka_unit_test(a_range_doubles_and_ends_on_its_bound),
		cmocka_unit_test(a_counted_sweep_has_its_long_warm_up_only_before_the_first_size),
		cmocka_unit_test(every_planned_run_fits_the_lanes_and_the_provider),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
