"""Tell systemd that a service is ready, so that it reports a failed start and sends no signal too early."""

import os
import socket
from contextlib import suppress


def notify_ready() -> None:
    if path := os.environ.pop("NOTIFY_SOCKET", ""):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1", "\0" + path[1:] if path.startswith("@") else path)
