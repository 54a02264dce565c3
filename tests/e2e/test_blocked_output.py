"""Output that nobody is reading: a full pipe, a stopped terminal, a FIFO with no reader."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import termios

import pytest

from fleet import Fleet
from harness import FABPERF, PATIENCE, PROMPTLY, is_alive, load_document, wait_until

pytestmark = pytest.mark.any_libfabric

PERIODS = "lat -p tcp -S 8 --wait block --gap 1ms --interval 10ms"


class FullPipe:
    """A FIFO that has a reader, and no room until it is read."""

    def __init__(self, path):
        self.path = path
        os.mkfifo(path)
        self.reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.writer = os.open(path, os.O_WRONLY)
        self.filling = os.write(self.writer, bytes(fcntl.fcntl(self.writer, fcntl.F_GETPIPE_SZ)))

    def read(self):
        """All that follows the filling, until the last writer has gone."""
        os.close(self.writer)
        text = b""
        while select.select([self.reader], [], [], PATIENCE)[0]:
            if not (more := os.read(self.reader, 1 << 16)):
                return text[self.filling:].decode()
            text += more
        raise AssertionError("the pipe was never closed")


@pytest.fixture
def pipe(tmp_path):
    pipe = FullPipe(tmp_path / "pipe")
    yield pipe
    os.close(pipe.reader)
    with contextlib.suppress(OSError):
        os.close(pipe.writer)


def start(host, arguments, redirections):
    return host.spawn("sh", "-c", f'exec "$0" {arguments} {redirections}', FABPERF)


def wait_for_traffic(host):
    """Enough round trips, 1 ms apart, for several periods."""
    wait_until(lambda: host.counters("lo")["rx"]["packets"] > 600, "the test has run a while")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_run_whose_pipe_is_full_and_the_file_is_saved(
        local, pipe, tmp_path, number):
    run = local.start(f"{PERIODS} --forever -o {tmp_path}/r.json", stdout=pipe.writer)
    wait_for_traffic(local)
    family = run.family()
    assert os.get_blocking(pipe.writer)
    run.signal(number)
    assert "standard output was not being read" in run.expect(128 + number, PROMPTLY).err
    assert load_document((tmp_path / "r.json").read_text())["results"][0]["iterations"] > 0
    wait_until(lambda: not any(map(is_alive, family)), "no process is left")


def test_a_signal_ends_a_run_whose_terminal_is_stopped(local):
    ours, theirs = pty.openpty()
    termios.tcflow(theirs, termios.TCOOFF)
    run = start(local, f"{PERIODS} --forever", f">{os.ttyname(theirs)} 2>&1")
    wait_for_traffic(local)
    run.signal(signal.SIGINT)
    run.expect(130, PROMPTLY)
    os.close(ours)
    os.close(theirs)


def test_a_run_outlasts_its_timeout_unread_and_a_late_reader_gets_every_row(local, pipe, tmp_path):
    saved = tmp_path / "r.json"
    run = local.start(f"{PERIODS} -D 2.5 --timeout 2s -o {saved}", stdout=pipe.writer)
    wait_until(saved.exists, "the run is over", PROMPTLY * 2)
    assert run.status is None
    rows = re.findall(r"^ *\d+\.\d+", pipe.read(), re.MULTILINE)
    run.expect()
    assert len(rows) == len(load_document(saved.read_text())["results"][0]["intervals"]) > 10


def test_a_reader_that_leaves_while_output_waits_is_an_error(local, pipe, tmp_path):
    saved = tmp_path / "r.json"
    run = local.start(f"lat -p tcp -S 8 -I 1 -o {saved}", stdout=pipe.writer)
    wait_until(saved.exists, "the run is over", PROMPTLY * 2)
    os.dup2(pipe.writer, pipe.reader)
    assert run.expect(3).err.count("cannot write to standard output: Broken pipe") == 1


def test_a_closed_pipe_ends_the_run(local, pipe):
    os.dup2(pipe.writer, pipe.reader)
    run = local.start(f"{PERIODS} --forever", stdout=pipe.writer).expect(3)
    assert run.err.count("cannot write to standard output: Broken pipe") == 1


def test_a_server_whose_log_is_not_read_serves_on_and_loses_no_line(local, pipe):
    server = start(local, "serve --bind 127.0.0.1", f"2>{pipe.path}")
    local.wait_for_port(14759)
    for _ in range(2):
        local.start("lat -p tcp -S 8 -I 1 127.0.0.1").expect(0, PROMPTLY * 2)
    server.signal(signal.SIGTERM)
    assert re.fullmatch(r"fabperf: listening.*\n(fabperf: .* 1 result .*\n){2}", pipe.read())
    server.expect(143)


@pytest.mark.parametrize("tool", ["ib_send_lat --provider tcp -n 5",
                                  "fi_pingpong -p tcp -e msg -I 5"])
def test_a_front_end_finishes_with_its_peer_and_then_answers_a_signal(local, pipe, tool):
    server = local.start(tool, stdout=pipe.writer)
    wait_until(lambda: local.sh("ss -Hltn"), "it listens")
    local.start(f"{tool} 127.0.0.1").expect()
    server.signal(signal.SIGTERM)
    server.expect(143, PROMPTLY)


def test_a_cluster_releases_its_ranks_while_rank_0_is_not_read(network, pipe, tmp_path):
    fleet = Fleet(network, tmp_path, 2)
    leader, other = (
        host.start(f"cluster {fleet.file()} --rendezvous 10.0.0.1", stdout=pipe.writer,
                   env={"RANK": str(rank), "WORLD_SIZE": "2"})
        for rank, host in enumerate(fleet.hosts))
    other.expect()
    leader.signal(signal.SIGTERM)
    leader.expect(143, PROMPTLY)


def test_a_fifo_with_no_reader_holds_up_neither_other_files_nor_a_signal(local, tmp_path):
    os.mkfifo(tmp_path / "fifo.json")
    run = local.start(f"lat -p tcp -S 8 -I 1 -o {tmp_path}/fifo.json -o {tmp_path}/r.json")
    wait_until((tmp_path / "r.json").exists, "the other file is saved", PROMPTLY * 2)
    run.signal(signal.SIGTERM)
    assert "fifo.json was not being read" in run.expect(143, PROMPTLY).err


def test_fifos_can_be_read_late_and_in_any_order(local, tmp_path):
    for name in "a.json", "b.json":
        os.mkfifo(tmp_path / name)
    run = local.start("lat -p tcp -S 8 -I 1 -o a.json -o b.json -o r.json", cwd=tmp_path)
    wait_until((tmp_path / "r.json").exists, "the last file is saved", PROMPTLY * 2)
    both = local.spawn("cat", "b.json", "a.json", cwd=tmp_path).expect().out
    assert both == 2 * (tmp_path / "r.json").read_text()
    run.expect()


def test_a_device_that_takes_nothing_is_an_error(local, tmp_path):
    (tmp_path / "full.json").symlink_to("/dev/full")
    run = local.run("lat -p tcp -S 8 -I 1 -o full.json", cwd=tmp_path).expect(3)
    assert run.err.count("cannot write full.json: No space left on device") == 1
