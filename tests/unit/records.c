/* Records keep what they hold through a copy and through JSON, and absent stays absent. */
#include "unit.h"

#include "base/json.h"
#include "result/metric.h"

enum { SEEDS = 200 };

static void fill(const struct record *record, void *value, uint64_t *seed);

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tables of fields */
static void fill_item(const struct field *field, void *item, uint64_t *seed)
{
	uint64_t number = random_magnitude(seed, 50);
	size_t words = 1;

	while (field->words && field->words[words])
		words++;
	if (field->type == FIELD_TEXT)
		string_set(item, text_format("\"é\\%zu", (size_t)number).s);
	else if (field->type == FIELD_WORD)
		*(int *)item = (int)(number % words);
	else if (field->type == FIELD_COUNT)
		*(uint64_t *)item = number;
	else if (field->type == FIELD_FLAG)
		*(bool *)item = true;
	else if (field->type == FIELD_ANSWER)
		*(enum answer *)item = answer_of(number % 2);
	else if (field->type == FIELD_RECORD)
		fill(field->record, item, seed);
	else if (field->type != FIELD_UNKNOWN)
		*(double *)item = (double)number / (field->type == FIELD_WHOLE ? 1 : 7);
}

/* Half of the fields that may be absent are left so. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tables of fields */
static void fill(const struct record *record, void *value, uint64_t *seed)
{
	field_for_each(field, record) {
		char *member = (char *)value + field->offset;
		size_t size = field_item_size(field);
		struct any_list list = { 0 };

		if (field->key && (field->traits & REQUIRED) != REQUIRED && random_next(seed) % 2)
			continue;
		if (!(field->traits & AS_LIST)) {
			fill_item(field, member, seed);
			continue;
		}
		if ((field->traits & AS_MAP) == AS_MAP || (field->record && field->record->to_json))
			continue;
		for (uint64_t more = 1 + random_next(seed) % 3; more; more--, list.count++) {
			list.each = list_make_room(list.each, list.count, size);
			field_init_item(field, list.each + list.count * size);
			fill_item(field, list.each + list.count * size, seed);
		}
		memcpy(member, &list, sizeof(list));
	}
}

static void assert_written_as(const struct result *result, const json_t *expected)
{
	json_t *json = record_to_json(&result_record, result);

	assert_true(json_equal(json, expected));
	json_decref(json);
}

TEST(test_a_result_survives_a_copy_and_json)
{
	for (uint64_t round = 0, seed = 1; round < SEEDS; round++) {
		struct result result, copy, read;
		struct error err;

		fill(&result_record, record_init(&result_record, &result), &seed);
		record_copy(&result_record, &copy, &result);

		json_t *json = record_to_json(&result_record, &result);

		result_clear(&result);
		assert_written_as(&copy, json);
		if (record_from_json(&result_record, record_init(&result_record, &read), json,
				     &err))
			fail_msg("%s", err.text);
		assert_null(read.unknown);
		assert_written_as(&read, json);
		result_clear(&copy);
		result_clear(&read);
		json_decref(json);
	}
}

TEST(test_each_metric_is_saved_under_its_key_and_no_other_is_made_up)
{
	struct spec spec;

	spec_init(&spec, TEST_BW);
	metric_for_each(metric) {
		struct result result;

		result_init(&result, &spec, "tcp", ENDPOINT_RDM, 8);
		metric_set(metric, &result, NULL, 42);

		json_t *json = record_to_json(&result_record, &result);

		assert_true(json_number_at(json, metric->key) == 42);
		metric_for_each(other)
			if (other->offset != metric->offset && json_at(json, other->key))
				fail_msg("%s came with %s", other->key, metric->key);
		result_clear(&result);
		json_decref(json);
	}
}

TEST(test_null_reads_as_absent)
{
	json_t *json = json_loads("{\"cpu_percent\": null, \"page_bytes\": 0}", 0, NULL);
	struct setup setup;
	struct error err;

	assert_int_equal(
		record_from_json(&setup_record, record_init(&setup_record, &setup), json, &err), 0);
	assert_false(is_known(setup.cpu_percent));
	assert_true(setup.page_bytes == 0);
	record_clear(&setup_record, &setup);
	json_decref(json);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_result_survives_a_copy_and_json),
		cmocka_unit_test(test_each_metric_is_saved_under_its_key_and_no_other_is_made_up),
		cmocka_unit_test(test_null_reads_as_absent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
