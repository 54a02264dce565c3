"""A peer with another protocol is refused at once, and each end gives both versions and the cure.

The peers are the real releases. No timeout can end these runs, since each is set to an hour.
"""

import re

import pytest

from fleet import NO_OUTLIERS, blamed, statuses
from harness import NEVER, PORT
from protocol import VERSION, Peer, connect, listen
from releases import TODAY, released

pytestmark = pytest.mark.once

TEST = f"-p tcp --wait block -S 8 -I 10 --warmup 0 --timeout {NEVER}"
CLUSTER = f"cluster {TEST} {NO_OUTLIERS} --format json --startup-timeout {NEVER}"


@pytest.fixture(params=["0.1", "0.2"])
def old(request):
    return released(request.param)


@pytest.fixture(params=["an old server", "an old client"])
def programs(request, old):
    """The client's and the server's."""
    return (TODAY, old) if request.param == "an old server" else (old, TODAY)


def assert_explained(text, old):
    for program in old, TODAY:
        assert re.search(rf"\b{re.escape(program.version)}\b", text), text
    assert re.search("upgrade the older one|must be of one version", text), text


def test_serve_and_its_client_both_explain_and_serve_goes_on(local, tmp_path, old, programs):
    client, server = programs
    serve = server.start(local, tmp_path, f"serve --once --timeout {NEVER}").wait_for("listening")
    assert_explained(client.start(local, tmp_path, f"lat {TEST} 127.0.0.1").expect(3).err, old)
    assert_explained(serve.wait_for("upgrade").err, old)
    server.start(local, tmp_path, f"lat {TEST} 127.0.0.1").expect(0)
    serve.expect(0)


def test_both_ends_of_a_perftest_tool_explain(local, tmp_path, old, programs):
    line = f"ib_write_bw -e --provider tcp --timeout {NEVER}"
    server = programs[1].start(local, tmp_path, line)
    assert_explained(programs[0].start(local, tmp_path, f"{line} 127.0.0.1").expect(3).err, old)
    assert_explained(server.wait_for("upgrade").err, old)
    if programs[1] is TODAY:  # a release's server waits for another client
        server.expect(3)


@pytest.fixture
def job(pair, tmp_path):
    """Ranks 0 and 1 run on node1, and rank 2 on node2. They have a token."""
    (tmp_path / "token").write_text("a secret")
    line = f"{CLUSTER} --rendezvous {pair[0].address} --token-file token"
    return lambda *programs: [
        program.start(pair[rank // 2], tmp_path, line, {"RANK": str(rank), "WORLD_SIZE": "3"})
        for rank, program in enumerate(programs)]


def assert_went_on_without_node2(leader):
    document = leader.expect(3).document
    assert blamed(document) == [("node", "node2")] and "ok" in statuses(document).values()
    return document["suspects"][0]["reason"]


def test_rank_0_names_the_host_of_an_old_rank_and_that_rank_ends(job, old):
    leader, _, member = job(TODAY, TODAY, old)
    assert_explained(assert_went_on_without_node2(leader), old)
    member.expect(3)
    if old.name != "0.1":  # which can only say that rank 0 gave up on it
        assert_explained(member.err, old)


def test_a_rank_explains_an_old_rank_0_which_names_its_host(job, old):
    leader, _, member = job(old, old, TODAY)
    assert_explained(member.expect(3).err, old)
    assert TODAY.version in assert_went_on_without_node2(leader)


def test_a_rank_does_not_call_a_rank_0_of_a_later_protocol_again(local):
    with listen(local) as listener:
        member = local.start(f"{CLUSTER} --rendezvous 127.0.0.1",
                             env={"RANK": "1", "WORLD_SIZE": "2"})
        leader = Peer(listener.accept()[0])
        leader.receive()
        leader.send("hello", protocol=VERSION + 1, version="9.9")
        assert f"protocol version {VERSION + 1} (fabperf 9.9)" in member.expect(3).err


def test_a_caller_of_another_protocol_without_the_token_takes_no_rank_s_place(local, tmp_path):
    (tmp_path / "token").write_text("a secret")
    line = f"{CLUSTER} --rendezvous 127.0.0.1 --token-file {tmp_path}/token"
    leader = local.start(line, env={"RANK": "0", "WORLD_SIZE": "2"})
    local.wait_for_port(PORT)
    caller = Peer(connect(local))
    assert caller.hello(protocol=VERSION + 1, rank=1, size=2)["type"] == "challenge"
    assert "token is wrong" in caller.ask("answer", proof="00")["reason"]
    local.start(line, env={"RANK": "1", "WORLD_SIZE": "2"})
    assert leader.expect(0).document["cluster"]["nodes_tested"] == 2
