"""One identity for each user, in the milter, the learner and the commands."""

import pytest

from hamwise.settings import UserSettings
from hamwise.users import Users
from testbed import made_up

MAP = (
    'team: ann, bob@example.net, "|/bin/log", /var/log/team  # all\nann: \\ann,\n# left\n\n  team\ninfo: root\n'
    "@old.example @example.org\n@catch.example carl@example.org\nsales@customer.example bob\n"
)
MAILBOXES = dict.fromkeys(["ann", "bob", "bob@customer.example", "info@customer.example", "a-b@catch.example"], True)


@pytest.mark.parametrize(
    ("address", "users"),
    [
        ("<Team+x@example.org>", ["ann", "bob@example.net"]),
        ("dora@old.example", ["dora@example.org"]),
        ("anyone@catch.example", ["carl@example.org"]),
        ("sales@customer.example", ["bob"]),
        ("info@example.org", ["root"]),
        ("info@customer.example", ["info@customer.example"]),
        ("info+news@Customer.example.", ["info@customer.example"]),
    ],
)
def test_mail_reaches_the_user_to_whom_postfix_delivers(tmp_path, address, users):
    (tmp_path / "map").write_text(MAP)
    assert Users(UserSettings(aliases=[str(tmp_path / "map")])).behind(address, MAILBOXES) == users


def test_a_delimiter_in_a_mailboxs_name_does_not_merge_two_people():
    roster = {"mary@example.org": True, "mary-jane@example.org": True}
    users = Users(UserSettings(delimiters="-"))
    assert users.behind("mary-jane@example.org", roster) == ["mary-jane@example.org"]
    assert users.behind("mary-news@example.org", roster) == ["mary@example.org"]


@pytest.mark.slow
def test_a_short_name_means_its_one_mailbox_and_two_people_are_never_merged(trained):
    for number, user in enumerate(["alice@example.org", "info", "bob@a.example", "bob@b.example"]):
        trained.maildir(user).put(made_up.sly_spam(number), ".Junk")
    trained.maildir("info@customer.example")
    trained.run("watch", "--once", "--maildir", trained.maildirs)

    def is_corrected(user):
        return bool(trained.classify([made_up.sly_spam(9)], "--user", user)[0]["reason"])

    assert [is_corrected(it) for it in ("alice", "info@example.org", "info@customer.example")] == [True, True, False]
    assert trained.run("forget", "--user", "info@customer.example") == "0 forgotten\n"
    assert "bob@a.example or bob@b.example" in trained.error("forget", "--user", "bob")
    assert trained.run("forget", "--user", "alice") == "1 forgotten\n"
    assert [row["user"] for row in trained.json("history", "--user", "info")] == ["info"]
