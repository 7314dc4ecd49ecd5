"""The process in which attachments are opened; see isolation.py. It answers on its standard input, a socket."""

import os
import resource
import select
import signal
import socket
import time
from contextlib import suppress

import msgspec

from hamwise.message.formats import OPENERS
from hamwise.message.isolation import CPU_SECONDS, MAX_ANSWER_BYTES, File, Format, receive, send

IDLE_SECONDS = 60
MAX_MEMORY_BYTES = 400 << 20
MAX_KEPT_KILOBYTES = 60 << 10  # once it has needed more, it ends, which gives the memory back


def main() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    channel = socket.socket(fileno=0)
    while select.select([channel], [], [], IDLE_SECONDS)[0]:
        deadline = time.monotonic() + IDLE_SECONDS
        kind, data, charset = msgspec.msgpack.decode(receive(channel, deadline), type=tuple[Format, bytes, bytes])
        # The signal ends the process even inside a library's C code, and even if its parent is gone.
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        files: list[File] = []
        room = MAX_ANSWER_BYTES
        with suppress(Exception):  # what was read before a fault still counts
            for file in OPENERS[kind](data, charset):
                files.append(File(file.kind, file.name[-200:], file.data[:room]))
                room -= len(files[-1].data)
        send(channel, msgspec.msgpack.encode(files), deadline)
        del data, files
        if _resident_kilobytes() > MAX_KEPT_KILOBYTES:
            break
    os._exit(0)  # at once, so that the socket closes no sooner than the status is set


def _resident_kilobytes() -> int:
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 10


if __name__ == "__main__":
    main()
