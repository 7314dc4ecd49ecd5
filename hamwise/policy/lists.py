"""Allow and block lists: what an entry is, and which entry a message meets.

Allow entries and modest block lists are held whole. A Bloom filter stands before a large block list, and each of
its hits is confirmed against the entries themselves, so nothing is blocked by chance.
"""

import ipaddress
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from hamwise.message.domains import ascii_host
from hamwise.message.entities import Entity, find_entities, find_urls
from hamwise.message.envelope import Envelope
from hamwise.message.excerpt import MAX_EXCERPTED_LINKS, Excerpt
from hamwise.message.links import host_of
from hamwise.message.normalise import condense, normalise
from hamwise.message.parse import Message
from hamwise.users import GLOBAL

Side = Literal["allow", "block"]
ORIGIN_KINDS = ("sender", "domain", "client")
CONTACT_KINDS = ("link", "address", "phone", "card", "qq", "wechat")

MAX_HELD_BLOCKS = 20_000
BITS_FOR_EACH = 16
PROBES = 8
SEARCHED_CHARACTERS = 20_000  # at each end of the text


class Entry(NamedTuple):
    user: str
    kind: str
    value: str
    side: Side
    clients: str = ""  # networks, apart by spaces, from which an allowed sender or domain needs no other proof

    def __str__(self) -> str:
        return f"{self.side} {self.kind} {self.value}" + (f" for {self.user}" if self.user else "")


Key = tuple[str, str, str]  # user, kind, value


def key_hash(key: Key) -> int:
    return xxh3_64_intdigest("\n".join(key).encode())


def add_to_bloom(bloom: NDArray[np.uint8], keys: Iterable[Key]) -> None:
    hashes = np.fromiter(map(key_hash, keys), np.uint64)
    for probe in range(PROBES):
        bits = ((hashes & 0xFFFFFFFF) + probe * (hashes >> 32)) % (8 * len(bloom))
        np.bitwise_or.at(bloom, bits >> 3, (1 << (bits & 7)).astype(np.uint8))


@lru_cache(maxsize=4096)
def _suffixes(host: str) -> list[str]:
    labels = ascii_host(host[-253:]).split(".")[-8:]
    return [".".join(labels[start:]) for start in range(len(labels))]


@dataclass
class Lists:
    held: dict[Key, Entry] = field(default_factory=dict)
    bloom: NDArray[np.uint8] = field(default_factory=lambda: np.zeros(0, np.uint8))  # of the other block entries
    # Each user's kinds of entry, with "client/24" for each length of prefix, so that no probe is wasted.
    kinds: dict[str, list[str]] = field(default_factory=dict)
    confirm: Callable[[Key], bool] | None = None  # whether a hit of the Bloom filter is really blocked

    @cached_property
    def contact_kinds(self) -> set[str]:
        return {kind for kinds in self.kinds.values() for kind in kinds if kind in CONTACT_KINDS}

    def deciding_entry(
        self, excerpt: Excerpt, entities: list[Entity], user_names: tuple[str, ...]
    ) -> tuple[Entry | None, list[Entry]]:
        """The entry that settles this message for this user, and the allow entries before it that lacked proof.

        Their own come first, and allow before block.
        """
        exempt, unproved = set[str](), list[Entry]()
        for user in (*user_names, GLOBAL):
            if user not in self.kinds:
                continue
            keys = [(user, kind, value) for kind, value in _candidates(excerpt, entities, self.kinds[user])]
            entries = [self.held[key] for key in keys if key in self.held]
            for entry in entries:
                # Anyone can put a link or a number in a text, so allowing one only lifts a block.
                if entry.side == "allow" and entry.kind in CONTACT_KINDS:
                    exempt.add(entry.value)
                elif entry.side == "allow" and _is_proven(entry, excerpt.envelope):
                    return entry, unproved
                elif entry.side == "allow":
                    unproved.append(entry)
            blocked = [entry[:3] for entry in entries if entry.side == "block"]
            for key in blocked + self._confirmed_blocks(keys):
                if key[1] in ORIGIN_KINDS or not _is_exempt(key, keys, exempt):
                    return Entry(*key, "block"), unproved
        return None, unproved

    def _confirmed_blocks(self, keys: list[Key]) -> list[Key]:
        bloom, size = self.bloom.data, 8 * len(self.bloom)
        found = []
        for key in keys if size else ():
            stride, bit = divmod(key_hash(key), 1 << 32)
            for _ in range(PROBES):
                if not bloom[bit % size >> 3] >> (bit % size & 7) & 1:
                    break
                bit += stride
            else:
                if self.confirm and self.confirm(key):
                    found.append(key)
        return found


def _is_exempt(blocked: Key, keys: list[Key], exempt: set[str]) -> bool:
    """A blocked link host is lifted only if every link under it is allowed."""
    _, kind, value = blocked
    if kind != "link":
        return value in exempt
    under = {host for _, other, host in keys if other == "link" and f".{host}".endswith(f".{value}")}
    hosts = under - {parent for host in under for parent in _suffixes(host)[1:]}
    return all(not exempt.isdisjoint(_suffixes(host)) for host in hosts)


def _is_proven(entry: Entry, envelope: Envelope) -> bool:
    if entry.kind == "client" or envelope.authenticated:
        return True
    client = _client(envelope)
    return client is not None and any(client in ipaddress.ip_network(network) for network in entry.clients.split())


def _client(envelope: Envelope) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(envelope.client)
    except ValueError:
        return None


def _candidates(excerpt: Excerpt, entities: list[Entity], kinds: list[str]) -> dict[tuple[str, str], None]:
    """Each kind and value that an entry could name, in a fixed order."""
    found = []
    if "sender" in kinds:
        found.append(("sender", excerpt.sender))
    if "domain" in kinds:
        found += [("domain", suffix) for suffix in _suffixes(excerpt.sender.rpartition("@")[2])]
    prefixes = [int(kind[7:]) for kind in kinds if kind.startswith("client/")]
    if prefixes and (client := _client(excerpt.envelope)):
        for prefix in prefixes:
            if (spare := client.max_prefixlen - prefix) >= 0:
                found.append(("client", f"{type(client)(int(client) >> spare << spare)}/{prefix}"))
    for kind, value in dict.fromkeys(entities):
        if kind == "url" and "link" in kinds:
            found += [("link", suffix) for suffix in _suffixes(value)]
        elif kind in kinds:
            found.append((kind, value))
    return dict.fromkeys(found)


def contact_points(message: Message, excerpted: list[Entity], is_whole: bool, kinds: set[str]) -> list[Entity]:
    """Those of the excerpt, and those of these kinds that it leaves out: in the subject, links and a longer text."""
    text, links = message.content.text, message.content.links
    rest = message.subject
    if not is_whole:
        rest += f" {text[:SEARCHED_CHARACTERS]} {text[SEARCHED_CHARACTERS:][-SEARCHED_CHARACTERS:]}"
    hosts = [("url", host_of(link)) for link in set(links) if "//" in link] if len(links) > MAX_EXCERPTED_LINKS else []
    if kinds == {"link"}:  # as in most large lists; a disguised link can't be followed, so this needs no normalising
        return excerpted + hosts + find_urls(rest.lower())
    rest += " " + " ".join(link[7:] for link in links if link.startswith("mailto:"))
    return excerpted + hosts + find_entities(normalise(condense(rest)))
