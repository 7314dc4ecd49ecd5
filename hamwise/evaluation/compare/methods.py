"""The other methods, at fixed, customary settings.

Each takes weighted training messages, their classes and test messages. Given True and False as classes it gives
scores, above 0 for True; given names it gives names.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.preprocessing import normalize
from sklearn.svm import SVC, LinearSVC

from hamwise.errors import HamwiseError
from hamwise.evaluation.compare.combining import graham, robinson
from hamwise.evaluation.compare.terms import Matrix

SMOOTHING = 0.1
MAX_KERNEL_MESSAGES = 17_000  # their kernel takes 2.3 GB
KERNEL_ROWS_AT_ONCE = 2000


def _naive_bayes(kind: Any, training: Matrix, classes: NDArray[Any], test: Matrix) -> Any:
    model = kind(alpha=SMOOTHING).fit(training, classes)
    # Probabilities would round to 0 and 1, and tie.
    return np.diff(model.predict_joint_log_proba(test))[:, 0] if classes.dtype == bool else model.predict(test)


def _linear_svm(training: Matrix, classes: NDArray[Any], test: Matrix) -> Any:
    is_two_way = classes.dtype == bool
    model = LinearSVC(multi_class="ovr" if is_two_way else "crammer_singer", dual=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # its last steps change little
        model.fit(normalize(training), classes)
    return (model.decision_function if is_two_way else model.predict)(normalize(test))


def _kernel_svm(metric: str, training: Matrix, classes: NDArray[Any], test: Matrix, **options: float) -> Any:
    """The kernel comes from one sparse product, which is several times faster than libsvm's pair at a time."""
    if len(classes) > MAX_KERNEL_MESSAGES:
        raise HamwiseError(f"{len(classes)} messages are too many for a kernel SVM; add --limit {MAX_KERNEL_MESSAGES}")
    training, test = normalize(training), normalize(test)
    kernel = partial(pairwise_kernels, Y=training, metric=metric, gamma=1, **options)
    model = SVC(kernel="precomputed").fit(kernel(training), classes)
    answer = model.decision_function if classes.dtype == bool else model.predict
    starts = range(0, test.shape[0], KERNEL_ROWS_AT_ONCE)
    return np.concatenate([answer(kernel(test[start : start + KERNEL_ROWS_AT_ONCE])) for start in starts])


def _forest(training: Matrix, classes: NDArray[Any], test: Matrix) -> Any:
    model = RandomForestClassifier(random_state=0).fit(training, classes)
    return model.predict_proba(test)[:, 1] - 0.5 if classes.dtype == bool else model.predict(test)


METHODS: dict[str, Callable[[Matrix, NDArray[Any], Matrix], Any]] = {
    "multinomial": partial(_naive_bayes, MultinomialNB),
    "bernoulli": partial(_naive_bayes, BernoulliNB),
    "graham": graham,
    "robinson": robinson,
    "svm-linear": _linear_svm,
    "svm-polynomial": partial(_kernel_svm, "polynomial", degree=3, coef0=1),
    "svm-rbf": partial(_kernel_svm, "rbf"),
    "svm-sigmoid": partial(_kernel_svm, "sigmoid", coef0=0),
    "forest": _forest,
}
ALWAYS_BINARY = ("bernoulli", "graham", "robinson")
ALWAYS_TWO_WAY = ("graham", "robinson")
