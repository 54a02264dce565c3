"""What the HTML page shows of a long run, and of latency under load."""

import json
import re

import pytest

from harness import ROOT

pytestmark = pytest.mark.once

STORED = ROOT / "tests" / "results" / "0.1"
LEFT, RIGHT, BOTTOM = 110, 1010, 166  # of a plot
RATE, HOUR = 12e6, 3600


def timeline(seconds, rows, dip):
    """A steady rate, but for one period of nothing at this share of the time."""
    def period(row, rate):
        return {"from_seconds": row * seconds / rows, "to_seconds": (row + 1) * seconds / rows,
                "bytes_per_s": rate}
    return [{**period(row, RATE * (1 + row % 7 / 200)), "periods": 50,
             "best": period(row, 1.04 * RATE),
             "worst": period(row, 0 if row == int(dip * rows) else 0.97 * RATE)}
            for row in range(rows)]


def down(host, from_seconds, seconds):
    return {"kind": "down", "time": "2026-01-01T00:00:00Z", "host": host, "device": "eth0",
            "from_seconds": from_seconds, "to_seconds": from_seconds + seconds, "seconds": seconds}


def burn_in(nodes, seconds, rows=600):
    """The last node is down from a quarter of the time to a half, and n2 is slow at the end."""
    document = json.loads((STORED / "cluster-healthy.json").read_text())
    document["nodes"] = [{**document["nodes"][0], "rank": rank, "host": f"n{rank + 1}"}
                         for rank in range(nodes)]
    histories = [{"host": node["host"], "map": "o" * 96} for node in document["nodes"]]
    histories[-1].update(map="o" * 24 + "X" * 24 + "o" * 48,
                         down={"count": 1, "seconds": seconds / 4})
    histories[1].update(map="o" * 72 + "s" * 24, slow={"count": 1, "seconds": seconds / 4})
    document["burn_in"] = {"planned_seconds": seconds, "seconds": seconds, "cycles": rows,
                           "cell_seconds": seconds / 96, "nodes": histories, "drift": []}
    document["events"] = [down(f"n{nodes}", seconds / 4, seconds / 4)]
    document["results"][1]["timeline"] = timeline(seconds, rows, 0.25)
    return document


@pytest.fixture
def page_of(local, tmp_path):
    def write(document):
        (tmp_path / "in.json").write_text(json.dumps(document))
        local.start(f"report {tmp_path}/in.json -o {tmp_path}/page.html").expect(0)
        return (tmp_path / "page.html").read_text()
    return write


def share(x):
    return round((float(x) - LEFT) / (RIGHT - LEFT), 2)


def marks(page, style):
    """Each such stretch of the map: its row's label, and when it begins and ends."""
    return [(label, share(start), share(end))
            for label, row in re.findall(r'class="end[ a-z]*">([^<]*)</text>(.*)', page)
            for start, end in re.findall(rf'<path class={style} d="M(\d+) \d+H(\d+)', row)]


def events(page):
    return [(share(x), share(int(x) + int(width)))
            for x, width in re.findall(r'<path class=event d="M(\d+) \d+h(\d+)', page)]


@pytest.mark.parametrize("nodes", [4, 1024])
def test_the_map_and_the_chart_put_a_fault_at_its_time(page_of, nodes):
    page = page_of(burn_in(nodes, 12 * HOUR))
    assert marks(page, "down") == [(f"n{nodes}", 0.25, 0.5)]
    assert marks(page, "slow") == [("n2", 0.75, 1)]
    assert events(page) == [(0.25, 0.5)]
    ranges = re.search('class=range d="([^"]*)"', page)[1]
    assert [share(x) for x in re.findall(rf"M([\d.]+) {BOTTOM}\.0H", ranges)] == [0.25]


def test_the_page_does_not_grow_with_the_time(page_of):
    day, ten_days = (len(page_of(burn_in(1024, hours * HOUR, rows)))
                     for hours, rows in ((24, 600), (240, 1000)))
    assert ten_days < 1.01 * day < 400_000


def test_an_event_is_marked_by_the_clock_of_the_test_that_it_fell_in(page_of):
    document = json.loads((STORED / "bw.json").read_text())
    result = document["results"][0]
    result.update(timeline=timeline(100, 100, 0.5), started_seconds=1000)
    document.update(results=[result], events=[down("a", 500, 10), down("a", 1050, 10)])
    assert events(page_of(document)) == [(0.5, 0.6)]


def test_quiet_and_loaded_latency_are_bars_on_one_scale(page_of):
    document = burn_in(4, HOUR)
    latency = dict.fromkeys(("min", "mean", "stdev", "p50", "p99", "p99_9", "max"), 10)
    document["results"].append({
        **{key: value for key, value in document["results"][0].items() if key != "pairs"},
        "load": "alltoall", "quiet_latency_us": latency, "impact": {"mean": 4, "p99": 8},
        "latency_us": {**latency, "p50": 20, "mean": 40, "p99": 80}})
    assert re.findall(r"class=(quiet|loaded)><i style=width:(\d+)", page_of(document)) == [
        ("quiet", "10"), ("loaded", "20"), ("quiet", "10"), ("loaded", "40"),
        ("quiet", "10"), ("loaded", "80")]
