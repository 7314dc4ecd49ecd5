"""`report`. The console's tests compare its figures with the overview's, and open it in a browser."""

import re

from testbed import made_up


def report(site, *options):
    site.run("report", site.folder / "page", *options)
    return (site.folder / "page").read_text()


def test_a_report_of_an_evaluation_draws_its_curves_and_says_what_each_threshold_costs(site):
    (scores := site.folder / "scores").write_text("ham -3\nham 1.5\nspam 1\nspam 5\n")
    page = report(site, "--scores", scores)
    assert "<td>0.9</td><td>1.28</td><td>1 (50.000%)</td><td>50.00%</td>" in page
    assert re.findall('<svg[^>]*aria-label="(.*?)"', page) == ["Score distributions", "ROC curve", "Learning curve"]
    assert "leave out --since" in site.error("report", "--scores", scores, "--since", "2027-01-01")


def test_lessons_alone_give_no_error_rates(trained):
    trained.learn("spam", [made_up.sly_spam(1)], "--user", "ann", "--category", "seminars")
    page = report(trained).partition("<main")[2]
    assert all(it in page for it in ("No mail was recorded", "notes on seminar 1", "1 spam learned"))
    assert "%" not in page


def test_a_report_of_nothing_says_so(site):
    assert "No mail was recorded" in report(site, "--since", "2999-01-01")
