"""A From that passes for one of ours: a protected name with another address, or a look-alike of our own domain."""

import re
from contextlib import suppress
from functools import lru_cache

from xxhash import xxh3_64_intdigest

from hamwise.classifier.hash_index import HashIndex
from hamwise.message.charsets import decode_header
from hamwise.message.domains import is_within, registered_domain
from hamwise.message.envelope import LOOK_ALIKE_DOMAIN, PROTECTED_NAME, Envelope
from hamwise.message.lookalikes import skeleton
from hamwise.message.origin import role_of
from hamwise.message.parse import Message, address_in, canonical_address
from hamwise.settings import SiteSettings
from hamwise.users import GLOBAL

# The shorter a name, the likelier that a near miss is someone else's honest domain. In letters, without the suffix:
MIN_FOR_ASCII_TWINS = 5  # 1 for l, rn for m
MIN_FOR_SLIPS = 6  # a swap, a doubled letter, a hyphen
MIN_FOR_ANY_LETTER = 9

_TEXTS = {
    PROTECTED_NAME: "From shows a protected name, with another address",
    LOOK_ALIKE_DOMAIN: "the domain in From is a look-alike of our own",
}
_ANGLED = re.compile(rb"<[^<>]*@[^<>]*>")
_WORD = re.compile(r"[^\W_]+")
_DOUBLED = re.compile(r"(.)\1+")
_VIA = re.compile(r"\bvia\b", re.IGNORECASE)


class Impersonation:
    def __init__(self, site: SiteSettings) -> None:
        self._domains = site.domains
        self._owners = tuple(sorted(set(map(registered_domain, site.domains))))
        self._names = [(_words(name), set(map(canonical_address, own))) for name, own in site.protected_names.items()]

    def findings(self, message: Message) -> list[str]:
        if not (self._names or self._owners):
            return []
        envelope, domain = message.envelope, message.sender.rpartition("@")[2]
        if is_within(domain, self._domains) and (envelope.authenticated or role_of(envelope.client)[0] != "outside"):
            return []  # such as our own ticket system, which writes in a person's name
        authors = [value[:1000] for name, value in message.fields if name == b"from"] if self._names else []
        # Mail clients show the first or the last.
        is_misnamed = any(self._is_misnamed(it, message) for it in {*authors[:1], *authors[-1:]})
        is_listed = any(message.sender in addresses for _, addresses in self._names)
        is_look_alike = not is_listed and _is_look_alike(registered_domain(domain), self._owners)
        return [PROTECTED_NAME] * is_misnamed + [LOOK_ALIKE_DOMAIN] * is_look_alike

    def _is_misnamed(self, author: bytes, message: Message) -> bool:
        addresses = {address_in(it) for it in (author, *_ANGLED.findall(author))}
        name = _ANGLED.sub(b" ", author) if b"<" in author else author.partition(b"(")[2]
        shown = decode_header(name, message.content.charset)
        if b"list-id" in message.values and _VIA.search(shown):  # a list put its own address in the poster's place
            return False
        words = _words(shown)
        return any(
            not addresses <= own and (_shows(words, protected) or shown.strip("\"' \t\n)").lower() in own)
            for protected, own in self._names
        )


def _words(name: str) -> list[str]:
    return _WORD.findall(skeleton(name))


def _shows(words: list[str], protected: list[str]) -> bool:
    """In any order and beside other words, or run together. A name of one word must stand alone."""
    is_among = len(protected) > 1 and set(protected) <= set(words)
    return is_among or "".join(words) in ("".join(protected), "".join(reversed(protected)))


def _name_and_suffix(domain: str) -> tuple[str, str]:
    name, _, suffix = domain.partition(".")
    if name.startswith("xn--"):
        with suppress(UnicodeError):
            name = name[4:].encode().decode("punycode")
    return name, suffix


@lru_cache(maxsize=4096)
def _is_look_alike(domain: str, owners: tuple[str, ...]) -> bool:
    """The same name under another suffix is none: that is too often another firm's, or the site's own."""
    name, suffix = _name_and_suffix(domain)
    return domain not in owners and any(
        suffix == own_suffix and _resembles(name, own) for own, own_suffix in map(_name_and_suffix, owners)
    )


def _common_length(one: str, other: str) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _resembles(name: str, own: str) -> bool:
    theirs, ours = (skeleton(it).replace("vv", "w") for it in (name, own))
    if theirs == ours:
        return len(own) >= MIN_FOR_ASCII_TWINS or not name.isascii()
    if len(own) < MIN_FOR_SLIPS:
        return False
    start = _common_length(name, own)
    end = _common_length(name[start:][::-1], own[start:][::-1])
    put, taken = name[start : len(name) - end], own[start : len(own) - end]
    return (
        len({_DOUBLED.sub(r"\1", it.replace("-", "")) for it in (name, own)}) == 1
        or (len(put) == 2 and put == taken[::-1])
        or (len(own) >= MIN_FOR_ANY_LETTER and max(len(put), len(taken)) == 1)
    )


def impersonation(envelope: Envelope) -> str:
    """Why From counts as an impersonation, or nothing if it doesn't."""
    return next((text for finding, text in _TEXTS.items() if finding in envelope.findings), "")


def namesake_key(user: str, sender: str) -> int:
    return xxh3_64_intdigest(f"{user}\nnamesake\n{sender}".encode())


def is_namesake(corrections: HashIndex, user_names: tuple[str, ...], sender: str) -> bool:
    """Whether the latest word on this address, from this user or from the admin, was ham."""
    return corrections.latest([namesake_key(user, sender) for user in (*user_names, GLOBAL)]) < 0
