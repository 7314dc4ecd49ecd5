"""What Postfix and Sendmail both tell of themselves."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from hamwise.errors import HamwiseError
from hamwise.message.domains import ascii_host, private_suffix
from hamwise.milter.address import Address

# By name, or by the port that their manuals use.
_KNOWN_FILTERS = {
    "OpenDKIM": r"dkim|\b(?:8891|12301)\b",
    "OpenDMARC": r"dmarc|\b8893\b",
    "an SPF or ARC verifier": r"spf|openarc",
    "Rspamd": r"rspamd|\b11332\b",
    "SpamAssassin": r"spamass|spamc|spamp?d",
    "amavis": r"amavis|\b10024\b",
    "ClamAV": r"clam|\b7357\b",
}
VERIFIERS = "OpenDKIM", "OpenDMARC", "an SPF or ARC verifier"
SPAM_FILTERS = "SpamAssassin", "Rspamd", "amavis"
_DOMAIN = re.compile(r"([a-z0-9-]+\.)+[a-z][a-z0-9-]+")
_NOT_PUBLIC = re.compile(r"^localhost\.|\.(localdomain|localhost|local|lan|home|internal|invalid|arpa)$")

Agent = Literal["lmtp", "lda", "procmail", "itself", "unknown"]  # the first two are Dovecot's


class Milter(NamedTuple):
    entry: str  # as the MTA's settings have it
    address: Address | None


class OtherFilter(NamedTuple):
    name: str
    removal: str  # how the admin takes it out


class Mta(Protocol):
    name: str

    def version(self) -> str: ...

    def is_running(self) -> bool: ...

    def hostname(self) -> str: ...

    def milters(self) -> list[Milter]:
        """Those that mail from outside passes, in their order."""

    def obstacle(self) -> str:
        """What keeps mail from outside away from any milter, with the fix. Empty if nothing does."""

    def is_connected(self, listen: Address) -> bool:
        """Whether each way in from outside names that milter."""

    def other_filters(self) -> list[OtherFilter]: ...

    def domains(self, candidates: Iterable[str] = ()) -> list[str]:
        """Those whose mail ends here. A table that can't be listed is asked about the candidates."""

    def trusted_networks(self) -> list[str]:
        """Those that may relay."""

    def alias_files(self) -> list[str]: ...

    def delimiters(self) -> str: ...

    def agent(self) -> Agent:
        """What puts mail into the mailboxes."""

    def smtp_address(self) -> tuple[str, int]: ...

    def detour(self, address: str) -> str:
        """What could take mail for this address, or a copy, off the machine. Empty if nothing could."""


def name_of(text: str) -> str:
    """Of the filter that a setting seems to mean. Empty if it is none that we know."""
    return next((name for name, sign in _KNOWN_FILTERS.items() if re.search(sign, text, re.IGNORECASE)), "")


def public_domains(names: Iterable[str]) -> list[str]:
    """Those that mail from outside could name, less any that lies below another."""
    hosts = {host for host in map(ascii_host, names) if _DOMAIN.fullmatch(host) and not _NOT_PUBLIC.search(host)}
    hosts = set(filter(private_suffix, hosts))
    return sorted(it for it in hosts if not any(it.split(".", dots)[-1] in hosts for dots in range(1, it.count("."))))


def address_of(socket: str) -> Address | None:
    with suppress(HamwiseError):
        return reachable(Address.parse(socket))
    return None


def reachable(address: Address) -> Address:
    """One spelling for where a client on this machine finds it."""
    if isinstance(address.target, str):
        return address._replace(target=str(Path(address.target).resolve()))
    host, port = address.target
    return address._replace(
        target=({"localhost": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)
    )


def place_among(entries: Sequence[str], has_verifier: bool) -> int:
    """Where Hamwise goes: behind the verifiers, and ahead of whatever may change mail and so break its signatures."""
    names = list(map(name_of, entries))
    if has_verifier:  # the admin relies on one, which may be any of these
        return max((place + 1 for place, name in enumerate(names) if name in (*VERIFIERS, "Rspamd", "")), default=0)
    return next((place for place, name in enumerate(names) if name not in VERIFIERS), len(names))


def agent_in(command: str) -> Agent:
    signs: dict[str, Agent] = {"lmtp": "lmtp", "dovecot": "lda", "procmail": "procmail"}
    return next((agent for sign, agent in signs.items() if sign in command), "unknown")
