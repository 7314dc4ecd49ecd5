"""Findings that get mail tagged by themselves, and the relays whose mail a user wants in spite of them.

A list or a forwarder makes good mail look forged, and a shared server gets listed for another customer's spam.
"""

from xxhash import xxh3_64_intdigest

from hamwise.classifier.hash_index import HashIndex
from hamwise.classifier.model import Label
from hamwise.message.envelope import OWN_DOMAIN_FORGED, Envelope
from hamwise.message.excerpt import Excerpt
from hamwise.users import GLOBAL

_FORGERIES = {
    OWN_DOMAIN_FORGED: "From names our own domain, without proof",
    "dmarc=fail reject": "From is unproved, and its domain asks to reject such mail",
    "dmarc=fail quarantine": "From is unproved, and its domain asks to quarantine such mail",
}


def forgery(envelope: Envelope) -> str:
    """Why From counts as forged, or nothing if it doesn't."""
    return next((text for finding, text in _FORGERIES.items() if finding in envelope.findings), "")


def listing(envelope: Envelope, kind: str) -> str:
    """Which DNS list of this kind has an entry for the message, or nothing."""
    labels = [it.rpartition(" ")[2] for it in envelope.findings if it.startswith(f"listed {kind} ")]
    return f"{'the client' if kind == 'client' else 'a domain in it'} is listed by {labels[0]}" if labels else ""


def _keys(users: tuple[str, ...], envelope: Envelope) -> list[int]:
    return [xxh3_64_intdigest(f"{user}\nrelay\n{place}".encode()) for user in users for place in envelope.places()]


def relay_keys(user: str, label: Label, excerpt: Excerpt) -> list[int]:
    """The keys under which later mail from its relay finds this lesson.

    A good post to a list shows that the list is wanted, before any post has been tagged.
    """
    is_good_post = label == "ham" and b"mailto:" in dict(excerpt.fields).get(b"list-post", b"")
    is_suspect = forgery(excerpt.envelope) or listing(excerpt.envelope, "client")
    return _keys((user,), excerpt.envelope) if is_suspect or is_good_post else []


def is_wanted(corrections: HashIndex, user_names: tuple[str, ...], envelope: Envelope) -> bool:
    """Whether the latest lesson on its relay, from this user or from the admin, was ham."""
    return corrections.latest(_keys((*user_names, GLOBAL), envelope)) < 0
