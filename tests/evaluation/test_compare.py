"""`hamwise compare` as a whole, on made-up mail."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest

from hamwise.cli.arguments import build_parser
from hamwise.cli.compare import compare
from hamwise.cli.compare_arguments import METHODS
from hamwise.errors import HamwiseError
from hamwise.evaluation.compare import grid, samples
from hamwise.evaluation.compare.own import OwnClassifier
from hamwise.settings import load_settings
from testbed import made_up
from testbed.site import Site

pytestmark = pytest.mark.slow

QUICK = "--methods", "hamwise,multinomial", "--features", "100"
TOPICS = {
    "ham": "meeting draft lunch notes review budget thursday minutes",
    "fraud": "bank account frozen verify password transfer urgent heir",
    "gambling": "casino jackpot poker roulette bonus spin wager odds",
    "loans": "loan credit mortgage interest approved lender rates debt",
}


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def run(site, capsys):
    """In this process, which imports scikit-learn only once."""

    def run(*arguments):
        compare(build_parser().parse_args(["--config", str(site.config), "compare", *map(str, arguments)]))
        output = capsys.readouterr().out
        return json.loads(output) if "--json" in arguments else output

    return run


@pytest.fixture
def corpus(tmp_path):
    for label, make, count in ("spam", made_up.spam, 20), ("ham", made_up.ham, 30):
        (tmp_path / "corpus" / label).mkdir(parents=True)
        for seed in range(count):
            (tmp_path / "corpus" / label / f"{seed:02}").write_bytes(make(seed))
    return tmp_path / "corpus"


def text_on(topic, seed):
    return " ".join(random.Random(f"{topic} {seed}").sample(TOPICS[topic].split(), 5))


def table(path, rows):
    path.write_text("".join(f"{label}\t{text}\n" for label, text in rows))
    return path


def test_every_method_tells_plain_spam_from_ham(run, corpus):
    report = run(corpus, "--methods", ",".join(METHODS), "--features", "100", "--holdout", "30", "--json")
    assert [row["method"] for row in report["results"]] == METHODS
    assert all(row["auc"] > 0.99 and row["accuracy"] > 0.9 for row in report["results"])


def test_json_holds_each_fold_and_the_significance_tests(run, corpus):
    report = run(corpus, "--methods", "hamwise,svm-linear", "--features", "10,50,100", "--folds", "3", "--json")
    assert (report["task"], report["messages"], report["folds"]) == ("spam", {"ham": 30, "spam": 20}, 3)
    assert [row["features"] for row in report["results"]] == [None, 10, 50, 100]
    for row in report["results"]:
        assert len(row["folds"]) == 3
        for name in "auc", "hard_auc", "accuracy", "precision", "recall", "ham_lost", "seconds":
            assert row[name] == pytest.approx(np.mean([fold[name] for fold in row["folds"]]))
    (finding,) = report["significance"]
    assert (finding["method"], finding["measure"], finding["smallest"]) == ("svm-linear", "auc", 10)
    assert [pair[:2] for pair in finding["pairs"]] == [[10, 50], [10, 100], [50, 100]]


def test_folders_an_index_and_the_ledger_give_the_same_figures(run, site, corpus):
    files = sorted(corpus.glob("*/*"))
    (corpus / "list").write_text("".join(f"{it.parent.name} {it.relative_to(corpus)}\n" for it in files))
    site.run("learn", "--index", corpus / "list")
    inputs = [corpus], ["--spam", corpus / "spam", "--ham", corpus / "ham"], [corpus / "list"], []
    reports = [run(*it, *QUICK, "--parts", "header,body", "--folds", "2", "--json") for it in inputs]
    assert all(it["messages"] == {"ham": 30, "spam": 20} for it in reports)
    assert [[row["auc"] for row in it["results"]] for it in reports] == [[1, 1, 1, 1]] * 4


def test_with_no_options_it_samples_a_large_ledger_and_says_so(run, site, monkeypatch):
    site.train(40)
    monkeypatch.setattr(samples, "LEDGER_LIMIT", 40)
    output = run()
    assert output.startswith("40 messages, a sample of 80")
    assert all(word in output for word in ("hamwise", "robinson", "svm-linear", "AUC", "ham lost", "smallest"))


def test_hamwises_scores_are_those_of_learn_and_classify(site, corpus):
    site.run("learn", "spam", corpus / "spam")
    site.run("learn", "ham", corpus / "ham")
    unseen = [made_up.spam(99), made_up.ham(99), made_up.sly_spam(1)]
    given = samples.Input((), [corpus / "spam"], [corpus / "ham"]), samples.Input((), [site.files(unseen)])
    mail = samples.gather(load_settings(site.config), *given, False, None, 0, print)
    scores = OwnClassifier(mail.training + mail.test, "both", False).answer(np.arange(50), np.arange(50, 53))
    assert scores == pytest.approx(site.scores(unseen), abs=1e-3)


def test_selection_never_sees_the_test_folds(run, tmp_path):
    """On noise, the words that look best over all the mail would seem to classify it well."""
    rng = random.Random(0)
    rows = [(label, " ".join(f"w{it}" for it in rng.sample(range(3000), 150))) for label in ["spam", "ham"] * 50]
    options = "--methods", "bernoulli", "--selection", "chi-square,information-gain,gini", "--features", "5"
    report = run(table(tmp_path / "noise", rows), *options, "--json")
    assert all(0.3 < row["auc"] < 0.7 for row in report["results"])


def test_other_test_mail_changes_no_score_and_no_boundary(run, corpus, site, monkeypatch):
    scored = []
    monkeypatch.setattr(grid, "spam_figures", lambda labels, scores, _: scored.append(scores[:3]) or {})
    spam = site.files(map(made_up.sly_spam, range(3)))
    for ham in [made_up.ham(77)], map(made_up.loud_newsletter, range(20)):
        options = "--methods", "svm-linear", "--features", "30", "--boundaries", "fitted", "--json"
        run(corpus, "--test-spam", spam, "--test-ham", site.files(ham), *options)
    assert scored[0] == pytest.approx(scored[1])


def test_a_given_split_at_each_ratio(run, tmp_path):
    training = [(label, text_on(topic, n)) for n in range(12) for label, topic in (("ham", "ham"), ("spam", "fraud"))]
    # All of the test mail reads as ham, so the accuracy is the share of ham.
    test = table(tmp_path / "test", [(label, TOPICS["ham"]) for label in ["ham", "spam"] * 12])
    report = run(table(tmp_path / "training", training), "--test", test, *QUICK, "--ratios", "1:1,3:1", "--json")
    assert [(row["ratio"], row["accuracy"]) for row in report["results"]] == [("1:1", 0.5)] * 2 + [("3:1", 0.75)] * 2
    assert report["repeated"] == 0


def test_other_labels_are_categories(run, tmp_path):
    rows = [(topic, text_on(topic, n)) for topic in TOPICS for n in range(15)]
    options = "--methods", "hamwise,multinomial,graham,svm-rbf", "--keywords", "0.05", "--holdout", "30", "--json"
    report = run(table(tmp_path / "kinds", rows[15:]), *options)
    assert report["task"] == "categories"
    assert [row["scheme"] for row in report["results"]].count("multi-class") == 2
    assert all(row["accuracy"] == row["macro_f1"] == 1 for row in report["results"])
    with_ham = table(tmp_path / "all", rows)
    assert "counts as spam" in run(with_ham, *QUICK)
    assert run(with_ham, "--categories", *options)["messages"] == report["messages"]


def test_categories_from_the_ledger(run, site):
    site.learn("ham", map(made_up.ham, range(3)))
    for topic in "fraud", "loans":
        site.learn("spam", [made_up.mail(text_on(topic, n), f"No. {n}") for n in range(12)], "--category", topic)
    assert run("--categories", *QUICK, "--json")["messages"] == {"fraud": 12, "loans": 12}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--spam {}/spam", "20 spam.*learn or name more"),
        ("{} --limit 20", "too little"),
        ("{} --folds 25", "25 folds"),
        ("{} --test-ham {}/ham", "the test mail is too little"),
        ("{} --test {} --folds 3", "leave out --folds"),
        ("{} --categories", "two categories"),
        ("{} --measures macro-f1", "add --categories"),
        ("{} --training 1 --boundaries fitted", "fitted boundary"),
        ("{}/spam", "use --spam and --ham"),
        ("{}/spam/00", "head two of them|each row needs"),
    ],
)
def test_bad_input_names_its_cause(run, corpus, arguments, cause):
    with pytest.raises(HamwiseError, match=cause):
        run(*arguments.replace("{}", str(corpus)).split())


def test_errors_are_one_line_and_create_nothing(site):
    assert "hamwise learn" in site.error("compare")
    assert "none of hamwise, multinomial" in site.error("compare", "--methods", "svm")
    assert "such as 2:1" in site.error("compare", "--ratios", "2")
    assert not site.state.exists()


def test_the_milter_and_the_parser_load_none_of_it():
    script = "import sys, hamwise.cli.main, hamwise.cli.serve, hamwise.milter.worker; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sklearn", "scipy", "hamwise.evaluation.compare"} & set(loaded)
