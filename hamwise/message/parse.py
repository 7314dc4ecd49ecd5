"""Read a message so that the milter, the learner and the command line all see the same one."""

import hashlib
import re
from operator import itemgetter

import msgspec

from hamwise.message.charsets import decode_header, decode_text
from hamwise.message.content import Content, read_content
from hamwise.message.context import ParseContext
from hamwise.message.envelope import Envelope, from_received, is_authenticated
from hamwise.message.mime import MAX_FIELD_BYTES, Fields, Values, first_values, split_message, unix_lines
from hamwise.message.verdict_header import VerdictHeader, read_header

MAX_MESSAGE_BYTES = 64 << 20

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
    received: list[bytes]  # as a milter sees them
    verdict_header: VerdictHeader | None = None

    def header(self, name: bytes) -> str:
        return decode_header(self.values.get(name, b"")[:MAX_FIELD_BYTES], self.content.charset)

    def signed_content(self) -> bytes:
        """The part of a message that survives any transport: MTAs add fields, wrap lines and recode bodies."""
        return (self.subject + self.content.text[:1000]).encode().translate(None, _WHITE_SPACE)[:300]

    def identity(self) -> bytes:
        """The same for every copy of one message, however it was delivered, tagged, or quoted in an mbox."""
        names = (b"from", b"to", b"date", b"message-id")
        header = [self.subject.encode(), *(self.values.get(name, b"") for name in names), self.body]
        return hashlib.sha256(b"\0".join(header).translate(None, _WHITE_SPACE + b">")).digest()[:16]

    def is_flagged(self) -> bool:
        """Whether some filter says that it is spam, which anyone can write."""
        names = (b"x-spam-flag", b"x-spam-status", b"x-spam")
        return any(self.values.get(name, b"")[:3].lower() == b"yes" for name in names)

    def full_text(self) -> str:
        """The text, followed by any plain alternative that says something else."""
        others = (decode_text(part.content(), part.headers.charset) for part in self.content.alternatives)
        words = self.content.text.split()
        return "\n".join([self.content.text, *(text for text in others if text.split() != words)])


def _read(fields: Fields, body: bytes, context: ParseContext) -> Message:
    values = first_values(fields)
    content = read_content(values, body)
    subject = decode_header(values.get(b"subject", b"")[:MAX_FIELD_BYTES], content.charset)
    if context.subject_tag:
        subject = subject.replace(f"{context.subject_tag} ", "").removesuffix(context.subject_tag)
    subject = _ANY_FILTERS_TAG.sub("", subject).strip()
    received = [value for name, value in fields if name == b"received"]
    return Message(fields, values, body, content, subject, address_in(values.get(b"from", b"")), Envelope(), received)


def address_in(value: bytes) -> str:
    """The address of a From field, never one that merely stands in the display name."""
    value = value[:1000]
    if b'"' in value or b"(" in value:
        value = _NOT_THE_ADDRESS.sub(b" ", value)
    angled = _ANGLED.findall(value)
    words = angled[-1].split() if angled else [word for word in value.split() if b"@" in word]
    return words[0][:254].decode(errors="replace").strip(",;").lower().replace("\0", "") if words else ""


def read_arriving(fields: Fields, body: bytes, context: ParseContext, client: str, host: str, domain: str) -> Message:
    """A message as the MTA hands it to a milter."""
    message = _read(fields, unix_lines(body), context)
    authenticated = bool(context.verifier) and is_authenticated(fields, context.verifier, message.sender)
    message.envelope = Envelope(client, host, domain, authenticated)
    return message


def read_saved(raw: bytes, context: ParseContext) -> Message:
    """A message from a file or a mailbox. Raises NotMail."""
    fields, body = split_message(raw)
    if _WHAT_MAIL_HAS.isdisjoint(map(itemgetter(0), fields)):
        raise NotMail("it has no mail header" if raw.strip() else "it is empty")
    message = _read(fields, body, context)
    if b"x-hamwise" in message.values:
        signed_content = message.signed_content()
        headers = (read_header(value, context.secret, signed_content) for name, value in fields if name == b"x-hamwise")
        message.verdict_header = next(filter(None, headers), None)
    if header := message.verdict_header:
        message.envelope = header.envelope
        message.received = message.received[-header.hops :] if header.hops else []
        return message
    envelope, message.received = from_received(message.received, message.values.get(b"return-path", b""))
    if context.verifier and is_authenticated(fields, context.verifier, message.sender):
        envelope = Envelope(envelope.client, envelope.host, envelope.domain, True)
    message.envelope = envelope
    return message
