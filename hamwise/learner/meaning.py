"""What a change in a mailbox means: one table, in which the first row that fits decides."""

from enum import Flag, auto
from typing import NamedTuple

from hamwise.classifier.model import Label
from hamwise.storage.lesson import HINTS, Cause

TEST_DOMAIN = "doctor.hamwise.invalid"  # in the Message-ID of the mail that `doctor` sends


class Fact(Flag):
    """About one message in one folder. "The other side" is Junk for kept mail, and the kept folders for Junk."""

    NONE = 0
    # The folder
    IN_JUNK = auto()
    IN_INBOX = auto()
    IN_VIEW = auto()  # it shows copies of what is in Junk, so it may be a virtual folder
    FIRST_LOOK = auto()  # we have no snapshot of it to compare with
    RENAMED = auto()  # it is an old folder under a new name or role
    NEW_CATEGORY = auto()  # it names a category that we didn't give the mail
    # How the mail came. With neither of the first two, only its flags changed or time passed.
    ARRIVED = auto()  # by delivery, or by a move or a copy
    IMPORTED = auto()  # by a restore, a migration or a rename
    LEFT = auto()  # a copy on the other side has just gone
    STAYS = auto()  # a copy on the other side is still there
    HANDLED = auto()  # on the other side it had been read, or passed by the client's filter
    JUNK_WAS_USED = auto()  # mail went through Junk between two looks, enough to account for this
    FILING_RULE = auto()  # the last mail that we tagged for this user was delivered into Junk
    # Its header
    SIGNED = auto()  # X-Hamwise verifies
    TAGGED = auto()  # as spam, by us
    FLAGGED = auto()  # as spam, by anyone
    CORRESPONDENT = auto()  # we passed it as proved mail from someone whom a recipient wrote to
    TEST = auto()  # `doctor` sent it
    # What is new about it
    MARKED_JUNK = auto()
    MARKED_NOT_JUNK = auto()
    CLIENT_JUNK = auto()  # the keyword that a client's own filter sets
    ANSWERED = auto()
    READ = auto()
    GRACE_ELAPSED = auto()
    # What we remember of it
    WAS_IN_JUNK = auto()
    WAS_KEPT = auto()
    TAUGHT_SPAM = auto()  # by anything but staying where we filed it
    TAUGHT_HAM = auto()
    FORGOTTEN = auto()  # the admin undid a lesson from it


UNREAD = "unread"
WAITING = "read, but not yet kept for long"
NOTHING_NEW = "nothing new"
COPIED = "copied, and not moved"
FILED = "filed in Junk on our own verdict"
UNFILED = "tagged as spam, and never filed in Junk"
FORGOTTEN_EARLIER = "forgotten earlier"

Meaning = tuple[Label, Cause] | str  # a lesson and its cause, or the reason why there is none


class Row(NamedTuple):
    name: str
    meaning: Meaning
    all_of: Fact = Fact.NONE
    any_of: Fact = Fact.NONE
    none_of: Fact = Fact.NONE

    def fits(self, facts: Fact) -> bool:
        return self.all_of in facts and bool(not self.any_of or self.any_of & facts) and not self.none_of & facts


F = Fact
_INTO_JUNK = F.ARRIVED | F.IN_JUNK
_TAGGED_ARRIVAL = F.ARRIVED | F.SIGNED | F.TAGGED
_KNOWN = F.WAS_IN_JUNK | F.WAS_KEPT
_TAUGHT = F.TAUGHT_SPAM | F.TAUGHT_HAM
_MOVED_OR_TAUGHT = F.WAS_KEPT | F.LEFT | _TAUGHT

# fmt: off
TABLE = (
    Row("our own test", NOTHING_NEW,
        all_of=F.TEST),
    Row("forgotten, and met again", FORGOTTEN_EARLIER,
        all_of=F.FORGOTTEN | F.FIRST_LOOK, none_of=F.LEFT),
    Row("in a renamed folder", NOTHING_NEW,
        all_of=F.RENAMED | F.IMPORTED, none_of=F.IN_JUNK),

    # Out of Junk
    Row("copied from Junk", COPIED,
        all_of=F.ARRIVED | F.WAS_IN_JUNK | F.STAYS, none_of=F.IN_JUNK),
    Row("moved from Junk", ("ham", "moved"),
        all_of=F.ARRIVED | F.LEFT, none_of=F.IN_JUNK | F.WAS_KEPT | F.STAYS),
    Row("moved from Junk by way of the bin", ("ham", "moved"),  # junked mail could as well be back from a backup
        all_of=F.ARRIVED | F.WAS_IN_JUNK, none_of=F.IN_JUNK | F.TAUGHT_SPAM | F.FIRST_LOOK | F.IN_VIEW),
    Row("filed and rescued between two looks", ("ham", "moved"),
        all_of=_TAGGED_ARRIVAL | F.FLAGGED | F.JUNK_WAS_USED, none_of=F.IN_JUNK | F.IN_VIEW | _KNOWN | F.STAYS),
    Row("tagged, and where no delivery would put it", ("ham", "moved"),
        all_of=_TAGGED_ARRIVAL | F.FLAGGED | F.FILING_RULE,
        none_of=F.IN_JUNK | F.IN_INBOX | F.IN_VIEW | _KNOWN | F.STAYS | F.FIRST_LOOK),

    # Keywords and categories
    Row("marked as junk", ("spam", "marked"),
        all_of=F.MARKED_JUNK),
    Row("marked as not junk, against someone's opinion", ("ham", "marked"),
        all_of=F.MARKED_NOT_JUNK, any_of=F.TAGGED | F.FLAGGED | F.IN_JUNK | _KNOWN),
    Row("sorted from Junk into a category", ("spam", "moved"),
        all_of=_INTO_JUNK | F.NEW_CATEGORY | F.WAS_IN_JUNK),
    Row("tagged, and sorted into a category between two looks", ("spam", "moved"),
        all_of=_TAGGED_ARRIVAL | F.NEW_CATEGORY),

    # In Junk
    Row("left where we filed it", ("spam", "filed"),
        all_of=F.IN_JUNK | F.TAGGED | F.GRACE_ELAPSED, none_of=_MOVED_OR_TAUGHT | F.STAYS),
    Row("filed by us", FILED,
        all_of=F.IN_JUNK | F.TAGGED, none_of=_MOVED_OR_TAUGHT),
    Row("forgotten, and junked again", ("spam", "moved"),
        all_of=_INTO_JUNK | F.TAUGHT_SPAM | F.FORGOTTEN, none_of=F.CLIENT_JUNK),
    Row("in Junk as before", NOTHING_NEW,
        all_of=F.IN_JUNK | F.WAS_IN_JUNK),
    Row("junked by the client's filter", ("spam", "found"),
        all_of=_INTO_JUNK | F.CLIENT_JUNK, none_of=F.HANDLED),
    Row("moved into Junk", ("spam", "moved"),
        all_of=_INTO_JUNK | F.LEFT),
    Row("ham copied into Junk", COPIED,
        all_of=_INTO_JUNK | F.TAUGHT_HAM | F.STAYS),
    Row("in Junk, though it was delivered elsewhere", ("spam", "moved"),
        all_of=_INTO_JUNK | F.WAS_KEPT, none_of=F.TAUGHT_HAM),
    Row("in Junk, though no filter flagged it", ("spam", "moved"),
        all_of=_INTO_JUNK, none_of=F.FLAGGED | F.TAUGHT_HAM),
    Row("put in Junk by other means", ("spam", "found"),
        all_of=F.IN_JUNK, any_of=F.ARRIVED | F.IMPORTED),

    # Anywhere else
    Row("settled already", NOTHING_NEW,
        any_of=F.IN_JUNK | F.WAS_IN_JUNK | F.STAYS | _TAUGHT),
    Row("marked by the client's filter", ("spam", "found"),
        all_of=F.CLIENT_JUNK, none_of=F.TAGGED),
    Row("answered", ("ham", "answered"),
        all_of=F.ANSWERED),
    Row("flagged, and not filed", UNFILED,
        any_of=F.TAGGED | F.FLAGGED),
    Row("from a correspondent", ("ham", "correspondent"),
        all_of=F.CORRESPONDENT),
    Row("kept", ("ham", "kept"),  # some clients mark all that they think good
        any_of=F.GRACE_ELAPSED | F.MARKED_NOT_JUNK),
    Row("read", WAITING,
        all_of=F.READ),
    Row("unread", UNREAD),
)
# fmt: on


def row_for(facts: Fact) -> Row:
    return next(row for row in TABLE if row.fits(facts))


def meaning(facts: Fact) -> Meaning:
    """Only a person can teach again what the admin had us forget."""
    outcome = row_for(facts).meaning
    is_hint = not isinstance(outcome, str) and outcome[1] in HINTS
    return FORGOTTEN_EARLIER if is_hint and Fact.FORGOTTEN in facts else outcome
