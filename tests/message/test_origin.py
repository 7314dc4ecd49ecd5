from ipaddress import ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hamwise.message.context import ParseContext
from hamwise.message.domains import registered_domain
from hamwise.message.envelope import Envelope
from hamwise.message.origin import find_origin

SITE = ParseContext(networks=(ip_network("10.1.0.0/16"),), gateways=(ip_network("192.0.2.25"),))
FORGED = b"from friend (mail.friend.example [198.51.100.7]) by relay.example.net"


@pytest.mark.parametrize("relay", ["127.0.0.1", "10.0.0.5", "192.0.2.25"])
@pytest.mark.parametrize(
    ("hop", "host"),
    [
        (b"from [198.51.100.7] (unknown [203.0.113.5])\n\tby gw.example.org (Postfix)", ""),
        (b"from [127.0.0.1] (unknown [203.0.113.5]) by gw.example.org", ""),
        (b"from mx.example.by (mx.example.by [203.0.113.5]) by gw.example.org", "mx.example.by"),
        (b"from by (a.example.com [203.0.113.5]) by gw.example.org with ESMTP", "a.example.com"),
        (b"from x.example.com (203.0.113.5) by gw.example.org (10.0.0.5) with Microsoft SMTP Server", ""),
        (b"from [203.0.113.5] (helo=[198.51.100.7]) by gw.example.org with esmtp (Exim 4.96)", ""),
        (b"from a.example.com ([203.0.113.5]:4711 helo=[10.0.0.1]) by gw.example.org", ""),
        (b"from unknown (HELO [198.51.100.7]) (203.0.113.5) by gw.example.org with SMTP", ""),
        (b"from x (root@bank.example [203.0.113.5] (may be forged)) by gw.example.org (8.17)", ""),
        (b"from x (unknown [IPv6:::ffff:203.0.113.5]) by gw.example.org", ""),
    ],
)
def test_the_client_is_the_one_that_our_relay_saw(relay, hop, host):
    assert find_origin(relay, "", [hop, FORGED], SITE) == ("outside", "203.0.113.5", host, 1)


def test_a_stranger_or_an_unreadable_hop_ends_the_search():
    assert find_origin("203.0.113.5", "", [FORGED], SITE) == ("outside", "203.0.113.5", "", 0)
    assert find_origin("192.0.2.25", "", [b"from somewhere by gw.example.org", FORGED], SITE).client == "192.0.2.25"


@pytest.mark.parametrize(
    ("client", "received", "kind"),
    [
        ("", [], "own"),
        ("127.0.0.1", [b"(from root@localhost) by mx.example.org (8.17/Submit)"], "own"),
        ("10.1.2.3", [FORGED], "own"),
        ("127.0.0.1", [b"from web (web.example.org [10.1.2.3]) by mx.example.org"], "own"),
        ("10.2.0.1", [], "internal"),
        ("127.0.0.1", [], "internal"),
        ("10.2.0.1", [b"from laptop (unknown [203.0.113.5]) by mail.example.org with ESMTPSA"], "internal"),
        ("", [b"from pop.example.net [192.0.2.9] by mx.example.org with POP3 (fetchmail-6.4)"], "outside"),
        ("192.0.2.25", [], "outside"),
    ],
)
def test_our_own_mail_is_told_from_what_a_relay_or_a_collector_brings_in(client, received, kind):
    assert find_origin(client, "", received, SITE).kind == kind


@given(st.lists(st.lists(st.sampled_from(b"from by ( ) [ ] 10.0.0.1 ::1 \xff helo= @ a.b".split())).map(b" ".join)))
def test_whatever_a_stranger_writes_below_our_relays_field_changes_nothing(below):
    top = b"from a (unknown [203.0.113.5]) by gw.example.org"
    assert find_origin("10.0.0.5", "", [top, *below], SITE).client == "203.0.113.5"
    assert find_origin("10.0.0.5", "", below, SITE).depth <= len(below)


def test_a_proxy_on_loopback_is_no_source_that_a_rescue_could_cover():
    assert Envelope("127.0.0.1", "localhost.example.org", "example.net").sources() == []


@pytest.mark.parametrize(
    ("host", "owner"),
    [
        ("www.ann.me.uk", "ann.me.uk"),
        ("correo.sat.gob.mx", "sat.gob.mx"),
        ("bucket.s3.amazonaws.com", "bucket.s3.amazonaws.com"),
        ("login.shop.firebaseapp.com", "shop.firebaseapp.com"),
        ("www.shop.xn--55qx5d.cn", "shop.xn--55qx5d.cn"),
        ("a.b.example.com", "example.com"),
        ("co.uk", "co.uk"),
        ("192.0.2.1", "192.0.2.1"),
    ],
)
def test_a_hosts_owner_is_as_the_public_suffix_list_has_it(host, owner):
    assert registered_domain(host) == owner
