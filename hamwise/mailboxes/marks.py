"""What mail programs note in the files that they keep: that a message is deleted, or how Gmail had filed it."""

import re

from hamwise.classifier.model import Label
from hamwise.mailboxes.roles import role_of
from hamwise.message.charsets import decode_header
from hamwise.message.mime import MAX_FIELD_BYTES, Values
from hamwise.message.parse import NotMail
from hamwise.settings import LearnerSettings

DELETED = "it is marked as deleted"

_EMLX_LENGTH = re.compile(rb"(\d{1,10}) *\r?\n(?=[!-9;-~]{1,80}:|From )")
_EMLX_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})<")
_EMLX_DELETED = 2
_HEX = re.compile(rb"[0-9a-fA-F]{1,8}")
_THUNDERBIRD_DELETED = {b"x-mozilla-status": 0x8, b"x-mozilla-status2": 0x200000}  # expunged, and deleted over IMAP
_GMAIL_BINS = frozenset(("trash", "bin", "papierkorb", "corbeille", "papelera", "cestino", "lixeira", "корзина"))
_GMAIL_KEPT = frozenset(("inbox", "sent", "archived"))


def without_emlx_wrapping(data: bytes) -> bytes:
    """Apple Mail puts a message's length before it, and a property list after it. Raises NotMail."""
    if not (length := _EMLX_LENGTH.match(data)):
        return data
    end = length.end() + int(length[1])
    if not data.startswith(b"<?xml", end):  # its line ends have been changed, so the length is wrong
        end = found if (found := data.rfind(b"<?xml")) > 0 and b"<plist" in data[found:] else len(data)
    if (flags := _EMLX_FLAGS.search(data, end)) and int(flags[1]) & _EMLX_DELETED:
        raise NotMail(DELETED)
    return data[length.end() : end]


def check_marks(values: Values, wanted: Label | None) -> None:
    """Raises NotMail for a message of an mbox that is deleted, or that was filed as the opposite of `wanted`."""
    for name, flag in _THUNDERBIRD_DELETED.items():
        if (status := _HEX.match(values.get(name, b""))) and int(status[0], 16) & flag:
            raise NotMail(DELETED)
    if b"D" in values.get(b"x-status", b"")[:8]:
        raise NotMail(DELETED)
    if b"x-imap" in values and b"FOLDER INTERNAL DATA" in values.get(b"subject", b""):
        raise NotMail("it is the folder's own bookkeeping")
    if b"x-gmail-labels" not in values:
        return
    labels = [it.strip(' "').lower() for it in decode_header(values[b"x-gmail-labels"][:MAX_FIELD_BYTES]).split(",")]
    if any(role_of([label], LearnerSettings())[0] == "junk" for label in labels):
        if wanted == "ham":
            raise NotMail("Gmail had it in Spam")
    elif not _GMAIL_BINS.isdisjoint(labels):
        raise NotMail(DELETED)
    elif wanted == "spam" and not _GMAIL_KEPT.isdisjoint(labels):
        raise NotMail("Gmail had it among the good mail")
