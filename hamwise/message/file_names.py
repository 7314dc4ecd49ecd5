"""The name of every file that a message carries, for rules: also inside archives and forwarded messages."""

import io
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import suppress

from hamwise.message.mime import Values, first_values, split_message, split_parts

MAX_DEPTH = 3  # of archives and message files within each other
MAX_ENTRIES = 10_000  # in all of a message's archives
MAX_UNPACKED_BYTES = 20 << 20  # likewise
UNREAD = "(unread archive)"  # stands for the names in one that is damaged, or beyond these limits

_ZIP, _ZIP_ENTRY = b"PK\x03\x04", b"PK\x01\x02"
_START_BYTES = 64


def _as_saved(name: str) -> str:
    """Windows drops trailing dots and spaces, and a reader sees no zero-width or direction marks."""
    name = name[-300:]
    if not name.isascii():
        name = "".join(char for char in name if unicodedata.category(char) != "Cf")
    return name.rstrip(". \t\r\n\0")


def _is_program(start: bytes) -> bool:
    return start.startswith(b"MZ") and b"\0" in start[:_START_BYTES]


class _Search:
    def __init__(self) -> None:
        self._entries_left, self._bytes_left = MAX_ENTRIES, MAX_UNPACKED_BYTES

    def in_message(self, values: Values, body: bytes, depth: int) -> Iterator[str]:
        for part in split_parts(values, body):
            name, kind = part.headers.filename, part.headers.kind
            if name or not kind.startswith(("text/", "multipart/")):
                yield from self._in_file(name, b"" if part.inner else part.content(), depth)

    def _in_file(self, name: str, data: bytes, depth: int) -> Iterator[str]:
        if name := _as_saved(name):
            yield name
        if _is_program(data) and not name.lower().endswith(".exe"):
            yield f"{name}.exe"
        if data.startswith(_ZIP) or (data and name.lower().endswith(".zip")):
            yield from self._in_archive(data, depth + 1)
        elif data and name.lower().endswith(".eml") and depth < MAX_DEPTH:
            fields, body = split_message(data)
            yield from self.in_message(first_values(fields), body, depth + 1)

    def _in_archive(self, data: bytes, depth: int) -> Iterator[str]:
        self._entries_left -= data.count(_ZIP_ENTRY)  # before zipfile reads them all
        archive = None
        if depth <= MAX_DEPTH and self._entries_left >= 0:
            with suppress(Exception):  # zipfile raises many kinds on damaged input
                archive = zipfile.ZipFile(io.BytesIO(data))
        if archive is None:
            yield UNREAD
            return
        for entry in archive.infolist():
            if not entry.filename.endswith("/"):
                name = entry.filename.replace("\\", "/").rpartition("/")[2]
                yield from self._in_file(name, self._unpacked(archive, entry), depth)

    def _unpacked(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
        """Only its start, unless it holds other files. zipfile can't bound the output of the other methods."""
        if entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with suppress(Exception), archive.open(entry) as file:  # it is encrypted or damaged
                data = file.read(_START_BYTES)
                if data.startswith(_ZIP) or entry.filename.lower().endswith((".zip", ".eml")):
                    allowed = min(entry.file_size, self._bytes_left)
                    self._bytes_left -= allowed
                    data += file.read(allowed)
                return data
        return b""


def attachment_names(values: Values, body: bytes) -> list[str]:
    """A Windows program is listed a second time with ".exe" added, whatever it claims to be."""
    return list(dict.fromkeys(_Search().in_message(values, body, 0)))
