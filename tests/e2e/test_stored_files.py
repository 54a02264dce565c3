"""Results and acceptance files that sites have kept. See docs/releases.md."""

import copy
import functools
import json
import re

import pytest

from fleet import MBIT, Fleet, blamed, statuses
from harness import Network, load_document
from release_figures import pair_figures
from release_outputs import Page, assert_kept, differences, report_differences
from release_runs import FILES, start_job
from releases import COMMITS, EXTENSIONS, STORED, TODAY, released
from simulated import SimulatedFleet

RESULTS = sorted(STORED.glob("*/*.json"))
CLUSTERS = sorted([*STORED.glob("*/cluster-*.json"), *STORED.glob("*/burn-in-cluster.json")])
PATTERNS = sorted(STORED.glob("*/patterns*.json"))
FIRST = STORED / "0.1"


def in_turns(paths, turn):
    """One release's file of each name, and at the next turn the next release's. A cluster job is
    costly, so each file is used in one, and each kind of run in both ways."""
    names = sorted({path.name for path in paths})
    alike = [[path for path in paths if path.name == name] for name in names]
    return [files[(index + turn) % len(files)] for index, files in enumerate(alike)]


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(STORED)))


@pytest.fixture(scope="module")
def local():
    """These tests leave nothing behind on a host, so they share one."""
    network = Network()
    yield network.host("alone")
    network.close()


def read(path):
    return load_document(path.read_text())


def assert_same(path, use, found):
    assert_kept(path.relative_to(STORED).parts[0], f"{path.name} {use}", found)


@pytest.mark.once
def test_every_release_has_stored_its_files():
    for paths in RESULTS, CLUSTERS, [path.parent for path in STORED.glob("*/acceptance/*.ini")]:
        assert {path.parent.name for path in paths} == set(COMMITS)


def compare_reports(release, host, folder, line, new=None):
    """`new` is today's report, if that has been started."""
    old, new = release.report(host, folder, line), new or TODAY.report(host, folder, line)
    assert old.wait().status != 2, old
    return list(differences(old.status, new.wait().status, "status")) or report_differences(
        folder, release.name, "today")


@pytest.mark.any_libfabric
@each(RESULTS)
def test_a_result_reads_back_whole_with_all_that_the_release_s_report_gives(local, tmp_path, path):
    run, stored = TODAY.report(local, tmp_path, path).wait(), json.loads(path.read_text())
    assert run.status in ([0] if stored["verdict"] == "pass" else [1, 3, 4]), run
    assert_same(path, "json", differences(stored, read(tmp_path / "today.json")))
    assert all((tmp_path / f"today.{extension}").stat().st_size for extension in EXTENSIONS)
    assert_same(path, "report",
                compare_reports(released(path.parent.name), local, tmp_path, path, run))


def lines_of(text, kind):
    return [line for line in map(json.loads, text.splitlines()) if line["type"] == kind]


@pytest.mark.once
@each(sorted(STORED.glob("*/*.ndjson")))
def test_a_result_converts_to_the_lines_that_its_run_wrote(local, path):
    """A saved result lacks the single runs, and has only some periods and each event's last state.
    `report` does not read the lines themselves."""
    converted = local.run("report --format ndjson", path.with_suffix(".json")).out
    for kind in "start", "result", "verdict":
        written = lines_of(path.read_text(), kind)
        assert written, kind
        assert_same(path, kind, differences(written, lines_of(converted, kind)))


@pytest.mark.once
@pytest.mark.parametrize("name, line", [("0.1", line) for line in [
    "bw-baseline.json --baseline bw-devices.json", "bw-baseline.json --baseline bw-baseline.json",
    "lat-repeats.json --baseline lat.json --tolerance 0%", "lat.json --baseline lat-repeats.json",
    "compare.json --baseline compare.json", "check.json --baseline check.json"]] + [
    ("0.2", f"{name}.json --baseline {name}.json")
    for name in ("bw-baseline", "patterns", "burn-in-check")])
def test_a_result_is_judged_against_a_baseline_as_the_release_judges_it(local, tmp_path, name,
                                                                        line):
    for path in (STORED / name).glob("*.json"):
        (tmp_path / path.name).symlink_to(path)
    assert_kept(name, line, compare_reports(released(name), local, tmp_path, line))


@pytest.mark.once
def test_keys_that_no_stored_result_has_are_kept_too(local, tmp_path):
    """The hosts of the stored runs lacked the hardware or the limits to have them."""
    document = read(FIRST / "cluster-node.json")
    document["cluster"]["warnings"] = ["several ranks have the host name n2"]
    result = document["results"][-1]
    result["settings"].update(on_demand=True, receiver_rest_ns=2000, traffic_class=10)
    for end in result["client"], result["server"], document["nodes"][0]["rails"][0]["setup"]:
        end.update(cpu_quota=1.5, locked_memory_bytes=65536)
        end["devices"][0].update(firmware="28.39.1002", pcie="32.0 GT/s x16")
    result["server"]["devices"][0]["counters"].update(errors=3, by_name={"symbol_error": 3})
    document["results"].append({"test": "lat", "provider": "net", "op": "send", "status": "error",
                                "reason": "it crashed", "optional": True})
    (tmp_path / "rare.json").write_text(json.dumps(document))
    assert_kept("0.1", "rare.json", compare_reports(released("0.1"), local, tmp_path, "rare.json"))


FIGURES = {
    "bw.json": "client.cpu_percent server.cpu_percent iterations bytes_per_s lost "
               "messages_per_s link_share forward.bytes_per_s worst_interval.bytes_per_s",
    "lat.json": "iterations latency_us.min latency_us.mean latency_us.p99 latency_us.max",
    "lat-repeats.json": "repeats.spread"}


@pytest.mark.once
@pytest.mark.parametrize("name, figure", [(name, figure) for name, figures in FIGURES.items()
                                          for figure in figures.split()])
def test_a_figure_that_is_null_or_left_out_is_never_shown_as_0(local, tmp_path, name, figure):
    document, runs = read(FIRST / name), {}
    *parents, key = figure.split(".")
    parent = functools.reduce(dict.get, parents, document["results"][0])
    for case, value in dict(known=parent[key] or 7, zero=0, null=None, absent=None).items():
        parent[key] = value
        if case == "absent":
            del parent[key]
        (tmp_path / case).mkdir()
        (tmp_path / case / name).write_text(json.dumps(document))
        runs[case] = TODAY.report(local, tmp_path / case, name)

    def zeros(case, extension):
        text = (tmp_path / case / f"today.{extension}").read_text()
        return len(re.findall(r"(?<![\w.])0(?:\.0+)?(?![\w.])",
                              Page(text).text if extension == "html" else text))

    def with_more_zeros(case):
        return [each for each in EXTENSIONS if zeros(case, each) > zeros("known", each)]

    ended = {case: run.wait().status for case, run in runs.items()}
    assert with_more_zeros("zero")
    for case in "null", "absent":  # a file may also be refused, by the figure's name
        assert key in runs[case].err if ended[case] == 2 else not with_more_zeros(case), case


@pytest.mark.once
def test_the_comparison_notices_any_value_that_is_dropped_or_altered():
    def members(value):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            if isinstance(value[key], (dict, list)):
                yield from members(value[key])

    others = {bool: lambda flag: not flag, int: lambda count: count + 1, str: "{}x".format,
              float: lambda figure: figure * 1.000001 or 1e-9, type(None): lambda _: 0}
    stored = read(FIRST / "cluster-absent.json")
    changed = copy.deepcopy(stored)
    for parent, key in members(changed):
        value = parent[key]
        parent[key] = others.get(type(value), lambda _: None)(value)
        assert any(differences(stored, changed)), key
        parent[key] = value
        if isinstance(parent, dict):
            del parent[key]
            assert any(differences(stored, changed)), key
            parent[key] = value
    assert not any(differences(stored, changed))


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    """Enough for any stored run. No test changes them, so all their links stay sound."""
    network = Network()
    yield Fleet(network, tmp_path_factory.mktemp("fleet"), 6, rails=2).hosts
    network.close()


def run_again(hosts, folder, path, options, keeps=(), without=None):
    """The stored run's tests, but for the section `without`, on hosts with the same names."""
    stored = read(path)
    sections = re.split(r"(?m)^(?=\[)", "\n".join(stored["acceptance"]["lines"]))
    (folder / "fleet.ini").write_text(
        "".join(text for text in sections if not text.startswith(f"[{without}]")))
    (folder / "topology.conf").write_text(FILES["topology.conf"])
    given = dict(zip(stored["command"][3::2], stored["command"][4::2]))
    kept = " ".join(f"{name} {value}" for name, value in given.items() if name in (
        "--rendezvous", "-d", "--expect-devices", "--outlier-latency", "--outlier-bandwidth",
        "--rate", "--min-bandwidth", "--topology", *keeps))
    ranks = hosts[:len(stored["nodes"])]
    leader = start_job(TODAY, ranks, folder, f"cluster fleet.ini {kept} {options} --format json")
    for host in ranks:  # so that none is left to join the next test's job
        host.processes[-1].wait()
    return stored, leader


@pytest.mark.once
@each([path for path in in_turns(CLUSTERS, 0)
       if path.stem not in ("cluster-baseline", "cluster-contention")])
def test_a_retest_carries_over_the_good_pairs_and_clears_each_suspect(hosts, tmp_path, path):
    stored, run = run_again(hosts, tmp_path, path, f"--retest {path}")
    document = run.expect(0).document
    assert [(repair["kind"], repair["hosts"], repair["state"])
            for repair in document.get("repairs", [])] == [
        (suspect["kind"], suspect["hosts"], "fixed") for suspect in stored["suspects"]]
    suspects = {(suspect.get("rail", 0), node) for suspect in stored["suspects"]
                if suspect["kind"] != "link" for node in suspect["nodes"]}
    rows = {tuple(row[:3]): row[3:] for row in document["pairs"]}
    for rail, a, b, status, *figures in stored["pairs"]:
        if status in ("ok", "inherited") and not suspects & {(rail, a), (rail, b)}:
            assert rows[rail, a, b] == ["inherited", *figures]
        else:
            assert rows[rail, a, b][0] in ("ok", "crowded", "recovered")


@pytest.mark.once
def test_a_retest_is_held_to_the_stored_run_s_baseline(hosts, tmp_path):
    path = FIRST / "cluster-baseline.json"
    _, run = run_again(hosts, tmp_path, path, f"--retest {path}")
    started = read(FIRST / "cluster-healthy.json")["started"]
    assert f"--baseline with the run of {started[:10]}" in run.expect(2).err


@pytest.mark.once
def test_a_retest_cannot_clear_the_stored_run_s_contention(hosts, tmp_path):
    path = STORED / "0.2" / "cluster-contention.json"
    _, run = run_again(hosts, tmp_path, path, f"--retest {path}")
    assert "did not meet max-oversubscription" in run.expect(3).err


def baseline_rates(stored, rail, sender, receiver):
    """A pair's stored bandwidth, or if it was crowded, the worse of its ends' medians."""
    row = [rail, *sorted([sender, receiver]), "crowded"]
    if row in [each[:4] for each in stored["pairs"]]:
        medians = [node["rails"][rail]["medians"] for node in stored["nodes"]]
        return [min(medians[sender][-2], medians[receiver][-1])]
    return pair_figures(stored, rail, sender, receiver, "bw")


@pytest.mark.once
@each(in_turns(CLUSTERS, 1))
def test_a_slower_run_is_held_to_the_baseline_s_figure_for_each_pair(hosts, tmp_path, path):
    """It is paced at half the rate of the stored run's best pair. Real latency falls on either
    side of the stored figures by chance, so the next test simulates that."""
    best = max(figure or 0 for row in read(path)["pairs"] for figure in row[5:])
    options = f"--baseline {path} --rate {best // 2:.0f}B/s --outlier-bandwidth 0%"
    stored, run = run_again(hosts, tmp_path, path, options, keeps=["--pairs", "--seed"],
                            without="ping")
    document = run.expect(1).document
    assert document["cluster"]["baseline_started"] == stored["started"]
    rows, compared = {tuple(row[:3]): row[3] for row in document["pairs"]}, 0
    for row in stored["pairs"]:
        if max(figure or 0 for figure in row[5:]) > 0.7 * best:
            assert rows[tuple(row[:3])] == "bad", statuses(document)
    domains = [rail.get("domain") for rail in document["rails"]]
    for result in document["results"]:
        rail = domains.index(result.get("domain"))
        for check in result["checks"] if "nodes" in result else []:
            figures = baseline_rates(stored, rail, *result["nodes"])
            if check["name"] == "baseline" and figures:
                assert [check["baseline"]] == pytest.approx(figures, rel=1e-5)
                compared += 1
    # A fault that is not located has no results, but tells its worst figure, to four digits.
    for domain, sender, receiver, mbits in re.findall(
            r"tcp on (eth\d).*? worst was .*? from n(\d) to n(\d) .*? baseline's (\S+) Mbit",
            run.err):
        rail = domains.index(domain) if len(domains) > 1 else 0
        figures = baseline_rates(stored, rail, int(sender) - 1, int(receiver) - 1)
        if figures:
            assert [float(mbits) * MBIT] == pytest.approx(figures, rel=1e-3)
            compared += 1
    assert compared, run.err


@pytest.mark.once
@each(sorted(STORED.glob("*/cluster-healthy.json")))
def test_a_slower_run_is_held_to_the_baseline_s_latency_for_each_pair(tmp_path, path):
    stored = read(path)
    fleet = SimulatedFleet(tmp_path, len(stored["nodes"]))
    fleet.fault(f"late=1000 host=n[1-{len(stored['nodes'])}]")
    (tmp_path / "old.json").write_text(path.read_text())
    document = fleet.measure("--baseline old.json --outlier-latency 1000", status=1,
                             ping="test=lat size=8 iterations=20")
    held_to = {tuple(sorted(result["nodes"])): check["baseline"]
               for result in document["results"] if "nodes" in result
               for check in result["checks"] if check["name"] == "baseline"}
    assert set(statuses(document).values()) == {"bad"}
    assert len(held_to) >= 3  # only a pair that was retested has a result
    for pair, latency in held_to.items():
        assert [latency] == pytest.approx(pair_figures(stored, 0, *pair, "lat"), rel=1e-5)


@pytest.mark.once
@pytest.mark.parametrize("noise, seed", [("1%", 129), ("10%", 27)])
def test_the_pair_that_two_suspects_leave_is_bad_if_it_stays_slow(tmp_path, noise, seed):
    """The stored run's slow node makes a few flows look good. With the first seed, the pair's own
    retest leads to the second suspect. With the other, the few good flows are so uneven that the
    noise looks as wide as the fault."""
    fleet = SimulatedFleet(tmp_path, 4, fabric=f"leaf=4 link=61Mbit/s noise={noise} seed={seed}")
    (tmp_path / "old.json").write_text((STORED / "0.2" / "cluster-node.json").read_text())
    document = fleet.measure("--baseline old.json --outlier-bandwidth 0%", status=1,
                             stream="test=bw size=16k iterations=8 window=4 warmup=2")
    assert set(statuses(document).values()) == {"bad"}


@pytest.mark.once
@each(PATTERNS)
def test_a_retest_runs_each_pattern_again_and_clears_each_suspect(hosts, tmp_path, path):
    stored, run = run_again(hosts, tmp_path, path, f"--retest {path}")
    document = run.expect(0).document
    assert [(repair["kind"], *repair["hosts"], repair["state"])
            for repair in document.get("repairs", [])] == [
        (*suspect, "fixed") for suspect in blamed(stored)]
    assert {(each["section"], each["status"]) for each in document["results"]} == {
        (each["section"], "ok") for each in stored["results"]}


@pytest.mark.once
def test_a_slower_pattern_is_held_to_the_baseline_s_total(hosts, tmp_path):
    path = STORED / "0.2" / "patterns.json"
    stored, run = run_again(hosts, tmp_path, path, f"--baseline {path} --rate 10Mbit/s")
    assert [(check["baseline"], check["verdict"]) for result in run.expect(1).results
            for check in result["checks"] if check["name"] == "baseline" and result["test"] == "bw"
            ] == [(pytest.approx(result["total_bytes_per_s"]), "fail")
                  for result in stored["results"] if result["test"] == "bw"]


def plan_of(document):
    """What an acceptance file decides."""
    keys = "section test provider endpoint op size direction iterations status".split()
    return [{**{key: result[key] for key in keys},
             "settings": {key: result["settings"][key] for key in ("wait", "verify", "window")},
             "limits": sorted([check["name"], check["limit"]] for check in result["checks"])}
            for result in document["results"]]


SPELLINGS = sorted(STORED.glob("*/acceptance/*.ini"))


@pytest.mark.once
@each({path.read_bytes(): path for path in SPELLINGS}.values())  # releases may have stored the same
def test_an_acceptance_file_in_any_spelling_runs_the_tests_of_the_plain_one(local, path):
    plan = plan_of(local.measure("check", path).document)
    for same in [other for other in SPELLINGS if other.read_bytes() == path.read_bytes()]:
        stored = read(same.parents[1] / "check-acceptance.json")
        assert_same(same, "check", differences(plan_of(stored), plan))
