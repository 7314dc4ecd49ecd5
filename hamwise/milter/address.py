"""Where the milter listens."""

import re
import socket
from typing import NamedTuple

from hamwise.errors import HamwiseError

_NETWORK = re.compile(r"(inet6?):(?:(\d{1,5})(?:@\[?([^\]]+)\]?)?|\[?(.+?)\]?:(\d{1,5}))")
MAX_PATH_BYTES = 106


class Address(NamedTuple):
    family: socket.AddressFamily
    target: str | tuple[str, int]

    @staticmethod
    def parse(text: str) -> "Address":
        """Sendmail's form, or Postfix's. With no host it is loopback, where libmilter would take every interface."""
        kind, _, path = text.partition(":")
        if kind in ("unix", "local") and 0 < len(path.encode()) <= MAX_PATH_BYTES:
            return Address(socket.AF_UNIX, path)
        match = _NETWORK.fullmatch(text)
        if not match or not 0 < (port := int(match[2] or match[5])) < 65536:
            raise HamwiseError(f"{text!r} is no socket; write inet:8894@127.0.0.1, or unix:PATH with a short path")
        host = match[3] or match[4] or ("::1" if match[1] == "inet6" else "127.0.0.1")
        return Address(socket.AF_INET6 if ":" in host or match[1] == "inet6" else socket.AF_INET, (host, port))

    def __str__(self) -> str:
        if isinstance(self.target, str):
            return f"unix:{self.target}"
        return f"inet{'6' * (self.family == socket.AF_INET6)}:{self.target[1]}@{self.target[0]}"
