import shutil
import time

import pytest

from hamwise.learner.learner import Learner
from testbed import made_up
from testbed.site import Site


@pytest.fixture(scope="session")
def scanned(_trained_state, tmp_path_factory):
    """A spam that was missed, a good mail that was tagged, and a good mail that passed; then plain spam and ham."""
    site = Site(tmp_path_factory.mktemp("scanning"))
    shutil.copytree(_trained_state, site.state)
    mails = {"missed": made_up.sly_spam(1), "tagged": made_up.loud_newsletter(1), "good": made_up.ham(100)}
    mails["tagged again"] = mails["tagged"]
    with site.serve() as milter:
        assert [milter.verdict(raw) for raw in mails.values()] == ["ham", "spam", "ham", "spam"]
        mails |= {f"spam {n}": made_up.spam(200 + n) for n in range(14)}
        mails |= {f"ham {n}": made_up.ham(200 + n) for n in range(14)}
        return {name: milter.ask(raw).message() for name, raw in mails.items()}


class Alice:
    """Her Maildir, which the learner already knows."""

    def __init__(self, site):
        site.configure(f'learner.maildirs = ["{site.maildirs}"]')
        self.site, self.box = site, site.maildir("alice")
        self.put, self.move = self.box.put, self.box.move
        self.box.folder(".Junk")
        self.sync()

    def sync(self):
        """Her lessons after the learner has caught up."""
        store = self.site.trainer().store
        self.learner = Learner(store)
        self.learner.run_once()
        assert not self.learner.failures
        self.lessons = [it for it in store.ledger.after(0) if it.user]
        store.close()
        return [(it.label, it.cause) for it in self.lessons]

    def keywords(self, folder, *names):
        (self.box.folder(folder) / "dovecot-keywords").write_text("".join(f"{n} {it}\n" for n, it in enumerate(names)))


@pytest.fixture
def alice(trained):
    return Alice(trained)


@pytest.fixture
def days_pass(monkeypatch):
    def skip(days):
        later = time.time() + days * 86400
        monkeypatch.setattr(time, "time", lambda: later)

    return skip
