"""The parts of `compare`, against worked examples and independent computations."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import helmert
from scipy.sparse import csr_matrix
from sklearn.metrics import mutual_info_score, roc_auc_score
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from hamwise.cli import compare_arguments
from hamwise.errors import HamwiseError
from hamwise.evaluation.compare import methods, selection, splits
from hamwise.evaluation.compare.combining import graham, robinson
from hamwise.evaluation.compare.measures import balanced_boundary, category_figures, spam_figures
from hamwise.evaluation.compare.own import OwnClassifier
from hamwise.evaluation.compare.plan import OWN, Plan
from hamwise.evaluation.compare.samples import Sample
from hamwise.evaluation.compare.significance import repeated_measures, smallest_sufficient
from hamwise.evaluation.compare.tables import read_table
from hamwise.evaluation.compare.terms import WEIGHTINGS, TermOptions, terms_of, weigh
from hamwise.message.context import ParseContext
from hamwise.message.excerpt import take_excerpt
from hamwise.message.parse import read_saved
from testbed import made_up

LABELS = np.array(["ham"] * 60 + ["spam"] * 40)


def counts(rows=60, columns=12):
    return csr_matrix(np.random.default_rng(1).poisson(0.7, (rows, columns)).astype(float))


def test_the_options_name_what_the_grid_has():
    assert [OWN, *methods.METHODS] == compare_arguments.METHODS
    assert [*WEIGHTINGS] == compare_arguments.WEIGHTINGS
    assert [*selection.CRITERIA] == compare_arguments.CRITERIA


def test_an_option_that_a_method_ignores_adds_no_cells():
    plan = Plan(
        methods=[OWN, "graham", "forest"], weightings=["tf", "idf"], selection=["df", "gini"], features=[50, 100]
    )
    assert [cell.method for cell in plan.cells(by_category=False)] == [OWN] + ["graham"] * 3 + ["forest"] * 6


def test_folds_are_stratified_and_test_each_message_once():
    folds = splits.folds(LABELS, 5, seed=3)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(100))
    for training, test in folds:
        assert sorted([*training, *test]) == list(range(100))
        assert (LABELS[test] == "spam").sum() == 8


@pytest.mark.parametrize(("ratio", "ham", "spam"), [((1, 1), 40, 40), ((3, 1), 60, 20), ((1, 4), 10, 40)])
def test_a_ratio_keeps_as_much_as_it_can(ratio, ham, spam):
    assert LABELS[splits.at_ratio(LABELS, ratio, 0)].tolist() == ["ham"] * ham + ["spam"] * spam


def test_criteria_agree_with_their_definitions():
    present, classes = counts().toarray() > 0, np.arange(60) % 7 % 3
    table = np.array([present[classes == it].sum(axis=0) for it in range(3)], float)
    sizes = np.bincount(classes)[:, None].astype(float)
    worth = {name: criterion(table, sizes) for name, criterion in selection.CRITERIA.items()}
    for term, column in enumerate(present.T):
        observed = [table[:, term], sizes[:, 0] - table[:, term]]
        gini = sum(column[classes == it].mean() ** 2 * (classes[column] == it).mean() ** 2 for it in range(3))
        assert worth["df"][term] == column.sum()
        assert worth["chi-square"][term] == pytest.approx(stats.chi2_contingency(observed).statistic)
        assert worth["information-gain"][term] == pytest.approx(mutual_info_score(classes, column))
        assert worth["gini"][term] == pytest.approx(gini)
    best = selection.best_terms(counts(), classes, "chi-square", 25)
    assert set(best) == set(np.argsort(worth["chi-square"])[-3:])


def test_one_category_against_the_rest_has_only_its_own_keywords():
    matrix, names = csr_matrix([[1.0, 0, 0], [0, 1, 0], [0, 0, 1]]), np.array(["loan", "bet", "bank"])
    assert selection.keywords(matrix, names == "bet", 0.5).tolist() == [1]
    assert selection.keywords(matrix, names, 0.5).tolist() == [0, 1, 2]


def test_weightings_take_their_idf_from_the_training_mail():
    training, test, rare = csr_matrix([[1.0, 1], [1, 0], [1, 0]]), csr_matrix([[2.0, 3]]), 1 + math.log(4 / 2)
    expected = {"binary": [1, 1], "tf": [2, 3], "idf": [1, rare], "tf-idf": [2, 3 * rare]}
    expected["log-tf-idf"] = [1 + math.log(2), (1 + math.log(3)) * rare]
    for name, weights in expected.items():
        assert weigh(name, training, test)[1].toarray()[0] == pytest.approx(weights)


def test_terms_follow_the_options_and_never_another_filters_verdict():
    text = "The winners call 800-555-0199 for $500 我们的发票"
    message = read_saved(made_up.mail(text, "Prizes", headers="X-Spam-Flag: YES\n"), ParseContext())
    sample = Sample("spam", b"", take_excerpt(message), text)
    assert terms_of(sample, TermOptions("body", False, True, False))[:4] == ["the", "winners", "call", "800"]
    assert terms_of(sample, TermOptions("body", True, False, True)) == ["winner", "发票", "<phone>", "<money>"]
    header = terms_of(sample, TermOptions("header", False, True, False))
    assert {"prizes", "from:someone"} <= set(header)
    assert not any("yes" in term or "winners" in term for term in header)


def test_graham_combines_the_fifteen_most_telling_words():
    # Ten words in all spam, ten in all ham and in a fifth of the spam, and one too rare to judge.
    training = csr_matrix(
        [[1.0] * 10 + [row < 2] * 10 + [row == 0] for row in range(10)] + [[0] * 10 + [1] * 10 + [0]] * 10
    )
    scores = graham(training, np.arange(20) < 10, csr_matrix([[1.0] * 21, [0] * 20 + [1]]))
    assert scores == pytest.approx(np.log([99.0**10 * 0.2**5 / 9, 0.4 / 0.6 / 9]))


def test_robinson_is_fishers_method_both_ways():
    training = csr_matrix([[1.0, 1, 0, 1], [1, 0, 0, 1], [0, 0, 1, 1], [0, 0, 0, 1]])
    beliefs = np.array([2.5 / 3, 1.5 / 2, 0.5 / 2])  # the last word is neutral
    spam, ham = (stats.combine_pvalues(it).pvalue for it in (beliefs, 1 - beliefs))
    assert robinson(training, np.arange(4) < 2, csr_matrix([[1.0] * 4, [0] * 4])) == pytest.approx(
        [math.log(spam / ham), 0]
    )


@pytest.mark.parametrize(
    ("name", "kernel", "constant"), [("polynomial", "poly", 1), ("rbf", "rbf", 0), ("sigmoid", "sigmoid", 0)]
)
def test_precomputed_kernels_give_libsvms_scores(name, kernel, constant, monkeypatch):
    monkeypatch.setattr(methods, "KERNEL_ROWS_AT_ONCE", 7)
    training, test, classes = counts()[:40], counts()[40:], np.arange(40) % 2 == 0
    expected = SVC(kernel=kernel, gamma=1, coef0=constant).fit(normalize(training), classes)
    scores = methods.METHODS[f"svm-{name}"](training, classes, test)
    assert scores == pytest.approx(expected.decision_function(normalize(test)), abs=0.01)


def test_spam_figures():
    labels, scores = np.array(["spam"] * 4 + ["ham"] * 5), np.array([3, 2, 1, -1, 1, 0, -1, -2, -3.0])
    assert spam_figures(labels, scores, 2) == pytest.approx(
        {"auc": roc_auc_score(labels == "spam", scores), "hard_auc": roc_auc_score(labels == "spam", scores > 0)}
        | {"accuracy": 7 / 9, "precision": 3 / 4, "recall": 3 / 4, "ham_lost": 1 / 5, "seconds": 2}
    )


def test_uncategorised_counts_as_wrong():
    figures = category_figures(np.array([*"aabb"]), np.array(["a", "", "b", "b"]), {}, 0)
    assert [figures[it] for it in ("accuracy", "macro_f1", "two_way")] == pytest.approx([3 / 4, 5 / 6, 7 / 8])


def test_the_balanced_boundary_weighs_the_classes_alike():
    assert balanced_boundary(np.array([0, 0, 0, 1, 0, 1], bool), np.array([-9, -8, -7, -5, -4, 1.0])) == -6


def test_the_anova_agrees_with_the_textbook_sums():
    table = np.random.default_rng(2).normal(size=(8, 4)).cumsum(axis=1) + np.arange(4) / 2
    mean = table.mean()
    conditions, subjects = 8 * ((table.mean(axis=0) - mean) ** 2).sum(), 4 * ((table.mean(axis=1) - mean) ** 2).sum()
    f = (conditions / 3) / ((((table - mean) ** 2).sum() - conditions - subjects) / 21)
    roots = np.linalg.eigvalsh(helmert(4) @ np.cov(table.T) @ helmert(4).T)
    epsilon = roots.sum() ** 2 / (3 * (roots**2).sum())
    anova = repeated_measures(table)
    assert epsilon < 0.9
    assert (anova.f, anova.epsilon, anova.p) == pytest.approx((f, epsilon, stats.f.sf(f, 3 * epsilon, 21 * epsilon)))


def test_the_smallest_set_that_is_not_significantly_worse():
    figures = {10: [0.80, 0.83, 0.79, 0.82], 50: [0.95, 0.97, 0.93, 0.96], 100: [0.96, 0.96, 0.95, 0.96]}
    found = smallest_sufficient(figures)
    assert (found.best, found.smallest) == (100, 50)
    for one, other, p in found.pairs:
        assert p == pytest.approx(stats.ttest_rel(figures[one], figures[other]).pvalue)


def test_equal_figures_do_not_differ():
    found = smallest_sufficient({10: [1, 0.9, 1], 100: [1, 0.9, 1]})
    assert (found.anova.p, found.smallest) == (1, 10)


@pytest.mark.parametrize(
    "text",
    [
        "spam\tWin, now\nham\tSee you\n",
        '\ufeffLabel,Text\r\nSPAM,"Win, now"\r\n\r\nHam,See you\r\n',
        "Export of March\n\nid;message;class\n1;Win, now;spam\n;;\n2;See you;ham",
        'v1,v2,,\nspam,"Win, now",,\nham,See you,,\n',
        "Win, now\tspam\nSee you\tｈａｍ\n",
    ],
)
def test_tables_as_people_save_them(text, tmp_path):
    (tmp_path / "table").write_bytes(text.encode())
    assert [row[1:] for row in read_table(tmp_path / "table")] == [("spam", "Win, now"), ("ham", "See you")]


def test_a_stray_quote_swallows_no_rows_but_a_quoted_line_break_stays(tmp_path):
    (tmp_path / "stray").write_text('ham\t"Are you there\nspam\tWin\nham\tshe said"\n')
    assert [text for *_, text in read_table(tmp_path / "stray")] == ['"Are you there', "Win", 'she said"']
    (tmp_path / "quoted").write_text('ham\t"Are you\nthere"\nspam\tWin\n')
    assert read_table(tmp_path / "quoted") == [(1, "ham", "Are you\nthere"), (3, "spam", "Win")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no rows"),
        ("ham,Hello\nspam\n", "line 2: 'spam' doesn't fit"),
        ('ham,Hello\nspam,"Win\nham,Bye\n', "line 2: a stray quote"),
        ("1,ham,Hello\n2,spam,Win\n", "line 1: the columns are unclear"),
        ("Klasse;Inhalt\nham;Hallo\nspam;Gewinn\n", "line 1: the columns are unclear"),
    ],
)
def test_an_unclear_table_is_refused(text, cause, tmp_path):
    (tmp_path / "table").write_text(text)
    with pytest.raises(HamwiseError, match=cause):
        read_table(tmp_path / "table")


def test_hamwise_reads_nothing_of_a_long_text_when_only_the_header_is_compared():
    texts = "Hello.", "Pay $500 at https://shop.example now. " * 100
    excerpts = [take_excerpt(read_saved(made_up.mail(text), ParseContext())) for text in texts]
    own = OwnClassifier([Sample("spam", b"", excerpt, "") for excerpt in excerpts], "header", False)
    short, long = (it.tokens.keys.tolist() for it in own.prepared)
    assert short == long
