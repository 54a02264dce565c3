"""Starting agents through the real ssh and sshd."""

import itertools
import os
import re
import shutil
import signal

import pytest

from conftest import unavailable
from fleet import NO_OUTLIERS, blamed, statuses
from harness import FABPERF, NEVER, is_alive, read_proc, wait_until
from releases import released
from sshd import Site

TEST = f"-p tcp --wait block -S 8 --warmup 0 --timeout {NEVER} --format json"
CLUSTER = f"cluster {TEST} {NO_OUTLIERS} -d eth0"
SHORT, ENDLESS = f"{CLUSTER} -I 10", f"{CLUSTER} -D 1h --gap 50ms"
CHATTY = r"echo Welcome; echo fabperf 9.9 loaded; seq 20000; seq 20000 >&2; printf '\0\1no end'"


@pytest.fixture
def site(network, tmp_path, need):
    """site(N) has N hosts, on which sshd is yet to be started."""
    need("ssh", "sshd", "ssh-keygen")
    if "4294967295" not in read_proc("self", "uid_map"):
        unavailable("sshd needs real root")
    return lambda count: Site(network, tmp_path, count)


def reasons(document):
    return {suspect["hosts"][0]: suspect["reason"] for suspect in document["suspects"]}


@pytest.mark.any_libfabric
def test_a_head_with_no_data_link_tests_a_fleet_despite_banners_and_a_jump_host(site, tmp_path):
    site = site(4)
    (tmp_path / "banner").write_text("Authorised use only.\n")
    site.serve("n1", "n2", "n3", "n4", settings=f"Banner {tmp_path}/banner", profile=CHATTY)
    site.configure("Host n4\nHostName 10.0.0.4\nProxyJump n1")
    site.hosts["n4"].sh("ip link del mgmt")
    (tmp_path / "hosts").write_bytes(b"# rack 1\r\nn3 slots=8\r\nn[1-2]\r\nn3\r\nn4:2\r\n")
    value = "it's $(a) \"b\""
    run = site.start(SHORT, "--hostfile", tmp_path / "hosts", env={"FI_SITE_NOTE": value}).expect(0)
    assert not re.search(r"fabperf: n\d: ", run.err), run
    wait_until(lambda: not site.processes(), "nothing is left")

    nodes = run.document["nodes"]
    assert [node["host"] for node in nodes] == ["n3", "n1", "n2", "n4"]
    assert list(statuses(run.document).values()) == ["ok"] * 6
    for node in nodes:
        setup = node["rails"][0]["setup"]
        assert (setup["host"], setup["domain"]) == (node["host"], "eth0")
        assert setup["environment"]["FI_SITE_NOTE"] == value


@pytest.mark.once
def test_a_listed_head_is_measured_over_the_network_by_which_ssh_reaches_the_others(site, tmp_path):
    site = site(2)
    site.serve("head", "n1", "n2")
    (tmp_path / "site.ini").write_text("[defaults]\nhosts = head,n[1-2]\n[ping]\ntest = lat\n")
    document = site.start(f"cluster {TEST} {NO_OUTLIERS} -I 10",
                          tmp_path / "site.ini").expect(0).document
    assert [(node["host"], node["rails"][0]["setup"]["domain"]) for node in document["nodes"]] == [
        ("head", "mgmt"), ("n1", "mgmt"), ("n2", "mgmt")]


@pytest.mark.any_libfabric
def test_each_host_that_cannot_start_is_named_with_its_cause_and_the_others_are_tested(site):
    site = site(9)
    for name in "n1", "n2", "n4", "n7":
        (site.home(name) / "fabperf").symlink_to(FABPERF)
    (site.home("n6") / "fabperf").symlink_to(released("0.1").path)
    site.serve("n1", "n2", "n5", "n6")
    site.hosts["n3"].sh("ip link set mgmt down")
    site.serve("n4", settings="PubkeyAuthentication no")
    site.serve("n7", under=["setpriv", "--bounding-set", "-ipc_lock", "prlimit", "--memlock=16384"])
    (site.folder / "banner").write_text("Authorised use only.\n")
    site.serve("n9", settings=f"Banner {site.folder}/banner\nForceCommand echo Log in as admin")
    site.configure("Host n8\nHostName 10.0.0.8\nProxyJump n1")
    document = site.start(f"{SHORT} --hosts n[1-9] --remote-program ./fabperf").expect(3).document

    causes = {"n3": "No route to host|timed out", "n4": "asks for a password",
              "n5": "program is missing.*No such file", "n6": r"has fabperf 0\.1\.0",
              "n7": "locked-memory limit under sshd is 16 KiB", "n8": "Connection refused",
              "n9": r"the account runs no command \(Log in as admin\)"}
    assert blamed(document) == [("node", name) for name in causes]
    for name, reason in reasons(document).items():
        assert re.search(causes[name], reason), reason
    assert statuses(document)["n1", "n2"] == "ok" and document["verdict"] != "pass"


@pytest.mark.once
def test_a_user_goes_only_to_ssh_and_a_host_may_be_an_ipv6_address(site, tmp_path):
    site = site(4)
    site.head.sh("ip addr add fd00:1:2:3:4:5:6:fe/64 dev mgmt nodad")
    site.hosts["n1"].sh("ip addr add fd00:1:2:3:4:5:6:7/64 dev mgmt nodad")
    site.serve("n1", "n2", "n3", "n4")
    site.configure("User nobody")
    (tmp_path / "site.ini").write_text("[defaults]\nhosts = root@[fd00:1:2:3:4:5:6:7],"
                                       "root@n[2-4/2],guest@n[3-4]\n[ping]\ntest = lat\n")
    run = site.start(f"{SHORT} --expect-hosts root@n[2,9] {tmp_path}/site.ini")
    document = run.expect(3).document
    assert [node["host"] for node in document["nodes"]] == [
        "fd00:1:2:3:4:5:6:7", "n2", "n4", "n3", "n9"]
    assert document["cluster"]["exclude"] == "n[3,9]"
    assert "guest@10.9.0.3: Permission denied" in reasons(document)["n3"]


@pytest.mark.once
def test_a_name_that_resolves_late_is_awaited_also_behind_a_jump_host(site):
    site = site(3)
    site.serve("n1", "n2", "n3")
    site.configure("Host pod3\nProxyJump n1")
    run = site.start(f"{SHORT} --hosts pod2,pod3,n1 --ssh-fanout 1")
    for name in "pod2", "pod3":
        run.wait_for(f"{name}: its name does not resolve; trying again for up to 2 min")
    wait_until(lambda: "--agent" in "".join(read_proc(pid, "cmdline")
                                            for pid in site.processes("n1")), "n1 has started")
    (site.home("head") / "hosts").write_text("10.9.0.2 pod2\n")
    (site.home("n1") / "hosts").write_text("10.9.0.3 pod3\n")
    assert list(statuses(run.expect(0).document).values()) == ["ok"] * 3


@pytest.mark.once
def test_an_sshd_that_starts_a_moment_late_is_awaited(site):
    site = site(2)
    site.serve("n1")
    run = site.start(f"{SHORT} --hosts n1,n2").wait_for("n2: its sshd does not listen; trying")
    site.serve("n2")
    run.expect(0)


@pytest.mark.once
def test_a_misspelt_name_is_given_up_at_the_startup_timeout_and_at_once_for_two_hosts(site):
    site = site(0)
    document = site.start(f"{SHORT} --hosts m1,m2 --startup-timeout 2s").expect(3).document
    assert re.search("its name does not resolve .*hostname m2.*spelling", reasons(document)["m2"])
    run = site.start(f"lat {TEST} --ssh m1").expect(3)
    assert "does not resolve" in run.result["reason"] and "trying again" not in run.err


@pytest.mark.once
@pytest.mark.parametrize("jump, asked", [("ProxyJump n1", "KbdInteractiveAuthentication no"),
                                         ("ProxyCommand ssh -W %h:%p n1", "")])
def test_a_refused_key_is_tried_once_and_no_password_is_sent_to_a_jump_host(site, jump, asked):
    site = site(3)
    site.serve("n1", "n3", settings=f"AuthorizedKeysFile none\nLogLevel VERBOSE\n{asked}")
    site.configure(f"Host n2\n{jump}")
    document = site.start(f"{SHORT} --hosts n2,n3").expect(3).document
    for name in "n1", "n3":
        log = site.servers[name].wait_for("Connection closed by authenticating user").err
        assert (log.count("Failed publickey"), log.count("Failed")) == (1, 1), log
    assert re.search("asks for a password.*root@10.9.0.1", reasons(document)["n2"])


@pytest.mark.once
def test_a_locked_key_does_not_keep_the_next_from_a_jump_host(site, tmp_path):
    site = site(2)
    site.head.sh(f"ssh-keygen -q -t ed25519 -N secret -f {tmp_path}/locked")
    site.serve("n1", "n2", settings=f"AuthorizedKeysFile {tmp_path}/locked.pub {tmp_path}/user.pub")
    site.configure(f"IdentityFile {tmp_path}/locked\nHost n2\nProxyJump n1")
    site.start(f"lat {TEST} -I 10 --ssh n2").expect(0)


@pytest.mark.once
def test_a_host_that_is_listed_twice_gets_one_agent_and_any_of_its_names_matches(site, tmp_path):
    site = site(3)
    site.serve("n1", "n2", "n3")
    site.configure("Host n2-data\nHostName 10.9.0.2")
    (tmp_path / "switches").write_text("SwitchName=left Nodes=n[1-2]\nSwitchName=right Nodes=n3")
    (tmp_path / "pairs").write_text("n1 n2\n10.9.0.1 n3\n")
    run = site.start(f"{SHORT} --hosts n1,10.9.0.1,n2-data,10.9.0.3 --expect-hosts n[1-3] "
                     f"--topology {tmp_path}/switches --pairs-file {tmp_path}/pairs")
    document = run.expect(0).document
    assert [(node["host"], node["rails"][0]["switch"]) for node in document["nodes"]] == [
        ("n1", "left"), ("n2-data", "left"), ("10.9.0.3", "right")]
    assert statuses(document) == {("n1", "n2-data"): "ok", ("n1", "10.9.0.3"): "ok"}
    assert document["cluster"]["warnings"] == [
        "10.9.0.1 is the same host as n1, so it is tested once, as n1"]
    wait_until(lambda: not site.processes(), "nothing is left")


@pytest.mark.once
def test_listed_clones_keep_their_listed_names_and_not_the_place_of_their_own(site, tmp_path):
    site = site(2)
    site.hosts["n2"].sh("hostname n1")
    site.serve("n1", "n2")
    (tmp_path / "switches").write_text("SwitchName=left Nodes=n1")
    run = site.start(f"{SHORT} --hosts n1,n2 --topology {tmp_path}/switches").expect(0)
    assert statuses(run.document) == {("n1", "n2"): "ok"}
    assert run.document["cluster"]["warnings"] == [f"the topology of {tmp_path}/switches lacks n2"]


@pytest.mark.once
@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_on_any_host_after_the_head_is_stopped(site, end):
    site = site(2)
    site.serve("n1", "n2")
    run = site.start(f"{ENDLESS} --hosts n1,n2")
    wait_until(lambda: site.workers("n1") and site.workers("n2"), "both have workers")
    if end == signal.SIGINT:
        os.killpg(run.pid, end)  # as Ctrl-C does
        assert run.expect(130).document["suspects"] == []
    else:
        run.signal(end)
    wait_until(lambda: not site.processes(), "nothing is left")


@pytest.mark.once
def test_no_command_line_has_the_token_and_a_killed_agent_is_named(site, tmp_path):
    site = site(2)
    site.serve("n1", "n2")
    (tmp_path / "token").write_text("open-sesame")
    run = site.start(f"{ENDLESS} --hosts n1,n2 --token-file {tmp_path}/token")
    wait_until(lambda: site.workers("n1") and site.workers("n2"), "both have workers")
    lines = "".join(read_proc(pid, "cmdline") for pid in site.processes())
    assert "--agent" in lines and "open-sesame" not in lines and b"open-".hex() not in lines
    assert site.head.sh("ss -Hltn") == ""
    (agent,) = [pid for pid in site.processes("n2") if read_proc(pid, "comm") == "fabperf\n"
                and "sshd" in read_proc(parent(pid), "comm")]
    os.kill(agent, signal.SIGKILL)
    assert "died during the run" in reasons(run.expect(3).document)["n2"]
    wait_until(lambda: not site.processes(), "nothing is left")


def parent(pid):
    return read_proc(pid, "status").partition("PPid:")[2].strip().partition("\n")[0]


@pytest.mark.any_libfabric
def test_a_two_host_command_starts_its_peer_at_a_path_that_stays_text(site, tmp_path):
    site = site(1)
    site.serve("n1", profile=CHATTY)
    program = tmp_path / "it's $(touch run) `touch run`; a\\b!" / "fabperf"
    program.parent.mkdir()
    shutil.copy(FABPERF, program)
    run = site.start(f"bw {TEST} -I 10 --ssh n1", program=program,
                     env={"FI_LOG_LEVEL": "info", "FI_LOG_PROV": "core"}).expect(0)
    assert (run.result["server"]["host"], run.result["server"]["domain"]) == ("n1", "mgmt")
    assert "fabperf: n1: libfabric:" in run.err and "Welcome" not in run.err
    assert not list(tmp_path.glob("**/run"))
    wait_until(lambda: not site.processes(), "nothing is left")

    run = site.start(f"lat {TEST} --ssh n1 --remote-program /nowhere").expect(3)
    assert "n1 could not be started: the program is missing" in run.result["reason"]


def stuck_ssh(folder):
    """It never logs in, and leaves its process id in a file named for the host."""
    return ["--ssh-command", f"sh -c 'echo $$ >{folder}/$0.new; mv {folder}/$0.new {folder}/$0.pid;"
            " exec sleep 600'"]


@pytest.mark.once
def test_an_interrupt_ends_the_logins_under_way_and_blames_no_host(local, tmp_path):
    run = local.start(f"{SHORT} --hosts n[1-3]", *stuck_ssh(tmp_path))
    wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 3, "three have started")
    run.signal(signal.SIGINT)
    assert run.expect(130).document["suspects"] == []
    assert not any(is_alive(int(file.read_text())) for file in tmp_path.glob("*.pid"))


@pytest.mark.once
def test_only_so_many_logins_are_under_way_at_once(local, tmp_path):
    local.start(f"{SHORT} --hosts n[1-6] --ssh-fanout 2", "--ssh-command",
                "sh -c 'echo 1 >>log; sleep 0.1; echo -1 >>log'", cwd=tmp_path).expect(3)
    changes = list(map(int, (tmp_path / "log").read_text().split()))
    assert len(changes) == 12 and max(itertools.accumulate(changes)) <= 2


@pytest.mark.once
def test_a_login_that_hangs_is_given_up(local, tmp_path):
    run = local.start(f"{SHORT} --hosts n1,n2 --startup-timeout 300ms", *stuck_ssh(tmp_path))
    assert [reason.split(";")[0] for reason in reasons(run.expect(3).document).values()] == [
        "could not be started: ssh got no answer within 300 ms"] * 2


@pytest.mark.once
def test_two_names_of_one_host_get_a_warning(local):
    run = local.start(f"cluster {TEST} -I 10 {NO_OUTLIERS} -d lo --hosts a,b",
                      "--ssh-command", """sh -c 'exec sh -c "$1"'""").expect(0)
    assert "host name alone, so no cable" in run.document["cluster"]["warnings"][0]


@pytest.mark.once
def test_what_a_profile_leaves_running_may_print_throughout(local):
    profile = "(while echo Still here; do sleep 0.01; done) &"
    local.start(f"lat {TEST} -d lo -D 300ms --gap 10ms --ssh a", "--ssh-command",
                f"""sh -c '{profile} exec sh -c "$1"'""").expect(0)


@pytest.mark.once
def test_a_dry_run_counts_the_hosts(local):
    assert local.run("cluster --dry-run --hosts n[01-16]").expect(0).out.startswith("16 nodes")


@pytest.mark.once
def test_bad_input_is_refused_before_any_ssh_runs(local, tmp_path):
    (tmp_path / "hosts").write_text("n1\nn2;reboot\n")
    (tmp_path / "vendor.ini").write_text("[defaults]\nssh-command = touch ran\n[a]\ntest = lat\n")
    for line, words in [
            ("cluster --hosts n1,-Jn2", "'-Jn2' is not a host's name"),
            ("cluster --hosts n1,root@-Jn2", "'root@-Jn2' is not a host's name"),
            ("cluster --hosts a@n1,b@n1", "two hosts or more"),
            ("cluster --hostfile hosts", "hosts:2: a host's name has no ';'"),
            ("cluster --hostfile absent", "cannot read absent"),
            ("cluster --hosts n[1-999999999]", "more than 65536 hosts"),
            ("cluster --hosts n1,n1", "two hosts or more"),
            ("cluster --hosts n1,n2 --rendezvous n1", "only one of"),
            ("cluster --hosts n1,n2 --port 22", "through ssh there is none"),
            ("cluster vendor.ini --hosts n1,n2", "belongs on the command line"),
            ("lat --ssh", "--ssh needs hosts"), ("lat n1", "--ssh-command needs hosts"),
            ("lat --ssh -- -oProxyCommand=x", "not a host's name"),
            ("lat --ssh $(x)", "not a host's name")]:
        command, *rest = line.split()
        run = local.start(command, "--ssh-command", "touch ran", *rest, cwd=tmp_path).expect(2)
        assert words in run.err, run
    run = local.start("cluster --hosts n1,n2", "--ssh-command", "touch ran", cwd=tmp_path,
                      env={"PMIX_RANK": "1"})
    assert "without a launcher" in run.expect(2).err and not (tmp_path / "ran").exists()
