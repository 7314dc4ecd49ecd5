"""An IMAP account as a source. It only ever uses EXAMINE and BODY.PEEK, so no flag changes."""

import imaplib
import os
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from imapclient import IMAPClient

from hamwise.errors import HamwiseError
from hamwise.mailboxes.mailbox import ANSWERED, DELETED, KEYWORDS, MAX_HEADER_BYTES, SEEN, Folder, Item, Stat, Vanished
from hamwise.mailboxes.roles import is_sent, role_of
from hamwise.message.parse import MAX_MESSAGE_BYTES, NotMail
from hamwise.settings import ImapAccount, LearnerSettings, read_text

TIMEOUT_SECONDS = 30
MAX_IDLE_SECONDS = 25 * 60  # RFC 2177 lets a server drop a client that idles for 29 minutes
UIDS_AT_ONCE = 500
MAX_SEARCHED = 50_000  # of a folder's newest messages; imaplib refuses an answer of over a megabyte

IMAP_ERRORS = (OSError, imaplib.IMAP4.error)


def users_of(account: ImapAccount) -> list[str]:
    lines = read_text(account.users_file).splitlines() if account.users_file else []
    names = (line.strip() for line in [*account.users, *lines])
    return list(dict.fromkeys(name for name in names if name and not name.startswith("#")))


def password_of(account: ImapAccount) -> str:
    if account.password_file:
        return read_text(account.password_file).strip("\r\n")
    if account.password_env not in os.environ:
        raise HamwiseError(f"the IMAP password is missing; set {account.password_env} in the learner's environment")
    return os.environ[account.password_env]


@cache
def _tls_context(ca_file: str) -> ssl.SSLContext:
    """One for all accounts, as each holds every trusted certificate."""
    return ssl.create_default_context(cafile=ca_file or None)


@contextmanager
def _vanishing() -> Iterator[None]:
    """A refusal means that the folder or the message has gone. A broken connection stays an error."""
    try:
        yield
    except IMAPClient.AbortError:
        raise
    except IMAPClient.Error:
        raise Vanished from None


class ImapMailbox:
    """Its methods raise IMAP_ERRORS; `explain` puts one into words."""

    def __init__(self, account: ImapAccount, login: str, user: str, settings: LearnerSettings) -> None:
        self.account, self.user = account, user
        self.name = f"imap://{login}@{account.host}"
        self._login, self._settings = login, settings
        self._password = password_of(account)
        self._client: Any = None
        self.is_interrupted = False
        self._examined, self._newest = "", "ALL"  # the open folder, and the part of it that we search
        self._junk: tuple[str, object] | None = None  # the folder to idle in, and its size when we last looked

    def twin(self) -> "ImapMailbox":
        """The same account with a connection of its own, for another thread."""
        return ImapMailbox(self.account, self._login, self.user, self._settings)

    def connect(self) -> None:
        if self._client:
            return
        account = self.account
        self._password = password_of(account)
        context = _tls_context(account.ca_file)
        self._client = IMAPClient(
            account.host, account.port, ssl=account.security == "tls", ssl_context=context, timeout=TIMEOUT_SECONDS
        )
        self._client.normalise_times = False
        if account.security == "starttls":
            self._client.starttls(context)
        if account.master_user:
            self._client.plain_login(account.master_user, self._password, self._login)
        elif self._client.has_capability("AUTH=PLAIN"):  # LOGIN can't carry every password
            self._client.plain_login(self._login, self._password)
        else:
            self._client.login(self._login, self._password)

    def interrupt(self) -> None:
        """From another thread: end whatever this one waits for."""
        self.is_interrupted = True
        with suppress(OSError, AttributeError):
            socket.socket.shutdown(self._client.socket(), socket.SHUT_RDWR)

    def close(self) -> None:
        client, self._client, self._examined = self._client, None, ""
        if client:
            with suppress(*IMAP_ERRORS):
                client.shutdown()

    def explain(self, error: Exception) -> str:
        text = str(error).replace(self._password, "***") if self._password else str(error)
        if isinstance(error, ssl.SSLCertVerificationError):
            remedy = "set host to the name in the certificate, or ca_file to its issuer"
        elif "auth" in text.lower() or "login" in text.lower():
            remedy = "check the user and the password"
        else:
            remedy = "check host, port and security"
        return f"{self.name}: {text}; {remedy}"

    def folders(self) -> list[Folder]:
        client = self._client
        if self._examined:  # STATUS may lag for the open folder
            client.close_folder()
            self._examined = ""
        has_modseq = client.has_capability("CONDSTORE")
        wanted = ["UIDVALIDITY", "UIDNEXT", "MESSAGES", *(["HIGHESTMODSEQ"] if has_modseq else [])]
        spaces = client.namespace() if client.has_capability("NAMESPACE") else None
        # What is shared with this user is someone else's to sort.
        foreign = tuple(name for kind in (spaces[1:] if spaces else ()) for name, _ in kind or () if name)
        listed = [(str(name), (mark or b"").decode(), flags) for flags, mark, name in client.list_folders()]
        uses = {name: {flag.lower() for flag in flags} for name, _, flags in listed}
        found, self._junk = [], None
        for name, separator, _ in listed:
            if name.startswith(foreign) or uses[name] & {b"\\noselect", b"\\nonexistent"}:
                continue
            path = name.split(separator) if separator else [name]
            marks = [uses.get(separator.join(path[: depth + 1]), set()) for depth in range(len(path))]
            role, category = role_of(path, self._settings, marks)
            status = {}
            sent = role == "ignored" and is_sent(path, self._settings, uses[name])
            if role != "ignored" or sent:
                try:
                    with _vanishing():
                        status = client.folder_status(name, wanted)
                except Vanished:
                    continue  # deleted just now
            if role == "junk" and not category and (self._junk is None or b"\\junk" in uses[name]):
                self._junk = name, (status[b"UIDNEXT"], status[b"MESSAGES"])
            # Without a modification sequence, a change of flags leaves no sign. In Sent, none matters.
            version = str(sorted(status.items())) if status.get(b"HIGHESTMODSEQ") or sent else ""
            epoch, next_uid = str(status.get(b"UIDVALIDITY")), status.get(b"UIDNEXT", 0)
            found.append(Folder("/".join(path), name, role, category, version, epoch, next_rank=next_uid, is_sent=sent))
        return found

    def _examine(self, folder: Folder) -> None:
        if self._examined != folder.place:
            self._examined = ""
            with _vanishing():
                status = self._client.select_folder(folder.place, readonly=True)
            if str(status[b"UIDVALIDITY"]) != folder.epoch:
                raise Vanished
            self._examined = folder.place
            self._newest = f"{status[b'EXISTS'] - MAX_SEARCHED}:*" if status[b"EXISTS"] > MAX_SEARCHED else "ALL"

    def items(self, folder: Folder) -> list[Item]:
        self._examine(folder)
        # Searches answer in bare numbers, which parse many times faster than a FETCH of each message's flags.
        flags = dict.fromkeys(self._client.search(f"{self._newest} UNDRAFT"), SEEN)
        searches = {"UNSEEN": SEEN, "ANSWERED": ANSWERED, "DELETED": DELETED}
        for flag in set(KEYWORDS.values()):
            terms = [f"KEYWORD {keyword}" for keyword, its_flag in KEYWORDS.items() if its_flag == flag]
            searches["OR " * (len(terms) - 1) + " ".join(terms)] = flag
        for criteria, flag in searches.items():
            for uid in self._client.search(f"{self._newest} {criteria}"):
                if uid in flags:
                    flags[uid] ^= flag
        return [Item(str(uid), uid, its_flags, str(uid)) for uid, its_flags in flags.items()]

    def stats(self, folder: Folder, items: Sequence[Item]) -> dict[Item, Stat]:
        found = {}
        for start in range(0, len(items), UIDS_AT_ONCE):
            self._examine(folder)
            by_uid = {item.rank: item for item in items[start : start + UIDS_AT_ONCE]}
            for uid, data in self._client.fetch(list(by_uid), ["INTERNALDATE", "RFC822.SIZE"]).items():
                if uid in by_uid and data.get(b"INTERNALDATE"):
                    found[by_uid[uid]] = Stat(data[b"INTERNALDATE"].timestamp(), data.get(b"RFC822.SIZE", 0))
        return found

    def read(self, folder: Folder, item: Item) -> bytes:
        self._examine(folder)
        with _vanishing():
            fetched = self._client.fetch([item.rank], [f"BODY.PEEK[]<0.{MAX_MESSAGE_BYTES + 1}>"])
        raw: bytes | None = fetched.get(item.rank, {}).get(b"BODY[]<0>")
        if raw is None:
            raise Vanished
        if len(raw) > MAX_MESSAGE_BYTES:
            raise NotMail(f"it is larger than {MAX_MESSAGE_BYTES >> 20} MB")
        return raw

    def headers(self, folder: Folder, items: Sequence[Item]) -> Iterator[tuple[Item, bytes]]:
        for start in range(0, len(items), UIDS_AT_ONCE):
            self._examine(folder)
            by_uid = {item.rank: item for item in items[start : start + UIDS_AT_ONCE]}
            with _vanishing():
                fetched = self._client.fetch(list(by_uid), [f"BODY.PEEK[HEADER]<0.{MAX_HEADER_BYTES}>"])
            for uid, item in by_uid.items():
                if raw := fetched.get(uid, {}).get(b"BODY[HEADER]<0>"):
                    yield item, raw

    def idle(self) -> bool:
        """Wait in Junk, which nearly every correction touches, for a change or the next poll. False if we can't."""
        client = self._client
        if not (self.account.idle and self._junk and client.has_capability("IDLE")):
            return False
        name, size = self._junk
        status = client.select_folder(name, readonly=True)
        self._examined = name
        if (status.get(b"UIDNEXT"), status[b"EXISTS"]) == size:
            client.idle()
            client.idle_check(min(self.account.poll_seconds, MAX_IDLE_SECONDS))
            client.idle_done()
        return True
