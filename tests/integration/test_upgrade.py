"""What release 0.1.0 stored opens whole. That release is installed from the repository's history, and builds it."""

import site as python_site
import sys
import time

import pytest

from testbed import made_up
from testbed.servers import wait_until
from testbed.servers.base import REPOSITORY, run
from testbed.site import ReleasedSite, header_of

RELEASE = "04ce7b9"
ORIGIN = {"client": "198.51.100.7"}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Its `hamwise` command."""
    folder = tmp_path_factory.mktemp("released")
    run("git", "-c", "safe.directory=*", "-C", REPOSITORY, "archive", "--prefix=source/", "-o", folder / "tar", RELEASE)
    run("tar", "-C", folder, "-xf", folder / "tar")
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    (next(folder.glob("venv/lib/*/site-packages")) / "borrowed.pth").write_text(python_site.getsitepackages()[0])
    options = "--quiet", "--no-deps", "--no-build-isolation", "--ignore-installed"
    run(folder / "venv/bin/python", "-m", "pip", "install", *options, folder / "source")
    return ["env", "-u", "PYTHONPATH", "-C", "/", str(folder / "venv/bin/hamwise")]


def holdings(site):
    lessons = [{**row, "score_before": 0, "score_after": 0} for row in site.json("history")]
    return lessons, site.run("lists", "show"), site.json("categories")


def verdicts(milter):
    return [
        milter.verdict(made_up.spam(100)),
        milter.verdict(made_up.ham(100)),
        milter.verdict(made_up.sly_spam(2), **ORIGIN),  # by Alice's correction
        milter.verdict(made_up.ham(100), client="203.0.113.66"),  # by the block list
    ]


def test_everything_that_the_released_version_stored_survives_and_mail_is_scored_throughout(released, new_site):
    site = new_site()
    old = ReleasedSite(site.folder, site.database, released)
    for each in site, old:
        each.configure(f'learner.maildirs = ["{site.maildirs}"]')
    assert old.attempt("--version").returncode != 0
    box = old.maildir("alice@example.org")
    for seed in range(40):
        box.put(made_up.spam(seed), ".Junk" if seed % 4 else ".Junk.Fraud", days_old=9)
        box.put(made_up.ham(seed), flags="S", days_old=9)
    box.put(b"From: alice@example.org\nTo: bob@shop.example\n\nHello.\n", ".Sent", "S", days_old=9)
    old.run("watch", "--once")
    old.run("lists", "add", "block", "203.0.113.66")
    old.run("lists", "add", "allow", "example.net", "--client", "192.0.2.128/25", "--user", "alice")
    with old.serve() as milter:
        box.put(milter.ask(made_up.sly_spam(1), **ORIGIN).message(), ".Junk")
        tagged, unseen = (milter.ask(raw, **ORIGIN) for raw in (made_up.loud_newsletter(1), made_up.spam(101)))
        assert header_of(tagged)["verdict"] == header_of(unseen)["verdict"] == "spam"
    filed = box.put(tagged.message(), ".Junk")
    old.run("watch", "--once")
    old.run("backup", site.folder / "backup")
    before, expected = holdings(old), ["spam", "ham", "spam", "spam"]

    assert holdings(site) == before
    site.run("backup", site.folder / "before-upgrade")
    site.run("watch", "--dry-run")
    with site.serve() as milter:
        assert verdicts(milter) == expected
        with site.watch() as learner:
            deadline = time.monotonic() + 20
            while not site.trainer().is_exact():
                assert verdicts(milter) == expected
                assert time.monotonic() < deadline
            time.sleep(1)  # within which the milter takes up the rebuilt model
            assert verdicts(milter) == expected
            assert holdings(site) == before
            assert "learned" not in learner.log()
            wait_until(lambda: site.store().models.summary().last_correspondent)

            box.put(unseen.message(), ".Junk")
            wait_until(lambda: sum(row["what"] == "skipped" for row in site.json("history")) == 2)
            box.move(filed, "")
            wait_until(lambda: "learned ham (moved)" in learner.log())
            assert learner.log().count("learned") == 1
    assert "verdict=error" not in milter.log()
    assert "newer Hamwise" in old.error("rebuild")

    if not site.database:
        (site.state / "model.db").unlink()
        site.run("rebuild")
        assert site.run("lists", "show") == before[1]
    restored = new_site()
    restored.run("restore", site.folder / "backup")
    assert holdings(restored) == before
    with restored.serve() as milter:
        assert verdicts(milter) == expected
