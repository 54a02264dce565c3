"""Running the strict provider on the adapters of a made-up tree."""

import copy

from harness import FABPERF, wait_until
from sysfs import DGX_RAILS, Sysfs

SHORT = "-S 8 -I 4 --warmup 0"
BOND = "10.9.0.1"
DGX_PORTS = [*DGX_RAILS, "mlx5_bond_0"]


def driving(strict, *devices):
    """The environment in which the strict provider has a domain on each of these."""
    return {**strict, "FI_STRICT_DEVICES": ",".join(devices)}


def used(result, end="client"):
    return [device["name"] for device in result[end]["devices"]]


def warnings_about(text, result):
    return [warning for warning in result.get("warnings", []) if text in warning]


def twin(host, name):
    """The strict provider stays within one network, so its hosts differ only in their trees."""
    other = copy.copy(host)
    other.name = name
    return other


def add_bond(host):
    host.sh("ip link add bond0 up type veth peer bond1; ip link set bond1 up;"
            f"ip addr add {BOND}/24 dev bond0")
    wait_until(lambda: "state UP" in host.sh("ip link show bond0"), "the link is up")


def run_cluster(hosts, line, envs, status, rank_zero=BOND):
    ranks = [host.spawn(FABPERF, "cluster", *line.split(), *SHORT.split(), "--format", "json",
                        "--outlier-latency", "1000000", "--outlier-bandwidth", "0.0001%",
                        "--rendezvous", rank_zero,
                        env={**env, "RANK": str(rank), "WORLD_SIZE": str(len(hosts))})
             for rank, (host, env) in enumerate(zip(hosts, envs))]
    return ranks[0].expect(status).document


def rails_of(document):
    return [rail["domain"] for rail in document["rails"]]


def troubles(document):
    return [result["reason"] for result in document["results"] if result["status"] != "ok"]


def make_dgx(host, folder):
    add_bond(host)
    return Sysfs(host, folder).add_dgx()
