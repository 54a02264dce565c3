"""Every operation on every path, and proof that --verify and the error paths can fire."""

import re

import pytest

OPS = ["send", "tagged", "write", "writedata", "read", "fadd", "cswap"]
ATOMICS = ["fadd", "cswap"]
CELLS = ([(provider, "rdm", op) for provider in ("shm", "tcp", "udp", "strict") for op in OPS]
         + [("tcp", "msg", op) for op in ("send", "write", "writedata", "read")]
         + [("udp", "dgram", "send"), ("strict", "dgram", "send")])


def sizes(op, others):
    return "" if op in ATOMICS else f"-S {others}"


@pytest.mark.parametrize("test", ["lat", "bw"])
@pytest.mark.parametrize("provider, endpoint, op", CELLS)
def test_operation_runs_verified(local, strict, test, provider, endpoint, op):
    sweeps = {150: "1,9,1000,32k..512k"}
    if (provider, endpoint) == ("udp", "rdm") and op not in ATOMICS:
        sweeps = {150: "1,9,1000,4k", 3: "32k..512k"}  # rxd cuts 512 KiB into hundreds of datagrams
    for count, sweep in sweeps.items():
        run = local.measure(f"{test} -p {provider} -e {endpoint} --op {op} -c -I {count} "
                            f"--warmup 3 {sizes(op, sweep)}", env=strict)
        assert {(result["op"], result["iterations"], result["corrupt"])
                for result in run.results} == {(op, count, 0)}


@pytest.mark.parametrize("test", ["lat", "bw"])
@pytest.mark.parametrize("op", OPS)
def test_tuned_loops_meet_a_strict_provider_s_demands(local, strict, test, op):
    run = local.measure(f"{test} -p strict --op {op} -D 30ms {sizes(op, '0,8,4k')}", env=strict)
    assert all(result["messages_per_s"] > 0 for result in run.results)


@pytest.mark.parametrize("arguments", [
    "bw -b --op send", "bw -b --op write -c", "bw -b --op fadd -c", "bw --reverse --op read -c",
    "bw --lanes 3 --op writedata -c", "lat --op write --poll-memory -c", "bw -b -e dgram -c",
    "bw --batch 2 --signal-every 2", "bw --footprint 1M --op write"])
def test_shapes_meet_a_strict_provider_s_demands(local, strict, arguments):
    result = local.measure(f"{arguments} -p strict -I 100 -S 8", env=strict).result
    assert result["iterations"] == 100 * result["lanes"] * (2 if " -b " in arguments else 1)


@pytest.mark.idle
def test_fetching_operations_report_the_whole_round_trip(local):
    result = local.measure("lat -p tcp --op read -S 8 -I 2000").result
    assert result["latency_us"]["mean"] * 2000 / 1e6 == pytest.approx(result["seconds"], rel=0.001)


def test_polling_memory_is_labelled(local):
    line = "lat -p tcp -e msg --op write -S 1,4k -I 600 --poll-memory"
    assert all(result["settings"]["poll_memory"] for result in local.measure(line).results)
    assert "polling the last byte" in local.run(line).out


def faulty(strict, fault, least=100):
    return {**strict, "FI_STRICT_FAULT": fault, "FI_STRICT_FAULT_MIN_SIZE": str(least),
            "FI_STRICT_FAULT_OFFSET": "77"}


@pytest.mark.quick
@pytest.mark.parametrize("test", ["lat", "bw"])
@pytest.mark.parametrize("path", ["--op send", "--op write", "--op read", "-e dgram"])
def test_corruption_names_the_message_and_the_byte(local, strict, test, path):
    run = local.measure(f"{test} -p strict {path} -c -S 200 -I 20 --warmup 0", status=4,
                        env=faulty(strict, "corrupt:5"))
    assert re.search(r"(message|read) 5, byte 77 ", run.err), run
    assert (run.document["verdict"], run.result["status"], run.result["corrupt"]) == (
        "fail", "failed", 1)


@pytest.mark.parametrize("test", ["lat", "bw"])
@pytest.mark.parametrize("op", ["send", "tagged", "write", "writedata", "read"])
@pytest.mark.parametrize("fault", ["stale", "shift"])
def test_a_stale_or_shifted_buffer_is_caught(local, strict, test, op, fault):
    local.measure(f"{test} -p strict --op {op} -c -S 200 -I 20 --warmup 0", status=4,
                  env=faulty(strict, f"{fault}:20"))


def test_without_verify_the_same_fault_goes_unseen(local, strict):
    run = local.measure("bw -p strict -S 200 -I 20", env=faulty(strict, "corrupt:5"))
    assert "corrupt" not in run.result


def test_messages_that_overtake_each_other_are_not_corruption(local, strict):
    run = local.measure("bw -p strict -c -S 1,200 -I 500", env={**strict, "FI_STRICT_REORDER": "1"})
    assert [result["corrupt"] for result in run.results] == [0, 0]


@pytest.mark.parametrize("op", ATOMICS)
def test_a_wrong_fetched_value_is_caught(local, strict, op):
    run = local.measure(f"bw -p strict --op {op} -c -I 50 --warmup 0", status=4,
                        env=faulty(strict, "corrupt:30", least=8))
    assert "fetched" in run.err


@pytest.mark.parametrize("op", ATOMICS)
@pytest.mark.parametrize("fault", ["atomic-operand", "corrupt:2"])
def test_wrong_atomics_warn_and_under_verify_fail(local, strict, op, fault):
    line, env = f"lat -p strict --op {op} -I 10", faulty(strict, fault, least=8)
    assert "atomics give wrong results" in local.measure(line, env=env).result["warnings"][0]
    assert "atomics give wrong results" in local.measure(line, "-c", env=env, status=4).err


@pytest.mark.parametrize("test", ["lat", "bw"])
@pytest.mark.parametrize("fault, words", [
    ("fail", "Input/output error"), ("drop", "no progress"), ("hang", "no progress"),
    ("crash", "crashed (Segmentation fault)")])
def test_a_misbehaving_provider_costs_only_the_current_row(local, strict, test, fault, words):
    run = local.measure(f"{test} -p strict -S 8,200,400 -I 20 --warmup 0 --timeout 1", status=3,
                        env={**faulty(strict, f"{fault}:7"), "ASAN_OPTIONS": "handle_segv=0"})
    first, second = run.results
    assert (first["status"], second["status"], second["left_out"]) == ("ok", "error", [400])
    assert words in second["reason"] and run.document["verdict"] == "incomplete"


def test_a_write_that_never_arrives_is_not_counted(local, strict):
    run = local.measure("bw -p strict --op write -S 200 -I 20 --warmup 0 --timeout 1", status=3,
                        env=faulty(strict, "drop:20"))
    assert run.result["iterations"] < 20


@pytest.mark.idle
@pytest.mark.parametrize("test", ["lat", "bw"])
def test_dropped_datagrams_are_counted_exactly(local, strict, test):
    run = local.measure(f"{test} -p strict -e dgram -S 200 -I 100 --warmup 0 -c",
                        env=faulty(strict, "drop:%10"))
    # Of 90 answers to the pings that arrived, 9 more are dropped.
    assert (run.result["iterations"], run.result["lost"]) == (100, 19 if test == "lat" else 10)
