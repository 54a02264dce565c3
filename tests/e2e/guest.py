"""A virtual machine with two soft-RoCE devices, booted once and handed one script at a time."""

import itertools
import os
import shlex
import signal

from harness import FABPERF, ROOT, Output, Process, wait_until

ADDRESS, SECOND_ADDRESS = "192.0.2.1", "198.51.100.1"  # of rxe0 and rxe1
PATIENCE = 300
INHERITED = ["LD_LIBRARY_PATH", "HWLOC_PLUGINS_PATH"]

# Each script runs in a process group of its own, which is killed after it.
LOOP = r"""
mkfifo /dev/silent
sleep() { read -rt "$1" <>/dev/silent || :; }  # to start a program takes longer than most pauses
export -f sleep
cd "$VG_OUT"; touch ready; set -m
for ((n = 1; ; n++)); do
    until [ -e $n.sh ]; do [ -e quit ] && exit; sleep 0.1; done
    (cd /tmp; exec timeout 240 bash "$VG_OUT/$n.sh") >$n.out 2>$n.err </dev/null &
    wait $!; status=$?
    kill -KILL -- -$! 2>/dev/null
    echo $status >$n.tmp; mv $n.tmp $n.status
done
"""

PRELUDE = r"""
fabperf() { "$FABPERF" "$@"; }
wait_for_port() { until ss -Hltn "sport = :$1" | grep -q .; do sleep 0.2; done; }
await_rows() {  # until $client has printed so many more periods to the file rows
    local n=$(($(grep -c ' s ' rows) + $1))
    while [ $(grep -c ' s ' rows) -lt $n ] && kill -0 $client; do sleep 0.2; done
}
renew_device() {  # a soft-RoCE device does not always recover with its link
    rdma link delete rxe$1; ip link delete rdma$1
    ip link add rdma$1 type dummy; ip addr add $2/24 dev rdma$1; ip link set rdma$1 up
    rdma link add rxe$1 type rxe netdev rdma$1
}
"""


class Finished(Output):
    def __init__(self, stem):
        self.out, self.err, status = (stem.with_suffix(suffix).read_text(errors="replace")
                                      for suffix in (".out", ".err", ".status"))
        self.status = int(status)

    def expect(self, status=0):
        assert self.status == status, self
        return self


class Guest:
    """It sees the host's files as they were at boot. `folder` is $VG_OUT, and shared both ways."""

    def __init__(self, folder):
        self.folder, self._numbers = folder, itertools.count(1)
        # Linux shares CPU time by session, so nice gives way to it only within ours.
        self._machine = Process([ROOT / "tests" / "verbs-guest", LOOP], start_new_session=False,
                                env={"VG_OUT": str(folder), "VG_PAIR": "1", "VG_TIMEOUT": "5400"})
        self._wait_for(folder / "ready")

    def _wait_for(self, path):
        wait_until(lambda: path.exists() or self._machine.status is not None,
                   f"the guest writes {path.name}", PATIENCE)
        assert path.exists(), self._machine

    def sh(self, script):
        """Run bash as root, with $FABPERF and the functions of PRELUDE."""
        stem = self.folder / str(next(self._numbers))
        variables = {"FABPERF": FABPERF, **{name: os.environ.get(name) for name in INHERITED}}
        exports = "".join(f"export {name}={shlex.quote(value)}\n"
                          for name, value in variables.items() if value)
        stem.with_suffix(".new").write_text(exports + PRELUDE + script)
        stem.with_suffix(".new").rename(stem.with_suffix(".sh"))
        self._wait_for(stem.with_suffix(".status"))
        return Finished(stem)

    def measure(self, arguments, status=0):
        return self.sh(f"fabperf {arguments} --timeout 60 --format json").expect(status)

    def close(self):
        (self.folder / "quit").touch()
        try:
            self._machine.wait()
        finally:
            if self._machine.status is None:
                self._machine.signal(signal.SIGTERM)
            self._machine.end()
