"""Undo mail's encodings: charsets, transfer encodings and encoded words. Nothing here raises on bad input."""

import binascii
import codecs
import re
from functools import lru_cache

import webencodings

# Where mail differs from the web's table of labels, or Python's codec is narrower than the text that bears its name.
_MAIL_LABELS = {
    "ascii": "utf-8", "us-ascii": "utf-8", "utf-7": "utf-7", "hz-gb-2312": "hz", "iso-2022-kr": "iso2022_kr",
    "cp850": "cp850", "cp932": "cp932", "cp936": "gb18030", "cp949": "cp949", "cp950": "cp950",
    "latin-1": "cp1252", "euc_jp": "euc_jp", "euc_kr": "cp949", "big5_tw": "big5hkscs", "eucgb2312_cn": "gb18030",
}  # fmt: skip
_WIDER_CODECS = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext", "replacement": "utf-8"}

_ENCODED_WORD = rb"=\?([^?\s]{1,64})\?([bBqQ])\?([^?]*+)\?="
_ENCODED_RUN = re.compile(rb"(%s(?>\s*+%s)*+)" % ((re.sub(rb"[()]", b"", _ENCODED_WORD),) * 2))
_NOT_BASE64 = bytes(byte for byte in range(256) if not (bytes([byte]).isalnum() or byte in b"+/="))
_FOOTER = re.compile(rb"^(?:[-_*]{2}|[ \t]*+(?![A-Za-z0-9+/]++=|[A-Za-z0-9+/]{40})\S++ ++\S)", re.MULTILINE)
_MAX_PADDED_PIECES = 20_000


@lru_cache(maxsize=256)
def _codec(label: bytes) -> codecs.CodecInfo:
    name = label.decode("ascii", "ignore").strip().lower().partition("*")[0]
    if name in _MAIL_LABELS:
        return codecs.lookup(_MAIL_LABELS[name])
    encoding = webencodings.lookup(name) or webencodings.UTF8
    codec: codecs.CodecInfo = encoding.codec_info
    return codecs.lookup(_WIDER_CODECS[encoding.name]) if encoding.name in _WIDER_CODECS else codec


def decode_text(data: bytes, label: bytes) -> str:
    """The text as its label says; UTF-8 where the label is missing or unknown."""
    codec = _codec(label[:64])
    text = codec.decode(data, "replace")[0]
    # UTF-7 alone can spell a lone surrogate, which nothing downstream can encode.
    return text.encode(errors="replace").decode() if codec.name == "utf-7" else text


def decode_transfer(data: bytes, encoding: bytes) -> bytes:
    if encoding == b"quoted-printable":
        return binascii.a2b_qp(data)
    if encoding != b"base64":
        return data
    # Mailing lists append a plain footer to base64 bodies. The search is slow, so clean base64 skips it.
    footer = _FOOTER.search(data) if b" " in data or b"-" in data or b"_" in data else None
    if footer:
        return _from_base64(data[: footer.start()]) + b"\n" + data[footer.start() :]
    return _from_base64(data)


def _from_base64(data: bytes) -> bytes:
    # Some mailers pad every line, and binascii stops at the first padding.
    pieces = data.translate(None, _NOT_BASE64).split(b"=", _MAX_PADDED_PIECES)[:_MAX_PADDED_PIECES]
    return b"".join(binascii.a2b_base64(piece[: len(piece) - (len(piece) % 4 == 1)] + b"==") for piece in pieces)


def decode_header(value: bytes, body_charset: bytes = b"") -> str:
    """A header's value on one line. Raw 8-bit text is UTF-8 (RFC 6532) or, from older mailers, the body's charset."""
    if value.isascii() and b"=?" not in value and b"\x1b" not in value:
        return " ".join(value.decode().split())
    is_utf8 = b"\x1b" not in value and value.decode(errors="ignore").encode() == value
    raw_charset = b"utf-8" if is_utf8 else body_charset
    pieces = _ENCODED_RUN.split(value)
    decoded = (_decode_run(piece) if at % 2 else decode_text(piece, raw_charset) for at, piece in enumerate(pieces))
    return " ".join("".join(decoded).split())


def _decode_run(run: bytes) -> str:
    """Neighbouring encoded words are joined as bytes first, because mailers cut them in the middle of a character."""
    groups: list[tuple[bytes, bytearray]] = []
    for label, method, data in re.findall(_ENCODED_WORD, run):
        if not groups or groups[-1][0] != label.lower():
            groups.append((label.lower(), bytearray()))
        groups[-1][1].extend(_from_base64(data) if method in b"bB" else binascii.a2b_qp(data, header=True))
    return "".join(decode_text(bytes(data), label) for label, data in groups)
