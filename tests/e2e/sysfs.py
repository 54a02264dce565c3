"""Made-up trees of /sys/class, with the adapters of machines that the tests do not have.

The near CPUs of each NUMA node are one of the first two that the tests may use.
"""

import os

CPUS = sorted(os.sched_getaffinity(0))[:2]
NDR, ETHERNET_100 = "400 Gb/sec (4X NDR)", "100 Gb/sec (2X HDR)"

# Each compute port of a DGX H100, with its PCI bus. The first four are on the first socket.
DGX_RAILS = {"mlx5_0": 24, "mlx5_3": 64, "mlx5_4": 79, "mlx5_5": 94,
             "mlx5_6": 154, "mlx5_9": 192, "mlx5_10": 206, "mlx5_11": 220}


def put(folder, **files):
    """A reader sees each file's old text or its new one, and never an empty file."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / ".new").write_text(f"{text}\n")
        (folder / ".new").rename(folder / name)


class Sysfs:
    """The /sys/class of whatever `host` starts from now on."""

    def __init__(self, host, folder):
        self.root = folder / host.name
        # fabperf claims CPUs by locks on /dev/null, and other tests' claims would sway its choice.
        put(self.root, null="")
        script = 'mount --bind "$0" /sys/class; mount --bind "$0/null" /dev/null; exec "$@"'
        host.enter = host.enter + ["unshare", "--mount", "sh", "-ec", script, str(self.root)]

    def port(self, name, number=1):
        return self.root / "infiniband" / name / "ports" / str(number)

    def telemetry(self, name):
        return self.root / "cxi" / name / "device" / "telemetry"

    @staticmethod
    def _add_function(folder, driver, node):
        put(folder, local_cpulist=CPUS[node], current_link_speed="32.0 GT/s PCIe",
            current_link_width=16)
        if not (folder / "driver").is_symlink():
            (folder / "driver").symlink_to(f"../../bus/pci/drivers/{driver}")

    def add_port(self, name, rate=NDR, link_layer="InfiniBand", driver="mlx5_core", node=0,
                 interface=None, number=1, state="4: ACTIVE"):
        port, function = self.port(name, number), self.root / "infiniband" / name / "device"
        self._add_function(function, driver, node)
        put(port, state=state, rate=rate, link_layer=link_layer)
        put(port / "gids", **{"0": f"fe80:0000:0000:0000:0000:0000:0000:000{number}"})
        if interface and link_layer == "Ethernet":
            put(port / "gid_attrs" / "ndevs", **{"0": interface})
        elif interface:
            put(function / "net" / interface, dev_port=number - 1)

    def add_interface(self, name, bridges, node=0):
        """`bridges` is the path from a root port down to its PCI function."""
        function = self.root / "devices" / "pci0000:10" / bridges
        put(function, numa_node=node)
        put(self.root / "net" / name)
        (self.root / "net" / name / "device").symlink_to(function)

    def add_dgx(self):
        """Eight rails, a management bond that RoCE can use, and two storage ports with no cable."""
        for index, (name, bus) in enumerate(DGX_RAILS.items()):
            self.add_port(name, node=index // 4, interface=f"ibp{bus}s0")
        self.add_port("mlx5_bond_0", ETHERNET_100, "Ethernet", interface="bond0")
        for name in ("mlx5_1", "mlx5_7"):
            self.add_port(name, "10 Gb/sec (4X SDR)", state="1: DOWN")
        return self

    def add_slingshot(self):
        """Four NICs, and nothing under infiniband/."""
        for index in range(4):
            function = self.root / "cxi" / f"cxi{index}" / "device"
            self._add_function(function, "cxi_ss1", index // 2)
            put(function / "net" / f"hsn{index}", operstate="up", carrier=1, speed=200000)
            put(function / "telemetry", hni_sts_tx_ok_octets="0@0.0", hni_sts_rx_ok_octets="0@0.0")
        return self

    def add_omni_path(self):
        """An adapter on each socket. Its driver calls the link InfiniBand."""
        for index in range(2):
            self.add_port(f"hfi1_{index}", "100 Gb/sec (4X EDR)", driver="hfi1", node=index)
            put(self.port(f"hfi1_{index}") / "counters", port_xmit_data=0, port_rcv_data=0)
        return self
