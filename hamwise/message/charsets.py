"""Undo mail's encodings: charsets, transfer encodings and encoded words. Nothing here raises on bad input."""

import binascii
import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import pybase64
import webencodings

SAMPLE_BYTES = 200  # of words with 8-bit letters, from which a charset is detected
UUENCODINGS = frozenset((b"x-uuencode", b"uuencode", b"x-uue", b"uue"))

# Where mail differs from the web's table of labels, or Python's codec is narrower than the text that bears its name.
_MAIL_LABELS = {
    "ascii": "utf-8", "us-ascii": "utf-8", "utf-7": "utf-7", "unicode-1-1-utf-7": "utf-7", "csunicode11utf7": "utf-7",
    "hz-gb-2312": "hz", "iso-2022-kr": "iso2022_kr", "cp50220": "iso2022_jp_ext", "cp50221": "iso2022_jp_ext",
    "iso-2022-jp-2": "iso2022_jp_2", "cp850": "cp850", "cp874": "cp874", "cp932": "cp932", "cp936": "gb18030",
    "cp949": "cp949", "cp950": "cp950", "latin-1": "cp1252", "euc_jp": "euc_jp", "euc_kr": "cp949",
    "big5_tw": "big5hkscs", "eucgb2312_cn": "gb18030", "utf-32": "utf-32-be", "utf-32be": "utf-32-be",
    "utf-32le": "utf-32-le",
}  # fmt: skip
_WIDER_CODECS = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext", "replacement": "utf-8", "x-user-defined": "utf-8"}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16",
}  # fmt: skip
_ANY_MARK = tuple(_BYTE_ORDER_MARKS)
_SEVEN_BIT = ("utf-7", "hz", "iso2022")
_EAST_ASIAN = frozenset(("gb18030", "big5hkscs", "cp932", "cp949", "cp950", "euc_jp"))
_NOT_ASCII = re.compile(rb"[\x1b\x80-\xff]")
# Western text has five 8-bit characters in a row only where it repeats one, as a rule or as padding.
_NOT_WESTERN = re.compile(rb"[\x80-\xff](?:([\x80-\xff])(?!\1)){4}")

_ENCODED_WORD = re.compile(rb"=\?([^?\s]{1,64})\?([bBqQ])\?([^?]*+)\?=")
_ENCODED_RUN = re.compile(rb"(%s(?>\s*+%s)*+)" % ((re.sub(rb"[()]", b"", _ENCODED_WORD.pattern),) * 2))
_NOT_BASE64 = bytes(byte for byte in range(256) if not (bytes([byte]).isalnum() or byte in b"+/="))
_FOOTER = re.compile(rb"^(?:[-_*]{2}|[ \t]*+(?![A-Za-z0-9+/]++=|[A-Za-z0-9+/]{40})\S++ ++\S)", re.MULTILINE)
_MAX_PADDED_PIECES = 20_000
_UUENCODED_FILE = re.compile(rb"^begin [0-7]{3,4} +(.{1,200})\n((?>[ -M`][ -`]*+\n)++)(?:\n?end\b)?", re.MULTILINE)


@lru_cache(maxsize=256)
def _codec(label: bytes) -> str:
    """UTF-8 where the label is missing or unknown."""
    name = label.decode("ascii", "ignore").strip().lower().partition("*")[0]
    encoding = webencodings.lookup(name) or webencodings.UTF8
    codec: str = _MAIL_LABELS.get(name) or _WIDER_CODECS.get(encoding.name) or encoding.codec_info.name
    return codec


def decode_text(data: bytes, label: bytes) -> str:
    """The text as a byte-order mark says, or else as its label does, unless the bytes contradict that."""
    codec = _codec(label[:64])
    if data.startswith(_ANY_MARK):
        return _decode(data, next(codec for mark, codec in _BYTE_ORDER_MARKS.items() if data.startswith(mark)))
    if codec.startswith(("utf-16", "utf-32")):
        if codec.startswith("utf-16") and (lead := data[:400:2].count(0) - data[1:400:2].count(0)):
            codec = "utf-16-be" if lead > 0 else "utf-16-le"
        if b"\0" in data or len(data) < 20:
            return _decode(data, codec)
    if data.isascii():
        if codec.startswith(_SEVEN_BIT):
            return _decode(data, codec)
        return _decode(data, _detect(data)) if b"\x1b" in data and b"\x1b$" in data else data.decode()
    try:
        text = data.decode()
        # Two or three characters in a double-byte charset can be valid UTF-8 by chance.
        if codec not in _EAST_ASIAN or len(data) - len(text) > 5:
            return text
    except UnicodeDecodeError:
        pass
    text = _decode(data, codec)
    return _decode(data, _detect(data)) if _is_contradicted(codec, data, text) else text


def as_utf8(data: bytes, label: bytes) -> bytes:
    """As decode_text. What is labelled UTF-8 nearly always is, and then isn't encoded again."""
    if _codec(label[:64]) == "utf-8" and b"\x1b" not in data and not data.startswith(_ANY_MARK):
        with suppress(UnicodeDecodeError):
            if data.isascii() or data.decode():
                return data
    return decode_text(data, label).encode()


def _is_contradicted(codec: str, data: bytes, text: str) -> bool:
    """A few damaged characters don't contradict a label. Latin-1 admits any bytes, and is many mailers' default."""
    if codec == "cp1252" and _NOT_WESTERN.search(data):
        return True
    # Other charsets' bytes are seldom valid UTF-8 by chance, so there a few good characters say more.
    most = 0.6 if codec == "utf-8" else 0.25
    return "\ufffd" in text and text.count("\ufffd") > most * (len(text) - len(text.encode("ascii", "ignore")))


def _detect(data: bytes) -> str:
    from chardetng_py import EncodingDetector  # type: ignore[import-untyped]

    first = _NOT_ASCII.search(data)
    start = max(0, first.start() - 20) if first else 0
    sample = data[start : start + 20 * SAMPLE_BYTES]
    if not sample.isascii():
        sample = b" ".join([word for word in sample.split() if not word.isascii()]) + b" "
    detector = EncodingDetector()
    detector.feed(sample[:SAMPLE_BYTES], last=False)
    return _codec(detector.guess(tld=None, allow_utf8=True).encode())


def _decode(data: bytes, codec: str) -> str:
    text = data.decode(codec, "windows-jis" if codec in ("iso2022_jp_ext", "euc_jp") else "replace")
    # UTF-7 alone can spell a lone surrogate, which nothing downstream can encode.
    return text.encode(errors="replace").decode() if codec == "utf-7" else text


def _windows_jis(error: UnicodeError) -> tuple[str, int]:
    """Windows adds rows such as ① to JIS X 0208. Python has them only in Shift JIS, so the pair is moved there."""
    assert isinstance(error, UnicodeDecodeError)
    pair = error.object[error.start : error.start + 2]
    base = 0xA1 if error.encoding == "euc_jp" else 0x21
    if len(pair) == 2 and (row := pair[0] - base) in (12, 88, 89, 90, 91) and 0 <= (cell := pair[1] - base) < 94:
        lead, trail = divmod(row * 94 + cell, 188)
        shifted = bytes([lead + (0x81 if lead < 31 else 0xC1), trail + (0x40 if trail < 63 else 0x41)])
        return shifted.decode("cp932", "replace")[0], error.start + 2
    return "\ufffd", error.end


codecs.register_error("windows-jis", _windows_jis)


def decode_transfer(data: bytes, encoding: bytes) -> bytes:
    if encoding == b"quoted-printable":
        return binascii.a2b_qp(data)
    if encoding in UUENCODINGS and (file := _UUENCODED_FILE.search(data + b"\n")):
        return _from_uuencoding(file[2])
    if encoding != b"base64":
        return data
    # Mailing lists append a plain footer to base64 bodies. The search is slow, so clean base64 skips it.
    footer = _FOOTER.search(data) if b" " in data or b"-" in data or b"_" in data else None
    if footer:
        return _from_base64(data[: footer.start()]) + b"\n" + data[footer.start() :]
    return _from_base64(data)


def _from_base64(data: bytes) -> bytes:
    with suppress(binascii.Error):
        return pybase64.b64decode(data.replace(b"\n", b""), validate=True)  # ten times as fast, if nothing is amiss
    # Some mailers pad every line, and binascii stops at the first padding.
    pieces = data.translate(None, _NOT_BASE64).split(b"=", _MAX_PADDED_PIECES)[:_MAX_PADDED_PIECES]
    return b"".join(binascii.a2b_base64(piece[: len(piece) - (len(piece) % 4 == 1)] + b"==") for piece in pieces)


def _from_uuencoding(lines: bytes) -> bytes:
    # A line's first character gives its length; some encoders write more than that.
    return b"".join([binascii.a2b_uu(line[: ((line[0] - 32 & 63) * 4 + 5) // 3]) for line in lines.splitlines()])


def take_out_uuencoded(data: bytes) -> tuple[bytes, list[tuple[bytes, bytes]]]:
    """Plain text without the files that old mailers put into it, and the name and content of each."""
    pieces = _UUENCODED_FILE.split(data)
    return b"".join(pieces[::3]), list(zip(pieces[1::3], map(_from_uuencoding, pieces[2::3]), strict=True))


def decode_header(value: bytes, body_charset: bytes = b"", decode: Callable[[bytes, bytes], str] = decode_text) -> str:
    """A header's value on one line. Raw 8-bit text is UTF-8 (RFC 6532) or, from older mailers, the body's charset."""
    if value.isascii() and b"=?" not in value and b"\x1b" not in value:
        return " ".join(value.decode().split())
    is_utf8 = b"\x1b" not in value and value.decode(errors="ignore").encode() == value
    raw_charset = b"utf-8" if is_utf8 else body_charset
    pieces = _ENCODED_RUN.split(value)
    decoded = [_decode_run(it, decode) if at % 2 else decode(it, raw_charset) for at, it in enumerate(pieces) if it]
    return " ".join("".join(decoded).split())


def _decode_run(run: bytes, decode: Callable[[bytes, bytes], str]) -> str:
    """Neighbouring encoded words are joined as bytes first, because mailers cut them in the middle of a character."""
    groups: list[tuple[bytes, bytearray]] = []
    for label, method, data in _ENCODED_WORD.findall(run):
        if not groups or groups[-1][0] != label.lower():
            groups.append((label.lower(), bytearray()))
        groups[-1][1].extend(_from_base64(data) if method in b"bB" else binascii.a2b_qp(data, header=True))
    return "".join(decode(bytes(data), label) for label, data in groups)
