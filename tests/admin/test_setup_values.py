import tomllib

import pytest

from hamwise.admin.servers.dovecot import User
from hamwise.admin.servers.mta import place_among
from hamwise.admin.setup.settings_file import edited
from hamwise.admin.setup.site import pattern_of
from hamwise.mailboxes.discovery import find_maildirs

LISTS = [{"zone": "bl.example", "kind": "client"}, {"zone": "dbl.example", "kind": "domain"}]


@pytest.mark.parametrize(
    "text",
    [
        '# Mine\n[site]\ntraps = ["a@b.c"]\n[checks]\nblocklists = [{ zone = "bl.example", kind = "client" }]',
        '# Mine\nsite.traps = ["a@b.c"]\n[[checks.blocklists]]\nzone = "bl.example"\nkind = "client"\n',
        '# Mine\nsite = { traps = ["a@b.c"] }\nchecks.enabled = true\nstate = ""\nchecks.nameservers = []\n',
        '\ufeff[site] # Mine\r\ntraps = [\r\n  "a@b.c",\r\n]\r\n[site.protected_names]\r\n"李明" = []\r\n',
    ],
)
def test_the_settings_keep_their_comments_and_values_however_they_are_laid_out(text):
    new = edited(text, {("site", "domains"): ["example.org"], ("checks", "blocklists"): LISTS})
    before, after = (tomllib.loads(it.lstrip("\ufeff")) for it in (text, new))
    assert after["site"] == before["site"] | {"domains": ["example.org"]}
    assert after["checks"] == before.get("checks", {}) | {"blocklists": LISTS}
    assert "# Mine" in new
    assert (new[0], new.count("\r\n") in (0, new.count("\n"))) == (text[0], True)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("alice", "users/alice/Maildir"),
        ("alice@example.org", "vhosts/example.org/alice"),
        ("mail@example.org", "vmail/example.org/mail/mail"),
        ("alice@example.org", "vmail/alice@example.org/Maildir"),
        ("alice@example.org", "vmail1/example.org/a/l/i/alice-2020.01.02.03.04.05/Maildir"),
    ],
)
def test_the_pattern_made_from_one_maildir_names_its_owner_and_finds_the_others(tmp_path, name, path):
    other = (
        path.replace(name.partition("@")[0], "bob", 1) if "vmail/example" not in path else "vmail/example.org/bob/mail"
    )
    other = other.replace("example.org", "example.net").replace("a/l/i", "b/o/b")
    for it in path, other:
        (tmp_path / it).mkdir(parents=True)
    owners = find_maildirs(pattern_of(User(name, "", str(tmp_path / path))))
    assert (owners[str(tmp_path / path)], owners[str(tmp_path / other)].partition("@")[0]) == (name, "bob")


def test_hamwise_goes_behind_verifiers_and_ahead_of_what_may_change_mail():
    entries = ["inet:localhost:8891", "unix:opendmarc/sock", "unix:disclaimer/sock", "unix:spamass/sock"]
    assert place_among(entries, has_verifier=False) == 2
    assert place_among(entries, has_verifier=True) == 3
    assert place_among([], has_verifier=False) == 0
