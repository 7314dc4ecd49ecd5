"""The MTA's side of the milter protocol, as Postfix speaks it. `doctor`, the tests and the benchmarks use it."""

import re
import socket
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from hamwise.milter.address import Address

# For each step: the flag by which a milter declines it, and the one by which it promises no reply.
_FLAGS = {
    b"C": (0x1, 0x1000), b"H": (0x2, 0x2000), b"M": (0x4, 0x4000), b"R": (0x8, 0x8000), b"T": (0x200, 0x10000),
    b"L": (0x20, 0x80), b"N": (0x40, 0x40000), b"B": (0x10, 0x80000), b"E": (0, 0), b"D": (0, -1),
}  # fmt: skip
_OFFER = struct.pack(">III", 6, 0x1FF, 0xFFBFF)  # version 6, every action, and every option that we honour
_FIELD = re.compile(rb"([!-9;-~]++)[ \t]*+: ?(.*+(?>\n[ \t].*+)*+)\n?")
_CHUNK = 65_535
_ACTIONS = {b"a": "accept", b"c": "accept", b"r": "reject", b"t": "defer", b"d": "discard"}

Step = tuple[bytes, bytes]


@dataclass
class Result:
    """The milter's answer, and the message as edited."""

    fields: list[tuple[bytes, bytes]]
    body: bytes
    action: str = ""
    reply: str = ""
    quarantine: str = ""
    added: dict[str, str] = field(default_factory=dict)

    def message(self) -> bytes:
        return b"".join(b"%s: %s\n" % pair for pair in self.fields) + b"\n" + self.body

    def edit(self, command: bytes, data: bytes) -> None:
        index = struct.unpack(">I", data[:4])[0] if command != b"h" else len(self.fields)
        name, value, *_ = data[0 if command == b"h" else 4 :].split(b"\0")
        places = [place for place, (other, _) in enumerate(self.fields) if other.lower() == name.lower()]
        if command == b"m" and index <= len(places):
            self.fields[places[index - 1] : places[index - 1] + 1] = [(name, value)] if value else []
        elif value:
            self.fields.insert(index if command == b"i" else len(self.fields), (name, value))
            self.added[name.decode()] = value.decode(errors="replace")


def as_postfix_holds(raw: bytes) -> Result:
    raw = raw.replace(b"\r\n", b"\n")
    position = raw.find(b"\n") + 1 if raw.startswith(b"From ") else 0
    fields = []
    while match := _FIELD.match(raw, position):
        position = match.end()
        if match[1].lower() not in (b"return-path", b"bcc", b"resent-bcc", b"content-length"):
            fields.append((match[1], match[2].replace(b"\0", b"")[:60_000]))
    return Result(fields, raw[position:].removeprefix(b"\n"))


def greeting(client: str, host: str = "", helo: bytes = b"mail.example.net") -> list[Step]:
    family = b"6" if ":" in client else b"4"
    return [
        (b"C", b"%s\0%s\0\x19%s\0" % ((host or f"[{client}]").encode(), family, client.encode())),
        (b"H", helo + b"\0"),
    ]


def message_steps(
    mail: Result, sender: bytes, recipients: Sequence[bytes], login: bytes = b"", mailer: bytes = b"local"
) -> list[Step]:
    body = mail.body.replace(b"\n", b"\r\n")
    return [
        (b"D", b"M{mail_addr}\0%s\0" % sender + (b"{auth_authen}\0%s\0" % login if login else b"")),
        (b"M", b"<%s>\0" % sender),
        *(step for it in recipients for step in ((b"D", b"R{rcpt_mailer}\0%s\0" % mailer), (b"R", b"<%s>\0" % it))),
        (b"T", b""),
        *((b"L", b"%s\0%s\0" % pair) for pair in mail.fields),
        (b"N", b""),
        *((b"B", body[start : start + _CHUNK]) for start in range(0, len(body), _CHUNK)),
        (b"D", b"Ei\0TESTMAIL\0"),
        (b"E", b""),
    ]


def _packet(command: bytes, data: bytes = b"") -> bytes:
    return struct.pack(">I", len(data) + 1) + command + data


class Connection:
    """Raises OSError when the milter is away or hangs up."""

    def __init__(self, address: Address, timeout: float = 30) -> None:
        self._socket = socket.socket(address.family)
        self._replies = self._socket.makefile("rb")
        self._is_tcp = address.family != socket.AF_UNIX
        try:
            self._socket.settimeout(timeout)
            self._socket.connect(address.target)
            if self._is_tcp:
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket.sendall(_packet(b"O", _OFFER))
            self._options = int.from_bytes(self._reply()[1][8:12])
        except OSError:
            self._close()
            raise

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is None:
                self._socket.sendall(_packet(b"Q"))
        finally:
            self._close()

    def _close(self) -> None:
        self._replies.close()
        self._socket.close()

    def _reply(self) -> Step:
        if self._is_tcp:  # a milter that leaves Nagle's algorithm on would otherwise wait for our delayed ACK
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        size = int.from_bytes(self._replies.read(4))
        if not 0 < size < 1 << 20 or not (data := self._replies.read(size)):
            raise ConnectionError(0, "no answer in the milter protocol")
        return data[:1], data[1:]

    def turns(self, steps: list[Step]) -> Iterator[tuple[bytes, bool]]:
        """The bytes to send, cut where the milter must answer, and whether it must."""
        pending = []
        for command, data in steps:
            declined, unanswered = _FLAGS[command]
            if not self._options & declined:
                pending.append(_packet(command, data))
                if not (unanswered < 0 or self._options & unanswered):
                    yield b"".join(pending), True
                    pending = []
        if pending:
            yield b"".join(pending), False

    def play(self, turns: Iterator[tuple[bytes, bool]], result: Result) -> Result:
        for data, is_answered in turns:
            self._socket.sendall(data)
            while is_answered:
                command, data = self._reply()
                if command in b"him":
                    result.edit(command, data)
                elif command == b"q":
                    result.quarantine = data.rstrip(b"\0").decode()
                elif command == b"y":
                    result.reply = data.rstrip(b"\0").decode().replace("%%", "%")
                    result.action = "reject" if data.startswith(b"5") else "defer"
                    return result
                elif command in _ACTIONS:
                    result.action = _ACTIONS[command]
                    if command != b"c":
                        return result
                    break
        return result

    def abort(self) -> None:
        self._socket.sendall(_packet(b"A"))


def ask(
    address: Address,
    raw: bytes,
    recipients: Sequence[str] = ("postmaster@example.org",),
    sender: str = "sender@example.net",
    client: str = "192.0.2.1",
    host: str = "",
    login: str = "",
    mailer: str = "local",
) -> Result:
    """One message, on a connection of its own."""
    mail = as_postfix_holds(raw)
    steps = message_steps(
        mail, sender.encode(), [recipient.encode() for recipient in recipients], login.encode(), mailer.encode()
    )
    with Connection(address) as connection:
        return connection.play(connection.turns(greeting(client, host) + steps), mail)
