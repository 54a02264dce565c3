"""Tagged messages over tcp, where libfabric 1.17 has a form of its own and the ends must agree."""

import pytest

from conftest import unavailable

pytestmark = pytest.mark.once

TAGGED = "lat -p tcp --op tagged -c -S 8,64k,4M -I 3 --warmup 0 --wait block"


@pytest.fixture
def libfabric(libfabric_version, second_libfabric):
    if libfabric_version != (1, 17):
        unavailable("the installed libfabric is not 1.17")
    return {"1.17": {}, "2.x": second_libfabric}


@pytest.mark.parametrize("client, server", [("1.17", "2.x"), ("2.x", "1.17"), ("1.17", "1.17")])
def test_the_common_form_is_used_only_between_two_versions(pair, libfabric, client, server):
    pair[1].serve(env=libfabric[server])
    results = pair[0].measure(TAGGED, pair[1].address, env=libfabric[client]).results
    assert [(each["iterations"], each["corrupt"], "common_tags" in each["settings"])
            for each in results] == [(3, 0, client != server)] * 3
