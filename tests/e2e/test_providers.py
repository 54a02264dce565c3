"""What the provider table decides: the fabric, how a write is timed, and what is let go of."""

import re

import pytest

from fleet import NO_OUTLIERS, Fleet

SHORT = "-I 10 --warmup 0"


def test_the_result_names_the_client_s_fabric(pair):
    client, server = pair
    server.serve()
    assert client.measure(f"lat -p tcp -S 8 {SHORT} 10.0.1.2").result["fabric"] == "10.0.1.0/24"


def test_a_named_fabric_is_used_or_refused(network, pair):
    client, server = pair
    network.link(client, server, "eth1")
    server.serve()
    result = client.measure(f"lat -p tcp -S 8 {SHORT} --fabric 10.0.2.0/24 10.0.1.2").result
    assert (result["client"]["domain"], result["server"]["domain"]) == ("eth1", "eth1")
    refused = client.measure("lat -p tcp -S 8 --fabric efa 10.0.1.2", status=3).result
    assert "tcp has no fabric 'efa'" in refused["reason"]


@pytest.mark.parametrize("line, method", [
    ("lat", "cq_data"), ("lat --poll-memory", "poll_memory"), ("lat --await-delivery", "delivery"),
    ("bw", "delivery")])
def test_a_write_s_result_names_its_method(local, line, method):
    result = local.measure(f"{line} -p shm --op write -S 8 {SHORT}").result
    assert result["settings"]["write_method"] == method


def test_a_write_that_awaits_delivery_goes_one_way_and_counts_whole(local, strict, tmp_path):
    trace = tmp_path / "trace"
    result = local.measure(f"lat -p strict --op write --await-delivery -S 4k {SHORT}",
                           env={**strict, "FI_STRICT_TRACE": str(trace)}).result
    writes = [line for line in trace.read_text().splitlines() if line.startswith("write")]
    assert writes == ["write,4096,delivery-complete"] * 10
    # Each is timed from the end of the one before, so together they take all of the time.
    assert 10 * result["latency_us"]["mean"] == pytest.approx(result["seconds"] * 1e6, rel=0.01)
    assert result["messages_per_s"] == pytest.approx(10 / result["seconds"], rel=0.01)


def test_the_target_checks_each_write_that_awaits_delivery(local, strict):
    fault = {"FI_STRICT_FAULT": "corrupt:7", "FI_STRICT_FAULT_MIN_SIZE": "4096"}
    line = f"lat -p strict --op write --await-delivery -c -S 4k {SHORT}"
    assert local.measure(line, env=strict).result["corrupt"] == 0
    broken = local.measure(line, env={**strict, **fault}, status=4).result
    assert "in message 7, byte 4095" in broken["reason"]


@pytest.mark.once
@pytest.mark.parametrize("line", ["--op read", "--op write --poll-memory"])
def test_awaiting_delivery_is_for_a_plain_write(local, line):
    assert "--await-delivery" in local.run(f"lat --await-delivery {line}").expect(2).err


def test_a_write_that_asks_for_delivery_is_not_called_injected(local, strict):
    result = local.measure(f"bw -p strict --op write -S 8 {SHORT}", env=strict).result
    assert result["settings"]["inject"] is False


@pytest.mark.once
def test_a_rank_keeps_a_connection_only_to_its_last_partner(network, tmp_path):
    fleet = Fleet(network, tmp_path, 4, options=NO_OUTLIERS)
    job = fleet.start("-p tcp;ofi_rxm", timeout="10s")
    counts = set()
    while job.leader.status is None:
        counts.add(len(re.findall("fabperf-worker", fleet["n2"].sh("ss -Htnp; sleep 0.03"))))
    job.expect(0)
    assert max(counts) == 2  # one for each of the file's tests


def test_a_result_over_rxm_says_whether_it_was_copied(guest):
    def measure(line):
        # Over an adapter that takes this little inline, rxm offers to inject a whole buffer.
        results = guest.sh(f"FI_VERBS_INLINE_SIZE=64 fabperf bw -p verbs {line} {SHORT} "
                           "--timeout 60 --format json").expect().results
        return [(each["settings"].get("copied", False), each["settings"]["inject"])
                for each in results]

    assert measure("-S 128k,129k") == [(True, False), (False, False)]
    assert measure("-S 4k -e msg") == [(False, False)]
    assert measure("-S 8,4k --op writedata") == [(False, True), (False, False)]
    assert measure("-S 4k --op writedata --inject-limit 8k") == [(True, True)]
