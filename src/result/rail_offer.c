#include "result/rail_offer.h"

static const struct field rail_offer_fields[] = {
	TEXT(rail_offer, provider),
	TEXT(rail_offer, reason),
	FLAG(rail_offer, needs_fabric),
	COUNT(rail_offer, max_size),
	COUNT(rail_offer, exclusions),
	TEXTS(rail_offer, rails, 0),
	TEXTS(rail_offer, ports, 0),
	TEXTS(rail_offer, internal_ports, 0),
	TEXT(rail_offer, device),
	TEXT(rail_offer, address),
	TEXTS(rail_offer, subnets, 0),
	TEXT(rail_offer, guid),
	TEXT(rail_offer, gid),
	COUNT(rail_offer, port),
	TEXT(rail_offer, topology_address),
	TEXT(rail_offer, topology_pattern),
};
const struct record rail_offer_record = RECORD_OF(rail_offer);
