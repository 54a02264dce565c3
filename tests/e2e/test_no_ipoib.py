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


@pytest.mark.parametrize("endpoint, provider", [("msg", "verbs"), ("rdm", "verbs;ofi_rxm")])
def test_a_port_without_one_goes_by_gid_and_never_by_tcp(guest, endpoint, provider):
    run = guest.sh(f"ip addr flush dev rdma1; {AS_INFINIBAND} {LAT} -e {endpoint}\n"
                   f"renew_device 1 {SECOND_ADDRESS}")
    assert (run.result["provider"], run.result["status"]) == (provider, "error")
    assert "addressed by its GID" in run.result["reason"]


@pytest.mark.once
@pytest.mark.parametrize("start", [AS_INFINIBAND, "FI_VERBS_GID_IDX=0 fabperf"])
def test_datagrams_refuse_a_source_that_their_gid_does_not_stand_for(guest, start):
    """On InfiniBand that is another port's address, and on RoCE any but the chosen GID's."""
    source = "192.0.2.200" if start == AS_INFINIBAND else SECOND_ADDRESS
    run = guest.sh(f"{start} {LAT} -p verbs -e dgram --source {source}")
    assert f"with the address {source}" in run.expect(3).result["reason"]
