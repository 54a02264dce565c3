"""Results and acceptance files that sites have kept. See docs/releases.md."""

import copy
import functools
import json
import re

import pytest

from fleet import Fleet, statuses
from harness import load_document
from release_figures import pair_figures
from release_outputs import Page, assert_kept, differences, report_differences
from release_runs import start_job
from releases import COMMITS, EXTENSIONS, STORED, TODAY, released

RESULTS = sorted(STORED.glob("*/*.json"))
CLUSTERS = sorted(STORED.glob("*/cluster-*.json"))
FIRST = STORED / "0.1"


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(STORED)))


def read(path):
    return load_document(path.read_text())


def assert_same(path, use, found):
    assert_kept(path.relative_to(STORED).parts[0], f"{path.name} {use}", found)


@pytest.mark.once
def test_every_release_has_stored_its_files():
    for paths in RESULTS, CLUSTERS, [path.parent for path in STORED.glob("*/acceptance/*.ini")]:
        assert {path.parent.name for path in paths} == set(COMMITS)


@each(RESULTS)
def test_a_result_reads_back_whole_with_its_verdict(local, tmp_path, path):
    run, stored = TODAY.report(local, tmp_path, path).wait(), read(path)
    assert run.status in ([0] if stored["verdict"] == "pass" else [1, 3, 4]), run
    assert_same(path, "json", differences(stored, read(tmp_path / "today.json")))
    assert all((tmp_path / f"today.{extension}").stat().st_size for extension in EXTENSIONS)


def compare_reports(release, host, folder, line):
    old, new = (program.report(host, folder, line) for program in (release, TODAY))
    assert old.wait().status != 2, old
    return list(differences(old.status, new.wait().status, "status")) or report_differences(
        folder, release.name, "today")


@pytest.mark.once
@each(RESULTS)
def test_a_report_keeps_all_that_the_release_s_report_gives(local, tmp_path, path):
    assert_same(path, "report", compare_reports(released(path.parent.name), local, tmp_path, path))


@pytest.mark.once
@pytest.mark.parametrize("line", [
    "bw-baseline.json --baseline bw-devices.json", "bw-baseline.json --baseline bw-baseline.json",
    "lat-repeats.json --baseline lat.json --tolerance 0%", "lat.json --baseline lat-repeats.json",
    "compare.json --baseline compare.json", "check.json --baseline check.json"])
def test_a_result_is_judged_against_a_baseline_as_the_release_judges_it(local, tmp_path, line):
    for path in FIRST.glob("*.json"):
        (tmp_path / path.name).symlink_to(path)
    assert_kept("0.1", line, compare_reports(released("0.1"), local, tmp_path, line))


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


def run_again(network, folder, path, options, keeps=()):
    """The stored run's tests on its hosts, whose links are now all sound."""
    stored = read(path)
    (folder / "fleet.ini").write_text("\n".join(stored["acceptance"]["lines"]))
    fleet = Fleet(network, folder, len(stored["nodes"]), len(stored["rails"]))
    given = dict(zip(stored["command"][3::2], stored["command"][4::2]))
    kept = " ".join(f"{name} {value}" for name, value in given.items() if name in (
        "--rendezvous", "-d", "--expect-devices", "--outlier-latency", "--outlier-bandwidth",
        "--rate", "--min-bandwidth", *keeps))
    return stored, start_job(TODAY, fleet.hosts, folder,
                             f"cluster fleet.ini {kept} {options} --format json").wait()


@pytest.mark.once
@each([path for path in CLUSTERS if path.stem != "cluster-baseline"])
def test_a_retest_carries_over_the_good_pairs_and_clears_each_suspect(network, tmp_path, path):
    stored, run = run_again(network, tmp_path, path, f"--retest {path}")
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
def test_a_retest_is_held_to_the_stored_run_s_baseline(network, tmp_path):
    path = FIRST / "cluster-baseline.json"
    _, run = run_again(network, tmp_path, path, f"--retest {path}")
    started = read(FIRST / "cluster-healthy.json")["started"]
    assert f"--baseline with the run of {started[:10]}" in run.expect(2).err


@pytest.mark.once
@each(CLUSTERS)
def test_a_slower_run_is_held_to_the_baseline_s_figure_for_each_pair(network, tmp_path, path):
    """It is paced at half the rate of the stored run's best pair."""
    best = max(figure or 0 for row in read(path)["pairs"] for figure in row[5:])
    options = f"--baseline {path} --rate {best // 2:.0f}B/s --outlier-bandwidth 0%"
    stored, run = run_again(network, tmp_path, path, options, keeps=["--pairs", "--seed"])
    document = run.expect(1).document
    assert document["cluster"]["baseline_started"] == stored["started"]
    rows, compared = {tuple(row[:3]): row[3] for row in document["pairs"]}, 0
    for row in stored["pairs"]:
        if max(figure or 0 for figure in row[5:]) > 0.7 * best:
            assert rows[tuple(row[:3])] == "bad", statuses(document)
    for result in document["results"]:
        rail = [rail.get("domain") for rail in document["rails"]].index(result.get("domain"))
        for check in result["checks"] if "nodes" in result else []:
            figures = pair_figures(stored, rail, *result["nodes"], result["test"])
            if check["name"] == "baseline" and figures:
                assert [check["baseline"]] == pytest.approx(figures, rel=1e-5)
                compared += 1
    assert compared


def plan_of(document):
    """What an acceptance file decides."""
    keys = "section test provider endpoint op size direction iterations status".split()
    return [{**{key: result[key] for key in keys},
             "settings": {key: result["settings"][key] for key in ("wait", "verify", "window")},
             "limits": sorted([check["name"], check["limit"]] for check in result["checks"])}
            for result in document["results"]]


@pytest.mark.once
@each(sorted(STORED.glob("*/acceptance/*.ini")))
def test_an_acceptance_file_in_any_spelling_runs_the_tests_of_the_plain_one(local, path):
    stored = read(path.parents[1] / "check-acceptance.json")
    document = local.measure("check", path).document
    assert_same(path, "check", differences(plan_of(stored), plan_of(document)))
