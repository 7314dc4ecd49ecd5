"""What servers, backups and other filters do to a Maildir is no person's word, and what we missed still counts."""

import shutil

import msgspec
import pytest

from hamwise.learner import sampling, snapshot
from hamwise.mailboxes import maildir
from hamwise.storage.schema import folders
from testbed import made_up

pytestmark = pytest.mark.slow

MOVED_IN, RESCUED, FOUND, FILED = ("spam", "moved"), ("ham", "moved"), ("spam", "found"), ("spam", "filed")


def test_mail_that_stays_where_we_filed_it_is_a_hint_until_it_is_rescued(alice, scanned, days_pass, monkeypatch):
    file, deleted = alice.put(scanned["tagged"], ".Junk"), alice.put(scanned["spam 0"], ".Junk")
    alice.sync()
    deleted.unlink()
    days_pass(1)
    reads, read_file = [], maildir.read_file
    monkeypatch.setattr(maildir, "read_file", lambda name, folder: reads.append(name) or read_file(name, folder=folder))
    assert alice.sync() == []
    days_pass(1.1)
    assert alice.sync() == alice.sync() == [FILED]
    assert [name for name in reads if name != "dovecot-keywords"] == [file.name]
    alice.move(file, "")
    assert alice.sync() == [RESCUED]


@pytest.mark.parametrize("is_seen_first", [True, False])
def test_where_room_is_short_filed_mail_with_the_lowest_scores_is_taken(
    alice, scanned, days_pass, monkeypatch, is_seen_first
):
    monkeypatch.setattr(sampling, "SAMPLES_IN_A_CAP", 2000)
    for number in range(14):
        alice.put(scanned[f"spam {number}"], ".Junk")
    if is_seen_first:
        alice.sync()
    days_pass(3)
    assert alice.sync() == [FILED] * 10
    taken = [lesson.arrival_score for lesson in alice.lessons]
    scores = [float(scanned[f"spam {n}"].split(b"; score=")[1].split(b";")[0]) for n in range(14)]
    assert sorted(taken) == sorted(scores)[:10]


@pytest.mark.parametrize("bin_name", [".Kosz", ".Papperskorgen", ".&1zTJwNG1-", ".\\2eEXPUNGED", "EXPUNGED/Junk"])
def test_a_bin_in_any_language_rescues_nothing(alice, scanned, bin_name):
    files = [alice.put(scanned[name], ".Junk") for name in ("tagged", "missed")]
    alice.sync()
    for file in files:
        alice.move(file, bin_name)
    assert alice.sync() == [MOVED_IN]


def test_a_copy_is_no_rescue_even_when_junk_is_emptied_days_later(alice, scanned, days_pass):
    file = alice.put(scanned["missed"], ".Junk")
    alice.sync()
    shutil.copy2(file, alice.box.folder(".Team") / "cur" / "1.copy:2,S")
    alice.sync()
    days_pass(3)
    file.unlink()
    assert alice.sync() == [MOVED_IN]


def replace_whole(backup, path):
    shutil.rmtree(path)
    shutil.copytree(backup, path)


def put_back_what_is_missing(backup, path):
    for file in backup.glob("**/cur/*"):
        if not (path / file.relative_to(backup)).exists():
            shutil.copy2(file, path / file.relative_to(backup))


def mirror_in_place(backup, path):
    put_back_what_is_missing(backup, path)
    for file in path.glob("**/cur/*"):
        if not (backup / file.relative_to(path)).exists():
            file.unlink()


@pytest.mark.parametrize("restore", [replace_whole, put_back_what_is_missing, mirror_in_place])
def test_a_restore_overturns_nothing_and_later_moves_count(alice, scanned, restore):
    missed, tagged = alice.put(scanned["missed"], "", "S"), alice.put(scanned["tagged"], ".Junk", "S")
    good = alice.put(scanned["good"], "", "S")
    alice.sync()
    backup = shutil.copytree(alice.box.path, alice.site.folder / "backup")
    alice.move(missed, ".Junk"), alice.move(tagged, "")
    assert sorted(alice.sync()) == [RESCUED, MOVED_IN]
    before = alice.lessons
    restore(backup, alice.box.path)
    alice.sync()
    assert alice.lessons == before
    alice.move(good, ".Junk")
    assert alice.sync()[2:] == [MOVED_IN]


def test_a_migration_makes_no_correction_however_slowly_it_goes(alice):
    alice.keywords("", "$Junk")
    alice.keywords(".Junk", "$NotJunk")
    for seed in range(3):
        alice.put(made_up.spam(100 + seed), ".Junk", "Sa", days_old=1 + 9 * seed)
        alice.put(made_up.ham(100 + seed), "", "a", days_old=1 + 9 * seed)
        assert alice.sync() == [FOUND] * (seed + 1)


def test_in_a_mailbox_that_is_being_filled_even_signed_or_new_mail_is_only_found(alice, scanned):
    for number in range(6):
        alice.put(scanned[f"ham {number}"], ".Junk", days_old=9)
    alice.put(made_up.spam(100), ".Junk")
    assert alice.sync() == [FOUND] * 7


def test_many_old_messages_dragged_at_once_and_back_are_all_moved(alice):
    files = [alice.put(made_up.ham(100 + seed), days_old=9 + seed) for seed in range(20)]
    alice.sync()
    for folder, lesson in (".Junk", MOVED_IN), ("", RESCUED):
        files = [alice.move(file, folder) for file in files]
        assert alice.sync() == [lesson] * 20


def test_on_a_first_look_the_folder_outranks_the_keyword(alice):
    for folder, keyword, raw in (".Spam", "$NotJunk", made_up.spam(100)), (".Archive", "$Junk", made_up.ham(100)):
        alice.keywords(folder, keyword)
        alice.put(raw, folder, "Sa", days_old=9)
    assert sorted(alice.sync()) == [("ham", "kept"), FOUND]


@pytest.mark.parametrize("folder", ["", ".Archive"])
@pytest.mark.parametrize("is_rule_known", [True, False])
def test_mail_that_was_filed_and_rescued_while_we_were_stopped_is_learned(alice, scanned, folder, is_rule_known):
    if is_rule_known:
        alice.put(scanned["spam 0"], ".Junk")
        alice.sync()
    alice.put(scanned["spam 1"], ".Junk")
    alice.move(alice.put(scanned["tagged"], ".Junk"), folder)
    assert alice.sync() == [RESCUED]


def test_tagged_mail_in_the_inbox_is_no_rescue_once_the_rule_is_gone(alice, scanned):
    alice.put(scanned["spam 0"], ".Junk")
    alice.sync()
    alice.put(scanned["spam 1"], "", "S")
    alice.put(scanned["missed"], ".Junk")
    assert alice.sync() == [MOVED_IN]
    alice.put(scanned["spam 2"], "", "S")
    alice.move(alice.put(scanned["spam 3"]), ".Junk")
    assert alice.sync() == [MOVED_IN]


def test_a_rescue_from_among_the_oldest_of_a_large_junk_folder_is_learned(alice, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_LISTED", 3)
    oldest = alice.put(made_up.spam(100), ".Junk", days_old=50)
    alice.sync()
    for day in range(4):
        alice.put(made_up.spam(101 + day), ".Junk", days_old=1 + day)
        alice.sync()
    alice.move(oldest, "")
    assert alice.sync() == [FOUND] * 4 + [RESCUED]


def test_snapshots_of_the_first_release_teach_nothing_anew_and_moves_from_them_count(alice, scanned, days_pass):
    alice.keywords("", "Junk")
    alice.put(made_up.ham(100), "", "a")
    alice.put(scanned["tagged"], ".Junk")
    junked, old = alice.put(scanned["missed"], ".Junk"), alice.put(made_up.spam(100), days_old=9)
    before = alice.sync()
    store = alice.site.store()
    with store.ledger.database.writing() as connection:
        for row in connection.execute(folders.select()).all():
            *start, entries = msgspec.msgpack.decode(row.listing)[:4]
            entries = bytearray(entries)
            entries[::8] = bytes(flags & 31 | (flags & 96) >> 3 for flags in entries[::8])
            update = folders.update().filter_by(mailbox=row.mailbox, folder=row.folder)
            connection.execute(update.values(listing=msgspec.msgpack.encode([*start, entries]), version="old"))
    store.close()
    days_pass(3)
    alice.move(junked, ""), alice.move(old, ".Junk")
    assert sorted(before) == [FOUND, MOVED_IN]
    assert sorted(alice.sync()) == [RESCUED, FOUND, MOVED_IN]
