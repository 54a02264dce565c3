"""Saved results: reading them back, baselines, and each format."""

import csv
import html.parser
import io
import json
import os
import re
import resource
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from harness import FABPERF, ROOT
from simulated import SimulatedFleet

pytestmark = pytest.mark.any_libfabric

# Files that earlier releases wrote. They are never rewritten.
RESULTS = ROOT / "tests" / "results"
SAVED = sorted(RESULTS.glob("*/*.json"))
CHECK, LAT, COMPARE = (RESULTS / "0.1" / f"{name}.json" for name in ("check", "lat", "compare"))
HOSTILE = '=1+1"</title><script>document.title="owned"</script>&\\%s'


@pytest.fixture
def edited(tmp_path):
    def edit(path, change):
        document = json.loads(path.read_text())
        change(document)
        (tmp_path / "edited.json").write_text(json.dumps(document))
        return tmp_path / "edited.json"
    return edit


@pytest.fixture
def hostile(edited):
    def rename(document):
        document["acceptance"]["lines"].append(HOSTILE + "\x1b[2J")
        for result in document["results"]:
            result["section"] = result["client"]["host"] = HOSTILE
    return edited(CHECK, rename)


@pytest.mark.parametrize("change, words", [
    (lambda document: document.update(format=2), "newer format 2"),
    (lambda document: document.pop("format"), "not a result file"),
    (lambda document: document.update(verdict="pass"), "verdict is a pass"),
    (lambda document: document["results"][1].update(size="8"), "results[1].size is not"),
    (lambda document: document["results"][0]["latency_us"].pop("p50"), "us.p50 is missing"),
])
def test_a_newer_or_damaged_file_is_refused_with_the_reason(local, edited, change, words):
    run = local.start("report", edited(CHECK, change)).expect(2)
    assert words in run.err and "edited.json" in run.err and not run.out


@pytest.mark.once
def test_a_file_whose_whole_numbers_were_rewritten_with_a_point_reads_the_same(local, tmp_path):
    (tmp_path / "floats.json").write_text(json.dumps(json.loads(LAT.read_text(), parse_int=float)))
    assert '"format": 1.0' in (tmp_path / "floats.json").read_text()
    assert local.run("report", tmp_path / "floats.json").out == local.run("report", LAT).out


def test_a_cut_file_is_refused_and_one_from_windows_is_read(local, tmp_path):
    (tmp_path / "cut.json").write_text(LAT.read_text()[:500])
    assert "is damaged" in local.start("report", tmp_path / "cut.json").expect(2).err
    (tmp_path / "wide.json").write_text(LAT.read_text(), encoding="utf-16")
    assert local.measure("report", tmp_path / "wide.json").document == json.loads(LAT.read_text())


@pytest.mark.parametrize("factor, status", [(0.5, 0), (1.04, 0), (1.06, 1)])
def test_only_a_drift_for_the_worse_beyond_the_tolerance_fails(local, edited, factor, status):
    def drift(document):
        del document["results"][1]
        document["results"][0]["latency_us"]["p50"] *= factor
        document["results"][0]["server"]["libfabric"] = "9.9"
    run = local.measure("report", edited(LAT, drift), "--baseline", LAT, status=status)
    assert run.document["baseline"]["missing"] == ["lat of 4 KiB: tcp;ofi_rxm rdm"]
    assert "the server's libfabric was 1.17, and is 9.9" in run.err


def test_a_baseline_with_nothing_in_common_passes_nothing(local):
    run = local.measure("report", LAT, "--baseline", CHECK, status=3)
    assert run.document["verdict"] == "incomplete" and len(run.document["baseline"]["added"]) == 2


def test_overlaid_files_keep_their_names_and_the_worst_verdict(local):
    run = local.measure("report", LAT, CHECK, status=1)
    assert {result["source"] for result in run.results} == {"lat.json", "check.json"}


def test_junit_has_a_case_for_each_result_and_a_failure_for_each_miss(local, hostile):
    statuses = [result["status"] for result in json.loads(CHECK.read_text())["results"]]
    suite = ElementTree.fromstring(local.run("report --format junit", hostile).out)[0]
    cases = suite.findall("testcase")
    assert [case.find("failure") is not None for case in cases] == [
        status == "failed" for status in statuses]
    assert int(suite.get("failures")) == statuses.count("failed")
    assert all(HOSTILE in case.get("name") for case in cases)


@pytest.mark.once
def test_junit_has_only_the_attributes_that_the_schema_of_jenkins_allows(local):
    counts = {"name", "tests", "failures", "errors"}
    required = {"testsuite": counts, "testcase": {"name"}, "property": {"name", "value"}}
    optional = {"testsuites": {*counts, "time"}, "testsuite": {"skipped", "time", "timestamp"},
                "testcase": {"classname", "time"},
                **dict.fromkeys(["failure", "error", "skipped"], {"message", "type"})}
    for path in CHECK, COMPARE, RESULTS / "0.2" / "cluster-link.json":
        for each in ElementTree.fromstring(local.run("report --format junit", path).out).iter():
            least = required.get(each.tag, set())
            assert least <= set(each.attrib) <= least | optional.get(each.tag, set()), each.tag


def test_csv_keeps_a_formula_as_text(local, hostile):
    rows = csv.DictReader(io.StringIO(local.run("report --format csv", hostile).out))
    assert {row["section"] for row in rows} == {"'" + HOSTILE}


@pytest.mark.once
def test_csv_begins_with_the_columns_of_release_0_2_in_their_order(local):
    released = (
        "section,test,provider,endpoint,op,size,direction,lanes,status,device,from_seconds,"
        "iterations,seconds,bytes_per_s,messages_per_s,forward_bytes_per_s,reverse_bytes_per_s,"
        "link_share,lost,min_us,mean_us,stdev_us,p50_us,p99_us,p99_9_us,max_us,window,client_host,"
        "client_domain,client_cpu_percent,server_host,server_domain,server_cpu_percent,reason,"
        "warnings,repeats,spread,source,fabric,write_method,copied,findings,pattern,load,"
        "total_bytes_per_s,least_node_bytes_per_s,impact_p99,impact_mean,quiet_mean_us,"
        "quiet_p50_us,quiet_p99_us,load_bytes_per_s,slowest_flow_bytes_per_s,traffic,events"
    ).split(",")
    titles = local.run("report --format csv", LAT).out.splitlines()[0].split(",")
    assert titles[:len(released)] == released and len(set(titles)) == len(titles)


@pytest.mark.once
def test_long_texts_are_whole_in_the_formats_that_programs_read(local, edited):
    section, warnings = "s" * 300, [f"warning {number} " + "w" * 9000 for number in range(3)]
    path = edited(LAT, lambda document: document["results"][0].update(section=section,
                                                                      warnings=warnings))
    row = next(csv.DictReader(io.StringIO(local.run("report --format csv", path).out)))
    assert row["warnings"] == " | ".join(warnings)
    assert warnings[-1] in local.run("report --format junit", path).out
    assert f'section="{section}"' in local.run("report --format prometheus", path).out


@pytest.mark.once
def test_a_name_that_the_table_cuts_ends_in_dots(local, edited):
    def rename(document):
        document["rails"][0]["columns"][0]["section"] = "\N{GREEK SMALL LETTER MU}" * 200
    table = local.run("report", edited(RESULTS / "0.2" / "cluster-healthy.json", rename)).out
    assert re.search(r"\[\N{GREEK SMALL LETTER MU}+\.{3,}] 8 B", table)


@pytest.mark.once
def test_promtool_accepts_the_metrics_also_of_a_run_that_failed(local, need, hostile):
    need("promtool")
    for paths in [[path] for path in SAVED] + [[hostile], [LAT, LAT]]:
        text = local.run("report --format prometheus", *paths).out
        subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
        series = [line.rpartition(" ")[0] for line in text.splitlines() if line[0] != "#"]
        verdict = json.loads(paths[0].read_text())["verdict"]
        assert len(set(series)) == len(series) and f'verdict="{verdict}"}} 1\n' in text
        assert re.search(r"^fabperf_run_timestamp_seconds\S* \d{10}$", text, re.M)


def series_of(text):
    return {line.rpartition(" ")[0] for line in text.splitlines() if line[0] != "#"}


@pytest.mark.once
def test_files_in_one_folder_share_no_series_whatever_they_hold(local, need, tmp_path):
    need("promtool")
    for path in RESULTS.glob("0.2/*.json"):
        files = tmp_path / "rack1.prom", tmp_path / 'rack"\n2.prom'
        local.run("report", path, "-o", files[0], "-o", files[1])
        first, second = (file.read_text() for file in files)
        assert first and not series_of(first) & series_of(second), path
    subprocess.run(["promtool", "check", "metrics"], input=second, text=True, check=True)


@pytest.mark.once
@pytest.mark.parametrize("old, new", [
    ('"n4"', '"n5"'), ('"ring"', '"pairs"'), ('"loaded"', '"busy"'), ("tcp;ofi_rxm", "net")])
def test_runs_of_other_hosts_or_tests_share_no_series_on_standard_output(local, tmp_path, old, new):
    path = RESULTS / "0.2" / "patterns.json"
    (tmp_path / "other.json").write_text(path.read_text().replace(old, new))
    first, second = (series_of(local.run("report --format prometheus", each).expect().out)
                     for each in (path, tmp_path / "other.json"))
    assert not first & second


@pytest.mark.once
@pytest.mark.parametrize("output", ["-o night.prom", "--format prometheus"])
def test_a_rerun_keeps_its_series_though_it_finds_a_fault(tmp_path, output):
    fleet, nights = SimulatedFleet(tmp_path, 4), []
    for status in 0, 1:
        out = fleet.run(f"{output} --seed {status + 1}", status).out
        nights.append(series_of((tmp_path / "night.prom").read_text() if "-o" in output else out))
        fleet.slow_node("n2")
    kept = {each for each in nights[0] if re.match("fabperf_(node|verdict|bandwidth)", each)}
    assert len(kept) > 12 and kept <= nights[1]


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def having(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


@pytest.mark.once
def test_the_page_shows_and_prints_in_chromium_with_names_as_text(local, need, hostile, tmp_path):
    need("chromium")
    local.start("report -o", tmp_path / "page.html", hostile, COMPARE).expect(3)
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
               "--disable-background-networking", "--disable-component-update",
               f"--user-data-dir={tmp_path}/profile", "--enable-logging=stderr",
               f"--print-to-pdf={tmp_path}/page.pdf", "--dump-dom", f"file://{tmp_path}/page.html"]
    run = local.spawn(*browser, env={"HOME": str(tmp_path)}).expect()
    page = Page(run.out)
    assert "Content Security Policy" not in run.err  # which any request would breach
    assert page.having("href") == ["data:,"] and not page.having("src")
    assert "script" not in dict(page.tags) and HOSTILE + "\\x1b[2J" in page.text
    assert page.having("id")[0] == "verdict" and "Fail" in page.having("class")
    assert page.having("aria-label") == ["Latency against size", "Latency by percentile",
                                         "Bandwidth against size", "Message rate against size"]
    assert "min-bandwidth 900 Mbit/s" in page.text and "udp dgram" in page.text
    assert (tmp_path / "page.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
@pytest.mark.once
def test_memory_is_linear_up_to_100000_results_in_every_format(tmp_path):
    def peak_kib(count):
        path = tmp_path / "many.json"
        path.write_text(json.dumps({**json.loads(LAT.read_text()), "results": [
            {"test": "bw", "op": "send", "status": "ok", "section": f"s{i // 10}", "size": i + 1,
             "provider": "tcp", "endpoint": "rdm", "iterations": 1, "bytes_per_s": 1e6}
            for i in range(count)]}))
        outputs = [f"-o{tmp_path}/out.{end}" for end in ("json", "csv", "xml", "html", "prom")]
        process = subprocess.Popen(  # a quadratic step would run into the limit
            [FABPERF, "report", path, "--baseline", path, *outputs], stdout=subprocess.DEVNULL,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (120, 120)))
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0 and (tmp_path / "out.csv").read_text().count("\n") == count + 1
        return usage.ru_maxrss
    small = peak_kib(10000)
    assert peak_kib(100000) < 12 * small


def test_a_comparison_that_measured_nothing_keeps_an_overlay_from_passing(local, edited):
    def break_all(document):
        document["verdict"] = "incomplete"
        for result in document["results"]:
            result.update(status="error", reason="it crashed", optional=True)

    local.run("report", LAT).expect()
    local.run("report", LAT, edited(COMPARE, break_all)).expect(3)
