"""The devices of a p5.48xlarge: 32 emulated EFA adapters under libfabric's real provider."""

import json

import pytest

from sysfs import CPUS

pytest_plugins = ["efa"]

# Four beside each of eight GPUs, named for their PCI buses. The first 16 are on the first socket.
P5 = [f"rdmap{first + offset}s0" for first in range(79, 199, 17) for offset in range(4)]
SMALL_POOLS = {"FI_EFA_TX_SIZE": "32", "FI_EFA_RX_SIZE": "32"}  # else 100 MiB for each endpoint
SHORT = "-S 4k -I 8 --warmup 0"


@pytest.fixture
def p5(efa):
    (host,) = efa(1, SOFT_EFA_DEVICES="32")
    host.sh(";".join(f"echo {CPUS[index // 16]} >/sys/class/infiniband/{name}/device/local_cpulist"
                     for index, name in enumerate(P5)))
    return host


@pytest.mark.once
def test_info_lists_the_adapters_with_no_advice_for_infiniband(p5):
    run = p5.measure("info")
    survey = json.loads(run.out)
    assert [(device["name"], device["link_layer"]) for device in survey["devices"][:32]] == [
        (name, "EFA") for name in P5]
    assert "IPoIB" not in run.out and "IP address" not in run.out and "Unknown" not in run.out


@pytest.mark.slow
def test_all_sends_through_each_of_the_32_adapters(p5):
    result = p5.measure(f"bw -d all --threads 1 {SHORT} --expect-link-rate 100Gbit/s",
                        env=SMALL_POOLS).result
    devices = result["client"]["devices"]
    assert (result["provider"], [device["name"] for device in devices]) == ("efa", P5)
    assert all(device["counters"]["bytes_sent"] >= 8 * 4096 for device in devices)


@pytest.mark.once
@pytest.mark.parametrize("index", [15, 16])
def test_an_adapter_is_polled_from_its_own_socket(p5, index):
    result = p5.measure(f"bw -d {P5[index]} {SHORT}", env=SMALL_POOLS).result
    assert result["server"]["cpus"] == [CPUS[index // 16]]  # the server chooses first
