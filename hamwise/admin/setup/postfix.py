"""Put Hamwise among Postfix's milters, and take it out. postconf does the editing, on a copy."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hamwise.admin.servers.mta import place_among, reachable
from hamwise.admin.servers.postfix import Postfix, items, parameters
from hamwise.admin.servers.programs import run, text_of
from hamwise.admin.setup.changes import Edit, Files, read
from hamwise.admin.shipped import shipped
from hamwise.errors import HamwiseError
from hamwise.milter.address import Address

_SHIPPED_ENTRY = re.compile(r"^smtpd_milters = (.*)", re.MULTILINE)


@contextmanager
def _copy(files: Files) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for path, text in files.items():
            Path(folder, path.name).write_bytes((text or "").encode(errors="surrogateescape"))
            os.utime(Path(folder, path.name), (0, 0))  # or postconf would wait for it to settle
        yield Path(folder)


def _milter_lists(files: Files) -> dict[str, list[str]]:
    """As they are written, in main.cf and master.cf."""
    with _copy(files) as folder:
        written = parameters("-c", folder, "-n") | parameters("-c", folder, "-P")
    return {key: items(value) for key, value in written.items() if key.endswith("smtpd_milters")}


def _edited(files: Files, lists: dict[str, list[str] | None]) -> Files:
    for key, entries in lists.items():
        value = ", ".join(entries or ())
        if "/" in key:  # master.cf takes no spaces
            value = re.sub(r"[\s,]+", ",", re.sub(r"(?<=[{=])\s+|\s+(?=[}=])", "", value))
        with _copy(files) as folder:
            option = "-" + "P" * ("/" in key) + ("X" if entries is None else "e")
            run("postconf", "-c", folder, option, key if entries is None else f"{key}={value}")
            files = {path: text_of(folder / path.name) for path in files}
    return files


class PostfixEditor:
    name = "Postfix"

    def __init__(self, postfix: Postfix) -> None:
        self._postfix = postfix

    def _entry(self, listen: Address) -> str:
        target, queue = reachable(listen).target, Path(self._postfix["queue_directory"]).resolve()
        if not isinstance(target, str):
            socket = f"inet:[{target[0]}]:{target[1]}" if ":" in target[0] else f"inet:{target[0]}:{target[1]}"
        elif Path(target).is_relative_to(queue):
            socket = f"unix:{Path(target).relative_to(queue)}"
        elif any(it.is_chrooted for it in self._postfix.scanning_services()):
            raise HamwiseError(f"Postfix can't reach {listen} from its chroot; set milter.listen to a path in {queue}")
        else:
            socket = f"unix:{target}"
        return str(_SHIPPED_ENTRY.findall(shipped("postfix.cf"))[0]).replace("inet:127.0.0.1:8894", socket)

    def wanted(self, undone: Files, listen: Address, has_verifier: bool) -> Files:
        postfix = self._postfix
        if postfix.is_connected(listen):
            return {}
        files = read(postfix.folder / "main.cf", postfix.folder / "master.cf") | undone
        written, entry = _milter_lists(files), self._entry(listen)
        lists: dict[str, list[str] | None] = {}
        keys = [postfix.key(it, "smtpd_milters") for it in postfix.scanning_services()]
        for key in dict.fromkeys([*keys, "non_smtpd_milters"]):
            entries = written.get(key, [])
            is_inherited = "smtpd_milters" in lists and any(it.strip("${}()") == "smtpd_milters" for it in entries)
            if not (is_inherited or any(postfix.milter(it).address == reachable(listen) for it in entries)):
                place = place_among([f"{it} {postfix[it.strip('${}()')]}" for it in entries], has_verifier)
                lists[key] = [*entries[:place], entry, *entries[place:]]
        return _edited(files, lists)

    def without(self, edit: Edit) -> Files:
        files, before, after = read(*edit.after), _milter_lists(edit.before), _milter_lists(edit.after)
        added = [it for key, entries in after.items() for it in entries if it not in before.get(key, ())]
        ours = {self._postfix.milter(it).address for it in added}
        lists: dict[str, list[str] | None] = {}
        for key, entries in _milter_lists(files).items():
            kept = [it for it in entries if it in before.get(key, ()) or self._postfix.milter(it).address not in ours]
            if kept != entries:
                lists[key] = kept if kept or key in before or "/" in key else None
        return _edited(files, lists)

    def check(self, is_undoing: bool) -> None:
        run("postfix", "check")

    def reload(self) -> None:
        if self._postfix.is_running():
            run("postfix", "reload")
