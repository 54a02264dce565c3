"""Made-up PCIe trees, as hwloc describes them and as /sys/bus/pci shows them, and stand-in GPUs."""

import itertools
import os
import struct

from harness import BUILD
from sysfs import DGX_RAILS, Sysfs, put

KINDS = ["cuda", "rocm", "ze"]
VISIBLE = {"cuda": "CUDA_VISIBLE_DEVICES", "rocm": "ROCR_VISIBLE_DEVICES", "ze": "ZE_AFFINITY_MASK"}
ACS_REDIRECTS = 0x1d  # source validation, both redirects and upstream forwarding, as Linux sets it


def stand_in(kind, **more):
    """The environment with the strict provider and one kind's runtime."""
    paths = [str(BUILD / "tests" / kind), os.environ.get("LD_LIBRARY_PATH")]
    return {"FI_PROVIDER_PATH": str(BUILD / "tests" / "providers"),
            "LD_LIBRARY_PATH": ":".join(filter(None, paths)), **more}


class Tree:
    """`sockets` has a list of slots for each socket. A slot is the name of an adapter, the number
    of a GPU, or a switch, which is a list of those. Each slot has a PCI domain to itself."""

    def __init__(self, host, folder, sockets):
        self.sysfs, self.addresses, self.ports_above = Sysfs(host, folder), {}, {}
        self.functions = self.sysfs.root / "pci" / "devices"
        self._domains, self._file = itertools.count(1), self.sysfs.root / "topology.xml"
        packages = "".join(self._socket(*each) for each in enumerate(sockets))
        self._file.write_text(
            '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
            f'<topology version="2.0">\n<object type="Machine" os_index="0" '
            f'{self._sets((1 << len(sockets)) - 1)}>\n{packages}</object>\n</topology>\n')
        script = 'mount -t tmpfs tmpfs /sys/bus; ln -s "$0" /sys/bus/pci; exec "$@"'
        host.enter = host.enter + ["sh", "-ec", script, str(self.functions.parent)]

    @staticmethod
    def _sets(mask):
        return " ".join(f'{name}="{mask:#010x}"' for name in (
            "cpuset", "complete_cpuset", "nodeset", "complete_nodeset"))

    def _socket(self, number, slots):
        place = f'os_index="{number}" {self._sets(1 << number)}'
        return (f'<object type="Package" {place}>\n<object type="NUMANode" {place}/>\n'
                f'<object type="PU" {place}/>\n{"".join(map(self._slot, slots))}</object>\n')

    def _slot(self, slot):
        domain = f"{next(self._domains):04x}"

        def function(bus, device):
            address = f"{domain}:{bus:02x}:{device:02x}.0"
            put(self.functions / address, current_link_speed="32.0 GT/s PCIe",
                current_link_width=16)
            return address, f'pci_busid="{address}" pci_type="0604 [0000:0000] [0000:0000] 00"'

        def bridge(bus, device, first, last, inside):
            return (f'<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="{domain}:'
                    f'[{first:02x}-{last:02x}]" {function(bus, device)[1]}>\n{inside}</object>\n')

        def leaf(name, bus):
            self.addresses[name], facts = function(bus, 0)
            return f'<object type="PCIDev" {facts.replace("0604", "0302")}/>\n'

        if isinstance(slot, list):
            self.ports_above.update({name: function(2, i)[0] for i, name in enumerate(slot)})
            inside = bridge(1, 0, 2, 0xff, "".join(
                bridge(2, i, 0xa0 + i, 0xa0 + i, leaf(name, 0xa0 + i))
                for i, name in enumerate(slot)))
        else:
            inside = leaf(slot, 1)
        return (f'<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="{domain}:[00-ff]">'
                f'\n{bridge(0, 1, 1, 0xff, inside)}</object>\n')

    def add_adapters(self, **traits):
        """Give each adapter of the tree its PCI function, and a port if it has none yet."""
        for name in [name for name in self.addresses if isinstance(name, str)]:
            if not self.sysfs.port(name).exists():
                self.sysfs.add_port(name, **traits)
            link = self.sysfs.root / "infiniband" / name / "device"
            link.rename(self.functions / self.addresses[name] / "old")
            for file in (self.functions / self.addresses[name] / "old").iterdir():
                file.rename(file.parent.parent / file.name)
            link.symlink_to(self.functions / self.addresses[name])
        return self

    def set_acs(self, name, control):
        """In the port above a function. Another capability comes first in the list."""
        config = bytearray(4096)
        struct.pack_into("<I", config, 0x100, 0x148 << 20 | 1)
        struct.pack_into("<IHH", config, 0x148, 0xd, 0x1f, control)
        (self.functions / self.ports_above[name] / "config").write_bytes(config)

    def set_iommu(self, name, group, kind):
        put(self.functions.parent / "groups" / str(group), type=kind)
        (self.functions / self.addresses[name] / "iommu_group").symlink_to(f"../../groups/{group}")

    def env(self, kind="cuda", **more):
        gpus = sorted(name for name in self.addresses if isinstance(name, int))
        adapters = [name for name in self.addresses if isinstance(name, str)]
        return stand_in(kind, HWLOC_XMLFILE=str(self._file), FI_STRICT_DEVICES=",".join(adapters),
                        STAND_IN_GPUS=",".join(self.addresses[gpu][:7] for gpu in gpus), **more)


def dgx_h100(host, folder):
    """Each rail shares a switch with its GPU. Storage and management have none."""
    switches = [[rail, gpu] for gpu, rail in enumerate(DGX_RAILS)]
    tree = Tree(host, folder, [["mlx5_1", "mlx5_bond_0", *switches[:4]], ["mlx5_7", *switches[4:]]])
    tree.sysfs.add_dgx()
    return tree.add_adapters()
