"""A fleet of hosts on two switches, with links shaped so that they set the rate."""

from harness import FABPERF, wait_until

MBIT = 1e6 / 8  # bytes a second
RATE = 100 * MBIT  # of a healthy link

# For a test that is not marked `idle`: on busy cores, any pair can be slow.
NO_OUTLIERS = "--outlier-bandwidth 0% --outlier-latency 1000000"

# For a planted fault that is far past the default bounds. A virtual machine's own noise can pass
# those for seconds on end, above all in the time that a sleeping rank takes to wake.
ANY_LATENCY = "--outlier-latency 1000000"
WIDE = f"--outlier-bandwidth 75% {ANY_LATENCY}"

TESTS = """
[defaults]
provider = tcp
wait = block
warmup = 10ms
timeout = {timeout}

[ping]
test = lat
size = 8
duration = 20ms

[stream]
test = bw
size = 64k
window = 4
duration = 100ms
{limit}
"""

SECTION_DEFAULTS = "[defaults]\nprovider = tcp\nwait = block\nwarmup = 0\n"

VERIFIED_STREAM = "[stream]\ntest = bw\nsize = 32k\nwindow = 2\nverify = yes\n"

# Each pattern, with an operation of its own: the nodes, and the flows of a step.
SMALL_PATTERNS = [("bisection", "write", 2, 1), ("ring", "read", 2, 2), ("incast", "tagged", 3, 2),
                  ("alltoall", "send", 3, 6)]


def check_verified(document, pattern, flows):
    assert {(each["pattern"], each["flows"], each["corrupt"], each["total_bytes_per_s"] > 0)
            for each in document["results"]} == {(pattern, flows, 0, True)}


def write_tests(folder, limit="", timeout="2s", **sections):
    """Writes TESTS as an acceptance file, or else the given sections: name="key=value ..."."""
    text = "".join(f"[{name}]\n" + "".join(f"{key}\n" for key in keys.split())
                   for name, keys in sections.items())
    path = folder / "site.ini"
    path.write_text(SECTION_DEFAULTS + text if text else TESTS.format(limit=limit, timeout=timeout))
    return path


class Job:
    """A process for each rank, or None for one that was not started."""

    def __init__(self, ranks):
        self.ranks, self.leader = ranks, ranks[0]

    def expect(self, status, but=()):
        """Rank 0's status. The others, but for these, succeed and print nothing."""
        self.leader.expect(status)
        for number, rank in enumerate(self.ranks):
            if number and rank and number not in but:
                assert rank.expect(0).out + rank.err == "", rank
        return self.leader


class Fleet:
    """Hosts n1, n2 ... On rail R each has ethR at 10.R.0.N. The halves share an uplink."""

    def __init__(self, network, folder, count, rails=1, options=""):
        self.options = options  # of every run
        self.folder, self.switch = folder, network.host("switch")
        self.hosts = [network.host(f"n{number}") for number in range(1, count + 1)]
        for rail in range(rails):
            self._wire(rail)

    def _wire(self, rail):
        commands = [f"link add {side}{rail} up type bridge" for side in ("left", "right")]
        commands += [f"link add up{rail} master left{rail} type veth peer down{rail}",
                     f"link set down{rail} master right{rail} up", f"link set up{rail} up"]
        for index, host in enumerate(self.hosts):
            side = "left" if index < len(self.hosts) / 2 else "right"
            commands.append(f"link add {host.name}-{rail} up master {side}{rail} "
                            f"type veth peer eth{rail} netns {host.pid}")
        self.switch.sh(";".join(f"ip {command}" for command in commands))
        for number, host in enumerate(self.hosts, 1):
            host.sh(f"ip addr add 10.{rail}.0.{number}/24 dev eth{rail};"
                    f"ip link set eth{rail} addrgenmode none up")
            host.shape(f"eth{rail}", "100mbit")
        wait_until(lambda: self.switch.sh("bridge link").count("forwarding")
                   == (rail + 1) * (len(self.hosts) + 2), "the switches forward")

    def __getitem__(self, name):
        return next(host for host in self.hosts if host.name == name)

    def slow_sending(self, name, rate="30mbit", rail=0):
        self[name].shape(f"eth{rail}", rate)

    def slow_receiving(self, name, rate="30mbit", rail=0):
        self.switch.shape(f"{name}-{rail}", rate)

    def slow_node(self, name, rate="30mbit", rail=0):
        self.slow_sending(name, rate, rail)
        self.slow_receiving(name, rate, rail)

    def slow_uplink(self, rate):
        self.switch.shape("up0", rate)
        self.switch.shape("down0", rate)

    def narrow_bus(self, name, rate):
        """All that the host sends on two rails takes one queue, as behind a narrow PCIe link."""
        self[name].sh("ip link add bus up type ifb")
        self[name].shape("bus", rate)
        for device in "eth0", "eth1":
            self[name].sh(f"tc qdisc add dev {device} clsact; tc filter add dev {device} egress "
                          "u32 match u32 0 0 action mirred egress redirect dev bus")

    def block(self, first, second):
        self[second].drop(f"ip saddr 10.0.0.{first[1:]}")

    def file(self, limit="", timeout="2s", **sections):
        return write_tests(self.folder, limit, timeout, **sections)

    def start(self, arguments="", hosts=None, leave_out=(), env=None, **file):
        hosts = [self[name] for name in hosts] if hosts else self.hosts
        command = [FABPERF, "cluster", self.file(**file), *f"{self.options} {arguments}".split(),
                   "--rendezvous", f"10.0.0.{hosts[0].name[1:]}"]
        return Job([None if rank in leave_out else host.spawn(*command, env={
            "RANK": str(rank), "WORLD_SIZE": str(len(hosts)), **(env or {}).get(host.name, {})})
            for rank, host in enumerate(hosts)])

    def measure(self, arguments="", status=0, **options):
        return self.start(f"{arguments} --format json", **options).expect(status).document


def blamed(document):
    return [(suspect["kind"], *suspect["hosts"]) for suspect in document["suspects"]]


def statuses(document):
    """Each pair's status, by its hosts' names."""
    names = [node.get("host") for node in document["nodes"]]
    return {(names[row[1]], names[row[2]]): row[3] for row in document["pairs"]}


def rates(document, rail=0):
    """Each pair's Mbit/s, by sender and receiver. The stream is the last of the tests."""
    names = [node.get("host") for node in document["nodes"]]
    return {ends: figure / MBIT for row in document["pairs"] if row[0] == rail
            for ends, figure in zip([(names[row[1]], names[row[2]]),
                                     (names[row[2]], names[row[1]])], row[4:][-2:]) if figure}


def mbits(results, key="total_bytes_per_s"):
    return [result[key] / MBIT for result in results]


def failed_checks(result):
    return [check["name"] for check in result["checks"] if check["verdict"] != "pass"]
