"""lat and bw on one host and between two: paths, figures and set-up."""

import os

import pytest

from harness import resident_kib

PATHS = [("shm", "rdm"), ("tcp", "rdm"), ("tcp", "msg"), ("udp", "dgram"), ("udp", "rdm")]


@pytest.mark.quick
@pytest.mark.parametrize("test", ["lat", "bw"])
@pytest.mark.parametrize("provider, endpoint", PATHS)
def test_counts_exactly_what_was_asked_for(local, test, provider, endpoint):
    run = local.measure(f"{test} -p {provider} -e {endpoint} -S 8,1k -I 300 --warmup 10")
    assert run.document["verdict"] == "pass"
    assert [result["size"] for result in run.results] == [8, 1024]
    for result in run.results:
        assert result["provider"].startswith(provider) and result["endpoint"] == endpoint
        assert result["iterations"] == 300
        arrived = (300 - result["lost"]) * (2 if test == "lat" else 1)
        assert result["messages_per_s"] == pytest.approx(arrived / result["seconds"])
        assert result["bytes_per_s"] == pytest.approx(result["messages_per_s"] * result["size"])


@pytest.mark.quick
def test_bare_lat_measures_the_default_sizes_over_shm(local):
    results = local.measure("lat -D 20ms").results
    assert [(result["provider"], result["size"]) for result in results] == [
        ("shm", size) for size in (8, 256, 4096, 65536, 1048576)]


@pytest.mark.idle
def test_latency_is_half_a_round_trip_and_every_one_is_timed(local):
    result = local.measure("lat -p tcp -S 8 -D 0.2").result
    latency = result["latency_us"]
    assert 2 * latency["mean"] * result["iterations"] / 1e6 == pytest.approx(
        result["seconds"], rel=0.001)
    assert latency["min"] <= latency["p50"] <= latency["p99"] <= latency["p99_9"] <= latency["max"]
    ladder = [rung["latency_us"] for rung in result["percentiles"]]
    assert ladder == sorted(ladder) and (ladder[0], ladder[-1]) == (latency["min"], latency["max"])


def test_a_duration_is_kept(local):
    assert local.measure("bw -S 64k -D 0.3").result["seconds"] >= 0.3


@pytest.mark.parametrize("host, address", [("10.0.1.2", "10.0.1.2"), ("fd00:1::2", "fd00:1::2"),
                                           ("[fd00:1::2]", "fd00:1::2")])
@pytest.mark.parametrize("path", ["", "-p tcp -e msg", "-p udp"])
def test_data_follows_the_control_connection(pair, host, address, path):
    client, server = pair
    server.serve()
    result = client.measure(f"bw {path} -S 1k -I 1000", host).result
    assert result["provider"].startswith("udp" if "udp" in path else "tcp")
    assert (result["client"]["host"], result["server"]["host"]) == ("node1", "node2")
    assert result["server"]["devices"][0]["address"] == address
    assert server.counters("eth0")["rx"]["bytes"] > (1000 - result["lost"]) * 1024


def test_a_host_name_is_resolved(local):
    local.serve()
    assert local.measure("lat -S 8 -I 10 localhost").result["server"]["domain"] == "lo"


def test_the_own_peer_listens_on_loopback_only(pair):
    client, _ = pair
    client.start("lat -p tcp -S 8 --forever --interval 50ms").wait_for(" s ")
    addresses = [line.split()[4] for line in client.sh("ss -Hltun").splitlines()]
    assert addresses and all(address.startswith("127.0.0.1:") for address in addresses)


def test_each_end_is_pinned_to_a_cpu_of_its_own(local):
    process = local.start("lat -S 8 --forever --interval 50ms").wait_for(" s ")
    first, second = (os.sched_getaffinity(pid) for pid in process.workers())
    assert len(first) == len(second) == 1 and first != second


def test_cpus_can_be_chosen(local):
    one, other = sorted(os.sched_getaffinity(0))[:2]
    for ours, theirs in (one, other), (other, one):
        result = local.measure(f"lat -S 8 -I 10 --cpu {ours} --peer-cpu {theirs}").result
        assert (result["client"]["cpus"], result["server"]["cpus"]) == ([ours], [theirs])


@pytest.mark.parametrize("test", ["lat", "bw"])
def test_memory_does_not_grow_with_iterations(local, test):
    def private_kib():  # on busy cores, shm's own queue takes seconds to be touched all over
        return sum(resident_kib(pid, "RssAnon") for pid in process.workers())

    process = local.start(f"{test} -S 8 --forever --interval 250ms").wait_for_period(0.1)
    before = private_kib()
    process.wait_for_period(2)
    assert private_kib() - before < 512


def test_small_pages_are_recorded(local):
    result = local.measure("bw -S 1M -I 10 --pages small").result
    assert result["client"]["page_bytes"] == result["server"]["page_bytes"] == os.sysconf(
        "SC_PAGE_SIZE")


def test_buffers_that_the_cpu_copies_keep_away_from_the_start_of_a_page(local, strict):
    def offsets(end):
        return end["send_offset_bytes"], end["receive_offset_bytes"]

    copied = local.measure("bw -p tcp --op write -c -S 1M -I 10 --lanes 2").result
    assert offsets(copied["client"]) == offsets(copied["server"]) == (1024, 3072)
    assert offsets(local.measure("bw -p strict -S 8 -I 10", env=strict).result["client"]) == (0, 0)


def test_only_shm_in_a_libfabric_that_has_it_takes_unified_progress(local, libfabric_version):
    ends = [local.measure(f"lat -p {name} -S 8 -I 2 --warmup 0").result["server"]
            for name in ("shm", "tcp")]
    assert ["unified_progress" in end for end in ends] == [libfabric_version >= (1, 21), False]


@pytest.mark.parametrize("variable", ["", "FI_OFI_RXM_ENABLE_DYN_RBUF=0",
                                      "FI_OFI_RXM_EAGER_LIMIT=16384"])
def test_rxm_sends_eagerly_only_where_both_ends_can(local, libfabric_version, variable):
    local.serve(env=dict([variable.split("=")] if variable else []))
    run = local.measure("lat -p tcp;ofi_rxm -c -S 64k,4M -I 3 --warmup 0 127.0.0.1")
    is_eager = libfabric_version == (1, 17) and not variable
    assert [result["settings"].get("eager_bytes") for result in run.results] == 2 * [
        2 << 20 if is_eager else None]


def test_a_variable_in_which_rxm_s_ends_differ_is_named(local):
    local.serve(env={"FI_OFI_RXM_BUFFER_SIZE": "65536"})
    run = local.measure("lat -p tcp;ofi_rxm -S 8 --timeout 2 127.0.0.1", status=3)
    assert "give both ends the same FI_OFI_RXM_BUFFER_SIZE" in run.err


def test_the_library_and_its_variables_are_recorded(local, libfabric_version):
    end = local.measure("lat -S 8 -I 1", env={"FI_UNIVERSE_SIZE": "33"}).result["server"]
    assert end["libfabric"] == "%d.%d" % libfabric_version
    assert os.path.exists(end["library"])
    assert end["environment"]["FI_UNIVERSE_SIZE"] == "33"


@pytest.mark.once
def test_a_connection_request_that_names_no_provider_is_answered(local):
    """The sockets provider leaves its name out of the entry that comes with a request."""
    assert local.measure("lat -p sockets -e msg -S 8 -I 10").result["iterations"] == 10
