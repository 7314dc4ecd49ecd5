"""Each user's own corrections: the same mail, or more from that sender or list, follows them at once."""

from xxhash import xxh3_64_intdigest

from hamwise.classifier.hash_index import HashIndex
from hamwise.classifier.model import Label
from hamwise.message.excerpt import Excerpt

_UNKNOWN_SOURCE = "anywhere"


def _keys(users: tuple[str, ...], excerpt: Excerpt, sources: list[str], with_list: bool) -> list[int]:
    """A sender or list counts only together with where its mail comes from, because anyone can write a From."""
    list_id = dict(excerpt.fields).get(b"list-id", b"").rpartition(b"<")[2].strip(b"> ").decode("latin-1").lower()
    senders = [f"sender\n{excerpt.sender}"] * bool(excerpt.sender) + [f"list\n{list_id}"] * bool(list_id and with_list)
    mail = ("mail", excerpt.sender, excerpt.subject, excerpt.start, excerpt.end, *excerpt.links, *excerpt.attachments)
    names = ["\n".join(mail), *(f"{sender}\n{source}" for sender in senders for source in sources)]
    return [xxh3_64_intdigest(f"{user}\n{fact}".encode()) for user in users for fact in names]


def correction_keys(user: str, label: Label, excerpt: Excerpt) -> list[int]:
    """The keys under which later mail finds this correction."""
    is_spam = label == "spam"
    # One bad post says nothing about a list that anyone can post to.
    is_discussion = b"mailto:" in dict(excerpt.fields).get(b"list-post", b"")
    sources = excerpt.envelope.sources() or [_UNKNOWN_SOURCE] * is_spam
    return _keys((user,), excerpt, sources, not (is_spam and is_discussion))


def corrected_label(corrections: HashIndex, user_names: tuple[str, ...], excerpt: Excerpt) -> Label | None:
    """`corrections` holds the id of the latest lesson for each key, negative for ham."""
    if not (corrections and user_names):
        return None
    lesson = corrections.latest(_keys(user_names, excerpt, [*excerpt.envelope.sources(), _UNKNOWN_SOURCE], True))
    return "spam" if lesson > 0 else "ham" if lesson else None
