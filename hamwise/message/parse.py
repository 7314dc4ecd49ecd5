"""Read a message so that the milter, the learner and the command line all see the same one."""

import hashlib
import re
from functools import cache
from operator import itemgetter

import msgspec

from hamwise.message.charsets import decode_header, decode_text
from hamwise.message.content import DISGUISED_LETTERS, Content, read_content
from hamwise.message.context import ParseContext
from hamwise.message.domains import ascii_host
from hamwise.message.envelope import Envelope, domain_of, is_authenticated
from hamwise.message.first_version import first_version_subject, read_as_first_version
from hamwise.message.lookalikes import undisguise
from hamwise.message.mime import MAX_FIELD_BYTES, Fields, Values, first_values, split_message, unix_lines
from hamwise.message.origin import Origin, find_origin
from hamwise.message.verdict_header import SignedContent, VerdictHeader, read_header

MAX_MESSAGE_BYTES = 64 << 20
MAX_AUTHORS = 50

RawFields = list[tuple[bytes, bytes, bytes]]  # the name in lower case, the name as sent, and all after the colon

_ANY_FILTERS_TAG = re.compile(r"[\[{(*][\[{(*]{0,4} ?(?i:spam\??|垃圾邮件)[ :\d.]{0,8}[\]})*]{1,5}:? ?")
_NOT_THE_ADDRESS = re.compile(rb'"(?>[^"\\]|\\.)*+"(?!@)|\([^()]*+\)')
_WHITE_SPACE = b" \t\r\n"
_ANGLED = re.compile(rb"<([^<>]*+)>")
_WHAT_MAIL_HAS = frozenset(
    b"from to cc subject date received message-id content-type content-transfer-encoding mime-version".split()
)


class NotMail(ValueError):
    """Its text says what the bytes are instead."""


class Message(msgspec.Struct):
    fields: Fields
    values: Values
    body: bytes
    content: Content
    subject: str  # decoded, without any filter's tag
    sender: str  # the address in From
    envelope: Envelope
    received: list[bytes]  # those that the client brought, without the site's own
    verdict_header: VerdictHeader | None = None
    subject_tag: str = ""  # the one that this site puts on spam

    def header(self, name: bytes) -> str:
        return decode_header(self.values.get(name, b"")[:MAX_FIELD_BYTES], self.content.charset)

    def signed_content(self) -> SignedContent:
        message_id = self.values.get(b"message-id", b"")[:MAX_FIELD_BYTES].translate(None, _WHITE_SPACE)
        return SignedContent(self.sender, message_id, self.subject, self.content.text)

    def identity(self) -> bytes:
        """The same for every copy of one message, however it was delivered, tagged, or quoted in an mbox."""
        names = (b"from", b"to", b"date", b"message-id")
        header = [self._first_subject().encode(), *(self.values.get(name, b"") for name in names), self.body]
        return hashlib.sha256(b"\0".join(header).translate(None, _WHITE_SPACE + b">")).digest()[:16]

    def _first_subject(self) -> str:
        """As 0.1.0 decoded it, where that differs, because stored identities hash it."""
        first = _untagged(first_version_subject(self.values, self.content.charset), self.subject_tag)
        is_same = first == self.subject or first == _untagged(self.header(b"subject"), self.subject_tag)
        return self.subject if is_same else first

    def is_flagged(self) -> bool:
        """Whether some filter says that it is spam, which anyone can write."""
        names = (b"x-spam-flag", b"x-spam-status", b"x-spam")
        return any(self.values.get(name, b"")[:3].lower() == b"yes" for name in names)

    def full_text(self) -> str:
        """The text, followed by any plain alternative that says something else."""
        others = (decode_text(part.content(), part.headers.charset) for part in self.content.alternatives)
        words = self.content.text.split()
        return "\n".join([self.content.text, *(text for text in others if text.split() != words)])


def _untagged(subject: str, tag: str) -> str:
    if tag:
        subject = subject.replace(f"{tag} ", "").removesuffix(tag)
    return _ANY_FILTERS_TAG.sub("", subject).strip()


def _read(fields: Fields, body: bytes, context: ParseContext) -> Message:
    values = first_values(fields)
    content = read_content(values, body)
    raw = values.get(b"subject", b"")[:MAX_FIELD_BYTES]
    subject = _untagged(decode_header(raw, content.charset), context.subject_tag)
    if undisguise(subject) != subject:
        content.tricks.add(DISGUISED_LETTERS)
    sender = address_in(values.get(b"from", b""))
    return Message(fields, values, body, content, subject, sender, Envelope(), [], subject_tag=context.subject_tag)


def address_in(value: bytes) -> str:
    """The address of a From field, never one that merely stands in the display name."""
    value = value[:1000]
    if b'"' in value or b"(" in value:
        value = _NOT_THE_ADDRESS.sub(b" ", value)
    angled = _ANGLED.findall(value)
    words = angled[-1].split() if angled else [word for word in value.split() if b"@" in word]
    return canonical_address(words[0][:254].decode(errors="replace").strip(",;").replace("\0", "")) if words else ""


def authors_in(message: Message) -> tuple[list[str], bool]:
    """Each domain that a reader might be shown as the author's, and whether there is just one, in one field."""
    values = [value for name, value in message.fields if name == b"from"]
    addresses = [message.sender]
    if len(values) > 1 or b"," in message.values.get(b"from", b""):
        listed = b",".join(_NOT_THE_ADDRESS.sub(b" ", value[:1000]) for value in values[:MAX_AUTHORS])
        addresses.append(address_in(values[-1]))  # mail clients show the first or the last
        addresses += map(address_in, [it for it in listed.split(b",") if b"@" in it][:MAX_AUTHORS])
    domains = [*filter(None, dict.fromkeys(address.rpartition("@")[2] for address in addresses if "@" in address))]
    return domains, len(values) == len(domains) == 1 and "@" in message.sender


def canonical_address(address: str) -> str:
    name, at, domain = address.lower().rpartition("@")
    return name + at + ascii_host(domain)


def received_in(fields: Fields) -> list[bytes]:
    return [value for name, value in fields if name == b"received"]


def read_arriving(fields: Fields, body: bytes, context: ParseContext, origin: Origin, domain: str) -> Message:
    """A message as the MTA hands it to a milter. `domain` is the envelope sender's."""
    message = _read(fields, unix_lines(body), context)
    message.envelope = Envelope(origin.client, origin.host, domain, _is_verified(message, context))
    message.received = received_in(fields)[origin.depth :]
    return message


def _is_verified(message: Message, context: ParseContext) -> bool:
    verifier = context.verifier
    return bool(verifier) and authors_in(message)[1] and is_authenticated(message.fields, verifier, message.sender)


def read_saved(raw: bytes, context: ParseContext) -> Message:
    """A message from a file or a mailbox. Raises NotMail."""
    fields, body = split_message(raw)
    if _WHAT_MAIL_HAS.isdisjoint(map(itemgetter(0), fields)):
        raise NotMail("it has no mail header" if raw.strip() else "it is empty")
    message = _read(fields, body, context)
    received, content = received_in(fields), message.signed_content()

    def first_version() -> tuple[str, str]:
        subject, text = read_as_first_version(message.values, body)
        return _untagged(subject, context.subject_tag), text

    once = cache(first_version) if b"x-hamwise" in message.values else first_version
    headers = (read_header(value, context.secret, content, once) for name, value in fields if name == b"x-hamwise")
    if b"x-hamwise" in message.values and (verified := next(filter(None, headers), None)):
        message.verdict_header, message.subject, text = verified
        message.content.text = message.content.text if text is None else text
        envelope, hops = verified.header.envelope, verified.header.hops
        received = received[-hops:] if hops else []
    else:
        domain = domain_of(message.values.get(b"return-path", b""))
        envelope = Envelope(domain=domain, authenticated=_is_verified(message, context))
    origin = find_origin(envelope.client, envelope.host, received, context)
    message.envelope = msgspec.structs.replace(envelope, client=origin.client, host=origin.host)
    message.received = received[origin.depth :]
    return message
