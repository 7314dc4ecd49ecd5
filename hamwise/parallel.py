"""Map a function over a list on every core, in order.

Workers are forked, so they see the items and the model without any copying. A full pipe holds them back, which
bounds memory, and a closed one ends them, so none outlives a parent that was killed. multiprocessing.Pool does
neither.
"""

import contextlib
import fcntl
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import BinaryIO, NoReturn, TypeVar

from hamwise.errors import HamwiseError

CHUNK = 50
MIN_ITEMS = 200  # fewer don't repay the forks

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    return parallel_chunks(partial(map, function), items)


def parallel_chunks(function: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item]) -> Iterator[Result]:
    """As `parallel_map`, for a function that takes some of the items and gives their results."""
    cores = min(len(os.sched_getaffinity(0)), 8)
    # A fork would copy the locks that other threads hold.
    if cores == 1 or len(items) < MIN_ITEMS or threading.active_count() > 1:
        yield from function(items)
        return
    starts = range(0, len(items), CHUNK)
    workers: list[tuple[int, BinaryIO]] = []
    try:
        for core in range(cores):
            reading, writing = os.pipe()
            with contextlib.suppress(OSError):
                fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 1 << 20)
            if not (pid := os.fork()):
                for inherited in (reading, *(pipe.fileno() for _, pipe in workers)):
                    os.close(inherited)
                _work(function, (items[start : start + CHUNK] for start in starts[core::cores]), writing)
            os.close(writing)
            workers.append((pid, os.fdopen(reading, "rb")))
        for number in range(len(starts)):
            try:
                results = pickle.load(workers[number % cores][1])
            except (EOFError, pickle.UnpicklingError):
                raise HamwiseError("a worker process died; check that the machine has free memory") from None
            if isinstance(results, Exception):
                raise results
            yield from results
    finally:
        for pid, pipe in workers:
            pipe.close()
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _work(function: Callable[[Item], Iterable[Result]], chunks: Iterator[Item], descriptor: int) -> NoReturn:
    try:
        with os.fdopen(descriptor, "wb") as pipe:
            for chunk in chunks:
                try:
                    pickle.dump(list(function(chunk)), pipe)
                except Exception as error:
                    pickle.dump(error, pipe)
                pipe.flush()
    finally:
        os._exit(0)
