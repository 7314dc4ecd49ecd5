"""When a file was created. A move keeps that time and a restore can't, but `os.stat` doesn't give it on Linux."""

import ctypes
import os
import struct

_STATX = getattr(ctypes.CDLL(None), "statx", None)
_AT_SYMLINK_NOFOLLOW, _STATX_BTIME = 0x100, 0x800
_FIELDS = struct.Struct("I76xqI164x")  # of struct statx: stx_mask, and stx_btime's seconds and nanoseconds


def birth_time(name: str, directory: int) -> int:
    """In nanoseconds, or 0 if the file is gone or its file system doesn't record it."""
    buffer = ctypes.create_string_buffer(_FIELDS.size)
    if _STATX is None or _STATX(directory, os.fsencode(name), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, buffer):
        return 0
    mask, seconds, nanoseconds = _FIELDS.unpack(buffer)
    return int(seconds * 10**9 + nanoseconds) if mask & _STATX_BTIME else 0
