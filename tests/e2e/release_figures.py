"""What two runs of one command have in common, though their figures differ."""

import math
import re
import statistics

from release_outputs import Any, by_key

# Paths whose values depend on timing or on the machine's state. Every other must be equal.
MEASURED = r"""version started seconds from_seconds to_seconds measuring_seconds bytes_per_s
    messages_per_s link_share latency_us latency_us\.\w+ measured margin cpu_percent rate_reached
    started_seconds mean_latency_us periods traffic
    page_bytes cpus\.\d+ counters\.(bytes_\w+|packets_\w+|retransmits|congestion) interval_count
    repeats\.(values\.\d+|min|max|spread) usual total medians\.\d+ pairs\.\d+\.([4-9]|\d\d)
    comparison\.\d+\.\w+\.(median|min|max|spread|ratio|standing)""".split()
WORDED = r"reason notes departures\.\d+ reproduce\.\d+\.\w+".split()
COUNTED_IN_TIME = ["iterations", "lost", "window", "receive_depth"]
OCCASIONAL = ["warnings", "by_name", "receiver_rest_ns", "since_boot", "events", "cpu_wait_percent"]
PERIODS = ["peak_interval", "worst_interval"]
BETWEEN_ROUND_TRIPS = ["verify", "poll_memory", "gap_seconds"]


def merged(rows):
    """Every key that any row has."""
    keys = {key: [row[key] for row in rows if key in row] for row in rows for key in row}
    return {key: merged(values) if isinstance(values[0], dict) else values[0]
            for key, values in keys.items()}


def with_one_period(document):
    """How many periods there are, and which of them are empty, depends on timing."""
    def fold(result):
        if "intervals" not in result:
            return result
        row = merged(result["intervals"])
        return {**result, "intervals": [row], **{key: row for key in PERIODS if key in result},
                **({"timeline": [merged(result["timeline"])]} if "timeline" in result else {})}
    return {**document, "results": [fold(result) for result in document["results"]]}


def expected_of(document, is_timed=False):
    """The document, with `Any` for each value that may be another in the next run."""
    varies = re.compile(rf".*\.({'|'.join(MEASURED + WORDED + is_timed * COUNTED_IN_TIME)})")

    def walk(value, path):
        if isinstance(value, dict):
            can_lose = value.get("endpoint") == "dgram"
            return {key: Any(inner) if can_lose and key == "lost" else walk(inner, f"{path}.{key}")
                    for key, inner in value.items() if key not in OCCASIONAL}
        if isinstance(value, list) and not path.endswith(".notes"):
            return [walk(inner, f"{path}.{index}") for index, inner in enumerate(value)]
        return Any(value) if varies.fullmatch(path) else value
    return walk(with_one_period(document), "")


def close(a, b):
    return math.isclose(a, b, rel_tol=1e-4, abs_tol=1e-6)


def parts_of(figures):
    """Lists of figures whose sums these are."""
    ways = [figures[way] for way in ("forward", "reverse") if way in figures]
    return [parts for parts in (ways, figures.get("devices")) if parts]


def headline(result):
    return result["latency_us"]["p50"] if result["test"] == "lat" else result["bytes_per_s"]


def of_any_figures(figures, result, wall_seconds):
    yield "seconds lie within the run", figures.get("seconds", 0) < wall_seconds
    if "bytes_per_s" in figures:
        yield "bytes are messages times their size", close(
            figures["bytes_per_s"], figures["messages_per_s"] * result["size"])
    if times := figures.get("latency_us"):
        ladder = [times[key] for key in ("min", "p50", "p99", "p99_9", "max")]
        yield "latencies are in order", ladder == sorted(ladder) and (
            times["min"] <= times["mean"] * 1.01 and max(times["mean"], times["stdev"])
            <= times["max"] * 1.01)
    for parts in parts_of(figures) if "repeats" not in result else []:
        for key in "iterations", "bytes_per_s":
            yield f"{key} is the sum of its parts", close(
                figures.get(key, 0), sum(part.get(key, 0) for part in parts))


def is_back_to_back(result):
    """Whether one reading of the clock ends a round trip and starts the next. Otherwise any time
    can pass between them."""
    settings = result["settings"]
    return (result["lanes"], settings["wait"]) == (1, "poll") and not (
        result["endpoint"] == "dgram" or any(map(settings.get, BETWEEN_ROUND_TRIPS)))


def of_one_pass(result):
    arrived = result["iterations"] - result["lost"]
    each = 2 if result["test"] == "lat" and result["op"] not in ("read", "fadd", "cswap") else 1
    if not parts_of(result):
        yield "the rate is what arrived in the time", close(
            result["messages_per_s"] * result["seconds"], each * arrived)
    if "latency_us" in result:
        rungs = {rung["percent"]: rung["latency_us"] for rung in result["percentiles"]}
        yield "percentiles agree with latency_us", all(
            close(rungs[percent], result["latency_us"][key])
            for percent, key in ((0, "min"), (50, "p50"), (99, "p99"), (100, "max")))
        busy = each * arrived * result["latency_us"]["mean"] / 1e6 / result["lanes"]
        if is_back_to_back(result):
            yield "round trips fill the time", close(busy, result["seconds"])
        elif result["endpoint"] != "dgram":  # whose times can add up to more than its seconds
            yield "round trips lie within the time", 0 < busy < 1.001 * result["seconds"]
    if "link_share" in result:
        rate = sum(device["link_bytes_per_s"] for device in result["client"]["devices"])
        yield "link_share is of the ports' rate", close(
            result["link_share"] * rate * (2 if result["direction"] == "both" else 1),
            result["bytes_per_s"])
    counters = [device["counters"] for device in result["client"].get("devices", [])
                if "counters" in device]
    if counters and result["direction"] != "both":
        way = "received" if (result["direction"] == "reverse") != (result["op"] == "read") \
            else "sent"
        yield "the ports counted the payload", sum(
            each[f"bytes_{way}"] for each in counters) >= arrived * result["size"] and all(
            each[f"packets_{way}"] < each[f"bytes_{way}"] for each in counters)


def of_periods(result, wall_seconds):
    rows = result["intervals"]
    ends = [0] + [row["to_seconds"] for row in rows]
    yield "periods follow each other", len(rows) == result["interval_count"] and all(
        close(row["from_seconds"], end) for row, end in zip(rows, ends)) and (
        min(result["settings"]["interval_seconds"], result["seconds"]) / 2
        < ends[-1] < wall_seconds)
    yield "the peak and the worst are periods", all(result[key] in rows for key in PERIODS)
    if result["test"] == "bw":
        rates = sorted(row["bytes_per_s"] for row in rows)
        yield "the peak is the best period", [
            result[key]["bytes_per_s"] for key in PERIODS] == [rates[-1], rates[0]]


def of_repeats(result):
    repeats, middle = result["repeats"], statistics.median(result["repeats"]["values"])
    yield "the figure is the median of the repeats", close(headline(result), middle)
    yield "the spread is the range over the median", (
        (repeats["min"], repeats["max"]) == (min(repeats["values"]), max(repeats["values"]))
        and close(repeats["spread"], (repeats["max"] - repeats["min"]) / middle))


def of_checks(result):
    figures = {f"max-{key.replace('_', '.')}": value
               for key, value in result.get("latency_us", {}).items()}
    figures.update({"min-bandwidth": result.get("bytes_per_s"),
                    "min-rate": result.get("messages_per_s"),
                    "min-sustained": result.get("worst_interval", {}).get("bytes_per_s")})
    for name, check in (by_key("checks", result.get("checks", [])) or {}).items():
        if name in figures and "measured" in check and check["unit"] != "share":
            yield f"{name} measures its figure", close(check["measured"], figures[name])
        if check.get("margin") and check["limit"] and check["bound"] != "equal":
            yield f"the margin of {name} is a share of its limit", close(
                check["margin"] * (1 if check["bound"] == "min" else -1),
                check["measured"] / check["limit"] - 1)


def of_result(result, least_seconds, wall_seconds):
    is_whole = result["status"] == "ok" or result.get("whole")
    if is_whole:
        yield "it ran for its duration", result["seconds"] >= 0.7 * least_seconds
        yield from of_checks(result)
    if is_whole and "repeats" in result:
        yield from of_repeats(result)
    elif is_whole and "pairs" not in result:
        yield from of_one_pass(result)
    if "intervals" in result:
        yield from of_periods(result, wall_seconds)


def of_comparison(document):
    for row in document["comparison"]:
        for name, test, key in (("latency", "lat", None), ("rate", "bw", "messages_per_s"),
                                ("bandwidth", "bw", "bytes_per_s")):
            if name not in row:
                continue
            (result,) = [each for each in document["results"] if (
                each.get("provider"), each.get("endpoint"), each["test"], each.get("size"))
                == (row["provider"], row["endpoint"], test, row[name]["size"])]
            best = (max if key else min)(
                other[name]["median"] for other in document["comparison"] if name in other)
            yield f"{name} is that of its result", close(
                row[name]["median"], result[key] if key else headline(result))
            yield f"the ratio of {name} is to the best", close(
                row[name]["ratio"], row[name]["median"] / best)


def pair_figures(document, rail, sender, receiver, test):
    """A test's figures from one node to another, in the rows of a cluster's `pairs`."""
    return [figure for row in document["pairs"]
            if row[0] == rail and {*row[1:3]} == {sender, receiver}
            for column, figure in zip(document["rails"][rail]["columns"], row[4:])
            if column["test"] == test and figure is not None
            and column["direction"] in ("both", "forward" if row[1] == sender else "reverse")]


def of_cluster(document, wall_seconds):
    nodes = [index for index, node in enumerate(document["nodes"]) if "rails" in node]
    yield "rounds lie within the run", sum(
        each["measuring_seconds"] for each in document["cluster"]["rounds"]) <= sum(
        each["seconds"] for each in document["cluster"]["rounds"]) <= (
        document["cluster"]["seconds"]) < wall_seconds
    for index, rail in enumerate(document["rails"]):
        for place, column in enumerate(rail["columns"]):
            for node in nodes:
                ways = [(other, node) if column["direction"] == "reverse" else (node, other)
                        for other in nodes if other != node]
                own = [figure for way in ways
                       for figure in pair_figures(document, index, *way, column["test"])]
                median = document["nodes"][node]["rails"][index]["medians"][place]
                yield "a node's median lies among its pairs", median is None if not own else (
                    0.9999 * min(own) <= median <= 1.0001 * max(own))
            if "total" in column:
                yield "the total is that of its pairs", close(column["total"], sum(
                    row[4 + place] for row in document["pairs"] if row[0] == index))
    for result in document["results"]:
        if "node" in result:  # which took no part
            continue
        rail = [each.get("domain") for each in document["rails"]].index(result.get("domain"))
        if "nodes" in result and result.get("whole"):
            yield "a bad pair's result is in its row", close(
                headline(result), *pair_figures(document, rail, *result["nodes"], result["test"]))
        if "pairs" in result and not document["cluster"]["retests"]:
            figures = [figure for a in nodes for b in nodes if a != b
                       for figure in pair_figures(document, rail, a, b, result["test"])]
            middle = statistics.median(figures)
            better = (statistics.median_low if result["test"] == "lat"
                      else statistics.median_high)(figures)
            yield "the fleet's figure is the median of its pairs", close(headline(result), middle)
            yield "a column's usual figure is that median, or the better of the middle two", all(
                close(column["usual"], middle) or close(column["usual"], better)
                for column in document["rails"][rail]["columns"]
                if column["test"] == result["test"])


def broken_relations(document, least_seconds, wall_seconds):
    """A figure in another unit, or under another's key, breaks one of these."""
    groups = {}
    for index, result in enumerate(document["results"]):
        path = f".results.{index}"
        groups[path] = [*of_result(result, least_seconds, wall_seconds),
                        *of_any_figures(result, result, wall_seconds)]
        for key in "devices", "intervals":
            for place, figures in enumerate(result.get(key, [])):
                groups[f"{path}.{key}.{place}"] = of_any_figures(figures, result, wall_seconds)
    if "comparison" in document:
        groups[".comparison"] = of_comparison(document)
    if "cluster" in document:
        groups[".cluster"] = of_cluster(document, wall_seconds)
    return [f"{path}: untrue that {relation}" for path, relations in groups.items()
            for relation, holds in relations if not holds]
