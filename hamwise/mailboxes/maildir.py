"""Maildirs as a source: Maildir++ and nested layouts. Users control these folders, so no link in one is followed."""

import errno
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from imapclient import imap_utf7

from hamwise.mailboxes.birth import birth_time
from hamwise.mailboxes.files import read_file
from hamwise.mailboxes.mailbox import (
    ANSWERED,
    DELETED,
    KEYWORDS,
    MAX_HEADER_BYTES,
    RECENT,
    SEEN,
    Folder,
    Item,
    Stat,
    Vanished,
)
from hamwise.mailboxes.roles import is_sent, role_of
from hamwise.message.parse import NotMail
from hamwise.settings import LearnerSettings

MAX_DEPTH = 8
MAX_DIRECTORIES = 5000
SETTLING_SECONDS = 2  # a directory's time may not move for a second change within it

MAIL_DIRECTORIES = ("new", "cur")  # in this order, a file that moves on while we list them is seen twice, not never
_KEYWORD_LINE = re.compile(r"^(\d\d?) (\S+)", re.MULTILINE)
_ESCAPE = re.compile(r"\\([0-7][0-9a-f])")  # Dovecot's listescape writes a dot in a name as \2e
_DELIVERY_TIME = re.compile(r"\d{0,12}")


def _folder_name(encoded: str) -> str:
    encoded = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), encoded)
    with suppress(UnicodeError):
        return str(imap_utf7.decode(encoded.encode("ascii")))
    return encoded.encode(errors="replace").decode()  # Dovecot can be set to keep names in UTF-8


class Maildir:
    def __init__(self, path: str, user: str, settings: LearnerSettings) -> None:
        self.name, self.user = path, user
        self.directories: list[str] = []  # those whose changes matter, as of the last `folders`
        self._settings = settings

    def _check_links(self) -> None:
        """An admin may link a Maildir into place, but a user may not pass off another's as their own."""
        if os.path.realpath(self.name) != self.name:
            for step in Path(self.name), *Path(self.name).parents:
                if step.is_symlink() and step.lstat().st_uid not in (0, step.stat().st_uid):
                    raise PermissionError(errno.EACCES, "a link to someone else's folder", str(step))

    @contextmanager
    def _directory(self, place: str) -> Iterator[int]:
        descriptor = os.open(self.name, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for step in filter(None, place.split("/")):
                inner = os.open(step, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor)
                os.close(descriptor)
                descriptor = inner
            yield descriptor
        except (FileNotFoundError, NotADirectoryError):
            raise Vanished from None
        except PermissionError as error:
            raise PermissionError(error.errno, error.strerror, os.path.join(self.name, place)) from None
        finally:
            os.close(descriptor)

    def folders(self) -> list[Folder]:
        self._check_links()
        found, self.directories = [], []
        waiting: list[tuple[str, list[str]]] = [("", [])]
        for place, path in waiting:
            if len(self.directories) > MAX_DIRECTORIES:
                break
            try:
                with self._directory(place) as descriptor, os.scandir(descriptor) as entries:
                    inner = {it.name: it for it in entries if it.is_dir(follow_symlinks=False)}
                    times = [inner[name].stat().st_ctime_ns for name in MAIL_DIRECTORIES if name in inner]
                    instance = f"{inner['cur'].inode()} {birth_time('cur', descriptor)}" if "cur" in inner else ""
            except (Vanished, FileNotFoundError):
                continue
            role, category = role_of(path, self._settings)
            sent = role == "ignored" and is_sent(path, self._settings)
            if role != "ignored" or sent:
                here = os.path.join(self.name, place)
                self.directories += [here, *(os.path.join(here, name) for name in MAIL_DIRECTORIES if name in inner)]
            if times:
                is_settled = max(times) < time.time_ns() - SETTLING_SECONDS * 10**9
                version = str(times) if is_settled else ""
                name = "/".join(path) or "INBOX"
                found.append(
                    Folder(name, place, role, category, version, instance=instance, changed=max(times), is_sent=sent)
                )
            for name in sorted(inner.keys() - {*MAIL_DIRECTORIES, "tmp"}) if place.count("/") < MAX_DEPTH else ():
                steps = name[1:].split(".") if name[0] == "." else [] if name.lower() == "maildir" else [name]
                waiting.append((os.path.join(place, name), [*path, *map(_folder_name, steps)]))
        return found

    def _letters(self, folder: Folder) -> dict[str, int]:
        """Dovecot gives keywords letters, differently in each folder."""
        letters = {"S": SEEN, "R": ANSWERED, "T": DELETED}
        with self._directory(folder.place) as descriptor, suppress(OSError, NotMail):
            keywords = read_file("dovecot-keywords", folder=descriptor)[:10_000].decode("latin-1")
            for number, keyword in _KEYWORD_LINE.findall(keywords):
                letters[chr(ord("a") + int(number))] = KEYWORDS.get(keyword.lower(), 0)
        return letters

    def items(self, folder: Folder) -> list[Item]:
        names: list[tuple[str, str]] = []
        for directory in MAIL_DIRECTORIES:
            with suppress(Vanished), self._directory(f"{folder.place}/{directory}") as descriptor:
                names += [(directory, name) for name in os.listdir(descriptor) if name[0] != "."]
        letters = self._letters(folder)
        flags_of: dict[str, int] = {}
        items = {}
        for directory, name in names:
            key, _, info = name.partition(":2,")
            if "D" in info:  # a draft
                continue
            if info not in flags_of:
                flags_of[info] = sum({letters.get(letter, 0) for letter in info})
            delivered = _DELIVERY_TIME.match(name)
            flags = flags_of[info] | RECENT * (directory == "new")
            items[key] = Item(key, int(delivered[0] or 0) if delivered else 0, flags, f"{directory}/{name}")
        return list(items.values())

    def stats(self, folder: Folder, items: Sequence[Item]) -> dict[Item, Stat]:
        found = {}
        with self._directory(folder.place) as descriptor:
            for item in items:
                with suppress(FileNotFoundError):
                    status = os.stat(item.place, dir_fd=descriptor, follow_symlinks=False)
                    born = birth_time(item.place, descriptor)
                    found[item] = Stat(status.st_mtime, status.st_size, born, status.st_ctime_ns)
        return found

    def read(self, folder: Folder, item: Item) -> bytes:
        directory, _, name = item.place.partition("/")
        with self._directory(f"{folder.place}/{directory}") as descriptor:
            try:
                return read_file(name, folder=descriptor)
            except FileNotFoundError:
                raise Vanished from None
            except OSError as error:
                raise NotMail("it is a link" if error.errno == errno.ELOOP else str(error.strerror).lower()) from None

    def headers(self, folder: Folder, items: Sequence[Item]) -> Iterator[tuple[Item, bytes]]:
        for item in items:
            with suppress(Vanished):
                yield item, self._start_of(folder, item)

    def _start_of(self, folder: Folder, item: Item) -> bytes:
        directory, _, name = item.place.partition("/")
        with self._directory(f"{folder.place}/{directory}") as descriptor, suppress(OSError, NotMail):
            if start := read_file(name, (0, MAX_HEADER_BYTES), descriptor):
                return start[:MAX_HEADER_BYTES]
        with suppress(NotMail):  # a compressed file opens only as a whole
            return self.read(folder, item)[:MAX_HEADER_BYTES]
        return b""
