"""Two hosts with a router between them that translates addresses."""

import pytest

from harness import PORT

BRIEF = "-S 8 --iterations 10 --wait block"


@pytest.fixture
def hosts(network):
    """The client is 10.0.1.1 and the server 10.0.2.2. Neither has a route to the other."""
    client, router, server = (network.host(name) for name in ("client", "router", "server"))
    network.link(client, router)
    network.link(router, server, "eth1")
    router.sh("echo 1 > /proc/sys/net/ipv4/ip_forward; nft add table nat")
    server.serve()
    return client, router, server


def translate(router, hook, rule):
    router.sh(f"nft 'add chain nat rules {{ type nat hook {hook} priority 0; }};"
              f"add rule nat rules {rule}'")


@pytest.fixture
def masqueraded(hosts):
    client, router, server = hosts
    client.sh("ip route add default via 10.0.1.2")
    translate(router, "postrouting", "oif eth1 masquerade")
    return hosts


@pytest.mark.parametrize("path", ["-p tcp", "-p udp"])
@pytest.mark.parametrize("is_silent", [False, True])
def test_a_client_behind_nat_is_told_so_and_the_remedy_works(masqueraded, path, is_silent):
    client, router, server = masqueraded
    if is_silent:
        server.sh("ip route add default via 10.0.2.1")
        router.sh("nft 'add chain nat raw { type filter hook prerouting priority -300; };"
                  "add rule nat raw iif eth1 ip daddr 10.0.1.1 drop'")
    error = client.measure(f"lat {path} {BRIEF} --timeout 2 10.0.2.2", status=3).err
    assert "behind NAT" in error and "sees it as 10.0.2.1" in error and "firewall" not in error
    assert "--provider tcp --endpoint msg" in error
    client.measure(f"lat --provider tcp --endpoint msg {BRIEF} 10.0.2.2")


def test_nat_is_not_blamed_for_a_firewall_that_stops_msg_endpoints_too(masqueraded):
    client, _, server = masqueraded
    server.drop(f"tcp dport != {PORT}")
    error = client.measure(f"lat -e msg {BRIEF} --timeout 2 10.0.2.2", status=3).err
    assert "firewall" in error and "NAT" not in error


@pytest.mark.parametrize("endpoint", ["rdm", "msg"])
def test_a_server_behind_a_forwarded_port_is_told_so(hosts, endpoint):
    client, router, server = hosts
    server.sh("ip route add default via 10.0.2.1")
    translate(router, "prerouting", f"tcp dport {PORT} dnat to 10.0.2.2")
    error = client.measure(f"lat -e {endpoint} {BRIEF} 10.0.1.2", status=3).err
    assert "the server is behind NAT" in error and "10.0.2.2" in error and "firewall" not in error
