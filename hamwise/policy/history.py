"""A proved sender's history at this site. It goes by the whole address, as strangers share a provider's domain."""

from xxhash import xxh3_64_intdigest

from hamwise.classifier.hash_index import HashIndex
from hamwise.message.envelope import KEPT_SENDER, LONG_KNOWN_SENDER, NEW_SENDER, REPORTED_SENDER

LONG_SECONDS = 30 * 86_400  # between the first lesson of ham and a later one


def _keys(sender: str) -> list[int]:
    """For the latest lesson's id, negative for ham; the time of the first ham; and a mark for long known."""
    return [xxh3_64_intdigest(sender.encode(), seed) for seed in range(3)]


def note_lesson(senders: HashIndex, sender: str, signed_id: int, time: int, is_hint: bool) -> None:
    """Only a person's word makes a sender reported, or ends that. Our own verdicts would feed on themselves."""
    latest, first, long_known = _keys(sender)
    if is_hint and (signed_id > 0 or senders.latest([latest]) > 0):
        return
    senders.update({latest: signed_id})
    if signed_id < 0 and not (since := senders.latest([first])):
        senders.update({first: time})
    elif signed_id < 0 and time - since >= LONG_SECONDS:
        senders.update({long_known: 1})


def history_of(senders: HashIndex, sender: str) -> str:
    """As a finding."""
    latest, _, long_known = _keys(sender)
    if (lesson := senders.latest([latest])) >= 0:
        return REPORTED_SENDER if lesson else NEW_SENDER
    return LONG_KNOWN_SENDER if long_known in senders else KEPT_SENDER
