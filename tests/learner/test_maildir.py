"""The learner on real Maildirs, with mail that the real milter signed."""

import bz2
import gzip
import lzma
import os
import random
import shutil
import subprocess
import time

import pytest
import zstandard

from hamwise.learner import snapshot
from hamwise.mailboxes import folder_names, maildir
from hamwise.mailboxes.discovery import find_maildirs
from hamwise.mailboxes.roles import role_of
from hamwise.settings import LearnerSettings
from hamwise.storage.heartbeats import Quality
from hamwise.training import retention
from hamwise.training.quality import quality_problems
from testbed import made_up
from testbed.servers import free_port, wait_until
from testbed.site import fetch

DAY = 86400


def test_a_move_into_junk_is_spam_once(alice, scanned):
    file = alice.put(scanned["missed"])
    assert alice.sync() == []
    file = alice.move(file, ".Junk", None)
    assert alice.sync() == [("spam", "moved")]
    first = alice.lessons
    alice.move(file, ".Junk", "SF")
    alice.sync()
    assert alice.lessons == first
    assert first[0].score_before < first[0].score_after


def test_keywords_teach_by_each_folders_own_letters(alice, scanned):
    alice.keywords("", "Work", "$Junk", "$NotJunk")
    alice.keywords(".Junk", "$NotJunk")
    missed, tagged = alice.put(scanned["missed"], flags="a"), alice.put(scanned["tagged"], ".Junk")
    alice.put(scanned["good"], flags="bc")
    assert alice.sync() == []
    alice.move(missed, "", "ab")
    assert alice.sync() == [("spam", "marked")]
    alice.move(tagged, ".Junk", "a")
    assert alice.sync() == [("spam", "marked"), ("ham", "marked")]


@pytest.mark.parametrize("folder", ["", ".Archive", ".Projects.New"])
def test_our_own_verdict_teaches_nothing_until_the_mail_is_rescued(alice, scanned, folder):
    file = alice.put(scanned["tagged"], ".Junk")
    assert alice.sync() == []
    file = alice.move(file, ".Junk", "S")
    assert alice.sync() == []
    alice.move(file, folder)
    assert alice.sync() == [("ham", "moved")]
    assert [row["why"] for row in alice.site.json("history", "--user", "alice")] == [
        "filed in Junk on our own verdict",
        "moved",
    ]


def test_a_header_that_we_did_not_sign_for_this_mail_is_ignored(alice, scanned):
    header = next(line for line in scanned["tagged"].splitlines(True) if line.startswith(b"X-Hamwise"))
    alice.put(header + made_up.spam(100), ".Junk")
    alice.put(scanned["missed"].replace(b"verdict=ham", b"verdict=spam"), ".Junk")
    assert alice.sync() == [("spam", "moved")] * 2


def test_deleting_teaches_nothing_and_undoes_nothing(alice, scanned):
    junked, tagged = alice.put(scanned["missed"], ".Junk"), alice.put(scanned["tagged"], ".Junk")
    good, other = alice.put(scanned["good"], days_old=9), alice.put(made_up.ham(101), days_old=9)
    assert alice.sync() == [("spam", "moved")]
    alice.move(tagged, ".Trash")
    alice.move(good, ".Trash")
    alice.move(other, "", "ST")
    junked.unlink()
    assert alice.sync() == [("spam", "moved")]


def test_tagged_mail_that_was_never_filed_teaches_nothing_until_it_is_junked(alice, scanned):
    file = alice.put(scanned["tagged"], days_old=9)
    for folder in "", ".Archive":
        assert alice.sync() == []
        file = alice.move(file, folder, "S")
    assert alice.sync() == []
    alice.move(file, ".Junk")
    assert alice.sync() == [("spam", "moved")]


def test_a_second_delivery_of_junked_mail_is_no_rescue(alice, scanned):
    alice.put(scanned["tagged"], ".Junk")
    alice.sync()
    alice.put(scanned["tagged again"])
    assert alice.sync() == []


def test_a_second_delivery_of_unsigned_mail_is_no_rescue_either(alice):
    alice.put(b"Received: by mx.example.org id 1\n" + made_up.spam(100), ".Junk")
    alice.sync()
    alice.put(b"Received: by mx.example.org id 2\n" + made_up.spam(100))
    assert alice.sync() == [("spam", "moved")]


def test_mail_rescued_before_we_looked_counts_where_a_rule_would_have_filed_it(alice, scanned):
    alice.box.folder(".Archive")
    alice.put(scanned["tagged"], ".Junk")
    alice.sync()
    alice.put(scanned["tagged again"], ".Archive", "S")
    assert alice.sync() == [("ham", "moved")]


def test_renaming_junk_is_no_rescue(alice, scanned):
    alice.put(scanned["missed"], ".Junk")
    alice.put(scanned["tagged"], ".Junk")
    alice.sync()
    (alice.box.path / ".Junk").rename(alice.box.path / ".Last year")
    assert alice.sync() == [("spam", "moved")]


def test_a_folder_that_the_admin_names_as_junk_is_read_afresh(alice, scanned, monkeypatch):
    monkeypatch.setattr(maildir, "SETTLING_SECONDS", 0)
    alice.put(scanned["missed"], ".Rubbish", "S", days_old=9)
    assert alice.sync() == [("ham", "kept")]
    alice.site.configure(f'[learner]\nmaildirs = ["{alice.site.maildirs}"]\njunk_folders = ["Rubbish"]')
    assert alice.sync() == [("spam", "found")]


def test_what_another_filter_filed_condemns_no_sender_but_a_move_of_it_does(alice):
    alice.put(made_up.spam(100), ".Spam", days_old=90)
    alice.put(b"X-Spam: Yes\n" + made_up.spam(101), ".Junk")
    file = alice.put(b"X-Spam: Yes\n" + made_up.spam(102))
    assert alice.sync() == [("spam", "found")] * 2
    alice.move(file, ".Junk")
    assert alice.sync()[2] == ("spam", "moved")


def test_a_clients_own_mark_on_mail_that_nobody_doubted_is_only_a_hint(alice, scanned):
    alice.keywords("", "$NotJunk")
    alice.put(scanned["good"], flags="a")
    alice.put(made_up.ham(101), flags="a")
    assert alice.sync() == [("ham", "kept")] * 2


def test_the_grace_period_runs_from_the_reading(alice, scanned, monkeypatch):
    file = alice.put(scanned["missed"], days_old=9)
    alice.sync()
    alice.move(file, "", "S")
    assert alice.sync() == alice.sync() == []
    later = time.time() + 3 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    assert alice.sync() == [("ham", "kept")]


def test_behind_a_gateway_a_junked_forgery_spares_the_real_sender(trained):
    def via(address, raw):
        return b"Received: from a (unknown [%s]) by gateway.example.org\n" % address + raw

    with trained.serve() as milter:
        forged = milter.ask(via(b"203.0.113.9", made_up.sly_spam(1)), client="10.0.0.5").message()
        trained.learn("spam", [forged], "--user", "alice")
        wait_until(lambda: milter.verdict(via(b"203.0.113.9", made_up.sly_spam(2)), client="10.0.0.5") == "spam")
        real = made_up.ham(100).replace(b"From: ", b"From: <events@seminars.example.com>\nX-Was: ")
        assert milter.verdict(via(b"198.51.100.7", real), client="10.0.0.5") == "ham"


def test_mail_is_ham_once_answered_or_read_and_kept(alice, scanned, monkeypatch):
    alice.put(made_up.ham(101), days_old=9)
    read = alice.put(scanned["missed"], flags="S")
    assert alice.sync() == []
    alice.put(scanned["good"], flags="RS")
    assert alice.sync() == [("ham", "answered")]
    later = time.time() + 3 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    assert alice.sync() == [("ham", "answered"), ("ham", "kept")]
    alice.move(read, ".Junk")
    assert alice.sync() == [("ham", "answered"), ("spam", "moved")]


@pytest.mark.parametrize("copy", [os.link, shutil.copyfile])
@pytest.mark.parametrize(
    ("name", "source", "target", "label"), [("missed", "", ".Junk", "spam"), ("tagged", ".Junk", "", "ham")]
)
@pytest.mark.parametrize("is_seen_first", [True, False])
def test_copy_and_delete_is_a_move_and_nothing_flaps(alice, scanned, copy, name, source, target, label, is_seen_first):
    original = alice.put(scanned[name], source)
    if is_seen_first:
        alice.sync()
    copy(original, alice.box.folder(target) / "cur" / f"{int(time.time())}.copy:2,")
    while_both_exist = [("spam", "moved")] if label == "spam" else []
    for flags in "S", "RS":
        assert alice.sync() == while_both_exist
        original = alice.move(original, source, flags)
    alice.move(original, source, "ST")
    assert alice.sync() == [(label, "moved")]
    first = alice.lessons
    alice.sync()
    assert alice.lessons == first


def test_back_and_forth_equals_one_lesson_with_the_last_label(alice, scanned):
    probes, file = [made_up.sly_spam(2), made_up.ham(101)], alice.put(scanned["missed"], ".Junk")
    alice.sync()
    once = alice.site.scores(probes)
    for folder, label in [("", "ham"), (".Junk", "spam")] * 2:
        file = alice.move(file, folder)
        assert alice.sync() == [(label, "moved")]
    assert alice.site.scores(probes) == once


@pytest.mark.slow
def test_a_learner_killed_mid_batch_learns_each_move_once(alice):
    rng = random.Random(1)
    for seed in range(100, 1300):
        alice.put(made_up.spam(seed), ".Junk")
    for _ in range(4):
        process = subprocess.Popen(alice.site.command("watch", "--once"), stdout=subprocess.DEVNULL)
        time.sleep(rng.uniform(0.4, 1))
        process.kill()
        process.wait()
    assert alice.sync() == [("spam", "moved")] * 1200
    assert alice.site.store().models.summary().position == 80 + 1200


@pytest.mark.parametrize(
    ("path", "role", "category"),
    [
        *((name, "junk", "") for name in ("Spam", "Junk E-mail", "Bulk Mail", "Own/Name")),
        *((name, "junk", "") for name in ("垃圾邮件", "垃圾郵件", "INBOX/Junk", "[Gmail]/Spam")),
        *((name, "ignored", "") for name in ("Sent", "INBOX/Drafts", "Deleted Items", "已删除")),
        *((name, "ignored", "") for name in ("已刪除的郵件", "Old Spam", "Junk 2026", "垃圾箱", "送信済みアイテム")),
        ("下書き", "ignored", ""),
        *((name, "ignored", "") for name in ("Trash/Junk", "Work/Spam", "Junk/Not spam")),
        *((name, "kept", "") for name in ("INBOX", "Archive/2026", "Junkers", "Own")),
        ("Junk/Fraud", "junk", "fraud"),
        ("INBOX/Spam/Fake Bills/Old", "junk", "fake-bills"),
    ],
)  # fmt: skip
def test_roles_are_found_by_name(path, role, category):
    assert role_of(path.split("/"), LearnerSettings(junk_folders=["Own/Name"])) == (role, category)


def test_every_listed_name_is_recognised_as_it_is_written():
    lists = {"junk": [folder_names.JUNK], "ignored": [folder_names.BINS, folder_names.OUTGOING]}
    names = [(name, role) for role, texts in lists.items() for text in texts for name in text.split(", ")]
    assert [name for name, role in names if role_of([name], LearnerSettings())[0] != role] == []


def test_both_layouts_and_encoded_names_are_read(alice):
    folders = [
        ".&V4NXPpCuTvY-",
        ".INBOX.Junk",
        "Spam",
        "Junk/Fraud",
        ".Junk.Gambling",
        ".Sent",
        ".Drafts",
        ".&XfJSIJZk-",
    ]
    for seed, folder in enumerate(folders):
        alice.put(made_up.spam(100 + seed), folder, "RS", days_old=9)
    assert alice.sync() == [("spam", "found")] * 5
    assert sorted(it.category for it in alice.lessons) == ["", "", "", "fraud", "gambling"]


def test_filing_tagged_spam_under_a_category_teaches_the_category(alice, scanned):
    file = alice.put(scanned["tagged"], ".Junk")
    alice.sync()
    for category in "Fraud", "Ads":
        file = alice.move(file, f".Junk.{category}")
        alice.sync()
        assert alice.site.status()["categories"] == {category.lower(): 1}


def test_compressed_mail_is_read_and_what_cannot_be_is_named(alice, capfd):
    for seed, compress in enumerate([gzip.compress, bz2.compress, lzma.compress, zstandard.compress]):
        alice.put(compress(made_up.spam(100 + seed)), ".Junk")
    broken = alice.put(gzip.compress(made_up.spam(105))[:40], ".Junk")
    assert alice.sync() == [("spam", "moved")] * 4
    assert f"{broken.name} can't be read" in capfd.readouterr().err
    assert [broken.name in row["subject"] for row in alice.site.json("history") if row["what"] == "skipped"] == [True]


def test_a_file_renamed_during_the_scan_is_learned_at_the_next(alice, scanned, monkeypatch):
    file, list_items = alice.put(scanned["missed"], ".Junk"), maildir.Maildir.items

    def list_and_rename(self, folder):
        items = list_items(self, folder)
        if items and file.exists():
            alice.move(file, ".Junk", "S")
        return items

    monkeypatch.setattr(maildir.Maildir, "items", list_and_rename)
    assert alice.sync() == []
    assert alice.sync() == [("spam", "moved")]


@pytest.mark.system
def test_planted_links_fifos_and_huge_files_are_never_followed(alice, trained):
    secret = trained.maildir("outside").put(made_up.spam(100))
    elsewhere = (trained.folder / "mail/outside").rename(trained.folder / "outside") / "Maildir"
    junk = alice.box.folder(".Junk")
    (junk / "cur/1.link:2,").symlink_to(elsewhere / "new" / secret.name)
    (alice.box.path / ".Spam").symlink_to(elsewhere)
    (alice.box.path / ".Junk.X").mkdir()
    (alice.box.path / ".Junk.X/new").symlink_to(elsewhere / "new")
    os.mkfifo(junk / "cur/2.fifo:2,")
    os.mkfifo(junk / "dovecot-keywords")
    os.truncate(alice.put(made_up.spam(101), ".Junk"), 50 << 30)
    alice.put(gzip.compress(made_up.spam(102) + bytes(70 << 20), 1), ".Junk")
    alice.put(made_up.spam(103), ".Junk")
    assert alice.sync() == [("spam", "moved")]
    thief = trained.folder / "mail/thief/Maildir"
    thief.parent.mkdir()
    thief.symlink_to(elsewhere)
    os.lchown(thief, 12345, 12345)
    assert "someone else's folder" in trained.attempt("watch", "--once").stderr
    assert trained.json("history", "--user", "thief") == []


def test_forgotten_mail_is_not_learned_again_unless_it_is_moved_again(alice, scanned):
    junked, kept = alice.put(scanned["missed"], ".Junk"), alice.put(scanned["good"], flags="S", days_old=9)
    assert len(alice.sync()) == 2
    alice.site.run("forget", "--user", "alice")
    junked = alice.move(junked, ".Junk", "SF")
    alice.move(kept, ".Archive", "RS")
    assert alice.sync() == []
    (alice.box.path / ".Junk").rename(alice.box.path / ".Spam")
    assert alice.sync() == []
    junked = alice.move(alice.box.path / ".Spam/cur" / junked.name, ".Trash")
    alice.sync()
    alice.move(junked, ".Spam")
    assert alice.sync() == [("spam", "moved")]


def test_old_mail_in_a_large_folder_is_no_news_but_its_rescue_among_deletions_is(alice, scanned, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_LISTED", 3)
    old = alice.put(scanned["tagged"], ".Junk", days_old=50)
    files = [alice.put(made_up.ham(100 + day), days_old=day) for day in range(12)]
    alice.sync()
    for file in files[:2]:
        file.unlink()
    assert alice.sync() == [("spam", "filed")]
    for file in files[5:]:
        file.unlink()
    alice.move(old, "")
    assert alice.sync() == [("ham", "moved")]


def test_unchanged_mail_is_not_read_again(alice, scanned, monkeypatch):
    alice.put(scanned["tagged"], ".Junk")
    alice.put(scanned["good"], flags="S", days_old=9)
    alice.sync()
    new, reads, read_file = alice.put(scanned["missed"]), [], maildir.read_file
    monkeypatch.setattr(maildir, "read_file", lambda name, folder: reads.append(name) or read_file(name, folder=folder))
    alice.sync()
    assert [name for name in reads if name != "dovecot-keywords"] == [new.name]


def tree(path):
    return {file: (file.stat().st_mtime_ns, file.stat().st_ctime_ns) for file in path.rglob("*")}


def test_the_first_run_is_recent_and_balanced_and_a_dry_run_foretells_it(site):
    box = site.maildir("alice")
    for seed in range(200):
        box.put(made_up.mail("Notes", f"Day {seed}"), flags="S", days_old=3 + seed)
    for seed in range(30):
        box.put(made_up.spam(seed), ".Junk")
    box.put(made_up.ham(0))
    box.put(made_up.ham(1), ".Sent", "S", days_old=9)
    before = tree(box.path)
    assert [
        line.split("\t")[1:] for line in site.run("watch", "--dry-run", "--maildir", site.maildirs).splitlines()
    ] == [
        ["INBOX", "140", "beyond this user's sample"],
        ["INBOX", "60", "ham: kept"],
        ["INBOX", "1", "unread"],
        ["Junk", "30", "spam: found"],
        ["Sent", "-", "never learned from"],
    ]
    assert not site.state.exists()
    for _ in range(2):
        site.run("watch", "--once", "--maildir", site.maildirs)
        assert {row["subject"] for row in site.json("history") if row["what"] == "ham"} == {
            f"Day {n}" for n in range(60)
        }
    assert site.status()["spam"] == 30
    assert tree(box.path) == before


def test_kept_ham_is_sampled_and_the_caps_hold(alice):
    alice.site.configure(f'learner.maildirs = ["{alice.site.maildirs}"]\nmodel.max_ham = 60\nmodel.max_spam = 50')
    for seed in range(100, 160):
        alice.put(made_up.ham(seed), flags="S", days_old=9)
        alice.put(made_up.spam(seed), ".Junk")
    assert alice.sync().count(("ham", "kept")) == 20
    status = alice.site.status()
    assert (status["spam"], status["ham"], alice.site.trainer().is_exact()) == (47, 60, True)


def test_a_correction_follows_its_user_through_tags_and_aliases_but_no_forger(trained):
    (trained.folder / "aliases").write_text(
        "# Team\npostmaster: root\nroot:\n  alice\nsales@example.org bob@example.org\n"
    )
    trained.configure(f'users.aliases = ["{trained.folder}/aliases"]')
    alice, bob = trained.maildir("alice"), trained.maildir("bob@example.org")
    origin = {"client": "198.51.100.7", "sender": "bounce@club.example.com"}
    with trained.serve() as milter, trained.watch("--maildir", trained.maildirs):
        issue = milter.ask(made_up.loud_newsletter(1), **origin).message()
        tagged = alice.put(issue, ".Junk")
        bob.move(bob.put(milter.ask(made_up.sly_spam(1)).message()), ".Junk")
        wait_until(lambda: len(trained.json("history", "--user", "alice")) == 1)
        alice.move(tagged, "")
        wait_until(lambda: milter.verdict(made_up.loud_newsletter(2), **origin) == "ham")
        for address in "alice+news@example.org", "Postmaster@example.org":
            assert milter.verdict(made_up.loud_newsletter(2), address, **origin) == "ham"
        assert milter.verdict(made_up.loud_newsletter(2), "bob@example.org", **origin) != "ham"
        assert milter.verdict(made_up.loud_newsletter(2), **origin | {"client": "203.0.113.7"}) != "ham"
        assert milter.verdict(made_up.loud_newsletter(2), **origin | {"sender": "a@example.net"}) != "ham"
        assert milter.verdict(made_up.sly_spam(2), "sales+x@example.org") == "spam"
        assert milter.verdict(made_up.sly_spam(2), "bob@example.net") != "spam"


@pytest.mark.parametrize(("post", "follows"), [("", True), ("List-Post: <mailto:talk@example.net>\n", False)])
def test_junking_one_issue_covers_a_list_unless_anyone_can_post_to_it(trained, post, follows):
    headers = f"List-Id: Talk <talk.example.net>\n{post}".encode()
    trained.learn("spam", [headers + made_up.sly_spam(1)], "--user", "alice")
    assert (trained.classify([headers + made_up.ham(100)], "--user", "alice")[0]["verdict"] == "spam") == follows


@pytest.mark.slow
def test_the_daemon_finds_new_users_and_folders_rebuilds_and_reloads(trained, scanned):
    with trained.watch("--maildir", trained.maildirs) as learner:
        carol = trained.maildir("carol")
        file = carol.put(scanned["missed"], ".Spam")
        wait_until(lambda: "learned spam (moved) for carol" in learner.log())
        carol.move(file, ".Brand.New")
        wait_until(lambda: "learned ham (moved) for carol" in learner.log())
        wait_until(trained.trainer().is_exact)
        for settings in "nonsense = 1", 'learner.junk_folders = ["Rubbish"]':
            trained.configure(settings)
            learner.reload()
        carol.put(made_up.spam(100), ".Rubbish")
        wait_until(lambda: learner.log().count("learned spam") == 2)
        assert learner.stop() == 0
    assert "keeping the old settings" in learner.log()


@pytest.mark.system
def test_running_out_of_watches_falls_back_to_rescans_and_says_so(trained, scanned):
    trained.configure("learner.rescan_seconds = 0.3")
    box = trained.maildir("alice")
    box.folder(".Junk")
    # The limit is the new user namespace's own.
    limited = [
        "unshare",
        "--map-root-user",
        "sh",
        "-c",
        'echo 1 > /proc/sys/user/max_inotify_watches && exec "$@"',
        "-",
    ]
    with trained.watch("--maildir", trained.maildirs, prefix=limited) as learner:
        wait_until(lambda: "out of inotify watches" in learner.log())
        box.put(scanned["missed"], ".Junk")
        wait_until(lambda: "learned spam" in learner.log())
        assert "inotify" in wait_until(lambda: trained.status()["problems"])[0]


@pytest.mark.parametrize(
    ("pattern", "path", "user"),
    [
        ("*/Maildir", "alice/Maildir", "alice"),
        ("*/*/Maildir", "example.org/alice/Maildir", "alice@example.org"),
        ("*/*", "example.org/alice", "alice@example.org"),
        ("*/*", "alice/Maildir", "alice"),
        ("*", "alice@example.org", "alice@example.org"),
        ("alice/Maildir", "alice/Maildir", "alice"),
        ("*/*/Maildir", "example.org/mail/Maildir", "mail@example.org"),
        ("*/*/*/*/*/Maildir", "example.org/a/n/n/ann-lee-2024.01.02.03.04.05/Maildir", "ann-lee@example.org"),
        ("{domain}/?/{user}_*/Maildir", "example.org/a/ann_lee_17/Maildir", "ann_lee@example.org"),
        ("{user}/{domain}", "ann.lee/example.org", "ann.lee@example.org"),
    ],
)
def test_the_wildcards_name_the_user(tmp_path, pattern, path, user):
    (tmp_path / path).mkdir(parents=True)
    assert find_maildirs(f"{tmp_path}/{pattern}") == {str(tmp_path / path): user}


@pytest.mark.slow
def test_a_clock_that_jumps_ahead_and_back_loses_nothing(alice, scanned, days_pass, monkeypatch):
    monkeypatch.setattr(retention, "ALWAYS_KEPT", 1)
    tagged = alice.put(scanned["tagged"], ".Junk")
    alice.put(scanned["missed"], ".Junk")
    alice.sync()
    before = alice.site.json("history")
    days_pass(800)
    alice.sync()
    after = alice.site.json("history")
    assert all(row in after for row in before)
    monkeypatch.undo()
    alice.move(tagged, "")
    assert alice.sync() == [("spam", "moved"), ("ham", "moved")]


@pytest.mark.slow
def test_status_doctor_and_the_metrics_say_when_users_correct_too_much(alice, scanned):
    port = free_port()
    files = [alice.put(scanned[f"spam {number}"], ".Junk") for number in range(8)]
    alice.sync()
    assert alice.site.status()["quality"] == {"junk": 8, "missed": 0, "rescued": 0}
    for file in files[:6]:
        alice.move(file, "")
    alice.sync()
    assert "users rescued 6 of the 8 messages in Junk" in alice.site.status()["problems"][0]
    assert "raise actions.spam" in alice.site.attempt("doctor").stdout
    alice.site.configure(f'learner.maildirs = ["{alice.site.maildirs}"]\nmilter.metrics = "{port}"')
    with alice.site.serve(), alice.site.watch():
        wait_until(lambda: "hamwise_learner_doing_badly 1.0" in fetch(port, "/metrics")[1])
        assert "hamwise_suspect_users 0.0" in fetch(port, "/metrics")[1]


def test_a_site_whose_users_move_much_of_its_spam_by_hand_is_told_so():
    assert not quality_problems(Quality(junk=1000, missed=100))
    assert "had to move 400 of the 1000" in quality_problems(Quality(junk=1000, missed=400))[0]


@pytest.mark.parametrize(
    ("headers", "junked", "other"),
    [
        (
            "List-Post: <mailto:talk@example.net>\n",
            "Pest via Talk <talk@example.net>",
            "Ann via Talk <talk@example.net>",
        ),
        ("List-Id: <talk.example.net>\n", "Pest via Talk <talk@example.net>", "Ann via Talk <talk@example.net>"),
        ("", "MAILER-DAEMON@example.net", "MAILER-DAEMON@example.net"),
    ],
)
def test_junking_one_post_or_bounce_does_not_condemn_all_from_its_shared_address(trained, headers, junked, other):
    first, second = (made_up.mail(text, "Hi", junked, headers) for text in ("Buy now.", "Buy again."))
    trained.learn("spam", [first], "--user", "alice")
    results = trained.classify([first, made_up.mail("My notes.", "Notes", other, headers), second], "--user", "alice")
    assert [bool(it["reason"]) for it in results] == [True, False, junked != other]
