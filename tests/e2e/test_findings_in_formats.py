"""Each kind of a cluster's finding in each format, from stored results that are edited."""

import csv
import html
import json
import re
import subprocess

import pytest

from harness import ROOT, load_document

pytestmark = pytest.mark.once

STORED = ROOT / "tests" / "results" / "0.2"
EXTENSIONS = "txt", "html", "csv", "xml", "prom", "ndjson", "json"


def stored(name):
    return json.loads((STORED / f"{name}.json").read_text())


@pytest.fixture
def report(local, tmp_path):
    """Gives each format's text by its extension, and standard error as "err"."""
    def convert(document):
        (tmp_path / "edited.json").write_text(json.dumps(document))
        outputs = " ".join(f"-o {tmp_path}/run.{extension}" for extension in EXTENSIONS)
        run = local.start(f"report {tmp_path}/edited.json --format json {outputs}").wait()
        assert run.status in (1, 3), run
        return {"err": run.err, **{extension: (tmp_path / f"run.{extension}").read_text()
                                   for extension in EXTENSIONS}}
    return convert


def gauges(texts):
    return [dict(re.findall(r'(\w+)="([^"]*)"', labels))
            for labels in re.findall(r"^fabperf_finding{(.*)} 1$", texts["prom"], re.M)]


def cells(texts):
    return [row["findings"] for row in csv.DictReader(texts["csv"].splitlines()) if row["findings"]]


def with_each_kind():
    """Its suspect is n3, which is intermittent. So is n5, which is no suspect."""
    document = stored("cluster-intermittent")
    (contention,) = stored("cluster-contention")["contention"]
    document["suspects"][0]["reason"] = "its cable is loose"
    document["contention"] = [
        {**contention, "reason": "an uplink is narrow"},
        {**contention, "groups": [[], [node["host"] for node in document["nodes"]]],
         "reason": "something is shared"}]
    del document["contention"][1]["hostlist"]
    document["intermittent"].append({**document["intermittent"][0], "host": "n5", "node": 4,
                                     "reason": "it comes and goes"})
    document["rails"][0]["reason"] = "all of it is slow"
    return document


EACH_KIND = [("suspect", "node n3 on eth0", "its cable is loose"),
             ("contention", "between n[1-2] and the rest over tcp on eth0", "an uplink is narrow"),
             ("contention", "among the fleet's pairs over tcp on eth0", "something is shared"),
             ("intermittent", "node n5 on eth0", "it comes and goes"),
             ("fault", "over tcp on eth0", "all of it is slow")]


def test_each_kind_of_finding_is_in_each_format(report):
    document = with_each_kind()
    texts = report(document)
    sentences = [f"{kind} {title}: {reason}" for kind, title, reason in EACH_KIND]
    assert set(cells(texts)) == {" | ".join(sentences)}
    assert re.findall(r"finding: (.*)", html.unescape(texts["xml"])) == sentences
    assert [(gauge["kind"], gauge["title"]) for gauge in gauges(texts)] == [
        finding[:2] for finding in EACH_KIND]
    assert [(line["kind"], line["title"], line["reason"])
            for line in map(json.loads, texts["ndjson"].splitlines())
            if line["type"] == "finding"] == EACH_KIND
    for (kind, title, reason), sentence in zip(EACH_KIND, sentences):
        assert texts["err"].count(reason) == 1 and f"fabperf: {sentence}\n" in texts["err"]
        assert f"{title}</h3><p>{reason}</p>" in html.unescape(texts["html"])
        assert (f"\nfault: {reason}\n" if kind == "fault"
                else f"\n{kind.upper()} {title}\n  {reason}\n") in texts["txt"]
    assert texts["txt"].endswith("\nsuspects: n3\n")
    assert load_document(texts["json"])["contention"] == document["contention"]


@pytest.mark.parametrize("change, kinds", [
    ({"missed_limit": False}, ["suspect"]),
    ({"node": 4}, ["suspect", "intermittent"]),
    ({"rail": 1}, ["suspect", "intermittent"])])
def test_an_intermittent_node_is_left_out_only_as_a_suspect_on_that_rail(report, change, kinds):
    document = stored("cluster-intermittent")
    document["rails"].append({**document["rails"][0], "domain": "eth1"})
    document["intermittent"][0].update(change)
    assert re.findall(r"^(suspect|intermittent) ", report(document)["txt"].lower(), re.M) == kinds


@pytest.mark.parametrize("name", ["patterns-node", "cluster-absent"])
def test_csv_has_the_findings_of_a_run_that_has_no_summary_of_pairs(report, name):
    document = stored(name)
    document["results"] = [result for result in document["results"] if "pairs" not in result]
    (cell,) = cells(report(document))
    assert cell.startswith("suspect node ") and cell.endswith(document["suspects"][0]["reason"])


def test_findings_that_are_alike_are_different_series(report, need):
    need("promtool")
    document = with_each_kind()
    document["suspects"] *= 2
    text = report(document)["prom"]
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    series = re.findall(r"^fabperf_finding{.*}", text, re.M)
    assert len(set(series)) == len(series) == len(EACH_KIND) + 1


def test_a_long_host_list_is_whole_in_each_format(report):
    document = stored("cluster-group")
    hosts = [f"rack{number}-node" for number in range(900)]
    document["suspects"][0].update(hosts=hosts, hostlist=",".join(hosts), reason="the last words")
    texts = report(document)
    for extension, text in texts.items():
        assert ",".join(hosts) in text, extension
        assert "the last words" in text or extension == "prom", extension
    assert gauges(texts)[0]["hosts"] == ",".join(hosts)


def test_the_table_counts_the_findings_that_it_leaves_out(report):
    document = with_each_kind()
    document["suspects"] *= 52
    document["contention"] = document["contention"][:1] * 53
    table = report(document)["txt"]
    assert (table.count("\nSUSPECT "), table.count("\nCONTENTION ")) == (50, 50)
    assert re.findall(r"^(\d+) more ", table, re.M) == ["2", "3"] and "\nINTERMITTENT " in table


@pytest.mark.parametrize("left_over, words", [
    (0, ""), (1, "; 1 bad figure left over, as rare as noise"),
    (3, "; 3 bad figures left over, as rare as noise")])
def test_the_verdict_counts_unlocated_faults_and_figures_left_over(report, left_over, words):
    document = stored("cluster-baseline")
    document["cluster"]["left_over"] = left_over
    texts = report(document)
    line = f"no suspect; a fault on 1 rail is not located{words}; covered "
    assert f"\nFAIL: {line}" in texts["txt"] and line in texts["html"]
    assert load_document(texts["json"])["cluster"]["left_over"] == left_over
