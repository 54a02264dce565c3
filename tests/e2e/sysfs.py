"""Made-up trees of /sys/class, with the adapters of machines that the tests do not have.

The near CPUs of each NUMA node are one of the first two that the tests may use.
"""

import os

CPUS = sorted(os.sched_getaffinity(0))[:2]
NDR, ETHERNET_100 = "400 Gb/sec (4X NDR)", "100 Gb/sec (2X HDR)"

# Each compute port of a DGX H100, with its PCI bus. The first four are on the first socket.
DGX_RAILS = {"mlx5_0": 24, "mlx5_3": 64, "mlx5_4": 79, "mlx5_5": 94,
             "mlx5_6": 154, "mlx5_9": 192, "mlx5_10": 206, "mlx5_11": 220}
NVSWITCH_PORTS = ["mlx5_8", "mlx5_9", "mlx5_10", "mlx5_11"]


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

    def netdev(self, name):
        return self.root / "net" / name

    def add_netdev(self, name, gbits=400, lowers=(), **files):
        """An Ethernet interface that is up. One with `lowers` is a bond or a VLAN."""
        put(self.netdev(name), **{"speed": gbits * 1000, "carrier": 1, "operstate": "up",
                                  "carrier_down_count": 1, "ifindex": 7, "iflink": 7, **files})
        put(self.netdev(name) / "statistics", rx_crc_errors=0, rx_errors=0, tx_errors=0)
        for lower in lowers:
            (self.netdev(name) / f"lower_{lower}").symlink_to(f"../{lower}")

    def add_card(self, bus, *names):
        """Give these devices the PCI functions of one card, before their ports are added."""
        for number, name in enumerate(names):
            function = self.root / "devices" / f"0000:{bus:02x}:00.{number}"
            put(function)
            put(self.root / "infiniband" / name, sys_image_guid=f"a088:c203:00{bus:02x}:0000")
            (self.root / "infiniband" / name / "device").symlink_to(function)

    def add_b300(self):
        """Eight cards with four of twelve ports active, each with its smi device, and the bridge to
        the NVSwitches. Its product data is out of reach, as it is for all but root."""
        for card in range(8):
            self.add_card(0x10 + card, f"mlx5_{card}")
            for number in range(1, 13):
                self.add_port(f"mlx5_{card}", "200 Gb/sec (1X XDR)", number=number,
                              state="1: DOWN" if number % 3 != 1 else "4: ACTIVE")
            for number in range(1, 5):
                self.add_port(f"smi{card}", "200 Gb/sec (1X XDR)", number=number)
        self.add_card(0xa3, *NVSWITCH_PORTS)
        for name in NVSWITCH_PORTS:
            self.add_port(name, "100 Gb/sec (4X EDR)")
        return self

    def add_switchdev(self):
        """Four devices with an uplink each, and a port for each of 64 functions. Eight are up."""
        for card in range(4):
            for number in range(1, 66):
                name = f"eth{card}" + f"_{number}" * (number > 1)
                self.add_netdev(name, phys_port_name=f"pf0vf{number - 2}" if number > 1 else "p0")
                self.add_port(f"mlx5_{card}", NDR, "Ethernet", number=number, interface=name,
                              state="1: DOWN" if number > 9 else "4: ACTIVE")
        return self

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
