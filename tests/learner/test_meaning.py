"""The table of meanings, row by row."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hamwise.learner import meaning as table
from hamwise.learner.meaning import TABLE, Fact, meaning, row_for
from hamwise.storage.lesson import HINTS

OURS = "signed tagged flagged"
CASES = [
    ("our own test", "test arrived left grace_elapsed", table.NOTHING_NEW),
    ("forgotten, and met again", "arrived in_junk first_look forgotten", table.FORGOTTEN_EARLIER),
    ("in a renamed folder", "imported renamed first_look read grace_elapsed", table.NOTHING_NEW),
    ("copied from Junk", f"arrived was_in_junk stays {OURS}", table.COPIED),
    ("moved from Junk", "arrived left was_in_junk taught_spam first_look forgotten", ("ham", "moved")),
    ("moved from Junk by way of the bin", f"arrived was_in_junk {OURS}", ("ham", "moved")),
    ("filed and rescued between two looks", f"arrived in_inbox junk_was_used {OURS}", ("ham", "moved")),
    ("tagged, and where no delivery would put it", f"arrived filing_rule {OURS}", ("ham", "moved")),
    ("marked as junk", "marked_junk was_kept taught_ham", ("spam", "marked")),
    ("marked as not junk, against someone's opinion", f"marked_not_junk in_junk was_in_junk {OURS}", ("ham", "marked")),
    ("sorted from Junk into a category", "arrived in_junk new_category was_in_junk", ("spam", "moved")),
    ("tagged, and sorted into a category between two looks", f"arrived in_junk new_category {OURS}", ("spam", "moved")),
    ("left where we filed it", f"in_junk was_in_junk grace_elapsed {OURS}", ("spam", "filed")),
    ("filed by us", f"arrived in_junk client_junk {OURS}", table.FILED),
    ("filed by us", "arrived in_junk new_category tagged flagged", table.FILED),
    ("forgotten, and junked again", "arrived in_junk was_in_junk taught_spam forgotten", ("spam", "moved")),
    ("in Junk as before", "arrived in_junk was_in_junk taught_spam", table.NOTHING_NEW),
    ("junked by the client's filter", "arrived in_junk left client_junk", ("spam", "found")),
    ("moved into Junk", "arrived in_junk left client_junk handled was_kept taught_ham", ("spam", "moved")),
    ("ham copied into Junk", "arrived in_junk stays was_kept taught_ham", table.COPIED),
    ("in Junk, though it was delivered elsewhere", f"arrived in_junk was_kept {OURS}", ("spam", "moved")),
    ("in Junk, though no filter flagged it", "arrived in_junk signed", ("spam", "moved")),
    ("put in Junk by other means", "arrived in_junk flagged", ("spam", "found")),
    ("put in Junk by other means", "imported in_junk left was_kept taught_ham", ("spam", "found")),
    ("settled already", "arrived was_in_junk taught_spam answered", table.NOTHING_NEW),
    ("settled already", "arrived stays read grace_elapsed", table.NOTHING_NEW),
    ("marked by the client's filter", "client_junk read grace_elapsed", ("spam", "found")),
    ("answered", f"answered {OURS}", ("ham", "answered")),
    ("flagged, and not filed", f"arrived in_inbox filing_rule read grace_elapsed {OURS}", table.UNFILED),
    ("flagged, and not filed", f"arrived in_view filing_rule junk_was_used {OURS}", table.UNFILED),
    ("from a correspondent", "arrived signed correspondent", ("ham", "correspondent")),
    ("kept", "imported read grace_elapsed", ("ham", "kept")),
    ("kept", "read grace_elapsed forgotten", table.FORGOTTEN_EARLIER),
    ("read", "arrived read", table.WAITING),
    ("unread", "arrived", table.UNREAD),
]


@pytest.mark.parametrize(("row", "words", "expected"), CASES)
def test_each_row_decides_its_case(row, words, expected):
    facts = Fact(sum(Fact[word.upper()].value for word in words.split()))
    assert (row_for(facts).name, meaning(facts)) == (row, expected)


def test_no_row_lacks_a_case():
    assert list(dict.fromkeys(row for row, _, _ in CASES)) == [row.name for row in TABLE]


@given(st.sets(st.sampled_from(list(Fact))))
def test_nothing_but_an_arrival_or_a_keyword_is_a_correction(some):
    outcome = meaning(Fact(sum(it.value for it in some - {Fact.ARRIVED, Fact.MARKED_JUNK, Fact.MARKED_NOT_JUNK})))
    assert isinstance(outcome, str) or outcome[1] in HINTS
