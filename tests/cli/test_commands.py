import gzip
import os
import pty
import subprocess
import sys
from datetime import date, timedelta

import pytest
from sklearn.metrics import roc_auc_score

import hamwise
from hamwise.message.context import ParseContext
from hamwise.message.excerpt import Excerpt
from hamwise.message.parse import read_saved
from hamwise.policy.lists import Lists
from hamwise.scan import Scanner
from hamwise.training.lessons import lesson_from
from hamwise.training.replay import Replay, prepare
from testbed import made_up
from testbed.lessons import lesson, read

pytestmark = pytest.mark.slow

SPAM, HAM = made_up.spam(100), made_up.ham(100)


def index_of(site, count):
    labels = ["spam", "ham"] * count
    folder = site.files(getattr(made_up, label)(seed) for seed, label in enumerate(labels))
    lines = (f"{label} {folder.name}/{number:05}.eml\r\n" for number, label in enumerate(labels))
    (site.folder / "index").write_text("\ufeff" + "".join(lines))
    return site.folder / "index"


def test_with_nothing_learned_it_is_untrained_and_creates_nothing(site):
    assert site.run("classify", "-", input=SPAM.decode()) == "-\tuntrained\t0.5000\t0.0000\t-\n"
    status = site.status()
    assert (status["spam"], status["ham"], status["tokens"], status["health"]) == (0, 0, 0, "untrained")
    assert "no spam and no ham" in status["problems"][0]
    assert site.run("history") == site.run("categories") == ""
    assert not site.state.exists()


def test_much_spam_and_hardly_any_ham_tags_nothing_unfamiliar(site):
    site.learn("spam", map(made_up.spam, range(50)))
    site.learn("ham", [made_up.mail("Zxq vwk", "Jjy")])
    assert "spam" not in {it["verdict"] for it in site.classify(map(made_up.ham, range(100)))}


def test_a_path_may_be_a_file_a_maildir_an_mbox_or_standard_input(site):
    mails = [made_up.mail(f"Note {n}\n\nFrom here on at 10:30\nit is text.\n\nFrom the top") for n in range(3)]
    box = site.maildir("alice")
    box.put(mails[0], flags="S")
    box.put(mails[1])
    box.put(SPAM, ".Junk")
    (box.path / "dovecot-uidlist").write_text("3 V1 N2\n")
    assert site.run("learn", "ham", box.path) == "2 learned, 0 relabelled, 0 already known, 1 skipped\n"
    mbox = b"".join(
        b"From a@b Mon Feb  1 10:00:00 2027\n" + it.replace(b"\nFrom the", b"\n>From the") + b"\n" for it in mails
    )
    (site.folder / "mbox").write_bytes(mbox.replace(b"\n", b"\r\n"))
    (site.folder / "mbox.gz").write_bytes(gzip.compress(mbox))
    assert site.run("learn", "ham", site.folder / "mbox").startswith("1 learned, 0 relabelled, 2 already")
    assert site.run("learn", "ham", site.folder / "mbox.gz").startswith("0 learned, 0 relabelled, 3 already")
    assert site.run("learn", "spam", "-", input=mbox.decode()).startswith("0 learned, 3 relabelled")
    assert [it["source"][-6:] for it in site.json("classify", site.folder / "mbox")] == ["mbox:1", "mbox:2", "mbox:3"]


def test_options_may_stand_anywhere(site):
    site.run("learn", "spam", "--user", "ann", site.files([SPAM]), "--category", "fraud", site.files([HAM]))
    assert [(row["user"], row["category"]) for row in site.json("history")] == [("ann", "fraud")] * 2


def test_files_that_are_no_mail_are_skipped_counted_and_named(site):
    folder = site.files([b"", b"\x89PNG\r\n\x1a\n\0\0", b"\x07\x03x\0\0\0\x01", SPAM])
    os.mkfifo(folder / "pipe")
    done = site.attempt("learn", "spam", folder)
    assert (done.returncode, done.stdout) == (0, "1 learned, 0 relabelled, 0 already known, 4 skipped\n")
    assert [line.split()[2].rpartition("/")[2] for line in done.stderr.splitlines()] == [
        "00000.eml:",
        "00001.eml:",
        "00002.eml:",
        "pipe:",
    ]


def test_explain_shows_words_and_fields_that_a_person_can_read(trained):
    raw = made_up.mail(
        "優惠代開發票。Thanks for the meeting notes.", "恭喜", headers="User-Agent: Desktop Mail\n", charset="big5"
    )
    (result,) = trained.json("explain", trained.files([raw]))
    assert (result["subject"], result["text"]) == ("恭喜", "優惠代開發票。Thanks for the meeting notes.\n")
    assert {"优惠", "subject: 恭喜"} <= {it["text"] for it in result["evidence"]["spam"]}
    assert {"meeting", "user-agent: Desktop Mail"} <= {it["text"] for it in result["evidence"]["ham"]}
    assert result["score"] == trained.scores([raw])[0]


def test_senders_text_reaches_the_terminal_as_text(trained):
    folder = trained.files([made_up.mail("a\x1b[2J\x9b\u202eb", "=?utf-8?q?=1B]0;x=07=0Anext?=", "e\x1b@example.com")])
    (folder / "00000.eml").rename(folder / os.fsdecode(b"a\n\x1b\xff"))
    trained.run("learn", "spam", folder, "--user", "u\x1b")
    for command in ["classify", folder], ["explain", folder], ["history", "--limit", 1]:
        assert trained.run(*command).replace("\t", "").replace("\n", "").isprintable()
    assert len((trained.run("classify", folder) + trained.run("history", "--limit", 1)).splitlines()) == 2


def test_history_and_forget_select_by_user_sender_date_and_message(trained):
    before = trained.scores([SPAM, HAM])
    for number, user in enumerate(["ann", "ann", "bob", "bob"]):
        trained.learn("spam", [made_up.mail(sender=f"{number}@s{number % 2}.example")], "--user", user)
    tomorrow = date.today() + timedelta(1)
    assert [
        len(trained.json("history", *it))
        for it in (["--user", "Ann+x"], ["--sender", "@s0.example"], ["--since", tomorrow])
    ] == [2, 2, 0]
    assert (
        trained.run("forget", "--since", tomorrow)
        == trained.run("forget", "--sender", "@s%.example")
        == "0 forgotten\n"
    )
    assert trained.run("forget", "--user", "ann", "--sender", "0@s0.example") == "1 forgotten\n"
    assert trained.run("forget", trained.files([made_up.mail(sender="1@s1.example")])) == "1 forgotten\n"
    assert trained.run("forget", "--message", trained.json("history", "--limit", 1)[0]["message"]) == "1 forgotten\n"
    assert trained.run("forget", "--user", "bob", "--since", date.today()) == "1 forgotten\n"
    assert trained.run("forget", trained.files([b""])) == "0 forgotten\n"
    assert trained.scores([SPAM, HAM]) == before


def test_evaluate_scores_as_the_real_model_does_and_its_figures_are_right(site):
    index = index_of(site, 150)
    (figures,) = site.json("evaluate", index, "--scores", site.folder / "scores")
    assert not site.state.exists()
    labels, scores = zip(*map(str.split, (site.folder / "scores").read_text().splitlines()), strict=True)
    assert figures["roca"] == pytest.approx(
        100 - 100 * roc_auc_score([it == "spam" for it in labels], list(map(float, scores)))
    )
    assert sum(band["messages"] for band in figures["reliability"]) == 300
    site.run("learn", "--index", index)
    assert [row["score_before"] for row in site.json("history")] == list(map(float, scores))


def test_categories_lists_sizes_and_keywords_without_stop_words(site):
    site.learn(
        "spam", [made_up.mail(f"The casino and the poker of {n}", "") for n in (1, 2, 2)], "--category", "Gambling"
    )
    site.learn("spam", [made_up.mail("我们可以代开发票", "")], "--category", "广告")
    assert site.json("categories") == [
        {"name": "gambling", "size": 2, "keywords": ["casino", "poker"]},
        {"name": "广告", "size": 1, "keywords": ["开发票"]},
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["learn", "spam", "missing"], "missing: no such file"),
        (["learn", "spam"], "say what to learn"),
        (["learn", "junk", "."], "invalid choice"),
        (["learn", "ham", ".", "--category", "a"], "only spam"),
        (["forget"], "say what to forget"),
        (["forget", "--since", "01/02/2027"], "2027-01-31"),
        (["evaluate", "LICENSE"], "line 1"),
        (["explain", "/dev/null"], "is no mail"),
        (["serve", "--listen", "8894"], "inet:8894@127.0.0.1"),
        (["watch", "--once"], "--maildir"),
        (["watch", "--once", "--maildir", "/nonexistent/*"], "check the pattern"),
        (["lists", "add", "block", "a\udcff@b.example"], "mend it"),
        (["restore", "README.md"], "no Hamwise backup"),
        (["backup", "README.md"], "nothing to back up"),
        (["lists", "add", "block", "two words"], "--kind"),
    ],
)
def test_an_error_is_one_line_with_the_remedy(site, arguments, words):
    assert words in site.error(*arguments)


def test_long_work_shows_a_progress_bar_on_a_terminal(site):
    terminal, its_end = pty.openpty()
    os.set_blocking(terminal, False)
    script = (
        "import time, hamwise.progress as p\nfor _ in p.with_progress(range(130), 130, 'reading'): time.sleep(0.01)"
    )
    subprocess.run(
        [site.command()[0], "-c", script], stderr=its_end, env=os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"}
    )
    assert b"reading" in os.read(terminal, 9999)


def test_the_milter_never_imports_scikit_learn(site):
    script = "import sys, hamwise.cli.main, hamwise.cli.serve, hamwise.milter.metrics; print(*sys.modules)"
    modules = subprocess.run([site.command()[0], "-c", script], capture_output=True, text=True).stdout.split()
    assert "numpy" in modules
    assert not {"sklearn", "scipy", "hamwise.evaluation"} & set(modules)


def test_evaluate_counts_the_verdicts_that_the_milter_gives_and_each_follows_from_its_probability(site):
    labels = ["ham", *["spam"] * 12, "ham", "spam"]
    folder = site.files(getattr(made_up, label)(seed) for seed, label in enumerate(labels))
    (folder / "index").write_text("".join(f"{label} {number:05}.eml\n" for number, label in enumerate(labels)))
    site.configure('[[rules]]\nname = "prize"\npattern = "prize|大奖"\nscore = 0.7')
    trainer, scanner, tagged = site.trainer(), Scanner(site.store().settings), 0
    replay = Replay(trainer.catch_up())
    for label, file in zip(labels, sorted(folder.iterdir()), strict=False):
        result = scanner.scan(replay.model, Lists(), read(file.read_bytes()))
        assert (result.verdict == "spam") == (result.probability >= 0.96)
        tagged += label == result.verdict == "spam"
        replay.learn(one := lesson(file.read_bytes(), label), prepare(one, Excerpt.unpack(one.excerpt)))
    assert 0 < tagged < 13
    assert site.json("evaluate", folder / "index")[0]["spam_tagged"] == pytest.approx(100 * tagged / 13)


def test_it_prints_its_version(site):
    assert site.run("--version") == f"hamwise {hamwise.__version__}\n"


def test_without_its_extra_compare_names_what_to_install_and_the_other_commands_work(trained):
    trained.learn("spam", [SPAM], "--category", "fraud")
    script = "import sys; sys.modules.update(sklearn=None, scipy=None); from hamwise.cli.main import main; main()"

    def run(*words):
        return subprocess.run([sys.executable, "-c", script, *trained.command(*words)[3:]], capture_output=True)

    assert b"pip install '.[compare]'" in run("compare").stderr
    assert [run(*it).returncode for it in (["categories"], ["report", trained.folder / "page"])] == [0, 0]


def test_a_sender_is_found_as_a_mail_client_shows_it(site):
    site.learn("spam", [made_up.mail(sender="Dana <dana@xn--bcher-kva.example>")])
    old = lesson_from(read_saved(made_up.ham(1), ParseContext()), "", "ham", "command", 0)
    old.sender = "dana@bücher.example"  # as 0.1.0 stored it
    site.trainer().learn([old])
    for sender in "Bücher.example", "Dana <dana@bücher.example>":
        assert [it["what"] for it in site.json("history", "--sender", sender)] == ["ham", "spam"]
    assert site.run("forget", "--sender", "dana@bücher.example") == "2 forgotten\n"
