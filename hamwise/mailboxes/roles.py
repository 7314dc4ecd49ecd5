"""What a folder is for, from its name and any SPECIAL-USE mark (RFC 6154)."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

from hamwise.classifier.categories import category_name
from hamwise.message.normalise import normalise
from hamwise.settings import LearnerSettings

Role = Literal["junk", "kept", "ignored"]


def _spelling(name: str) -> str:
    return re.sub(r"[\W_]+", "", normalise(name))


def _names(text: str) -> frozenset[str]:
    # Already in simplified Chinese, so that importing this loads no dictionary.
    return frozenset(re.sub(r"[^\w,]+", "", text.casefold()).split(","))


_JUNK = _names(
    "Junk, Spam, Junk E-mail, Junk Mail, Spam Mail, Bulk, Bulk Mail, 垃圾邮件, 垃圾信件, 迷惑メール, Спам, "
    "Spamverdacht, Courrier indésirable, Indésirables, Correo no deseado, Posta indesiderata, Lixo Eletrônico, "
    "Ongewenste e-mail, Нежелательная почта, Pourriel, Pourriels, Unerwünscht"
)
_IGNORED = _names(
    "Trash, Bin, Deleted, Deleted Items, Deleted Messages, Expunged, Sent, Sent Items, Sent Mail, Sent Messages, "
    "Deleted Mail, Удалённые, Gelöscht, Messages supprimés, Messages envoyés, "
    "Draft, Drafts, Outbox, Templates, Notes, All Mail, Quarantine, "
    "回收站, 废纸篓, 废件箱, 寄件备份, 发件箱, 已发邮件, ゴミ箱, ごみ箱, 下書き, "
    "Корзина, Удаленные, Отправленные, Черновики, "
    "Papierkorb, Gelöschte Elemente, Gelöschte Objekte, Gesendet, Gesendete Elemente, Gesendete Objekte, Entwürfe, "
    "Corbeille, Éléments supprimés, Envoyés, Éléments envoyés, Brouillons, Papelera, Elementos eliminados, "
    "Enviados, Elementos enviados, Borradores, Cestino, Posta eliminata, Posta inviata, Bozze, "
    "Lixeira, Itens Excluídos, Itens Enviados, Rascunhos, Prullenbak, Verwijderde items, Verzonden items, Concepten"
)
# Old Spam may hold spam or mail about it, and 垃圾箱 is the spam folder in some clients and the bin in others.
_DOUBTFUL = re.compile("(?<![a-z])(?:junk|spam|trash)(?![a-z])|垃圾|删除|削除|已发送|已传送|送信済|草稿")
_NOT_JUNK = _names("Ham, Not Spam, Not Junk, No Spam, False Positives")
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
