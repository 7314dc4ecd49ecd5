"""DKIM (RFC 6376, 8301, 8463), in two steps, so that no message is held while its keys are looked up.

Reading a signature reduces the message to a digest. Verifying it needs only that and the key.
"""

import base64
import hashlib
import re
from functools import lru_cache
from typing import NamedTuple

import dkim  # type: ignore[import-untyped]
import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ed25519, padding, rsa, utils
from dkim.util import InvalidTagValueList, parse_tag_value  # type: ignore[import-untyped]

from hamwise.checks.canonical import Field, SignedMessage, canonical_field
from hamwise.checks.lookups import Lookups
from hamwise.message.domains import ascii_host, registered_domain

MAX_SIGNATURES = 5  # verified; those of the author's own domain come first
MAX_SIGNATURE_BYTES = 8192  # of a signature's field, or a key's record
MAX_SIGNATURES_READ = 50
RSA_BITS = range(1024, 8193)

Tags = dict[bytes, bytes]

_WHITE_SPACE = b" \t\r\n"
_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63}){0,9}", re.ASCII)
_SIGNATURE_VALUE = re.compile(rb"((?:^|;)\s*+b\s*+=)[^;]*+")
_CANONICAL_FORMS = re.compile(rb"(simple|relaxed)(?:/(simple|relaxed))?")
_REQUIRED = {
    b"dkim-signature": [b"v", b"a", b"b", b"bh", b"d", b"h", b"s"],
    b"arc-message-signature": [b"i", b"a", b"b", b"bh", b"d", b"h", b"s"],
    b"arc-seal": [b"i", b"a", b"b", b"cv", b"d", b"s"],
}
_SHOWN_FIELDS = b"from", b"subject"  # a reader may be shown an unsigned copy of these in place of the signed one
_PADDING, _SHA256 = padding.PKCS1v15(), utils.Prehashed(hashes.SHA256())


class Signature(msgspec.Struct):
    domain: str = ""
    selector: str = ""
    result: str = ""  # if it is plain without the key
    key_type: bytes = b""
    value: bytes = b""
    digest: bytes = b""
    is_for_subdomain: bool = False


class Key(NamedTuple):
    key_type: bytes
    public: rsa.RSAPublicKey | ed25519.Ed25519PublicKey
    excludes_subdomains: bool


def tags_of(value: bytes) -> Tags:
    """Empty if they are malformed. No tag that we read has white space that matters."""
    try:
        return parse_tag_value(value.translate(None, _WHITE_SPACE)) if len(value) <= MAX_SIGNATURE_BYTES else {}
    except InvalidTagValueList:
        return {}


def _host(tags: Tags, tag: bytes) -> str:
    host = ascii_host(tags.get(tag, b"").decode(errors="replace").lower())
    return host if len(host) <= 253 and _HOST.fullmatch(host) else ""


def read_signatures(message: SignedMessage, author: str) -> list[Signature]:
    found = [(field, tags_of(field[1])) for field in message.named(b"dkim-signature")[:MAX_SIGNATURES_READ]]
    if len(found) > MAX_SIGNATURES:
        found.sort(key=lambda it: registered_domain(_host(it[1], b"d")) != registered_domain(author))
    return [read_signature(message, field, tags) for field, tags in found[:MAX_SIGNATURES]]


def read_signature(message: SignedMessage, field: Field, tags: Tags, sealed: list[Field] | None = None) -> Signature:
    """Also ARC's two kinds. A seal signs the fields in `sealed`, and no body."""
    signature, kind = Signature(_host(tags, b"d"), _host(tags, b"s")), field[0].lower().rstrip()
    is_arc = kind != b"dkim-signature"
    forms = _CANONICAL_FORMS.fullmatch(tags.get(b"c", b"relaxed/relaxed" if is_arc else b"simple").lower())
    try:
        # A date in the future says only that a clock is wrong.
        dkim.validate_signature_fields({tag: tags[tag] for tag in tags if tag != b"t"}, _REQUIRED[kind], is_arc)
        signature.value, body_hash = base64.b64decode(tags[b"b"]), base64.b64decode(tags.get(b"bh", b""))
        signed_length = int(tags[b"l"]) if b"l" in tags else None
    except (dkim.DKIMException, IndexError, ValueError):
        forms = None
    names = tags.get(b"h", b"").lower().split(b":")
    if not (forms and signature.domain and signature.selector and (is_arc or b"from" in names)):
        return msgspec.structs.replace(signature, result="permerror")
    signature.key_type, _, hash_name = tags[b"a"].partition(b"-")
    if hash_name != b"sha256":
        return msgspec.structs.replace(signature, result="policy")
    if sealed is None:
        digest, length = message.body_digest(forms[2] == b"relaxed")
        is_partial = any(len(message.named(name)) > max(1, names.count(name)) for name in _SHOWN_FIELDS)
        if is_partial or (signed_length is not None and signed_length < length):
            return msgspec.structs.replace(signature, result="policy")
        if digest != body_hash:
            return msgspec.structs.replace(signature, result="fail")
    fields = [*(message.selected(names) if sealed is None else sealed)]
    fields.append((field[0], _SIGNATURE_VALUE.sub(rb"\1", field[1], 1)))
    signed = b"".join([canonical_field(it, forms[1] == b"relaxed") for it in fields])
    signature.digest = hashlib.sha256(signed[:-2]).digest()
    identity = tags.get(b"i", b"").rpartition(b"@")[2].lower()
    signature.is_for_subdomain = not is_arc and identity not in (b"", tags[b"d"].lower())
    return signature


@lru_cache(maxsize=1024)
def _key_in(record: bytes) -> Key | None:
    """None if it is no key for mail, is revoked, or is too weak."""
    tags = tags_of(record)

    def listed(tag: bytes, default: bytes) -> set[bytes]:
        return set(tags.get(tag, default).lower().split(b":"))

    is_for_mail = listed(b"s", b"*") & {b"*", b"email"} and b"sha256" in listed(b"h", b"sha256")
    if tags.get(b"v", b"DKIM1") != b"DKIM1" or not is_for_mail:
        return None
    key_type, is_strict = tags.get(b"k", b"rsa").lower(), b"s" in listed(b"t", b"")
    try:
        data = base64.b64decode(tags.get(b"p", b"") + b"==")
        if key_type == b"ed25519":
            return Key(key_type, ed25519.Ed25519PublicKey.from_public_bytes(data), is_strict)
        public = serialization.load_der_public_key(data)
    except (ValueError, UnsupportedAlgorithm):
        return None
    is_sound = key_type == b"rsa" and isinstance(public, rsa.RSAPublicKey) and public.key_size in RSA_BITS
    return Key(key_type, public, is_strict) if is_sound else None  # type: ignore[arg-type]


def verify(lookups: Lookups, signature: Signature) -> str:
    """A result of RFC 8601 2.7.1."""
    if signature.result:
        return signature.result
    answer = lookups.get(f"{signature.selector}._domainkey.{signature.domain}", "TXT")
    if answer is None:
        return "temperror"
    keys = (_key_in(record) for record in answer.records[:3] if len(record) <= MAX_SIGNATURE_BYTES)
    key = next((key for key in keys if key and key.key_type == signature.key_type), None)
    if key is None or (key.excludes_subdomains and signature.is_for_subdomain):
        return "permerror"
    try:
        if isinstance(key.public, rsa.RSAPublicKey):
            key.public.verify(signature.value, signature.digest, _PADDING, _SHA256)
        else:
            key.public.verify(signature.value, signature.digest)
    except (InvalidSignature, ValueError):
        return "fail"
    return "pass"
