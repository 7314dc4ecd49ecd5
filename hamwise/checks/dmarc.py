"""DMARC (RFC 9989): whether a domain that passed belongs to the author, and what the author asks for if none does.

The policy is found by the walk up the tree. Where no record has a `psd` tag, the records are taken to be written for
RFC 7489: the Public Suffix List then gives the organisation.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from hamwise.checks.lookups import Lookups
from hamwise.message.domains import registered_domain

MAX_WALK = 8  # names (RFC 9989 4.10)
POLICIES = "none", "quarantine", "reject"

Record = dict[str, str]

_VERSION = re.compile(rb"[vV]\s*=\s*DMARC1\s*(;|$)")


class Identifier(NamedTuple):
    """A domain that passed, or that may have if a look-up hadn't failed."""

    method: str  # "spf" or "dkim"
    domain: str
    has_passed: bool


class Alignment(NamedTuple):
    author: str
    result: str  # of RFC 8601 2.7.2; "none" if the domain has no policy
    policy: str = "none"
    is_proved: bool | None = None  # whether anything aligned passed, policy or no policy; None if we can't tell


class _NoAnswer(Exception):
    pass


@lru_cache(maxsize=1024)
def _tags(text: bytes) -> Record:
    """Unlike DKIM's, these are read leniently: a tag that is malformed is passed over."""
    pairs = (pair.partition("=") for pair in reversed(text.decode("latin-1").lower().split(";")))
    return {tag.strip(): value.strip() for tag, _, value in pairs}


def _records(lookups: Lookups, names: list[str]) -> list[tuple[str, Record]]:
    """Asks for all at once. Several records at one name count as none."""
    found = []
    for name, answer in [(name, lookups.get(f"_dmarc.{name}", "TXT")) for name in names]:
        if answer is None:
            raise _NoAnswer
        texts = [text for text in answer.records if _VERSION.match(text)]
        if len(texts) == 1:
            found.append((name, _tags(texts[0][:1000])))
    return found


def _walk(domain: str) -> tuple[list[str], list[str]]:
    """The names from this one up to its registered domain, and the public suffixes above."""
    labels, size = domain.split("."), len(registered_domain(domain))
    names = [domain, *(".".join(labels[start:]) for start in range(max(1, len(labels) - MAX_WALK + 1), len(labels)))]
    return [name for name in names if len(name) >= size], [name for name in names if len(name) < size]


def _organisation(lookups: Lookups, domain: str) -> str:
    for name, record in _records(lookups, _walk(domain)[0]):
        if record.get("psd") == "n":
            return name
        if record.get("psd") == "y" and name != domain:
            return ".".join(domain.split(".")[-name.count(".") - 2 :])
    return registered_domain(domain)


def _policy_record(lookups: Lookups, author: str) -> tuple[str, Record]:
    """The author's own, or else the highest in its organisation, or else its public suffix's."""
    private, public = _walk(author)
    for name in private:
        lookups.get(f"_dmarc.{name}", "TXT")  # so that they are all asked for at once
    if own := _records(lookups, [author]):
        return own[0]
    records, size = _records(lookups, private), len(_organisation(lookups, author))
    if within := [found for found in records if len(found[0]) >= size]:
        return within[-1]
    return next((found for found in records + _records(lookups, public) if found[1].get("psd") == "y"), ("", {}))


def _policy(lookups: Lookups, author: str, name: str, record: Record) -> str:
    policy = record.get("p") if name == author else record.get("sp", record.get("p"))
    if name != author and record.get("np", policy) != policy:
        if (answer := lookups.get(author, "A")) is None:
            raise _NoAnswer
        policy = policy if answer.name_exists else record["np"]
    level = POLICIES.index(policy) if policy in POLICIES else 0
    # Under RFC 7489, the mail that `pct` leaves out gets the next milder policy. We can't know that this isn't such.
    is_testing = record.get("t") == "y" or re.fullmatch(r"[0-9]{1,2}", record.get("pct", "")) is not None
    return POLICIES[max(0, level - is_testing)]


def _is_aligned(lookups: Lookups, author: str, record: Record, identifier: Identifier) -> bool:
    if identifier.domain == author:
        return True
    if record.get(f"a{identifier.method}") == "s" or registered_domain(identifier.domain) != registered_domain(author):
        return False
    return _organisation(lookups, identifier.domain) == _organisation(lookups, author)


def check_dmarc(lookups: Lookups, author: str, identifiers: list[Identifier]) -> Alignment:
    try:
        name, record = _policy_record(lookups, author)
        if any(_is_aligned(lookups, author, record, it) for it in identifiers if it.has_passed):
            return Alignment(author, "pass" if name else "none", is_proved=True)
        if any(_is_aligned(lookups, author, record, it) for it in identifiers):
            return Alignment(author, "temperror" if name else "none")
        return Alignment(author, "fail" if name else "none", _policy(lookups, author, name, record), False)
    except _NoAnswer:
        is_proved = any(it.has_passed and it.domain == author for it in identifiers)
        return Alignment(author, "temperror", is_proved=is_proved or None)
