import ctypes
import os
import platform
import re
import shutil
import subprocess

import pytest

from adapters import make_dgx
from guest import Guest
from harness import BUILD, FABPERF, Network, Process

CLONE_NEWNS = 0x20000

# fabperf claims CPUs by locks on /dev/null, and only the real root can make another. The verbs
# provider spends most of a short run's CPU time in reading /proc/kallsyms. Debian's libfabric links
# libinfinipath, which times the CPU's clock for 100 ms, twice, before main. A copy in which that
# constant (in picoseconds) is 1.2 ms does all else that the library does.
OWN_MOUNTS = r"""
mount -t tmpfs tmpfs /dev/shm
if mknod -m 666 /dev/shm/null c 1 3 2>/dev/null; then
    mount --bind /dev/shm/null /dev/null
fi
library=/usr/lib/x86_64-linux-gnu/libinfinipath.so.4
if [ -f $library ]; then
    LC_ALL=C sed 's/\xff\xe7\x76\x48\x17\x00/\xff\xe7\x76\x48\x00\x00/' $library >/dev/shm/library
    mount --bind /dev/shm/library $library
fi
mount -t tmpfs tmpfs /dev/shm
mount --bind /dev/null /proc/kallsyms
"""


def pytest_sessionstart():
    """Runs in each worker too, so that tests side by side do not see each other's files."""
    if not os.environ.get("FABPERF_ISOLATED"):
        pytest.exit("run these through scripts/pytest, which keeps them off the real network", 2)
    assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
    subprocess.run(["sh", "-ec", OWN_MOUNTS], check=True)
    os.environ["HWLOC_PLUGINS_PATH"] = "/nonexistent"  # they find GPUs, and take 40% of a start


def is_marked(item, *names):
    return any(map(item.get_closest_marker, names))


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if "guest" in item.fixturenames:
            item.add_marker("verbs")
        if re.search(r"\[.*(-e rdm|udp-rdm|tcp-rdm)", item.name):
            item.add_marker("permuted")
    # Long tests and groups start first, so that no worker is left alone with one at the end. The
    # virtual machine takes CPU time even when idle, so it starts last.
    items.sort(key=lambda item: ("guest" in item.fixturenames,
                                 not is_marked(item, "slow", "xdist_group")))


@pytest.hookimpl(tryfirst=True)  # before fixtures start processes
def pytest_runtest_setup(item):
    Process.stays_in_session = is_marked(item, "idle", "paced")


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def need():
    """need("nft", ...): skip without these programs, or fail in CI."""
    def check(*programs):
        for program in programs:
            if not shutil.which(program):
                unavailable(f"{program} is not installed")
    return check


@pytest.fixture
def network():
    network = Network()
    yield network
    network.close()
    for name in os.listdir("/dev/shm"):  # which is this worker's own
        if os.path.isfile(f"/dev/shm/{name}"):
            os.unlink(f"/dev/shm/{name}")


@pytest.fixture
def local(network):
    """One host, with only loopback."""
    return network.host("alone")


@pytest.fixture
def pair(network):
    """Two hosts, 10.0.1.1 and 10.0.1.2, each with an eth0."""
    client, server = network.host("node1"), network.host("node2")
    network.link(client, server)
    return client, server


@pytest.fixture
def dgx(local, tmp_path):
    """The local host's made-up tree."""
    return make_dgx(local, tmp_path)


@pytest.fixture(scope="session")
def libfabric_version():
    words = subprocess.check_output([FABPERF, "--version"], text=True).split()
    return tuple(int(part) for part in words[3].split("."))


@pytest.fixture(scope="session")
def strict():
    """The environment in which libfabric finds the strict provider."""
    return {"FI_PROVIDER_PATH": str(BUILD / "tests" / "providers")}


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    if platform.machine() != "x86_64" or not shutil.which("qemu-system-x86_64"):
        unavailable("the soft-RoCE guest needs QEMU on x86-64")
    try:
        guest = Guest(tmp_path_factory.mktemp("guest"))
    except AssertionError as failure:
        unavailable(f"the soft-RoCE guest did not start (try tests/verbs-guest true): {failure}")
    yield guest
    guest.close()


@pytest.fixture
def second_libfabric():
    """The environment that loads the other libfabric, which scripts/test was given."""
    if not os.environ.get("SECOND_LIBFABRIC"):
        unavailable("SECOND_LIBFABRIC does not name another libfabric's prefix")
    return {"LD_LIBRARY_PATH": os.environ["SECOND_LIBFABRIC"] + "/lib"}
