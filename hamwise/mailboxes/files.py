"""Mail on disk: single files, folders, Maildirs and mboxes, compressed or not."""

import mmap
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from hamwise.classifier.model import Label
from hamwise.errors import HamwiseError
from hamwise.mailboxes.compression import MAGICS, TOO_LARGE, decompress, unpack_to_disk, unpacking
from hamwise.mailboxes.marks import check_marks, without_emlx_wrapping
from hamwise.message.context import ParseContext
from hamwise.message.parse import MAX_MESSAGE_BYTES, Message, NotMail, read_saved
from hamwise.parallel import CHUNK, parallel_chunks
from hamwise.progress import with_progress
from hamwise.settings import read_text

READ_AHEAD_BYTES = 500_000

_DELETED_OR_DRAFT = re.compile(":2,.*[DT]")
_MBOX_TOP = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,200}From ")
# A line in a body may start with "From " too, so a separator must end in a date and have a header field after it.
_MBOX_SEPARATOR = re.compile(rb"\nFrom (?:[^\n]{0,300}\d:\d\d[^\n]{0,40}|-? ?\r?)\n(?=[!-9;-~]{1,80}:)")
_MBOX_QUOTING = re.compile(rb"\n>(?=>*From )")

Result = TypeVar("Result")


class SavedMail(NamedTuple):
    """One message, found but perhaps not yet read."""

    source: str
    path: str = ""
    span: tuple[int, int] | None = None  # within an mbox
    data: bytes | None = None
    is_in_mbox: bool = False
    wanted: Label | None = None  # what it is to be learned as

    def read(self, context: ParseContext) -> Message:
        """Raises NotMail."""
        try:
            data = read_file(self.path, self.span) if self.data is None else self.data
        except OSError as error:
            raise NotMail(str(error.strerror).lower()) from None
        message = read_saved(_MBOX_QUOTING.sub(b"\n", data) if self.span else without_emlx_wrapping(data), context)
        # An mbox of one message is read when it is only to be looked at, whatever its marks.
        if self.is_in_mbox and (self.span or self.wanted):
            check_marks(message.values, self.wanted)
        return message


def read_each(
    mail: Sequence[SavedMail],
    context: ParseContext,
    work: Callable[[int, Message], Result],
    on_skip: Callable[[str, str], None],
) -> Iterator[tuple[int, Result]]:
    """Each message's place in `mail` and what `work` makes of it, in order, using every core."""

    def attempt(numbers: Sequence[int]) -> Iterator[Result | NotMail]:
        for number, message in zip(numbers, _read_ahead([mail[it] for it in numbers], context), strict=True):
            yield message if isinstance(message, NotMail) else work(number, message)

    for number, result in enumerate(with_progress(parallel_chunks(attempt, range(len(mail))), len(mail), "reading")):
        if isinstance(result, NotMail):
            on_skip(mail[number].source, str(result))
        else:
            yield number, result


def _read_ahead(mail: list[SavedMail], context: ParseContext) -> Iterator[Message | NotMail]:
    """Reading many and then working on many keeps each step's code in the CPU's caches, which saves a tenth."""
    held: list[Message | NotMail] = []
    size = 0
    for saved in mail:
        try:
            held.append(message := saved.read(context))
            size += len(message.body) + sum([len(value) for _, value in message.fields])
        except NotMail as error:
            held.append(error)
        if size > READ_AHEAD_BYTES or len(held) == CHUNK:
            yield from held
            held, size = [], 0
    yield from held


def read_file(path: str, span: tuple[int, int] | None = None, folder: int | None = None) -> bytes:
    """Never waits on a FIFO. Within `folder`, an open directory that a user controls, never follows a link."""
    flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | (0 if folder is None else os.O_NOFOLLOW)
    descriptor = os.open(path, flags, dir_fd=folder)
    try:
        status = os.fstat(descriptor)
        start, end = span or (0, status.st_size)
        if not stat.S_ISREG(status.st_mode):
            raise NotMail("it is no regular file")
        if end - start > MAX_MESSAGE_BYTES:
            raise NotMail(TOO_LARGE)
        return decompress(os.pread(descriptor, end - start, start))
    finally:
        os.close(descriptor)


def find_mail(paths: Iterable[str], wanted: Label | None = None) -> list[SavedMail]:
    """Every message that these PATH arguments name, in order. One filed as the opposite of `wanted` won't read."""
    found: list[SavedMail] = []
    for path in paths:
        mode = 0 if path == "-" else os.stat(path).st_mode
        if stat.S_ISDIR(mode):
            for file in _files_in(path):
                found += _messages_in(file)
        elif stat.S_ISREG(mode):
            found += _messages_in(path)
        else:
            data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
            found += _split(path, data)
    return [mail._replace(wanted=wanted) for mail in found] if wanted else found


def _files_in(folder: str) -> Iterator[str]:
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    is_maildir = any(entry.name in ("cur", "new") and entry.is_dir() for entry in entries)
    for entry in entries:
        if not entry.is_dir():
            if not _DELETED_OR_DRAFT.search(entry.name):
                yield entry.path
        # The folders inside a Maildir are other mail: `learn ham Maildir` must not take in its Junk.
        elif not entry.is_symlink() and (entry.name in ("cur", "new") if is_maildir else entry.name[0] != "."):
            yield from _files_in(entry.path)


def _messages_in(path: str) -> list[SavedMail]:
    """What is wrong with a file is left for `read` to report."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            top = os.pread(descriptor, 256, 0)
            if _MBOX_TOP.match(top):
                with mmap.mmap(descriptor, 0, prot=mmap.PROT_READ) as mapped:
                    return _split(path, mapped, path)
        finally:
            os.close(descriptor)
        if top.startswith(MAGICS):
            return _messages_in_compressed(path)
    except (OSError, NotMail):
        pass
    return [SavedMail(path, path)]


def _messages_in_compressed(path: str) -> list[SavedMail]:
    with open(path, "rb") as file:
        read = unpacking(file)
        if not _MBOX_TOP.match(top := read(256)):
            return [SavedMail(path, path)]
        if len(top := top + read(MAX_MESSAGE_BYTES)) <= MAX_MESSAGE_BYTES:
            return _split(path, top)
        unpacked, start = unpack_to_disk(path, top, read)
    with open(unpacked, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        return _split(path, mapped, unpacked, start)


def _split(name: str, data: bytes | mmap.mmap, path: str = "", first: int = 0) -> list[SavedMail]:
    """The messages from the offset `first` on. They are read later from `path` or, without one, held in memory."""
    top = _MBOX_TOP.match(data, first)
    starts = [first, *(match.start() + 1 for match in _MBOX_SEPARATOR.finditer(data, top.end()))] if top else [first]
    return [
        SavedMail(
            f"{name}:{number}" if len(starts) > 1 else name,
            path or name,
            (start, end) if len(starts) > 1 else None,
            None if path else data[start:end],
            bool(top),
        )
        for number, (start, end) in enumerate(zip(starts, [*starts[1:], len(data)], strict=True), 1)
    ]


def read_index(path: Path) -> list[tuple[Label, SavedMail]]:
    """A TREC index, or the folder of a corpus that has full/index."""
    if path.is_dir():
        path = next((it for it in (path / "full/index", path / "index") if it.exists()), path / "full/index")
    entries: list[tuple[Label, SavedMail]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        match line.strip().split(maxsplit=1):
            case []:
                pass
            case [comment, *_] if comment.startswith("#"):
                pass
            case [label, name] if label.lower() in ("spam", "ham"):
                file = os.path.join(path.parent, name)
                entries.append(("spam" if label.lower() == "spam" else "ham", SavedMail(file, file)))
            case _:
                raise HamwiseError(f"{path}, line {number}: expected 'spam FILE' or 'ham FILE', not {line[:60]!r}")
    if not entries:
        raise HamwiseError(f"{path} lists no mail; each line reads 'spam FILE' or 'ham FILE'")
    return entries
