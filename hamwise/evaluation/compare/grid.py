"""Run every cell of a plan on the same splits, and test the sizes of feature set against each other."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hamwise.errors import HamwiseError
from hamwise.evaluation.compare import selection, splits
from hamwise.evaluation.compare.measures import Figures, balanced_boundary, category_figures, spam_figures
from hamwise.evaluation.compare.methods import METHODS
from hamwise.evaluation.compare.own import OwnClassifier
from hamwise.evaluation.compare.plan import OWN, Cell, Plan
from hamwise.evaluation.compare.samples import Sample
from hamwise.evaluation.compare.significance import Finding, smallest_sufficient
from hamwise.evaluation.compare.splits import Ratio, Rows, Split
from hamwise.evaluation.compare.terms import Matrix, TermOptions, count_terms, weigh
from hamwise.progress import with_progress

MIN_OF_A_CLASS = 10
BOUNDARY_FOLDS = 5

Classifier = Callable[[Rows, NDArray[Any], Rows], Any]  # as in `methods`, but given rows of the samples


class Result(NamedTuple):
    cell: Cell
    ratio: Ratio | None
    folds: list[Figures]

    def means(self) -> Figures:
        return {name: float(np.mean([fold[name] for fold in self.folds])) for name in self.folds[0]}


class Grid:
    def __init__(
        self, plan: Plan, training: Sequence[Sample], test: Sequence[Sample] | None, by_category: bool
    ) -> None:
        """Without `test`, the plan says how to split. Raises HamwiseError if the mail can't carry the plan."""
        self.plan, self.by_category, self.samples = plan, by_category, [*training, *(test or ())]
        self.labels = np.array([it.label if by_category or it.label == "ham" else "spam" for it in self.samples])
        self.measures = plan.measures or ("accuracy" if by_category else "auc",)
        if by_category and (
            plan.train_ratio or any(plan.ratios) or {"auc", "hard_auc", "fitted"} & {*self.measures, *plan.boundaries}
        ):
            raise HamwiseError(
                "ratios, boundaries and AUC are for spam against ham; leave them out to compare categories"
            )
        if not by_category and "macro_f1" in self.measures:
            raise HamwiseError("macro-F1 is for categories; add --categories or choose another measure")
        rows = np.arange(len(self.samples))
        self._require(rows[: len(training)], MIN_OF_A_CLASS, "the mail")
        if test is not None:
            self.splits: list[Split] = [(rows[: len(training)], rows[len(training) :])]
        elif plan.holdout:
            self.splits = [splits.holdout(self.labels, plan.holdout / 100, plan.seed)]
        else:
            self._require(rows, plan.folds, f"the mail for {plan.folds} folds")
            self.splits = splits.folds(self.labels, plan.folds, plan.seed)
        self._require(self.splits[0][1], 1, "the test mail")
        self._counts = lru_cache(1)(partial(count_terms, self.samples))
        self._own = lru_cache(1)(partial(OwnClassifier, self.samples))

    def _require(self, rows: Rows, least: int, what: str) -> None:
        sizes = Counter(self.labels[rows].tolist())
        if sum(size >= least for size in sizes.values()) < 2:
            held = ", ".join(f"{size} {name}" for name, size in sizes.most_common(3)) or "none"
            wanted = "in each of two categories" if self.by_category else "each of spam and ham"
            raise HamwiseError(f"{what} is too little ({held}); learn or name more: it takes {least} {wanted}")

    def repeated_share(self) -> float:
        """Of the test messages, those whose text is also in their training set. They flatter every method."""
        texts = np.array([hash((it.excerpt.subject, it.text)) for it in self.samples])
        repeats = [np.isin(texts[test], texts[self._training(rows, 100)]) for rows, test in self.splits]
        return float(np.concatenate(repeats).mean())

    def run(self) -> list[Result]:
        cells = self.plan.cells(self.by_category)
        results = []
        for cell in with_progress(cells, None, f"comparing {len(cells)}"):
            folds = [self._run_fold(cell, *split) for split in self.splits]
            results += [Result(cell, ratio, [fold[n] for fold in folds]) for n, ratio in enumerate(self.plan.ratios)]
        return sorted(results, key=lambda it: (self.plan.ratios.index(it.ratio), it.cell.method != OWN))

    def _training(self, rows: Rows, percent: float) -> Rows:
        rows = rows[splits.at_ratio(self.labels[rows], self.plan.train_ratio, self.plan.seed)]
        return rows[splits.stratified_share(self.labels[rows], percent / 100, self.plan.seed)]

    def _run_fold(self, cell: Cell, training: Rows, test: Rows) -> list[Figures]:
        """The figures at each ratio, from one training."""
        training = self._training(training, cell.training)
        draws = [test[splits.at_ratio(self.labels[test], ratio, self.plan.seed)] for ratio in self.plan.ratios]
        test, labels = np.unique(np.concatenate(draws)), self.labels[training]
        classify = self._classifier(cell)
        start = time.process_time()  # after tokenizing, which the cells share
        if not self.by_category:
            scores = classify(training, labels == "spam", test)
            scores -= self._fitted_boundary(classify, training) if cell.boundary == "fitted" else 0
            spent = time.process_time() - start
            return [spam_figures(self.labels[rows], scores[test.searchsorted(rows)], spent) for rows in draws]
        if cell.scheme == "multi-class" or cell.method == OWN:
            winners, claims = classify(training, labels, test), {}
        else:
            names = np.unique(labels)
            scores = np.array([classify(training, labels == name, test) for name in names])
            winners, claims = names[scores.argmax(axis=0)], dict(zip(names.tolist(), scores > 0, strict=True))
        return [category_figures(self.labels[test], winners, claims, time.process_time() - start)]

    def _classifier(self, cell: Cell) -> Classifier:
        if cell.method == OWN:
            own = self._own(cell.part, self.by_category)
            return lambda training, _, test: own.answer(training, test)  # its lessons carry the classes
        options = TermOptions(cell.part, bool(cell.stemming), bool(cell.stop_words), bool(cell.placeholders))
        return partial(_classify_terms, cell, self._counts(options))

    def _fitted_boundary(self, classify: Classifier, training: Rows) -> float:
        """By cross-validation within the training mail."""
        self._require(training, BOUNDARY_FOLDS, "the training mail for a fitted boundary")
        is_spam, scores = self.labels[training] == "spam", np.empty(len(training))
        for inner, held in splits.folds(self.labels[training], BOUNDARY_FOLDS, self.plan.seed):
            scores[held] = classify(training[inner], is_spam[inner], training[held])
        return balanced_boundary(is_spam, scores)

    def findings(self, results: Sequence[Result]) -> Iterator[tuple[Cell, Ratio | None, str, Finding]]:
        """For each measure, and each series of cells that differ only in their share of the features."""
        series: defaultdict[tuple[Cell, Ratio | None], dict[float, list[Figures]]] = defaultdict(dict)
        for cell, ratio, folds in results:
            if cell.features and len(folds) > 1:
                for criterion in [cell.selection] if cell.selection else self.plan.selection:
                    series[cell._replace(selection=criterion, features=None), ratio][cell.features] = folds
        for measure in self.measures:
            for (cell, ratio), sizes in series.items():
                if len(sizes) > 1:
                    figures = {size: [fold[measure] for fold in folds] for size, folds in sizes.items()}
                    yield cell, ratio, measure, smallest_sufficient(figures)


def _classify_terms(cell: Cell, counts: Matrix, training: Rows, classes: NDArray[Any], test: Rows) -> Any:
    seen = counts[training]
    kept = np.flatnonzero(seen.getnnz(axis=0))  # words that only the test mail has must not count
    if not len(kept):
        raise HamwiseError("the training mail has no words in the part that is read; try other --parts")
    if cell.threshold:
        kept = kept[selection.keywords(seen[:, kept], classes, cell.threshold)]
    elif cell.selection and cell.features:
        kept = kept[selection.best_terms(seen[:, kept], classes, cell.selection, cell.features)]
    weighted, weighted_test = weigh(cell.weighting or "binary", seen[:, kept], counts[test][:, kept])
    return METHODS[cell.method](weighted, classes, weighted_test)
