"""A worker's share of the machine: descriptors and memory."""

import ctypes
import resource

MAX_CONNECTIONS = 2000  # for each worker
SPARE_DESCRIPTORS = 100
LARGE_BYTES = 1 << 20

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h


def connection_limit() -> int:
    """Raise the limit on descriptors, and give the connections that fit. Each may need a file besides its socket."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return max(1, min(MAX_CONNECTIONS, (most - SPARE_DESCRIPTORS) // 2))


def return_freed_memory() -> None:
    """By default glibc raises these thresholds to the largest block that it has seen, and then keeps the memory."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for option, value in (_M_MMAP_THRESHOLD, LARGE_BYTES), (_M_TRIM_THRESHOLD, 4 * LARGE_BYTES), (_M_ARENA_MAX, 2):
            mallopt(option, value)
