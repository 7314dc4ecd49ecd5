"""File-system events for Maildirs. They only say which mailbox to sync; the sync finds out what happened."""

import errno
import os
import time

from inotify_simple import INotify, flags

from hamwise.log import log
from hamwise.mailboxes.maildir import MAIL_DIRECTORIES

GATHERING_MS = 100  # a move is several events, and a client's several moves
_WANTED = flags.CREATE | flags.MOVED_TO | flags.MOVED_FROM | flags.DELETE | flags.ONLYDIR


class Events:
    def __init__(self) -> None:
        self.is_exhausted = False  # some mailboxes go unwatched, so rescans must be frequent
        self._watched: dict[int, tuple[str, bool]] = {}  # the mailbox, and whether the directory holds mail
        self._inotify: INotify | None = None
        try:
            self._inotify = INotify()
        except OSError:
            self._run_out("fs.inotify.max_user_instances")

    def _run_out(self, limit: str) -> None:
        if not self.is_exhausted:
            log(f"out of inotify watches, so falling back to frequent rescans; raise {limit} with sysctl and restart")
        self.is_exhausted = True

    def watch(self, mailbox: str, directories: list[str]) -> bool:
        """Whether any was unwatched until now, and so may have changed unnoticed."""
        known = len(self._watched)
        for directory in directories if self._inotify else ():
            try:
                watch = self._inotify.add_watch(directory, _WANTED)  # type: ignore[union-attr]
                self._watched[watch] = mailbox, os.path.basename(directory) in MAIL_DIRECTORIES
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.ENOMEM):
                    self._run_out("fs.inotify.max_user_watches")
                    break
        return len(self._watched) > known

    def wait(self, seconds: float) -> set[str]:
        """The mailboxes in which something happened."""
        if self._inotify is None:
            time.sleep(seconds)
            return set()
        changed = set()
        for event in self._inotify.read(int(1000 * seconds), GATHERING_MS if seconds else None):
            if event.mask & flags.Q_OVERFLOW:
                changed |= {mailbox for mailbox, _ in self._watched.values()}
            elif event.mask & flags.IGNORED:
                self._watched.pop(event.wd, None)
            elif event.wd in self._watched:
                mailbox, holds_mail = self._watched[event.wd]
                if holds_mail or event.mask & flags.ISDIR:  # the rest is the server's index files
                    changed.add(mailbox)
        return changed

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
