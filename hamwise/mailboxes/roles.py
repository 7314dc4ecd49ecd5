"""What a folder is for, from its name and any SPECIAL-USE mark (RFC 6154)."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Literal

from hamwise.classifier.categories import category_name
from hamwise.mailboxes import folder_names
from hamwise.message.normalise import normalise
from hamwise.settings import LearnerSettings

Role = Literal["junk", "kept", "ignored"]


def _spelling(name: str) -> str:
    return re.sub(r"[\W_]+", "", normalise(name).casefold())


def _names(*lists: str) -> frozenset[str]:
    return frozenset(re.sub(r"[^\w,]+", "", unicodedata.normalize("NFKC", ",".join(lists)).casefold()).split(","))


_JUNK = _names(folder_names.JUNK)
_IGNORED = _names(folder_names.BINS, folder_names.OUTGOING, folder_names.SERVER_MADE)
# Old Spam may hold spam or mail about it, and 垃圾箱 is the spam folder in some clients and the bin in others.
_DOUBTFUL = re.compile("(?<![a-z])(?:junk|spam|trash)(?![a-z])|expunge|垃圾|删除|削除|已发送|已传送|送信済|草稿")
_SENT = _names(folder_names.SENT)
_NOT_JUNK = _names(folder_names.NOT_JUNK)
_ROOTS = _names("INBOX, Gmail, Google Mail")
_IGNORED_USES = frozenset(rb"\trash \sent \drafts \all \flagged \important".split())


def role_of(path: Sequence[str], settings: LearnerSettings, uses: Sequence[Collection[bytes]] = ()) -> tuple[Role, str]:
    """The role and, for a folder inside Junk, its category. `uses` has the lower-case marks of each step of `path`."""
    names = [_spelling(name) for name in path]
    top = 1 if names and names[0] in _ROOTS else 0
    junk, ignored = ({_spelling(name) for name in own} for own in (settings.junk_folders, settings.ignored_folders))
    for depth, name in enumerate(names):
        marks = uses[depth] if uses else ()
        spellings = name, "".join(names[top : depth + 1]), "".join(names[: depth + 1])
        is_named_junk = b"\\junk" in marks or not junk.isdisjoint(spellings)
        if not ignored.isdisjoint(spellings) or not _IGNORED_USES.isdisjoint(marks):
            return "ignored", ""
        if is_named_junk or (name in _JUNK and depth == top):
            inner = names[depth + 1 :]
            if not (_IGNORED | _NOT_JUNK | ignored).isdisjoint(inner):
                return "ignored", ""
            return "junk", category_name(path[depth + 1]) if inner else ""
        if name in _IGNORED or name in _JUNK or (name not in _NOT_JUNK and _DOUBTFUL.search(normalise(path[depth]))):
            return "ignored", ""
    return "kept", ""


def is_sent(path: Sequence[str], settings: LearnerSettings, uses: Collection[bytes] = ()) -> bool:
    """Whether it is the user's own Sent folder, and the admin hasn't ruled it out. `uses` has its lower-case marks."""
    names = [_spelling(name) for name in path]
    names = names[1:] if names and names[0] in _ROOTS else names
    ruled_out = {_spelling(name) for name in settings.ignored_folders}
    is_named = len(names) == 1 and names[0] in _SENT
    return (is_named or b"\\sent" in uses) and ruled_out.isdisjoint([*names, "".join(names), _spelling("".join(path))])
