"""The rows of the table of checks, in the terminal and on the page."""

import json
import re
import signal

import pytest

from harness import wait_until

pytestmark = pytest.mark.once

BRIEF = "-p tcp -e msg -I 3 --warmup 0 --wait block"


def rows(text, check):
    return [line.split() for line in text.splitlines() if re.match(f".{{8}}  {check}", line)]


@pytest.mark.parametrize("command", ["bw", "check {}/site.ini"])
def test_a_port_s_check_is_shown_once_and_a_figure_s_for_each_size(pair, tmp_path, command):
    client, server = pair
    (tmp_path / "site.ini").write_text("[stream]\ntest = bw\n")
    server.serve()
    run = client.start(f"{command.format(tmp_path)} {BRIEF} -S 8,1k,4k --expect-mtu 1500 "
                       f"--min-rate 0.001msg/s -o {tmp_path}/r.html {server.address}").expect()
    page = (tmp_path / "r.html").read_text()
    assert [(row[0], row[3]) for row in rows(run.out, "expect-mtu")] == [
        ("all", "client"), ("all", "server")]
    assert page.count("<td>expect-mtu on") == 2
    assert len(rows(run.out, "min-rate")) == page.count("<td>min-rate") == 3


def test_a_port_s_check_is_shown_at_its_worst_size(pair, tmp_path):
    client, server = pair
    server.serve()
    document = client.measure(f"bw {BRIEF} -S 8,1k,4k --max-link-errors 0", server.address).document
    for result, errors in zip(document["results"][1:], (9, 2)):
        result["status"] = "failed"
        result["checks"][1].update(measured=errors, verdict="fail")
    (tmp_path / "r.json").write_text(json.dumps({**document, "verdict": "fail"}))
    good, bad = rows(client.run(f"report {tmp_path}/r.json").out, "max-link-errors")
    assert (good[0], good[-1]) == ("all", "pass")
    assert " ".join(bad) == "1 KiB max-link-errors on server eth0 9 0 FAIL the worst of 3 sizes"


def test_a_row_says_that_the_data_was_verified_only_if_it_was(local, tmp_path):
    line = f"bw {BRIEF} -S 8,1k -o {tmp_path}/r.html"
    assert rows(local.start(f"{line} -c").expect().out, "data") == [
        "all data verified intact pass".split()]
    assert "<td>data verified" in (tmp_path / "r.html").read_text()
    assert "verified" not in local.start(line).expect().out + (tmp_path / "r.html").read_text()


def test_one_corrupted_size_fails_the_row_of_all(local, strict):
    run = local.start("bw -p strict -S 8,4k -I 4 --warmup 0 -c", env={
        **strict, "FI_STRICT_FAULT": "corrupt:2", "FI_STRICT_FAULT_MIN_SIZE": "100"}).expect(4)
    assert rows(run.out, "data") == ["4 KiB data verified corrupted FAIL".split()]


def test_intact_is_said_only_of_the_datagrams_that_arrived(local, strict):
    run = local.start("bw -p strict -e dgram -S 200 -I 30 --warmup 0 -c", env={
        **strict, "FI_STRICT_FAULT": "drop:%10", "FI_STRICT_FAULT_MIN_SIZE": "100"}).expect()
    assert " ".join(rows(run.out, "data")[0]).endswith("pass of what arrived; some was lost")


def test_a_comparison_says_once_that_the_data_was_verified(local, tmp_path):
    page = tmp_path / "r.html"
    run = local.start(f"compare -p tcp -e msg -c --repeat 2 -D 5ms --wait block -o {page}")
    assert run.expect().out.count("intact") == page.read_text().count("intact") == 1


def test_a_burn_in_whose_data_was_corrupted_late_calls_none_intact(local, strict, tmp_path):
    (tmp_path / "site.ini").write_text("[a]\ntest=lat\nsize=8,4k\n[b]\ntest=lat\nsize=8\n")
    server = local.serve(env=strict)
    run = local.start(f"check {tmp_path}/site.ini -p strict -c -I 4 --warmup 0 --burn-in 1h "
                      f"-o {tmp_path}/r.html -o {tmp_path}/r.ndjson 127.0.0.1", env=strict)
    log = tmp_path / "r.ndjson"
    wait_until(lambda: log.exists() and re.search('"section": ?"b"', log.read_text()), "a cycle")
    server.end()
    local.serve(env={**strict, "FI_STRICT_FAULT": "corrupt:3", "FI_STRICT_FAULT_MIN_SIZE": "100"})
    wait_until(lambda: "data corrupted" in log.read_text(), "the data is corrupted")
    run.signal(signal.SIGINT)
    text = run.wait().out + (tmp_path / "r.html").read_text()
    assert "data arrived corrupted" in text and "intact" not in text
