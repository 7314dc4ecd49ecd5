"""Verdicts, findings and lessons in plain words, for the templates."""

import re
from typing import NamedTuple

from hamwise.classifier.probit import probability_of
from hamwise.message import envelope
from hamwise.storage.entry import Entry


class Fate(NamedTuple):
    name: str
    style: str  # its CSS class
    meaning: str


_FATES = {  # by the state of a hold, or else the action
    "accept": Fate(
        "passed", "ham", "Hamwise let it through. If it never arrived, look up its queue id in the mail log"
    ),
    "tag": Fate("tagged", "spam", "It was marked as spam, for the mail server to file into Junk"),
    "tag_subject": Fate("tagged", "spam", "It was marked as spam, in its subject too, to be filed into Junk"),
    "held": Fate("held", "held", "It waits in the mail server's hold queue, and has reached nobody"),
    "released": Fate("released", "good", "It was held, and then released to its recipients"),
    "gone": Fate("held, gone", "held", "It was held, and then left the queue by other means; the mail log says how"),
    "reject": Fate("refused", "refused", "It was refused, so its sender should have had a bounce; no copy is kept"),
    "defer": Fate("deferred", "unsure", "Its sender was asked to try again later"),
}
VERDICTS = {
    "ham": "Judged good",
    "spam": "Judged spam",
    "unsure": "In doubt",
    "untrained": "Not judged, for lack of training",
    "unscored": "Not scanned",
    "error": "Not scanned, because of an error",
}
STAGES = {
    "list": "List entry",
    "rule": "Your rules",
    "correction": "Earlier correction",
    "correspondent": "Correspondent",
    "check": "Sender checks",
    "score": "Classifier",
}
EFFECTS = {"decided": "decided", "adjusted": "moved the score", "passed over": "didn't decide"}
CAUSES = {
    "command": "taught by the admin",
    "released": "released",
    "moved": "moved",
    "marked": "marked",
    "reported": "reported",
    "found": "found in Junk",
    "filed": "left in Junk",
    "answered": "answered",
    "kept": "read and kept",
    "trapped": "sent to a trap",
    "correspondent": "from a correspondent",
}
_FINDINGS = [  # the first pattern that matches gives the CSS class and the words
    ("spf=pass", "good", "The envelope's domain lets this server send its mail"),
    ("spf=(soft)?fail", "bad", "The envelope's domain doesn't let this server send its mail"),
    ("spf=(none|neutral)", "unsure", "The envelope's domain doesn't say whether this server may send its mail"),
    ("dkim=pass", "good", "It has a valid signature"),
    ("dkim=fail", "bad", "Its signature doesn't match, so it was changed or forged"),
    ("dkim=none", "unsure", "It has no signature"),
    ("arc=pass", "good", "The seals of the relays that forwarded it are valid"),
    ("arc=fail", "bad", "The seals of the relays that forwarded it are broken"),
    ("dmarc=pass", "good", "The domain in From stands behind it"),
    ("dmarc=fail.*", "bad", "The domain in From doesn't stand behind it"),
    ("dmarc=none", "unsure", "The domain in From has no policy against forgery"),
    ("dmarc=permerror", "bad", "It names several authors"),
    ("proved (.*)", "good", r"It is proved to come from \1"),
    ("listed client (.*)", "bad", r"The sending server is on the DNS list \1"),
    ("listed domain (.*)", "bad", r"A domain in it is on the DNS list \1"),
    (envelope.OWN_DOMAIN_FORGED, "bad", "It claims one of this site's domains, with no proof"),
    (envelope.VOUCHED, "good", "A trusted relay vouches for it"),
    (envelope.CORRESPONDENT, "good", "A recipient has written to this sender"),
    (envelope.NEW_SENDER, "unsure", "This sender is new here"),
    (envelope.KEPT_SENDER, "good", "Users have kept this sender's mail"),
    (envelope.LONG_KNOWN_SENDER, "good", "Users have kept this sender's mail for a month or more"),
    (envelope.REPORTED_SENDER, "bad", "This sender's mail was reported as spam"),
    (envelope.PROTECTED_NAME, "bad", "It uses a protected name, from another address"),
    (envelope.LOOK_ALIKE_DOMAIN, "bad", "Its domain imitates one of this site's"),
]


def fate(entry: Entry) -> Fate:
    return _FATES.get(entry.hold or entry.action, _FATES["held"])


def finding(text: str) -> tuple[str, str]:
    """Its CSS class, and what it means."""
    matches = ((re.fullmatch(pattern, text), style, words) for pattern, style, words in _FINDINGS)
    return next(((style, it.expand(words)) for it, style, words in matches if it), ("unsure", "A check gave no answer"))


def chance(score: float) -> str:
    """Never rounded to certainty."""
    percent = 100 * probability_of(score)
    return "over 99.9%" if percent > 99.9 else "under 0.1%" if percent < 0.1 else f"{percent:.1f}%"


def is_proved(entry: Entry) -> bool:
    return any(it.startswith("proved ") for it in entry.findings)


def has_score(entry: Entry) -> bool:
    """An untrained model's score means nothing."""
    return entry.score is not None and all(it.verdict != "untrained" for it in entry.reasons)
