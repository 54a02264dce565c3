"""The HTML page of a cluster run, from 4 to 1,024 nodes."""

import json
import re

import pytest

from simulated import SimulatedFleet

pytestmark = pytest.mark.any_libfabric

HOSTILE = "<script>alert(1)</script>"
SLOW, BAD = 1, "h4"  # the node, and the shade of a third to three fifths of the median


@pytest.fixture
def saved(tmp_path):
    fleet = SimulatedFleet(tmp_path, 4)
    fleet.slow_sending("n2", "45mbit")
    return fleet.measure(status=1)


def enlarge(document, count):
    """The same fault in a fleet of this size, with every pair measured."""
    good, slow = document["nodes"][0], document["nodes"][SLOW]
    document["nodes"] = [{**(slow if rank == SLOW else good), "rank": rank, "host": f"n{rank + 1}"}
                         for rank in range(count)]
    latency, usual, _ = (column["usual"] for column in document["rails"][0]["columns"])
    document["pairs"] = [[0, a, b, "bad" if SLOW in (a, b) else "ok", round(latency),
                          *(round(usual * (0.45 if end == SLOW else 1)) for end in (a, b))]
                         for a in range(count) for b in range(a + 1, count)]
    return document


def page_of(host, document, folder):
    (folder / "in.json").write_text(json.dumps(document))
    host.start(f"report {folder}/in.json -o {folder}/page.html").expect(1)
    return (folder / "page.html").read_text()


@pytest.mark.once
def test_the_heat_map_shows_the_slow_senders_row_and_the_ranking_puts_it_first(saved, local, need,
                                                                               tmp_path):
    need("chromium")
    saved["nodes"][3]["host"] = HOSTILE
    page_of(local, saved, tmp_path)
    run = local.spawn("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
                      "--disable-background-networking", f"--user-data-dir={tmp_path}/profile",
                      "--enable-logging=stderr", "--dump-dom", f"file://{tmp_path}/page.html",
                      env={"HOME": str(tmp_path)}).expect()
    assert "Content Security Policy" not in run.err and "<script" not in run.out
    bandwidth = re.search('<svg class="heat".*?</svg>', run.out, re.S)[0]
    assert re.findall(f'<rect class="{BAD}"[^>]*><title>(\\w+) to', bandwidth) == ["n2"] * 3
    assert re.search('class="ranking".*?<td>(\\w+)', run.out, re.S)[1] == "n2"


@pytest.mark.once
def test_the_page_of_1024_nodes_is_small_and_still_shows_one_slow_sender(saved, local, tmp_path):
    page = page_of(local, enlarge(saved, 1024), tmp_path)
    assert len(page) < 500_000
    assert re.search(f'<path class={BAD} [^>]* d="([^"]*)"', page)[1] == "M0 0h128v1H0z"
    assert page.count("<tr class=pass><td>n") == 1023


def test_rows_that_make_no_sense_are_left_out_of_every_format(saved, local, tmp_path):
    saved["pairs"] += [[0, 99, 1, "ok", 1], [7, 0, 1, "ok"], [0, -1, 2, "bad", "x"], 5, []]
    saved["nodes"][0]["rails"] = saved["suspects"][0]["departures"] = [None, 3]
    (tmp_path / "in.json").write_text(json.dumps(saved))
    for name in ("table", "html", "junit", "prometheus"):
        assert "n2" in local.start(f"report {tmp_path}/in.json --format {name}").expect(1).out
