"""Send objects from the supervisor to its workers, with their large arrays in memory that all of them share."""

import mmap
import os
import pickle
import socket
import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_MAX_DESCRIPTORS = 8


class _Memory(mmap.mmap):
    descriptor: int


# Mapping a table again with each lesson would cost the worker milliseconds.
_mapped: weakref.WeakValueDictionary[int, mmap.mmap] = weakref.WeakValueDictionary()


def shared_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Workers that were sent it see changes at once. The kernel frees it when the last process lets go."""
    size = max(1, int(np.prod(shape)) * np.dtype(dtype).itemsize)
    descriptor = os.memfd_create("hamwise")
    os.ftruncate(descriptor, size)
    memory = _Memory(descriptor, size, flags=mmap.MAP_SHARED | mmap.MAP_POPULATE)
    memory.descriptor = descriptor
    weakref.finalize(memory, os.close, descriptor)
    return np.ndarray(shape, dtype, memory)


def send(channels: list[socket.socket], value: object) -> list[socket.socket]:
    """Never waits. Gives the channels that didn't take it."""
    descriptors = [os.memfd_create("hamwise")]

    class Packer(pickle.Pickler):
        def persistent_id(self, obj: Any) -> Any:
            if isinstance(obj, np.ndarray) and isinstance(obj.base, _Memory):
                descriptors.append(obj.base.descriptor)
                return len(descriptors) - 1, obj.shape, obj.dtype.str
            return None

    failed = []
    with open(descriptors[0], "wb") as file:
        Packer(file, pickle.HIGHEST_PROTOCOL).dump(value)
        file.flush()
        for channel in channels:
            try:
                socket.send_fds(channel, [b"."], descriptors)
            except OSError:
                failed.append(channel)
    return failed


def receive(channel: socket.socket) -> Any:
    """Raises EOFError once the supervisor has closed the channel, or died."""
    _, descriptors, _, _ = socket.recv_fds(channel, 1, _MAX_DESCRIPTORS)
    if not descriptors:
        raise EOFError

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, pid: Any) -> Any:
            number, shape, dtype = pid
            inode = os.fstat(descriptors[number]).st_ino
            if (memory := _mapped.get(inode)) is None:
                flags = mmap.MAP_SHARED | mmap.MAP_POPULATE
                memory = _mapped[inode] = mmap.mmap(descriptors[number], 0, flags, mmap.PROT_READ)
            return np.ndarray(shape, dtype, memory)

    try:
        # Mapped, because the workers share one file offset.
        with mmap.mmap(descriptors[0], 0, prot=mmap.PROT_READ) as packed:
            return Unpacker(packed).load()
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
