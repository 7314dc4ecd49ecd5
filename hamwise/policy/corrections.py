"""Each user's own corrections: the same mail, or more from that sender or list, follows them at once."""

from xxhash import xxh3_64_intdigest

from hamwise.classifier.hash_index import HashIndex
from hamwise.classifier.model import Label
from hamwise.message.excerpt import Excerpt
from hamwise.message.mime import Values

_UNKNOWN_SOURCE = "anywhere"
_BOUNCERS = "mailer-daemon", "postmaster"


def _keys(users: tuple[str, ...], excerpt: Excerpt, senders: list[str], sources: list[str]) -> list[int]:
    """A sender or list counts only together with where its mail comes from, because anyone can write a From."""
    mail = ("mail", excerpt.sender, excerpt.subject, excerpt.start, excerpt.end, *excerpt.links, *excerpt.attachments)
    names = ["\n".join(mail), *(f"{sender}\n{source}" for sender in senders for source in sources)]
    return [xxh3_64_intdigest(f"{user}\n{name}".encode()) for user in users for name in names]


def _proof(excerpt: Excerpt) -> list[str]:
    """By From, as mail that only a verifier proved may have no finding that names the domain."""
    return [f"proved {excerpt.sender.rpartition('@')[2]}"] if excerpt.envelope.authenticated else []


def is_post(values: Values) -> bool:
    """To a list that anyone can write to."""
    return b"mailto:" in values.get(b"list-post", b"") or (
        b"list-id" in values and b" via " in values.get(b"from", b"")
    )


def _senders(excerpt: Excerpt, is_spam: bool = False) -> list[str]:
    """Whom a correction covers. One bad post says nothing of the others on its list, nor one bounce of the next."""
    values = dict(excerpt.fields)
    author = values.get(b"from", b"")
    list_id = values.get(b"list-id", b"").rpartition(b"<")[2].strip(b"> ").decode("latin-1").lower()
    # A list that rewrites From keeps the author's name, so the whole field tells its posters apart.
    poster = [f"poster\n{author.decode('latin-1')}\n{values.get(b'reply-to', b'').decode('latin-1')}"] * is_post(values)
    is_bounce = (
        excerpt.sender.partition("@")[0] in _BOUNCERS or b"multipart/report" in values.get(b"content-type", b"").lower()
    )
    if is_spam and (poster or is_bounce):
        return poster
    return [f"sender\n{excerpt.sender}"] * bool(excerpt.sender) + [f"list\n{list_id}"] * bool(list_id) + poster


def correction_keys(user: str, label: Label, excerpt: Excerpt) -> list[int]:
    """The keys under which later mail finds this correction."""
    is_spam = label == "spam"
    sources = _proof(excerpt)
    # The rescue of a proved sender names no route, so a forger who uses the same provider gains nothing from it.
    if is_spam or not sources or is_post(dict(excerpt.fields)):
        sources = sources + excerpt.envelope.routes() or [_UNKNOWN_SOURCE] * is_spam
    return _keys((user,), excerpt, _senders(excerpt, is_spam), sources)


def corrected_label(corrections: HashIndex, user_names: tuple[str, ...], excerpt: Excerpt) -> Label | None:
    """`corrections` holds the id of the latest lesson for each key, negative for ham."""
    if not (corrections and user_names):
        return None
    sources = [*_proof(excerpt), *excerpt.envelope.routes(), _UNKNOWN_SOURCE]
    lesson = corrections.latest(_keys(user_names, excerpt, _senders(excerpt), sources))
    return "spam" if lesson > 0 else "ham" if lesson else None
