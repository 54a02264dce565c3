"""The simulator's model is true: a scenario gives the same result there and on shaped links.

Each scenario runs three ways: on shaped links, in the simulator, and in the simulator with no
shortcut. `scripts/pytest -rP tests/e2e/test_model.py` prints how far apart the figures were.

The model has no acknowledgements. On shaped links they wait behind the data that goes the other
way, and each comparison that this affects says by how much.
"""

import shlex
import time
from datetime import datetime
from statistics import median

import pytest

from fleet import MBIT, NO_OUTLIERS, WIDE, Fleet, blamed, failed_checks, mbits, rates, statuses
from harness import FABPERF, wait_until
from simulated import SimulatedFleet
from sysfs import Sysfs

pytestmark = [pytest.mark.idle, pytest.mark.once]

# How far a figure on shaped links may be from the model's.
ALONE = 0.05  # of flows that have a link to themselves
SHARED = 0.10  # of flows that share one
BOTH_WAYS = 0.15  # of links that are full both ways, which carry up to 7% less than modelled

SHORTCUT = 0.01  # how far the simulator's figures may be from those with no shortcut

STREAM = "test=bw size=32k window=8 warmup=10ms"


class Twins:
    """One fleet, three times over. Figures are compared for the latest `measure`."""

    def __init__(self, network, folder, count, rails, options):
        self.real, self.models = Fleet(network, folder, count, rails, options), []
        for host in self.real.hosts:  # the model's links have their rate in both directions
            for rail in range(rails):
                self.real.slow_receiving(host.name, "100mbit", rail)
        (folder / "model").mkdir()
        for fabric in "", "no-shortcut":
            self.models.append(SimulatedFleet(folder / "model", count, rails, options, fabric))

    def plant(self, fault, *arguments, **options):
        for fleet in self.real, *self.models:
            getattr(fleet, fault)(*arguments, **options)

    def measure(self, arguments="", status=0, meanwhile=lambda: None, **file):
        """Demands one status and one verdict of all three. Gives the shaped links' document."""
        job = self.real.start(f"{arguments} --format json", **file)
        meanwhile()
        real = job.expect(status).document
        self.documents = [real, *(each.measure(arguments, status, **file) for each in self.models)]
        self.same(lambda document: (document["verdict"], [
            (each["kind"], each["hosts"], each.get("domains"), each.get("direction"))
            for each in document["suspects"]]))
        return real

    def same(self, fact_of):
        real, model, without_shortcut = map(fact_of, self.documents)
        assert real == model == without_shortcut
        return real

    def agree(self, figures_of, tolerance):
        real, model, without_shortcut = map(figures_of, self.documents)
        for measured, modelled in zip(real, model, strict=True):
            print(f"shaped links {measured:.4g}, model {modelled:.4g}: "
                  f"{measured / modelled - 1:+.1%}")
        assert model and without_shortcut == pytest.approx(model, rel=SHORTCUT)
        assert real == pytest.approx(model, rel=tolerance)


@pytest.fixture
def twins_of(network, tmp_path):
    return lambda count, rails=1, options=WIDE: Twins(network, tmp_path, count, rails, options)


def medians(is_slow, rail=0):
    """The figures are the median rates of the flows that `is_slow` picks, and of the others.

    A virtual machine can take the CPU away from any one flow, so single flows are not compared.
    """
    def figures(document):
        flows = rates(document, rail)
        return [median(rate for ends, rate in flows.items() if is_slow(*ends) == kind)
                for kind in (True, False)]
    return figures


def test_a_healthy_fleet_has_its_links_rate_in_every_pair(twins_of):
    twins = twins_of(4)
    document = twins.measure(limit="min-bandwidth = 80Mbit/s")
    assert len(rates(document)) == 12 and all(80 < each < 102 for each in rates(document).values())
    twins.same(lambda each: [(column["test"], column["direction"])
                             for column in each["rails"][0]["columns"]])
    twins.same(lambda each: [node["rails"][0]["setup"]["host"] for node in each["nodes"]])
    twins.agree(medians(lambda sender, receiver: sender < receiver), ALONE)


def test_a_slow_node_is_named_with_its_set_up_and_a_command_that_reproduces_it(twins_of):
    twins = twins_of(4)
    twins.plant("slow_node", "n3", "40mbit")
    twins.real["n3"].sh("ip link set eth0 mtu 1400")
    document = twins.measure(status=1)
    assert blamed(document) == [("node", "n3")]
    twins.agree(medians(lambda *ends: "n3" in ends), ALONE)

    (suspect,) = document["suspects"]
    assert suspect["departures"] == ["n3: MTU 1400, where most have 1500"]
    server, client = [
        twins.real[step["host"]].spawn(FABPERF, *shlex.split(step["command"])[1:], *more)
        for step, more in zip(suspect["reproduce"], ([], ["--format", "json"]))]
    assert client.expect().result["bytes_per_s"] < 45 * MBIT
    server.expect()


@pytest.mark.parametrize("direction, end, op", [("receiving", 1, "send"), ("sending", 0, "read")])
def test_a_node_that_is_slow_one_way_is_named_with_the_way_of_the_data(twins_of, direction, end,
                                                                       op):
    twins = twins_of(4)
    twins.plant(f"slow_{direction}", "n2", "40mbit")
    (suspect,) = twins.measure(f"--op {op}", status=1, stream=f"{STREAM} duration=100ms")[
        "suspects"]
    assert (suspect["hosts"], suspect["direction"]) == (["n2"], direction)
    twins.agree(medians(lambda *ends: ends[end] == "n2"), ALONE)


def test_a_blocked_pair_is_a_link(twins_of, need):
    need("nft")
    twins = twins_of(4)
    twins.plant("block", "n2", "n4")
    assert blamed(twins.measure(status=3, timeout="1s")) == [("link", "n2", "n4")]
    assert twins.same(lambda each: [pair for pair, status in statuses(each).items()
                                    if status == "broken"]) == [("n2", "n4")]
    twins.agree(medians(lambda sender, receiver: sender < receiver), ALONE)


def test_a_slow_uplink_is_one_group_against_the_rest(twins_of):
    twins = twins_of(4)
    twins.plant("slow_uplink", "40mbit")
    document = twins.measure("--concurrency 1", status=1, stream=f"{STREAM} duration=100ms")
    assert blamed(document) == [("group", "n3", "n4")]
    twins.agree(medians(lambda sender, receiver: (sender < "n3") != (receiver < "n3")), ALONE)


@pytest.mark.slow
def test_a_taper_is_contention_in_the_ratio_of_its_links(twins_of):
    """The finding takes two slow streams. There are three, since TCP may favour one of them."""
    twins = twins_of(6, options=f"--pairs bisection {NO_OUTLIERS}")  # which spares retests
    twins.plant("slow_uplink", "120mbit")
    document = twins.measure(status=1, stream=f"{STREAM} duration=300ms max-oversubscription=1.2")
    assert not document["suspects"] and failed_checks(document["results"][0]) == [
        "max-oversubscription"]
    assert twins.same(lambda each: len(each["contention"])) == 1
    twins.agree(lambda each: mbits(each["contention"], "alone_bytes_per_s"), ALONE)
    twins.agree(lambda each: [each["contention"][0]["oversubscription"],
                              *mbits(each["contention"], "loaded_bytes_per_s"),
                              *mbits(each["rails"][0]["columns"], "total")], SHARED)


@pytest.mark.slow
def test_a_slow_rail_is_blamed_on_its_own(twins_of):
    twins = twins_of(4, rails=2)
    twins.plant("slow_sending", "n2", "40mbit", rail=1)
    (suspect,) = twins.measure("-d eth0,eth1", status=1, stream=f"{STREAM} duration=100ms")[
        "suspects"]
    assert (suspect["hosts"], suspect["domains"]) == (["n2"], ["eth1"])
    for rail in 0, 1:
        twins.agree(medians(lambda sender, _: sender == "n2", rail), ALONE)


@pytest.mark.slow
def test_a_node_whose_rails_share_a_narrow_bus_is_slow_only_with_both(twins_of, tmp_path):
    twins = twins_of(4, rails=2)
    twins.plant("narrow_bus", "n2", "105mbit")
    sysfs = Sysfs(twins.real["n2"], tmp_path)
    for port, name in enumerate(["eth0", "eth1"]):
        sysfs.add_interface(name, f"0000:10:01.0/0000:11:00.0/0000:12:0{port}.0/0000:2{port}:00.0")
    (suspect,) = twins.measure("-d eth0,eth1", status=1,
                               ring=f"{STREAM} duration=300ms pattern=ring rails=together")[
        "suspects"]
    assert (suspect["hosts"], suspect["domains"]) == (["n2"], ["eth0", "eth1"])
    assert twins.same(lambda each: "good apart" in each["suspects"][0]["reason"])
    assert "eth0, eth1 share the PCIe switch 0000:11:00.0" in suspect["reason"]

    # n1 is left out. Its acknowledgements queue at n2's bus, so it sends 40% less than modelled.
    twins.agree(lambda each: mbits(each["results"][0]["shares"][1:], "sent_bytes_per_s"), SHARED)


@pytest.mark.slow
def test_each_pattern_totals_what_its_links_carry(twins_of):
    twins = twins_of(4)
    document = twins.measure(**{pattern: f"{STREAM} duration=400ms pattern={pattern}"
                                for pattern in ("bisection", "incast", "ring", "alltoall")})
    assert [node["status"] for node in document["nodes"]] == ["ok"] * 4
    twins.same(lambda each: [(result["flows"], result["steps"]) for result in each["results"]])
    twins.agree(lambda each: mbits(each["results"][:3]), SHARED)
    twins.agree(lambda each: mbits(each["results"][3:]), BOTH_WAYS)


def test_latency_under_load_is_the_queue_at_a_slow_uplink(twins_of):
    """The limit is on the median, since one late wake-up spoils a quiet p99, and so the impact."""
    twins = twins_of(4)
    twins.plant("slow_uplink", "60mbit")
    (result,) = twins.measure(status=1, loaded="test=lat size=8 duration=20ms load=alltoall "
                              "load-size=4k max-p50=1ms")["results"]
    assert failed_checks(result) == ["max-p50"] and result["iterations"] >= 2 * 100
    assert result["quiet_latency_us"]["p50"] < 500
    twins.same(lambda each: sorted(share["host"] for share in each["results"][0]["shares"]))
    twins.agree(lambda each: mbits(each["results"], "load_bytes_per_s"), BOTH_WAYS)
    twins.agree(lambda each: [each["results"][0]["latency_us"]["p50"]], 0.2)


def test_a_node_whose_link_went_down_is_the_only_suspect_with_the_time(twins_of):
    """The link also carries the control connection, so the news of it comes late."""
    twins, times = twins_of(4), []

    def pull_the_cable():
        wait_until(lambda: twins.real["n3"].counters("eth0")["tx"]["bytes"] > 200_000,
                   "n3 is measuring")
        times.append(time.time())
        twins.real.switch.sh("ip link set n3-0 down; sleep 2; ip link set n3-0 up")

    for model in twins.models:
        model.fault("cut host=n3 from=100ms for=2s")
    document = twins.measure(status=1, meanwhile=pull_the_cable, timeout="30s")
    assert blamed(document) == [("node", "n3")] and "domain" not in document["rails"][0]
    assert twins.same(lambda each: [(event["kind"], event["host"], event["device"])
                                    for event in each["events"]]) == [("down", "n3", "eth0")]
    began = datetime.fromisoformat(document["events"][0]["time"]).timestamp()
    assert began == pytest.approx(times[0], abs=0.4)
    twins.agree(lambda each: [each["events"][0]["seconds"]], 0.2)  # ports are looked at in turns
