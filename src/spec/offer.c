#include "spec/offer.h"

#include "base/json.h"

static json_t *offer_to_json(const struct offer *offer)
{
	json_t *json = json_pack("{ss sb}", "endpoint", endpoint_names[offer->endpoint], "near",
				 offer->is_near);

	json_put_text(json, "provider", offer->provider);
	json_put_text(json, "fabric", offer->fabric);
	json_put_text(json, "key", offer->key);
	json_put_text(json, "domain", offer->domain);
	json_put_text(json, "port", offer->port);
	if (offer->address.family)
		json_put_text(
			json, "address",
			text_format("%s/%u", address_text(&offer->address).s, offer->address.prefix)
				.s);
	json_put_count(json, "protocol", offer->protocol);
	json_put_count(json, "protocol_version", offer->protocol_version);
	json_put_count(json, "address_format", offer->address_format);
	json_put_count(json, "rails", offer->rails);
	json_put_count(json, "max_size", offer->max_size);
	json_put_count(json, "receive_queue", offer->receive_queue);
	json_put_flag(json, "one_at_a_time", offer->one_at_a_time);
	json_put_flag(json, "lacks_writedata", offer->lacks_writedata);
	json_put_flag(json, "own_tags", offer->has_own_tags);
	json_put_flag(json, "can_be_eager", offer->can_be_eager);
	return json;
}

json_t *offer_list_to_json(const struct offer_list *list)
{
	json_t *json = json_pack("{sb s[]}", "hardware", list->has_fabric_hardware, "offers");

	json_put_text(json, "libfabric", list->libfabric);
	json_put_text(json, "trouble", list->fabric_trouble);
	for (size_t i = 0; i < list->count; i++)
		json_append_at(json, "offers", offer_to_json(&list->each[i]));
	return json;
}

static struct offer offer_from_json(const json_t *json)
{
	int endpoint = text_index(endpoint_names, json_text_at(json, "endpoint"));
	struct offer offer = {
		.endpoint = (enum endpoint)MAX(endpoint, 0),
		.protocol = (uint32_t)json_count_at(json, "protocol"),
		.protocol_version = (uint32_t)json_count_at(json, "protocol_version"),
		.address_format = (uint32_t)json_count_at(json, "address_format"),
		.address = address_parse(json_text_at(json, "address")),
		.is_near = json_flag_at(json, "near"),
		.rails = (uint32_t)json_count_at(json, "rails"),
		.max_size = json_count_at(json, "max_size"),
		.receive_queue = json_count_at(json, "receive_queue"),
		.one_at_a_time = json_flag_at(json, "one_at_a_time"),
		.lacks_writedata = json_flag_at(json, "lacks_writedata"),
		.has_own_tags = json_flag_at(json, "own_tags"),
		.can_be_eager = json_flag_at(json, "can_be_eager"),
	};

	TEXT_COPY(offer.provider, json_text_at(json, "provider"));
	TEXT_COPY(offer.fabric, json_text_at(json, "fabric"));
	TEXT_COPY(offer.key, json_text_at(json, "key"));
	TEXT_COPY(offer.domain, json_text_at(json, "domain"));
	TEXT_COPY(offer.port, json_text_at(json, "port"));
	return offer;
}

void offer_list_from_json(struct offer_list *list, const json_t *json)
{
	const json_t *offers = json_at(json, "offers");

	TEXT_COPY(list->libfabric, json_text_at(json, "libfabric"));
	TEXT_COPY(list->fabric_trouble, json_text_at(json, "trouble"));
	list->has_fabric_hardware = json_flag_at(json, "hardware");
	list->count = MIN(json_array_size(offers), OFFERS_MAX);
	for (size_t i = 0; i < list->count; i++)
		list->each[i] = offer_from_json(json_array_get(offers, i));
}
