"""Real processes on hosts made of network namespaces. scripts/pytest provides the outer one."""

import contextlib
import itertools
import json
import os
import pathlib
import re
import signal
import subprocess
import tempfile
import time

import jsonschema

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("FABPERF_BUILD", ROOT / "build")).resolve()
FABPERF = str(BUILD / "fabperf")
PORT = 14759
PATIENCE = int(os.environ.get("FABPERF_PATIENCE", 60))  # seconds; only a hang comes near it

# For the death of a peer. With this --timeout at both ends, and less patience than the default
# timeout of 10 s, only an end that notices the death itself is in time.
NEVER, PROMPTLY = "1h", 8

_schema = jsonschema.Draft202012Validator(
    json.loads((ROOT / "docs" / "result.schema.json").read_text()))


def load_document(text):
    """Every result file that a test reads goes through here, and so through the schema."""
    document = json.loads(text)
    _schema.validate(document)
    return document


def wait_until(condition, what, seconds=PATIENCE, pause=0.01):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(pause)
    return value


def read_proc(pid, name):
    try:
        return pathlib.Path(f"/proc/{pid}/{name}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def is_alive(pid):
    stat = read_proc(pid, "stat")
    return bool(stat) and ") Z " not in stat


def network_of(pid):
    try:
        return os.readlink(f"/proc/{pid}/ns/net")
    except OSError:  # it has exited
        return None


def kill_all_in(namespaces):
    """Gives the processes that were still there."""
    pids = [int(name) for name in os.listdir("/proc")
            if name.isdigit() and network_of(name) in namespaces]
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return pids


def descendants(pid):
    children = [int(word) for word in read_proc(pid, f"task/{pid}/children").split()]
    return children + [below for child in children for below in descendants(child)]


def cpu_seconds(pid):
    fields = read_proc(pid, "stat").rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK") if fields else 0


def resident_kib(pid, kind="VmRSS"):
    return int(read_proc(pid, "status").partition(f"{kind}:")[2].split()[0])


class Output:
    """What a command printed. Subclasses provide `out`, `err` and `status`."""

    @property
    def document(self):
        return load_document(self.out)

    @property
    def results(self):
        return self.document["results"]

    @property
    def result(self):
        (only,) = self.results
        return only

    def __repr__(self):
        return f"<status {self.status}\n--- out\n{self.out[-1200:]}\n--- err\n{self.err[-3000:]}>"


class Process(Output):
    """A command that leads a session or a process group, so its family can be found and ended."""

    # Linux shares CPU time equally among sessions, whatever their priorities. So the work that
    # scripts/test does at low priority gives way only to a command that stays in our session.
    stays_in_session = False

    def __init__(self, command, env=None, stdout=None, start_new_session=True, **options):
        if start_new_session and self.stays_in_session:
            start_new_session, options["process_group"] = False, 0
        self._out, self._err = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        self._popen = subprocess.Popen(
            [str(word) for word in command], stdin=subprocess.DEVNULL,
            stdout=stdout or self._out, stderr=self._err, start_new_session=start_new_session,
            env={**os.environ, **(env or {})}, **options)
        self.pid = self._popen.pid

    @staticmethod
    def _text(file):
        size = os.fstat(file.fileno()).st_size
        return os.pread(file.fileno(), size, 0).decode(errors="replace")

    out = property(lambda self: self._text(self._out))
    err = property(lambda self: self._text(self._err))
    status = property(lambda self: self._popen.poll())

    def wait(self, seconds=PATIENCE):
        wait_until(lambda: self.status is not None, f"{self._popen.args} exits", seconds)
        assert "Sanitizer" not in self.err and "runtime error:" not in self.err, self
        return self

    def expect(self, status=0, seconds=PATIENCE):
        assert self.wait(seconds).status == status, self
        return self

    def wait_for(self, text, seconds=PATIENCE):
        wait_until(lambda: text in self.out + self.err or self.status is not None,
                   f"it prints {text!r}", seconds)
        assert text in self.out + self.err, self
        return self

    def wait_for_period(self, seconds):
        """Until it prints one that ends at this time or later. Periods end on no round time."""
        def ends():
            return map(float, re.findall(r"\d-([\d.]+) s ", self.out))
        wait_until(lambda: max(ends(), default=0) >= seconds or self.status is not None,
                   f"a period ends after {seconds} s")
        assert max(ends(), default=0) >= seconds, self
        return self

    def family(self):
        """Every live process of its session or group, also those whose parent has died."""
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        stats = {pid: read_proc(pid, "stat").rpartition(")")[2].split() for pid in pids}
        return [pid for pid, stat in stats.items() if str(self.pid) in stat[2:4] and stat[0] != "Z"]

    def workers(self):
        return [pid for pid in descendants(self.pid)
                if read_proc(pid, "comm").strip() == "fabperf-worker"]

    def signal(self, number):
        os.kill(self.pid, number)

    def signal_all(self, number):
        for pid in self.family():
            try:
                os.kill(pid, number)
            except ProcessLookupError:
                pass

    def end(self):
        self.signal_all(signal.SIGKILL)
        self._popen.wait()
        self._out.close()
        self._err.close()


class Host:
    """A network namespace with a host name of its own, and loopback up."""

    def __init__(self, name):
        self.name, self.address, self.processes = name, "127.0.0.1", []
        self._holder = Process(["unshare", "--net", "--uts", "sh", "-c",
                                'ip link set lo up && hostname "$0" && echo up && exec sleep 7200',
                                name]).wait_for("up")
        self.pid = self._holder.pid
        self.enter = ["nsenter", "--target", str(self.pid), "--net", "--uts"]

    def run_on(self, machine, folder):
        """Give later processes that machine's boot id. Otherwise all hosts have the real one."""
        (folder / f"{machine}.boot").write_text(f"boot-of-{machine}\n")
        self.enter += ["unshare", "--mount", "sh", "-ec",
                       'mount --bind "$0" /proc/sys/kernel/random/boot_id; exec "$@"',
                       str(folder / f"{machine}.boot")]

    def spawn(self, *command, **options):
        self.processes.append(Process(self.enter + list(command), **options))
        return self.processes[-1]

    def sh(self, script):
        return subprocess.run(self.enter + ["sh", "-ec", script], check=True, text=True,
                              stdout=subprocess.PIPE, timeout=PATIENCE).stdout

    def start(self, *arguments, **options):
        """Start fabperf. The first argument may hold several, split at spaces."""
        return self.spawn(FABPERF, *arguments[0].split(), *arguments[1:], **options)

    def run(self, *arguments, **options):
        return self.start(*arguments, **options).wait()

    def measure(self, *arguments, status=0, **options):
        """Run fabperf for JSON, and demand an exit status."""
        return self.start(*arguments, "--format", "json", **options).expect(status)

    def serve(self, arguments="", **options):
        return self.start(f"serve {arguments}", **options).wait_for("listening")

    def wait_for_port(self, port):
        wait_until(lambda: self.sh(f"ss -Hltn sport = :{port}"), f"port {port} is open")

    def shape(self, device, rate, burst="32kb"):
        """Limit what leaves through a device. The queue is long enough to drop nothing."""
        self.sh(f"tc qdisc replace dev {device} root tbf rate {rate} burst {burst} limit 16mb")

    def filter(self, *rules):
        """Apply nftables rules to arriving packets, all from the same moment."""
        added = ";".join(f"add rule inet test input {rule}" for rule in rules)
        self.sh("nft add table inet test;"
                "nft 'add chain inet test input { type filter hook input priority 0; }';"
                f"nft '{added}'")

    def drop(self, match):
        self.filter(f"{match} drop")

    def packets_counted(self):
        return int(self.sh("nft list ruleset").partition("counter packets")[2].split()[0])

    def drop_nothing(self):
        self.sh("nft flush ruleset")

    def counters(self, device):
        return json.loads(self.sh(f"ip -json -statistics link show {device}"))[0]["stats64"]

    def close(self):
        for process in self.processes + [self._holder]:
            process.end()


class Network:
    def __init__(self):
        self.hosts, self._subnets = [], itertools.count(1)

    def host(self, name):
        self.hosts.append(Host(name))
        return self.hosts[-1]

    def link(self, a, b, device="eth0", mtu=1500):
        """Join two hosts on a new subnet, N from 1: 10.0.N.1 and .2, and fd00:N::1 and ::2."""
        subnet = next(self._subnets)
        a.sh(f"ip link add {device} mtu {mtu} type veth peer {device} mtu {mtu} netns {b.pid}")
        for number, host in enumerate((a, b), 1):
            host.sh(f"ip addr add 10.0.{subnet}.{number}/24 dev {device};"
                    f"ip addr add fd00:{subnet}::{number}/64 dev {device} nodad;"
                    f"ip link set {device} addrgenmode none up")
            if host.address == "127.0.0.1":
                host.address = f"10.0.{subnet}.{number}"
        for host in (a, b):
            wait_until(lambda: "state UP" in host.sh(f"ip link show {device}"), "the link is up")

    def close(self):
        """What sshd started is in no session of ours, and would keep its claim on a CPU."""
        namespaces = {network_of(host.pid) for host in self.hosts} - {None, network_of("self")}
        wait_until(lambda: not kill_all_in(namespaces), "every process on the hosts has gone",
                   pause=0.002)
        for host in self.hosts:
            host.close()
