"""Whom each user has written to, and in which threads. Addresses and Message-IDs are only ever kept as keyed hashes."""

import hashlib
import re
from collections.abc import Iterable
from typing import Annotated

import msgspec
from xxhash import xxh3_64_intdigest

from hamwise.classifier.hash_index import HashIndex
from hamwise.message.charsets import decode_header
from hamwise.message.domains import registered_domain
from hamwise.message.mime import Values
from hamwise.message.parse import Message, address_in

MAX_ADDRESSEES = 50  # mail to more is a mailing
MAX_REFERENCES = 10

Hash = Annotated[int, msgspec.Meta(ge=0, le=(1 << 63) - 1)]

# Of mail that was delivered once already, that a list sent, or that a program wrote.
_IMPERSONAL_FIELDS = frozenset(
    b"delivered-to x-original-to x-hamwise x-loop resent-from resent-to x-sieve-redirected-from x-forwarded-to "
    b"x-forwarded-message-id list-id list-post list-unsubscribe x-autoreply x-autorespond".split()
)
_IMPERSONAL_SUBJECT = re.compile(
    r"\W*(?:unsubscribe|(?:fwd?|wg|tr|rv|enc|doorst|vb|vl|pd|i|转发|轉寄|転送"
    r"|auto|automatic reply|out of office)\s*[:：])",
    re.IGNORECASE,
)
_MESSAGE_ID = re.compile(rb"<[^<>\s]{1,250}>")


class Addressee(msgspec.Struct, array_like=True):
    address: Hash
    domain: Hash  # only so that `forget` can find it
    thread: Hash  # 0 if the mail had no Message-ID


def keyed_hash(secret: str, text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="replace"), key=secret.encode(), digest_size=8, person=b"correspondent")
    return int.from_bytes(digest.digest()) >> 1


def _thread(secret: str, message_id: bytes, address: str) -> int:
    """A Message-ID is no secret, so it counts only for the organisation to which the mail went."""
    return keyed_hash(secret, f"{message_id.decode('latin-1')} {registered_domain(address.rpartition('@')[2])}")


def user_key(user: str, address_or_thread: int) -> int:
    return xxh3_64_intdigest(user.encode(), address_or_thread) >> 1


def is_automatic(values: Values) -> bool:
    """An auto-reply (RFC 3834), a bounce or a read receipt."""
    return (
        values.get(b"auto-submitted", b"no").lstrip()[:2].lower() != b"no"
        or b"multipart/report" in values.get(b"content-type", b"")[:200].lower()
    )


def _is_personal(values: Values) -> bool:
    """Whether a person wrote it to its recipients, and so wants to hear from them."""
    return not (
        is_automatic(values)
        or not _IMPERSONAL_FIELDS.isdisjoint(values)
        or values.get(b"precedence", b"").strip().lower() in (b"bulk", b"list", b"junk", b"auto_reply")
        or _IMPERSONAL_SUBJECT.match(decode_header(values.get(b"subject", b"")[:300]))
    )


def addressees(secret: str, values: Values, recipients: Iterable[str]) -> list[Addressee]:
    """Those whom this outgoing mail makes its writer's correspondents."""
    addresses = {it for it in recipients if "@" in it} - {address_in(values.get(b"from", b""))}
    if len(addresses) > MAX_ADDRESSEES or not _is_personal(values):
        return []
    message_id = _MESSAGE_ID.search(values.get(b"message-id", b"")[:1000])
    return [
        Addressee(
            keyed_hash(secret, address),
            keyed_hash(secret, address[address.rindex("@") :]),
            _thread(secret, message_id[0], address) if message_id else 0,
        )
        for address in sorted(addresses)
    ]


def is_correspondent(index: HashIndex, secret: str, user_names: Iterable[str], message: Message) -> bool:
    """Whether one of these users wrote to the sender, or wrote what this answers. The sender must have been proved."""
    answered = _MESSAGE_ID.findall(message.values.get(b"in-reply-to", b"")[:1000])[:1]
    answered += _MESSAGE_ID.findall(message.values.get(b"references", b"")[-3000:])[-MAX_REFERENCES:]
    hashes = [keyed_hash(secret, message.sender), *(_thread(secret, it, message.sender) for it in set(answered))]
    return bool(index.latest([user_key(user, it) for user in user_names for it in hashes]))
