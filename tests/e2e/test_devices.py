"""The choice of device and CPUs, and the counters, on made-up trees of real machines' adapters."""

import json
import os
import signal
import sys

import pytest

from adapters import (BOND, DGX_PORTS, SHORT, add_bond, driving, rails_of, run_cluster, used,
                      warnings_about)
from conftest import unavailable
from fleet import NO_OUTLIERS, Fleet
from harness import load_document
from sysfs import CPUS, DGX_RAILS, ETHERNET_100, Sysfs, put


def counted_during_a_run(host, folder, line, env, files, counts):
    """The client's counters, when `counts` are written to `files` while the test runs."""
    run = host.start(f"bw {line} -S 8 --forever --interval 20ms --rate 1000msg/s "
                     f"-o {folder}/run.json", env=env).wait_for(" s ")
    for place, values in zip(files, counts):
        put(place, **values)
    run.signal(signal.SIGINT)
    run.expect(130)
    (result,) = load_document((folder / "run.json").read_text())["results"]
    return result["client"]["devices"][0]["counters"]


def test_a_dgx_keeps_its_default_device_and_names_the_faster_ports(local, dgx, strict):
    env = driving(strict, *DGX_PORTS)
    local.serve(env=env)
    result = local.measure(f"bw -p strict {SHORT} {BOND}", env=env).result
    assert used(result) == ["mlx5_bond_0"]
    (warning,) = warnings_about("faster", result)
    assert ", ".join(DGX_RAILS) in warning and "400 Gbit/s" in warning and "-d all" in warning
    chosen = local.measure(f"bw -p strict -d mlx5_bond_0 {SHORT} {BOND}", env=env).result
    assert not warnings_about("faster", chosen)


@pytest.mark.once
def test_ports_that_are_no_faster_or_are_down_raise_no_warning(local, tmp_path, strict):
    tree = Sysfs(local, tmp_path)
    tree.add_port("mlx5_0", ETHERNET_100)
    tree.add_port("mlx5_1", ETHERNET_100)
    tree.add_port("mlx5_2", state="1: DOWN")
    run = local.measure(f"bw -p strict {SHORT}", env=driving(strict, "mlx5_0", "mlx5_1"))
    assert used(run.result) == ["mlx5_0"] and not warnings_about("faster", run.result)


@pytest.mark.once
def test_the_heading_gives_the_facts_of_like_ports_once(local, dgx, strict):
    run = local.run(f"bw -p strict -d all --threads 1 {SHORT}", env=driving(strict, *DGX_PORTS))
    assert f"{' + '.join(DGX_RAILS)} (each port 1, InfiniBand, 400 Gbit/s) + mlx5_bond_0 (port 1," \
        in run.expect().out


@pytest.mark.once
@pytest.mark.parametrize("device, node", [("mlx5_5", 0), ("mlx5_6", 1)])
def test_a_dgx_s_rail_is_polled_from_its_own_socket(local, dgx, strict, device, node):
    run = local.measure(f"lat -p strict -d {device} {SHORT}", env=driving(strict, *DGX_PORTS))
    assert run.result["server"]["cpus"] == [CPUS[node]]  # the server chooses first


@pytest.mark.once
@pytest.mark.parametrize("rate, link_layer, nominal, data", [
    ("40 Gb/sec (4X QDR)", "InfiniBand", 40, 32),
    ("56 Gb/sec (4X FDR)", "InfiniBand", 56, 54.545),
    ("40 Gb/sec (4X FDR10)", "InfiniBand", 40, 40),
    ("100 Gb/sec (4X EDR)", "InfiniBand", 100, 100),
    ("40 Gb/sec (4X QDR)", "Ethernet", 40, 40)])
def test_a_share_is_of_the_data_rate(local, tmp_path, strict, rate, link_layer, nominal, data):
    Sysfs(local, tmp_path).add_port("mlx4_0", rate, link_layer)
    result = local.measure(f"bw -p strict {SHORT} --expect-link-rate {nominal}Gbit/s "
                           "--min-bandwidth 90%", env=driving(strict, "mlx4_0"), status=1).result
    share, expected_rate, _ = result["checks"]
    assert result["client"]["devices"][0]["link_bytes_per_s"] == nominal * 1e9 / 8
    assert expected_rate["verdict"] == "pass"
    assert share["measured"] == pytest.approx(result["bytes_per_s"] / (data * 1e9 / 8), rel=1e-4)


# TUNSETIFF, TUNSETLINK and TUNSETPERSIST: an interface of InfiniBand's hardware type.
MAKE_IB0 = """
import fcntl, os, struct
tun = os.open("/dev/net/tun", os.O_RDWR)
fcntl.ioctl(tun, 0x400454ca, struct.pack("16sH22x", b"ib0", 1))
fcntl.ioctl(tun, 0x400454cd, 32)
fcntl.ioctl(tun, 0x400454cb, 1)
"""


def test_an_ipoib_interface_has_the_data_rate_of_its_port(local, tmp_path):
    if not os.access("/dev/net/tun", os.W_OK):
        unavailable("/dev/net/tun cannot be opened")
    local.spawn(sys.executable, "-c", MAKE_IB0).expect()
    net = Sysfs(local, tmp_path).root / "net" / "ib0"
    put(net, dev_port=1)
    put(net / "device/infiniband/mlx4_0/ports/2", rate="40 Gb/sec (4X QDR)")
    (device,) = [device for device in json.loads(local.measure("info -p shm").out)["devices"]
                 if device["name"] == "ib0"]
    assert (device["link_layer"], device["data_bytes_per_s"]) == ("IPoIB", 32e9 / 8)


# For each driver: what its two folders count during a run, and the sums that this comes to.
COUNTERS = {
    "mlx5": ({"port_xmit_data": 10, "symbol_error": 1},
             {"out_of_buffer": 2, "out_of_sequence": 1, "implied_nak_seq_err": 2,
              "duplicate_request": 4, "req_cqe_error": 2, "resp_cqe_error": 128,
              "resp_cqe_flush_error": 128},
             {"bytes_sent": 40, "errors": 3, "retransmits": 7, "congestion": 2}),
    "bnxt_re": ({"port_xmit_data": 25},
                {"tx_bytes": 100, "rx_bytes": 7, "rx_roce_errors": 1, "max_retry_exceeded": 2,
                 "to_retransmits": 1, "seq_err_naks_rcvd": 2, "rnr_naks_rcvd": 4,
                 "oos_drop_count": 8, "rx_roce_discards": 1, "rx_out_of_buffer": 2},
                {"bytes_sent": 100, "bytes_received": 7, "errors": 3, "retransmits": 15,
                 "congestion": 3}),
    "efa": ({},
            {"tx_bytes": 9, "rx_drops": 1, "rdma_write_wr_err": 2, "retrans_pkts": 1,
             "retrans_timeout_events": 2, "unresponsive_remote_events": 4,
             "impaired_remote_conn_events": 1},
            {"bytes_sent": 9, "errors": 3, "retransmits": 7, "congestion": 1}),
    "ionic": ({"symbol_error": 8},
              {"tx_rdma_ucast_bytes": 100, "rx_rdma_ucast_bytes": 7, "req_tx_retry_excd_err": 1,
               "tx_rdma_retx_pkts": 1, "tx_rdma_ack_timeout": 2, "req_rx_pkt_seq_err": 4,
               "rx_rdma_cnp_pkts": 3},
              {"bytes_sent": 100, "bytes_received": 7, "errors": 9, "retransmits": 7,
               "congestion": 3}),
    "irdma": ({},
              {"ip4OutOctets": 100, "ip6OutOctets": 20, "ip4InPkts": 1, "ip6InPkts": 2,
               "InProtoErrors": 1, "RetransSegs": 5, "cnpSent": 1, "cnpHandled": 2,
               "RxECNMrkd": 4, "ip4InDiscards": 8},
              {"bytes_sent": 120, "packets_received": 3, "errors": 1, "retransmits": 5,
               "congestion": 15}),
}


@pytest.mark.once
@pytest.mark.parametrize("driver", COUNTERS)
def test_a_driver_s_counters_are_summed_by_kind(local, tmp_path, strict, driver):
    *counts, sums = COUNTERS[driver]
    tree = Sysfs(local, tmp_path)
    tree.add_port("nic0")
    folders = [tree.port("nic0") / name for name in ("counters", "hw_counters")]
    put(folders[0], port_rcv_data="N/A (no PMA)")
    for folder, values in zip(folders, counts):
        put(folder, **dict.fromkeys(values, 0))
    counters = counted_during_a_run(local, tmp_path, "-p strict", driving(strict, "nic0"),
                                    folders, counts)
    assert counters.pop("since_boot") == counters.pop("by_name")  # each began at 0
    assert counters == sums


@pytest.mark.once
def test_a_thread_that_polls_far_from_its_adapter_gets_a_warning(local, dgx, strict):
    """The kernel's list is long where the sockets' CPUs alternate, and the near one comes last."""
    near = ",".join(map(str, [*range(1000, 1200, 2), CPUS[0]]))
    put(dgx.root / "infiniband/mlx5_0/device", local_cpulist=near)
    result = local.measure(f"lat -p strict -d mlx5_0 {SHORT}", env=driving(strict, "mlx5_0")).result
    assert (result["server"]["cpus"], result["client"]["cpus"]) == ([CPUS[0]], [CPUS[1]])
    (warning,) = warnings_about("far CPU", result)
    assert warning.startswith("mlx5_0 at the client")


@pytest.mark.once
def test_nodes_that_poll_from_afar_are_listed_even_if_most_do(network, tmp_path):
    fleet = Fleet(network, tmp_path, 3, options=NO_OUTLIERS)
    for host in fleet.hosts:
        tree = Sysfs(host, tmp_path)
        tree.add_interface("eth0", "0000:10:01.0")
        put(tree.netdev("eth0") / "device", local_cpulist="0-8191" if host.name == "n1" else "8000")
    (departure,) = [line for line in fleet.measure()["rails"][0]["departures"] if "CPU" in line]
    assert departure.startswith("n[2-3]: eth0 was polled from a far CPU") and "8000" in departure


def missing(run):
    return {row["provider"]: row["reason"] for row in json.loads(run.out)["missing"]}


@pytest.fixture
def cxi(strict):
    return {**strict, "FI_STRICT_MODE": "cxi", "SLINGSHOT_VNIS": "10,5",
            "SLINGSHOT_SVC_IDS": "2,2,2,2", "SLINGSHOT_DEVICES": "cxi0,cxi1,cxi2,cxi3"}


@pytest.fixture
def slingshot(local, tmp_path):
    add_bond(local)
    return Sysfs(local, tmp_path).add_slingshot()


@pytest.mark.once
@pytest.mark.parametrize("name, device, node", [("cxi1", "cxi1", 0), ("hsn2", "cxi2", 1)])
def test_a_slingshot_nic_has_a_rate_and_near_cpus(local, slingshot, cxi, name, device, node):
    result = local.measure(f"bw -d {name} {SHORT} --expect-link-rate 200Gbit/s", env=cxi).result
    assert (result["provider"], used(result)) == ("cxi", [device])
    assert result["server"]["cpus"] == [CPUS[node]]


def test_a_slingshot_nic_s_counters_are_summed_by_kind(local, slingshot, cxi, tmp_path):
    counts = {"hni_pkts_sent_by_tc_0": 1, "hni_pkts_sent_by_tc_7": 2, "hni_pcs_uncorrected_cw": 4,
              "pct_retry_srb_requests": 5}
    put(slingshot.telemetry("cxi3"), **dict.fromkeys(counts, "0@1700000000.1"))
    counters = counted_during_a_run(
        local, tmp_path, "-d cxi3", cxi, [slingshot.telemetry("cxi3")],
        [{name: f"{count}@1700000009.2" for name, count in counts.items()}])
    assert (counters["packets_sent"], counters["errors"], counters["retransmits"]) == (3, 4, 5)
    assert counters["bytes_sent"] > 0


def test_a_slingshot_nic_that_is_down_is_no_rail_and_is_explained(local, slingshot, cxi):
    put(slingshot.root / "cxi/cxi1/device/net/hsn1", operstate="down", carrier=0, speed=-1)
    result = local.measure(f"bw -d all --threads 1 {SHORT}", env=cxi).result
    assert used(result) == rails_of(run_cluster([local] * 2, "", [cxi] * 2, status=0)) == [
        "cxi0", "cxi2", "cxi3"]
    assert "cxi1 port 1 is down" in local.measure("bw -d cxi1", env=cxi, status=3).result["reason"]


@pytest.mark.once
def test_all_is_of_one_provider(local, slingshot, cxi):
    slingshot.add_port("mlx5_0")
    refused = local.measure(f"bw -d all {SHORT}", env=cxi, status=3).result
    assert "mlx5_0 is for verbs, and cxi0 for cxi" in refused["reason"]
    result = local.measure(f"bw -p cxi -d all --threads 1 {SHORT}", env=cxi).result
    assert len(used(result)) == 4 and warnings_about("leaves out mlx5_0", result)


def test_slingshot_without_its_provider_never_falls_back_to_tcp(local, slingshot):
    local.serve()
    reason = local.measure(f"lat {BOND}", status=3).result["reason"]
    assert "provider cxi is not available" in reason and "IP address" not in reason


@pytest.mark.once
@pytest.mark.parametrize("version", ["2.0", "2.6"])  # the domain is ib1, and then hfi1_1
def test_an_omni_path_adapter_goes_by_the_kernel_s_name(local, tmp_path, strict, version):
    Sysfs(local, tmp_path).add_omni_path()
    env = {**strict, "FI_STRICT_MODE": "opx", "FI_STRICT_VERSION": version}
    result = local.measure(f"bw -d hfi1_1 {SHORT} --expect-link-rate 100Gbit/s", env=env).result
    assert (result["provider"], used(result)) == ("opx", ["hfi1_1"])
    assert result["server"]["cpus"] == [CPUS[1]]


@pytest.mark.once
def test_a_domain_that_is_named_for_an_interface_gets_its_facts(local, strict):
    """As psm3's is over sockets, although its addresses are not IP ones."""
    add_bond(local)
    result = local.measure(f"lat -p strict {SHORT}", env=driving(strict, "bond0")).result
    (device,) = result["client"]["devices"]
    assert (device["name"], device["address"], device["mtu"]) == ("bond0", BOND, 1500)
    assert device["link_bytes_per_s"] == 10e9 / 8 and "bytes_sent" in device["counters"]


@pytest.mark.once
def test_infiniband_is_never_told_to_get_an_ip_address(local, tmp_path):
    Sysfs(local, tmp_path).add_port("mlx5_0")
    assert "an RDMA port is ready" in missing(local.measure("info"))["verbs"]
