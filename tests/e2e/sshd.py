"""Hosts that run the real sshd, and a head node with a key for them.

Each sshd and each client has a mount namespace in which root's home is a folder of the test's and
/etc/ssh is empty, so the machine's own configuration, profiles and keys are never read or written.
Names resolve only by the file `hosts` in that folder.
"""

import os
import shutil
import subprocess

from harness import FABPERF, is_alive, read_proc, wait_until

PRIVATE = """
mount --bind "$0/passwd" /etc/passwd
mount --bind "$0/hosts" /etc/hosts
mount --bind "$0/nsswitch.conf" /etc/nsswitch.conf
mount --bind "$0/empty" /etc/ssh
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/sshd
exec "$@"
"""

INHERITED = ["HWLOC_PLUGINS_PATH", "LD_LIBRARY_PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS",
             "LSAN_OPTIONS"]


class Site:
    """A head, and hosts n1, n2 ... at 10.9.0.N on mgmt. Their eth0 is a network that it lacks."""

    def __init__(self, network, folder, count):
        self.folder, self.servers = folder, {}
        self.switch, self.head = network.host("switch"), network.host("head")
        self.hosts = {f"n{number}": network.host(f"n{number}") for number in range(1, count + 1)}
        self.switch.sh("ip link add mgmt up type bridge; ip link add eth0 up type bridge")
        self._plug(self.head, "mgmt", "10.9.0.254")
        for number, host in enumerate(self.hosts.values(), 1):
            self._plug(host, "mgmt", f"10.9.0.{number}")
            self._plug(host, "eth0", f"10.0.0.{number}")
        wait_until(lambda: self.switch.sh("bridge link").count("forwarding") == 2 * count + 1,
                   "the switches forward")
        self.hosts["head"] = self.head
        for key in "host", "user":
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key],
                           check=True)
        (folder / "known").write_text("* " + (folder / "host.pub").read_text())
        self.configure("")

    def _plug(self, host, device, address):
        self.switch.sh(f"ip link add {host.name}-{device} up master {device} "
                       f"type veth peer {device} netns {host.pid}")
        host.sh(f"ip addr add {address}/24 dev {device}; ip link set {device} addrgenmode none up")

    def home(self, name):
        home = self.folder / name
        if not home.exists():
            (home / ".ssh").mkdir(parents=True)
            (home / "empty").mkdir()
            (home / "hosts").write_text("127.0.0.1 localhost\n")
            (home / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
            (home / "passwd").write_text(f"root:*:0:0::{home}:/bin/bash\n"
                                         "sshd:*:65534:65534::/run/sshd:/usr/sbin/nologin\n")
        return home

    def _private(self, name):
        return ["unshare", "--mount", "sh", "-ec", PRIVATE, self.home(name)]

    def configure(self, first):
        """Write the head's ~/.ssh/config. In it, the first value for a host wins."""
        names = "".join(f"Host n{number}\nHostName 10.9.0.{number}\n" for number in range(1, 100))
        config = self.home("head") / ".ssh" / "config"
        config.write_text(f"{first}\n{names}Host head\nHostName 127.0.0.1\n"
                          f"Host *\nIdentityFile {self.folder}/user\nIdentityAgent none\n"
                          f"UserKnownHostsFile {self.folder}/known\n"
                          "KexAlgorithms curve25519-sha256\n")
        config.chmod(0o600)

    def serve(self, *names, settings="", profile="", under=()):
        """Start sshd. `profile` is bash that runs at each login, and `under` a command's prefix."""
        inherited = " ".join(f'"{name}={os.environ[name]}"' for name in INHERITED
                             if name in os.environ)
        for name in names:
            home = self.home(name)
            (home / ".bashrc").write_text(profile)
            (home / "sshd_config").write_text(
                f"{settings}\nHostKey {self.folder}/host\nPidFile none\nStrictModes no\n"
                f"AuthorizedKeysFile {self.folder}/user.pub\nPermitRootLogin yes\n"
                f"SetEnv UNDER_SSHD=1 {inherited}\n")
            self.servers[name] = self.hosts[name].spawn(
                *self._private(name), *under, shutil.which("sshd"), "-D", "-e", "-f",
                home / "sshd_config")
        for name in names:
            self.servers[name].wait_for("Server listening")

    def start(self, line, *arguments, program=FABPERF, **options):
        """Start fabperf on the head."""
        return self.head.spawn(*self._private("head"), program, *line.split(), *arguments,
                               **options)

    def processes(self, name=None):
        """All that runs on one host or on any, but for what the test itself has put there."""
        hosts = [self.hosts[name]] if name else self.hosts.values()
        networks = {os.readlink(f"/proc/{host.pid}/ns/net") for host in hosts}
        own = {each.pid for each in [*self.hosts.values(), *self.servers.values()]}
        return [pid for pid in map(int, filter(str.isdigit, os.listdir("/proc")))
                if pid not in own and network_of(pid) in networks and is_alive(pid)]

    def workers(self, name):
        return [pid for pid in self.processes(name)
                if read_proc(pid, "comm").strip() == "fabperf-worker"]


def network_of(pid):
    try:
        return os.readlink(f"/proc/{pid}/ns/net")
    except OSError:  # it has ended
        return None
