"""The one module that imports pymilter, with its workarounds.

It uses pymilter's C layer: the `Milter` classes cost a few Python calls for each header, and their `runmilter`
leaves no room to fork between opening the socket and serving it.
"""

import os
import socket
import stat
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import milter

from hamwise.errors import HamwiseError
from hamwise.log import log
from hamwise.message.auth_results import FIELD
from hamwise.milter.address import Address
from hamwise.milter.resources import connection_limit
from hamwise.milter.transaction import Answer, Transaction

_ACTIONS = milter.ADDHDRS | milter.CHGHDRS | milter.QUARANTINE
# pymilter raises on any byte that isn't UTF-8 in HELO or an unknown command. SPF needs HELO for bounces, so it is
# taken unanswered, which leaves such a HELO empty. DKIM needs the white space after each colon.
_WITH_CHECKS = milter.P_NOUNKNOWN | milter.P_NR_HELO | milter.P_HDR_LEADSPC
_WITHOUT_CHECKS = milter.P_NOUNKNOWN | milter.P_NOHELO
# The end of the header can't be declined: libmilter would then never answer a message that has no field.
_UNANSWERED = milter.P_NR_CONN | milter.P_NR_MAIL | milter.P_NR_RCPT | milter.P_NR_HDR | milter.P_NR_EOH
_UNANSWERED |= milter.P_NR_BODY
_NO_REPLY: int = milter.NOREPLY
_CONTINUE: int = milter.CONTINUE
_BACKLOG = 4096
COMPLAINT_SECONDS = 60


def _macro(context: Any, name: str) -> str:
    try:
        return context.getsymval(name) or ""
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")


class Server:
    """Make it once, fork, and `start` it in each worker. One process can have only one."""

    def __init__(self, address: Address) -> None:
        self.in_flight: set[Any] = set()  # connections that are in the middle of a message
        self._connections: set[Any] = set()
        self._limit, self._next_complaint = connection_limit(), 0.0
        self._address = address
        # Over TCP, Postfix holds a message back until the envelope is acknowledged, which takes 40 ms unless
        # something is answered. libmilter answers DATA by itself.
        self._steps = _UNANSWERED | (milter.P_NODATA if address.family == socket.AF_UNIX else 0)
        self._answer: Callable[[Transaction], Answer]
        self.start_checks: Callable[[Transaction], None] | None = None  # called at MAIL; None while they are off
        for step in ("connect", "helo", "envfrom", "envrcpt", "header", "eoh", "body", "eom", "abort", "close"):
            getattr(milter, f"set_{step}_callback")(getattr(self, f"_on_{step}"))
        # Under any other policy, an exception in an unanswered step leaves the end of the message unanswered too.
        milter.set_exception_policy(milter.CONTINUE)
        milter.set_flags(_ACTIONS)
        milter.setconn(str(address))
        milter.setbacklog(_BACKLOG)
        milter.register("hamwise", negotiate=self._on_negotiate)
        self._descriptor = self._listen()

    def _listen(self) -> int:
        family, target = self._address
        umask = os.umask(0o007)  # the MTA reaches a unix socket through the group
        try:
            with socket.socket(family) as probe:  # libmilter tells only syslog why it can't listen
                if not isinstance(target, str):
                    probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                    probe.bind(target)
                elif probe.connect_ex(target) == 0:
                    raise OSError(0, "address already in use")
                elif not (os.path.exists(target) and stat.S_ISSOCK(os.stat(target).st_mode)):
                    probe.bind(target)
            milter.opensocket(True)
        except (OSError, milter.error) as error:
            cause = str(getattr(error, "strerror", None) or error).lower()
            remedy = "make its folder" if isinstance(error, FileNotFoundError) else "free it, or choose another socket"
            raise HamwiseError(f"can't listen on {self._address}: {cause}; {remedy}") from None
        finally:
            os.umask(umask)
        # libmilter keeps its socket to itself, so look for it among our descriptors.
        for descriptor in map(int, os.listdir("/proc/self/fd")):
            with suppress(OSError), socket.fromfd(descriptor, family, socket.SOCK_STREAM) as found:
                is_listening = found.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
                name = found.getsockname()
                if is_listening and (name == target if isinstance(target, str) else name[1] == target[1]):
                    if family != socket.AF_UNIX:
                        # Connections inherit this. Without it, an answer's second packet waits 40 ms for an ACK.
                        found.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    return descriptor
        raise HamwiseError(f"libmilter did not open {self._address}; see the system log")

    def start(self, answer: Callable[[Transaction], Answer]) -> threading.Thread:
        """In a thread, because libmilter would take the main thread's signals and cut off mail in flight.

        `answer` runs on libmilter's threads, among which pymilter moves Python's thread state. C extensions don't
        expect that, so it must hand any real work to a thread of Python's own.
        """
        self._answer = answer
        thread = threading.Thread(target=milter.main, daemon=True)
        thread.start()
        return thread

    def stop_listening(self) -> None:
        """Stopping libmilter would drop its connections, so put a socket that nobody knows in place of its own."""
        with socket.socket(socket.AF_UNIX) as unknown:
            unknown.bind("")
            unknown.listen()
            os.dup2(unknown.fileno(), self._descriptor)

    def _on_negotiate(self, context: Any, options: list[int]) -> int:
        if len(self._connections) >= self._limit:
            if time.monotonic() > self._next_complaint:
                self._next_complaint = time.monotonic() + COMPLAINT_SECONDS
                log(f"a worker is at its limit of {self._limit} connections, and turns more away; add workers")
            return int(milter.REJECT)  # libmilter hangs up, and the MTA's default action applies
        self._connections.add(context)
        steps = options[1] & (self._steps | (_WITH_CHECKS if self.start_checks else _WITHOUT_CHECKS))
        options[:] = options[0] & _ACTIONS, steps, 0, 0
        context.setpriv(Transaction("", "", "", bool(steps & milter.P_HDR_LEADSPC)))
        return _CONTINUE

    def _on_connect(self, context: Any, host: str, family: int, address: Any) -> int:
        client, port = address[:2] if isinstance(address, tuple) else ("unknown", 0)
        # This is how both MTAs present mail from the sendmail command.
        is_command = host == "localhost" and not port and client in ("127.0.0.1", "::1", "unknown")
        context.setpriv(Transaction("" if is_command else client, host, "", context.getpriv().has_leading_space))
        return _NO_REPLY

    def _on_helo(self, context: Any, name: str) -> int:
        context.getpriv().helo = name
        return _NO_REPLY

    def _on_envfrom(self, context: Any, sender: bytes, *_: bytes) -> int:
        transaction = context.getpriv().next(sender, _macro(context, "{auth_authen}"))
        context.setpriv(transaction)
        self.in_flight.add(context)
        if start_checks := self.start_checks:
            start_checks(transaction)
        return _NO_REPLY

    def _on_envrcpt(self, context: Any, recipient: bytes, *_: bytes) -> int:
        transaction = context.getpriv()
        transaction.recipients.append(recipient.decode(errors="replace"))
        transaction.mailers.append(_macro(context, "{rcpt_mailer}"))
        return _NO_REPLY

    def _on_header(self, context: Any, name: str, value: bytes) -> int:
        context.getpriv().add_field(name, value)
        return _NO_REPLY

    def _on_eoh(self, context: Any) -> int:
        return _NO_REPLY

    def _on_body(self, context: Any, chunk: bytes) -> int:
        context.getpriv().add_chunk(chunk)
        return _NO_REPLY

    def _on_eom(self, context: Any) -> int:
        transaction = context.getpriv()
        transaction.queue_id = _macro(context, "i") or "NOQUEUE"
        try:
            return _deliver(context, self._answer(transaction), " " * transaction.has_leading_space)
        except milter.error as error:
            log(f"{transaction.queue_id}: the MTA did not take our answer: {error}")
            return _CONTINUE
        finally:
            self._on_abort(context)

    def _on_abort(self, context: Any) -> int:
        if last := context.getpriv():
            context.setpriv(last.next())
        self.in_flight.discard(context)
        return _CONTINUE

    def _on_close(self, context: Any) -> int:
        self.in_flight.discard(context)
        self._connections.discard(context)
        return _CONTINUE


def _deliver(context: Any, answer: Answer, space: str) -> int:
    """Edits can't be taken back, so all is decided before the first."""
    if answer.refusal:
        code, status, text = answer.refusal
        context.setreply(code, status, text.replace("%", "%%"))
        return int(milter.REJECT if code.startswith("5") else milter.TEMPFAIL)
    for name, count in answer.removed.items():
        for index in range(count, 0, -1):  # from the last, because the MTA renumbers as it deletes
            context.chgheader(name, index, None)
    for index in reversed(answer.removed_results):
        context.chgheader(FIELD, index, None)
    if answer.results:
        context.addheader(FIELD, space + answer.results, 0)  # on top, as a trace field
    if answer.subject:
        context.chgheader("Subject", 1, space + answer.subject)
    for name, value in answer.added:
        context.addheader(name, space + value, -1)
    if answer.quarantine:
        context.quarantine(answer.quarantine)
    return int(milter.ACCEPT)
