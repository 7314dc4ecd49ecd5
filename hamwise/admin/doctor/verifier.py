"""Whether milter.verifier is the name under which a verifier ahead of Hamwise really writes."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile

from hamwise.admin.doctor import Note
from hamwise.admin.servers.mta import Mta, reachable
from hamwise.errors import HamwiseError
from hamwise.mailboxes.mailbox import Vanished
from hamwise.mailboxes.maildir import Maildir
from hamwise.message.auth_results import FIELD, OUR_NAME, read_results
from hamwise.milter.address import Address
from hamwise.milter.client import Connection, as_postfix_holds, greeting, message_steps
from hamwise.settings import Settings

MAX_SAMPLE, MIN_SAMPLE = 200, 20  # of delivered mail

# A verifier reports a signature of an unknown algorithm, and needs no DNS for that.
_SIGNED_MAIL = b"""\
DKIM-Signature: v=1; a=none; d=hamwise.invalid; s=test; h=from; bh=AAAA; b=AAAA
From: doctor@hamwise.invalid
Date: 1 Jan 2027 00:00 +0000
Subject: A test

Who verifies this?
"""


def _names_in(fields: Sequence[tuple[bytes, bytes]]) -> set[str]:
    return {read_results(value)[0] for name, value in fields if name.lower() == FIELD.lower().encode()} - {OUR_NAME, ""}


def _names_written_by(address: Address, hostname: str) -> set[str]:
    mail = as_postfix_holds(_SIGNED_MAIL)
    steps = [(b"D", b"Cj\0%s\0" % hostname.encode()), *greeting("192.0.2.1")]
    with suppress(OSError), Connection(address, timeout=10) as connection:
        connection.play(connection.turns(steps + message_steps(mail, b"", [b"postmaster"])), mail)
    return _names_in(mail.fields)


def _names_in_delivered(maildirs: Sequence[Maildir]) -> Iterator[set[str]]:
    """For each of the newest messages that Hamwise scanned."""
    for maildir in maildirs[:MAX_SAMPLE]:
        for inbox in (folder for folder in maildir.folders() if folder.is_inbox()):
            with suppress(Vanished):
                newest = heapq.nlargest(MIN_SAMPLE, maildir.items(inbox), key=lambda item: item.rank)
                headers = (as_postfix_holds(raw).fields for _, raw in maildir.headers(inbox, newest))
                yield from (_names_in(fields) for fields in headers if b"X-Hamwise" in dict(fields))


def check_verifier(settings: Settings, mta: Mta | None, maildirs: Sequence[Maildir]) -> str:
    verifier, ours = settings.milter.verifier.lower(), reachable(Address.parse(settings.milter.listen))
    written: set[str] = set()
    if mta:
        ahead = list(takewhile(lambda it: it.address != ours, mta.milters()))
        if not (ahead or settings.site.gateways):
            raise HamwiseError(
                f"no milter or gateway comes before Hamwise, so any sender can write as {verifier}; "
                "put that verifier first, name its host in site.gateways, or remove milter.verifier"
            )
        written = {name for it in ahead if it.address for name in _names_written_by(it.address, mta.hostname())}
    if verifier in written:
        return f"a milter ahead of Hamwise writes as {verifier}"
    if not written or settings.site.gateways:
        sample = list(islice(_names_in_delivered(maildirs), MAX_SAMPLE))
        counts = Counter(name for names in sample for name in names)
        if counts[verifier]:
            return f"{counts[verifier]} of {len(sample)} recent messages have results from {verifier}"
        if not written and len(sample) < MIN_SAMPLE:
            raise Note(f"too little mail has come to tell whether anything writes as {verifier}")
        written = written or {name for name, _ in counts.most_common(1)}
    others = f"they come from {' and '.join(sorted(written))}; correct" if written else "start that verifier, or remove"
    raise HamwiseError(f"no {FIELD} come from {verifier}: {others} milter.verifier")
