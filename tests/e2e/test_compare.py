"""Providers side by side."""

import signal

import pytest

from harness import wait_until

BRIEF = "compare -D 5ms --warmup 0 --repeat 2"
TO_THE_FAULT = "compare -D 5ms --warmup 20 --repeat 2 -e rdm"  # 20 transfers, however busy the CPU


def rows(run):
    return {(row["provider"], row.get("endpoint")): row for row in run.document["comparison"]}


def test_every_endpoint_type_of_the_named_providers_gets_a_row(local):
    run = local.measure(f"{BRIEF} -p shm,udp")
    found = rows(run)
    assert set(found) == {("shm", "rdm"), ("udp", "dgram"), ("udp;ofi_rxd", "rdm")}
    assert found["shm", "rdm"]["bandwidth"]["size"] == 2**20
    assert found["udp", "dgram"]["bandwidth"]["size"] == 1472
    best = min(row["latency"]["median"] for row in found.values())
    for row in found.values():
        assert row["latency"]["ratio"] == pytest.approx(row["latency"]["median"] / best)
    assert all(result["repeats"]["count"] == 2 for result in run.results)


@pytest.mark.once
def test_a_subnet_as_the_fabric_keeps_every_endpoint_type(local):
    found = rows(local.measure(f"{BRIEF} -S 8 -p udp --fabric 127.0.0.1/32"))
    assert {key: row["fabric"] for key, row in found.items()} == {
        ("udp", "dgram"): "127.0.0.1/32", ("udp;ofi_rxd", "rdm"): "127.0.0.1/32"}


@pytest.mark.once
@pytest.mark.parametrize("fault", ["crash", "hang"])
@pytest.mark.parametrize("named, status", [("", 0), ("-p strict,shm", 3)])
def test_a_broken_provider_costs_only_its_row_unless_named(local, strict, fault, named, status):
    env = {**strict, "FI_PROVIDER": "strict,shm", "FI_STRICT_FAULT": f"{fault}:20"}
    found = rows(local.measure(f"{TO_THE_FAULT} --timeout 1 {named}", env=env, status=status))
    assert found["shm", "rdm"]["bandwidth"]["standing"] == "best"
    assert found["strict", "rdm"]["reason"] and "latency" not in found["strict", "rdm"]


@pytest.mark.once
def test_a_provider_cannot_win_on_latency_by_carrying_a_smaller_message(local):
    found = rows(local.measure(f"{BRIEF} -S 64k", env={"FI_PROVIDER": "shm,udp"}))
    assert "at most 1472 B" in found["udp", "dgram"]["reason"]
    assert {row["latency"]["size"] for row in found.values() if "latency" in row} == {65536}


def test_a_provider_that_was_named_and_is_missing_says_why(local):
    run = local.start(f"{BRIEF} -p shm,verbs").expect(3)
    assert "not measured: provider verbs is not available" in run.out and "best" in run.out


@pytest.mark.once
def test_a_provider_that_worked_in_the_baseline_must_still_work(local, strict, tmp_path):
    env, old = {**strict, "FI_PROVIDER": "strict,shm"}, tmp_path / "old.json"
    local.measure(f"{TO_THE_FAULT} -o {old}", env=env)
    run = local.measure(f"{TO_THE_FAULT} --baseline {old} --tolerance 100%",
                        env={**env, "FI_STRICT_FAULT": "crash:20"}, status=3)
    assert run.document["verdict"] != "pass"


def test_with_nothing_measured_the_status_is_3(local, strict):
    env = {**strict, "FI_PROVIDER": "strict", "FI_STRICT_FAULT": "crash:1"}
    assert local.measure(BRIEF, env=env, status=3).document["verdict"] == "incomplete"
    assert "127.0.0.1" in local.measure(f"{BRIEF} --timeout 0.2 127.0.0.1", status=3).err


def test_only_what_both_ends_have_is_compared(pair):
    client, server = pair
    server.serve(env={"FI_PROVIDER": "udp"})
    assert set(rows(client.measure(f"{BRIEF} -e dgram", server.address))) == {("udp", "dgram")}


def test_an_interrupted_comparison_keeps_its_rounds_and_does_not_pass(local):
    run = local.start("compare -p udp -e dgram --wait block -D 20ms --warmup 0 --repeat 1000 "
                      "--format json")
    wait_until(lambda: local.counters("lo")["rx"]["bytes"] > 20e6, "it has measured bandwidth")
    run.signal(signal.SIGINT)
    assert run.expect(128 + signal.SIGINT).document["verdict"] == "incomplete"
    assert any(min(each["repeats"]["values"]) > 0 for each in run.results if "repeats" in each)
