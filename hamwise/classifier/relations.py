"""How a message's parts relate. Phishing copies good mail's words, but not how its sender, name and links agree."""

import re

from hamwise.message.charsets import decode_header
from hamwise.message.domains import is_shared_hosting, registered_domain
from hamwise.message.excerpt import Excerpt

_DOMAIN = re.compile(rb"@([\w.-]+)")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_DIGIT = re.compile(r"\d")


def _owner_in(field: bytes) -> str:
    domains = _DOMAIN.findall(field)
    return registered_domain(domains[-1].decode().lower()) if domains else ""


def _agreement(owner: str, sender: str) -> str:
    return "none" if not owner else "the sender's" if owner == sender else "another's"


def _magnitude(count: int) -> int:
    """The power of two above it."""
    return count and 1 << count.bit_length()


def sender_relations(excerpt: Excerpt, text: str) -> list[str]:
    """`text` is normalised."""
    values, envelope = dict(excerpt.fields), excerpt.envelope
    local, _, domain = excerpt.sender.rpartition("@")
    sender = registered_domain(domain)
    name, _, suffix = sender.partition(".")
    display = _NOT_ALPHANUMERIC.sub("", decode_header(values.get(b"from", b"").rpartition(b"<")[0]).lower())
    name = name.replace("-", "")
    naming = "none" if not display else "the domain" if name in display or display in name else "another"
    return [
        f"envelope's domain: {_agreement(registered_domain(envelope.domain), sender)}",
        f"client's domain: {_agreement(registered_domain(envelope.host), sender)}",
        f"Reply-To's domain: {_agreement(_owner_in(values.get(b'reply-to', b'')), sender)}",
        f"Message-ID's domain: {_agreement(_owner_in(values.get(b'message-id', b'')), sender)}",
        f"To's domain: {_agreement(_owner_in(values.get(b'to', b'')), sender)}",
        f"unsubscribing at: {_agreement(_owner_in(values.get(b'list-unsubscribe', b'').replace(b'//', b'@')), sender)}",
        f"display name: {naming}",
        f"text names the sender's domain: {name in text.replace(' ', '')}",
        f"sender's suffix: {suffix}",
        f"sender's subdomains: {domain.count('.') - sender.count('.')}",
        f"length of the sender's domain: {len(name) // 4 * 4}, digits: {bool(_DIGIT.search(name))}",
        f"length of the sender's name: {_magnitude(len(local))}, digits: {bool(_DIGIT.search(local))}",
        f"length of the text: {_magnitude(excerpt.text_length if excerpt.end else len(text))}",
    ]


def link_relations(excerpt: Excerpt, link_owners: list[str]) -> list[str]:
    sender = registered_domain(excerpt.sender.rpartition("@")[2])
    owners = set(link_owners)
    share = "none" if sender not in owners else "all" if len(owners) == 1 else "some"
    found = [f"links: {_magnitude(len(link_owners))}", f"owners of links: {min(len(owners), 5)}"]
    if owners:
        found.append(f"links to the sender's domain: {share}")
    for owner in owners:
        if owner[-1:].isdigit():
            found.append("link to a bare address")
        elif owner != sender:
            found.append(
                "link to shared hosting" if is_shared_hosting(owner) else f"link's suffix: {owner.partition('.')[2]}"
            )
    if any(link.count("http") > 1 for link in excerpt.links):
        found.append("link through a redirector")
    return found
