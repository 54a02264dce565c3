"""Tagged messages over tcp, where libfabric 1.17 has a form of its own and the ends must agree."""

import pytest

from conftest import unavailable
from releases import TODAY, released

pytestmark = pytest.mark.once

TAGGED = "lat -p tcp --op tagged -c -S 8,64k,4M -I 3 --warmup 0 --wait block --format json"
MEND = "FI_OFI_RXM_ENABLE_DYN_RBUF"


@pytest.fixture
def libfabric(libfabric_version, second_libfabric):
    if libfabric_version != (1, 17):
        unavailable("the installed libfabric is not 1.17")
    return {"1.17": {}, "2.x": second_libfabric}


@pytest.fixture(scope="module")
def program():
    return {"today": TODAY, "0.1": released("0.1")}


@pytest.fixture
def ends(pair, program, libfabric, tmp_path):
    """Two functions that take an end as "today on 1.17": one serves, and one runs the test."""
    def start(host, end, line, **env):
        name, version = end.split(" on ")
        return program[name].start(host, tmp_path, line, {**libfabric[version], **env})
    return (lambda end, **env: start(pair[1], end, "serve", **env).wait_for("listening"),
            lambda end: start(pair[0], end, f"{TAGGED} {pair[1].address}"))


@pytest.mark.parametrize("client, server, is_mended", [
    ("today on 1.17", "today on 2.x", True), ("today on 2.x", "today on 1.17", True),
    ("today on 1.17", "0.1 on 2.x", True), ("today on 1.17", "today on 1.17", False),
    ("today on 1.17", "0.1 on 1.17", False), ("0.1 on 1.17", "today on 1.17", False)])
def test_the_common_form_is_used_only_between_two_versions(ends, client, server, is_mended):
    serve, run = ends
    serve(server)
    assert [(each["iterations"], each["corrupt"], "common_tags" in each["settings"])
            for each in run(client).expect(0).results] == [(3, 0, is_mended)] * 3


def test_a_released_server_that_cannot_be_told_is_named_with_a_remedy_that_works(ends):
    serve, run = ends
    serving = serve("0.1 on 1.17")
    assert f"start it with {MEND}=0" in run("today on 2.x").expect(3).err
    serving.end()
    serve("0.1 on 1.17", **{MEND: "0"})
    run("today on 2.x").expect(0)
