"""DNS lists of clients and of domains (RFC 5782). A zone's name may hold a key, so only a list's label is shown."""

import ipaddress
from functools import partial

from hamwise.checks.lookups import Lookups, run_to_end
from hamwise.checks.resolver import Resolver
from hamwise.log import log
from hamwise.settings import Blocklist, CheckSettings, parse_networks

_LISTINGS = ipaddress.ip_network("127.0.0.0/8")
# With these, lists say that they refuse the query: it came through a public resolver, or was one too many.
_ERRORS = parse_networks(["127.255.255.0/24", "127.0.0.0/31", "127.0.1.255"])
_TEST_ENTRIES = {"client": ("2.0.0.127", "1.0.0.127"), "domain": ("test", "invalid")}  # always listed, never listed


def client_entry(client: str) -> str:
    return ipaddress.ip_address(client).reverse_pointer.rsplit(".", 2)[0]


class DnsList:
    def __init__(self, settings: Blocklist) -> None:
        self.kind, self.name = settings.kind, f"{settings.kind} {settings.label()}"
        self._zone, self._codes = settings.zone, parse_networks(settings.codes)
        self._logged_fault = ""

    def _codes_of(self, lookups: Lookups, entry: str) -> list[ipaddress.IPv4Address] | None:
        """None if there is no answer, or one that reports an error."""
        answer = lookups.get(f"{entry}.{self._zone}", "A")
        codes = list(map(ipaddress.IPv4Address, answer.records)) if answer else []
        is_error = any(code not in _LISTINGS or any(code in errors for errors in _ERRORS) for code in codes)
        return None if answer is None or is_error else codes

    def fault(self, lookups: Lookups) -> str:
        """What its test entries show to be wrong with it, if anything."""
        always, never = _TEST_ENTRIES[self.kind]
        listed, unlisted = self._codes_of(lookups, always), self._codes_of(lookups, never)
        if listed is None or unlisted is None:
            cause = "doesn't answer, or refuses our queries; check its key and terms, and use a resolver of your own"
        elif unlisted:
            cause = "lists everything; it has probably closed, so remove it"
        elif not listed:
            cause = "lacks its test entry; check its zone and kind"
        else:
            return ""
        return f"the {self.name.replace(' ', ' list ')} is set aside: it {cause}"

    def lists_any(self, lookups: Lookups, entries: list[str]) -> bool:
        fault = self.fault(lookups)
        codes = [code for entry in entries for code in self._codes_of(lookups, entry) or ()]
        if fault != self._logged_fault and not lookups.is_waiting():
            self._logged_fault = fault
            log(fault or f"the {self.name.replace(' ', ' list ')} is in use again")
        return not fault and any(code in counted for code in codes for counted in self._codes or [_LISTINGS])


def blocklist_problems(settings: CheckSettings) -> list[str]:
    """For `status`. It asks each list for its test entries, as the milter does."""
    if not (settings.enabled and settings.blocklists):
        return []
    resolver, lists = Resolver(settings.addresses()), list(map(DnsList, settings.blocklists))
    faults = run_to_end(partial(_faults, lists), Lookups(resolver, 2 * len(lists)))
    return list(filter(None, faults))


def _faults(lists: list[DnsList], lookups: Lookups) -> list[str]:
    return [it.fault(lookups) for it in lists]
