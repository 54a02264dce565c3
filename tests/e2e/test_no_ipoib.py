"""InfiniBand without IPoIB. A soft-RoCE port that claims to be InfiniBand stands in for it.

The kernel connects by GID only on real InfiniBand, so this goes as far as the choice of path.
"""

import pytest

from guest import SECOND_ADDRESS

LINK_LAYER = "/sys/class/infiniband/rxe1/ports/1/link_layer"
AS_INFINIBAND = ("echo InfiniBand >link_layer; unshare --mount sh -ec "
                 f"'mount --bind link_layer {LINK_LAYER}; exec \"$@\"' sh \"$FABPERF\"")
LAT = "lat -d rxe1 -S 8 -I 2 --warmup 0 --timeout 60 --format json"


def test_an_ip_address_is_preferred_to_a_gid(guest):
    (device,) = guest.sh(f"{AS_INFINIBAND} {LAT} -e msg").expect().result["client"]["devices"]
    assert (device["link_layer"], device["address"]) == ("InfiniBand", SECOND_ADDRESS)


def without_an_address(guest, options):
    return guest.sh(f"ip addr flush dev rdma1; {AS_INFINIBAND} {LAT} {options}\n"
                    f"renew_device 1 {SECOND_ADDRESS}").result


@pytest.mark.parametrize("options", ["", "-e msg"])
def test_a_port_without_one_goes_by_gid_on_an_endpoint_that_can(guest, libfabric_version, options):
    result = without_an_address(guest, options)
    path = ("verbs", "msg") if options or libfabric_version < (2, 3) else ("verbs;ofi_rxm", "rdm")
    assert (result["provider"], result["endpoint"], result["status"]) == (*path, "error")
    assert "addressed by its GID" in result["reason"] and "subnet manager" not in result["reason"]
    assert "cannot open rxe1" not in result["reason"]


@pytest.mark.parametrize("options", ["-e rdm", "--op tagged"])
def test_a_test_that_needs_rdm_is_told_of_libfabric_s_fault(guest, libfabric_version, options):
    result = without_an_address(guest, options)
    if libfabric_version < (2, 3):
        assert result["status"] == "unsupported"
        assert "rdm endpoints need before libfabric 2.3" in result["reason"]
    else:
        assert (result["provider"], result["status"]) == ("verbs;ofi_rxm", "error")


@pytest.mark.once
@pytest.mark.parametrize("start", [AS_INFINIBAND, "FI_VERBS_GID_IDX=0 fabperf"])
def test_datagrams_refuse_a_source_that_their_gid_does_not_stand_for(guest, start):
    """On InfiniBand that is another port's address, and on RoCE any but the chosen GID's."""
    source = "192.0.2.200" if start == AS_INFINIBAND else SECOND_ADDRESS
    run = guest.sh(f"{start} {LAT} -p verbs -e dgram --source {source}")
    assert f"with the address {source}" in run.expect(3).result["reason"]
