"""A fleet in the simulator, which is slowed and measured as a Fleet is. See docs/simulator.md."""

from datetime import datetime
from functools import cached_property

import pytest

from fleet import write_tests
from harness import BUILD, Output, Process, load_document

SIMULATOR = BUILD / "tests" / "simulator" / "simulator"
PAYLOAD = 0.96  # the share of a link's rate that is left for messages
START = 1_800_000_000  # the Unix time at which each command starts


def payload(link_mbits):
    """What links of this rate carry, for comparing with figures in Mbit/s."""
    return pytest.approx(PAYLOAD * link_mbits, rel=0.001)


def seconds_in(time):
    """How far into its command a time in a document is."""
    return datetime.fromisoformat(time).timestamp() - START


def sweep_seconds(document):
    """How long the planned rounds took, with no retest."""
    return sum(each["seconds"] for each in document["cluster"]["rounds"])


def _mbits_in(rate):
    return float(rate.removesuffix("mbit"))


class Run(Output):
    """A command that has ended. Its document is the one that it saved."""

    def __init__(self, process, saved):
        self.out, self.err, self.status = process.out, process.err, process.status
        self.saved = saved.read_text() if saved.exists() else None

    @cached_property
    def document(self):
        return load_document(self.saved)


class SimulatedFleet:
    """Hosts n1, n2 ... with links of 100 Mbit/s. The halves are on leaf1 and leaf2.

    Commands run in `folder`, so a file's name needs no path. `fabric` has more keys for that line.
    """

    def __init__(self, folder, count, rails=1, options="", fabric=""):
        self.folder, self.rails, self.options, self.faults = folder, rails, options, []
        self.fabric = f"fabric nodes={count} rails={rails} leaf={(count + 1) // 2} {fabric}"

    def fault(self, words):
        self.faults.append(f"fault {words}")

    def mend(self):
        self.faults.clear()

    def slow_sending(self, name, rate="30mbit", rail=0):
        self.fault(f"slow={_mbits_in(rate)}% host={name} rail=eth{rail} way=out")

    def slow_receiving(self, name, rate="30mbit", rail=0):
        self.fault(f"slow={_mbits_in(rate)}% host={name} rail=eth{rail} way=in")

    def slow_node(self, name, rate="30mbit", rail=0):
        self.fault(f"slow={_mbits_in(rate)}% host={name} rail=eth{rail}")

    def slow_uplink(self, rate):
        self.fabric += f" uplink={_mbits_in(rate)}Mbit/s"

    def narrow_bus(self, name, rate):
        self.fault(f"slow={_mbits_in(rate) / self.rails}% bus={name} way=out")

    def block(self, first, second):
        self.fault(f"dead pair={first},{second}")

    def _simulate(self, command, status):
        scenario, saved = self.folder / "fleet.scenario", self.folder / "1.json"
        scenario.write_text("\n".join([self.fabric, *self.faults, command, ""]))
        saved.unlink(missing_ok=True)
        process = Process([SIMULATOR, "run", scenario], cwd=self.folder)
        try:
            return Run(process.expect(status), saved)
        finally:
            process.end()

    def run(self, arguments="", status=0, hosts=None, **file):
        """Runs `cluster`, and demands an exit status. The simulator overwrites site.ini."""
        write_tests(self.folder, **file).rename(self.folder / "tests.ini")
        chosen = f"--hosts {','.join(hosts)}" if hosts else ""
        return self._simulate(f"cluster tests.ini {self.options} {arguments} {chosen}", status)

    def run_defaults(self, arguments="", status=0):
        """The same with no file, so with the default tests."""
        return self._simulate(f"cluster {self.options} {arguments}", status)

    def measure(self, arguments="", status=0, **options):
        return self.run(arguments, status, **options).document

    def report(self, arguments, status=0):
        return self._simulate(f"report {arguments}", status)
