"""SPF (RFC 7208): pyspf, on our own look-ups."""

import ipaddress
from functools import lru_cache
from typing import Any

import spf  # type: ignore[import-untyped]

from hamwise.checks.lookups import Lookups
from hamwise.checks.resolver import Kind

MAX_TERMS = 1000  # in all the records that one sender's includes; more is a permanent error

_ANY_CLIENT = spf.query("192.0.2.1", "postmaster@example.org", "")


@lru_cache(maxsize=4096)
def _address_term(term: str) -> Any:
    """Large providers list a hundred networks, and parsing those would be most of the work."""
    return _ANY_CLIENT.validate_mechanism(term)


@lru_cache(maxsize=4096)
def _network(address: str, prefix: int) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    return ipaddress.ip_network((address, prefix), strict=False)


class _Query(spf.query):  # type: ignore[misc]
    def __init__(self, lookups: Lookups, client: str, sender: str, helo: str) -> None:
        super().__init__(client, sender, helo)
        self._lookups, self._terms, self._void = lookups, 0, set[str]()

    def dns(self, name: str, qtype: Kind, cnames: None = None, ignore_void: bool = False) -> list[Any]:
        answer = self._lookups.get(name.removesuffix(".").lower(), qtype)
        if answer is None:
            raise spf.TempError("no answer")
        if not (answer.records or ignore_void):
            self._void.add(name)
            if len(self._void) > spf.MAX_VOID_LOOKUPS:
                raise spf.PermError("too many names without a record")
        return [(record,) for record in answer.records] if qtype == "TXT" else list(answer.records)

    def dns_mx(self, domainname: str) -> list[str]:
        """Asks for all the hosts' addresses at once."""
        for _, host in self.dns(domainname, "MX")[: spf.MAX_MX]:
            self._lookups.get(host.lower(), self.A)
        return list(super().dns_mx(domainname))

    def validated_ptrs(self) -> list[str]:
        """An error in looking up the client's name only means that it has none (RFC 7208 5.5)."""
        try:
            return list(super().validated_ptrs())
        except spf.TempError:
            if self._lookups.is_waiting():
                raise
            return []

    def validate_mechanism(self, mech: str) -> Any:
        self._terms += 1
        if self._terms > MAX_TERMS:
            raise spf.PermError("too many terms")
        return _address_term(mech) if mech.startswith(("ip4:", "ip6:")) else super().validate_mechanism(mech)

    def cidrmatch(self, ipaddrs: list[str], n: int) -> bool:
        return any(self.ipaddr in _network(address, n) for address in ipaddrs)

    def get_explanation(self, spec: str) -> None:
        """We show no sender's explanation, so it isn't worth a query."""


def check_spf(lookups: Lookups, client: str, sender: str, helo: str) -> str:
    """A result of RFC 7208 2.6. Without a sender, as in a bounce, it is about `helo`."""
    try:
        return str(_Query(lookups, client, sender, helo).check()[0])
    except Exception:  # pyspf lets others than its own escape, on records that are malformed in unusual ways
        return "permerror"
