"""Correspondents from a Sent folder. Only headers are read, and none of it becomes a lesson."""

import heapq
from operator import attrgetter
from zlib import crc32

import numpy as np

from hamwise.mailboxes.mailbox import DELETED, Folder, Mailbox
from hamwise.message.mime import first_values, split_message
from hamwise.message.parse import address_in
from hamwise.policy.correspondents import addressees
from hamwise.storage.correspondents import MAX_ROWS, Sent

MAX_READ = 2000  # of a folder's newest messages
MIN_READ = 100
MAX_ADDRESS_BYTES = 20_000


def read_sent(mailbox: Mailbox, folder: Folder, listed: bytes, secret: str, users: int) -> tuple[list[Sent], bytes]:
    """The mail that the last call didn't list, and the list for the next. Raises Vanished."""
    items = (item for item in mailbox.items(folder) if not item.flags & DELETED)
    newest = heapq.nlargest(MAX_READ, items, key=attrgetter("rank"))
    keys = {item: crc32(f"{folder.epoch} {item.key}".encode(errors="replace")) for item in newest}
    known = set(np.frombuffer(listed, "<u4").tolist())
    share = max(MIN_READ, MAX_ROWS // 2 // users)
    new = [item for item in newest[:share] if keys[item] not in known]
    stats, found = mailbox.stats(folder, new), []
    missed = set(new)
    for item, raw in mailbox.headers(folder, list(stats)):
        missed.discard(item)
        fields, _ = split_message(raw)
        named = b",".join(value for name, value in fields if name in (b"to", b"cc", b"bcc"))[:MAX_ADDRESS_BYTES]
        if written_to := addressees(secret, first_values(fields), map(address_in, named.split(b","))):
            found.append(Sent(mailbox.user, int(stats[item].received), written_to))
    return found, np.array([key for item, key in keys.items() if item not in missed], "<u4").tobytes()
