"""Compressed mail: a message is unpacked in memory, and a larger mbox into a temporary file."""

import bz2
import gzip
import io
import lzma
import os
import tempfile
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, BinaryIO

import zstandard

from hamwise.errors import HamwiseError
from hamwise.message.parse import MAX_MESSAGE_BYTES, NotMail

MAX_BYTES_WITHOUT_MAIL = 4 * MAX_MESSAGE_BYTES  # in a compressed mbox, which could otherwise fill the disk with zeros
TOO_LARGE = f"it is larger than {MAX_MESSAGE_BYTES >> 20} MB"

_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
}
MAGICS = tuple(_DECOMPRESSORS)


def unpacking(file: BinaryIO) -> Callable[[int], bytes]:
    """A function that reads so many more bytes of what a compressed file holds, and raises NotMail."""
    top = file.read(10)
    file.seek(0)
    stream = next(opener for magic, opener in _DECOMPRESSORS.items() if top.startswith(magic))(file)

    def read(size: int) -> bytes:
        try:
            return bytes(stream.read(size))
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError):
            raise NotMail("its compression is damaged") from None

    return read


def decompress(data: bytes) -> bytes:
    if data.startswith(b"Dovecot-LZ4"):
        raise NotMail("it is in Dovecot's LZ4 format, which needs the IMAP source")
    if not data.startswith(MAGICS):
        return data
    plain = unpacking(io.BytesIO(data))(MAX_MESSAGE_BYTES + 1)
    if len(plain) > MAX_MESSAGE_BYTES:
        raise NotMail(TOO_LARGE)
    return plain


@cache
def _scratch() -> BinaryIO:
    """One for all mboxes, however many they are. It has no name, so it goes with the process."""
    return tempfile.TemporaryFile()


def unpack_to_disk(name: str, top: bytes, read: Callable[[int], bytes]) -> tuple[str, int]:
    """Appends `top` and the rest of an mbox to a temporary file. Gives that file's path, and where the mbox starts."""
    try:
        scratch = _scratch()
        start, chunk, without_mail = scratch.seek(0, os.SEEK_END), top, 0
        while chunk:
            without_mail = 0 if b"\nFrom " in chunk else without_mail + len(chunk)
            if without_mail > MAX_BYTES_WITHOUT_MAIL:
                raise NotMail(TOO_LARGE)
            scratch.write(chunk)
            chunk = read(1 << 20)
        scratch.flush()
    except OSError as error:
        raise HamwiseError(f"{name} can't be unpacked: {error.strerror}; set TMPDIR to a folder with room") from None
    return f"/proc/self/fd/{scratch.fileno()}", start
