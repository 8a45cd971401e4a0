"""Two linear transductive SVMs. They are our own implementations, not SVMlight and SVMlin.

Both minimise |w|^2/2 + sum_j cost_j loss(s_j (w . x_j + b)) over w, b and the signs s_j of the
unlabelled rows, with the share of positive signs held at that of the labelled rows. They start
from the supervised SVM, and raise the unlabelled rows' cost in stages. Within a stage they
retrain and swap opposite signs for as long as that lowers the objective.
"""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from cvx2.baselines.library import Baseline
from cvx2.core import limits
from cvx2.core.validation import positive_number
from cvx2.estimators.base import parameters
from cvx2.numerics.arrays import Array

_STAGES = 2.0 ** np.arange(-10, 1)  # shares of the unlabelled rows' final cost
_LEAST_GAIN = 1e-2  # in margin; above libsvm's tolerance, so that rounding cannot undo a swap
_NO_BOUND = 1e12


@parameters
class _TransductiveSVM(Baseline):
    _most_swaps: ClassVar[int | None]  # the most pairs to swap before retraining, or None for all
    C: float = 1.0
    unlabelled_weight: float = 1.0

    @abstractmethod
    def _svm(self, K: Array, signs: Array, costs: Array) -> SVC:
        """The SVM for fixed signs."""

    def _train(self, X: Array, codes: Array) -> Array:
        positive_number("C", self.C)
        positive_number("unlabelled_weight", self.unlabelled_weight)
        limits.require(len(X), "rows of a kernel", limits.KERNEL_POINTS, "use a sample")
        mean = X.mean(axis=0)  # the intercept absorbs it, and libsvm's kernel is single precision
        centred = X - mean
        K = centred @ centred.T
        m = len(self.classes_)
        with config_context(skip_parameter_validation=True):
            fits = [
                self._separate(K, np.where(codes == c, 1.0, -1.0) * (codes >= 0))
                for c in ([1] if m == 2 else range(m))
            ]
        self.coef_ = np.array([weights for weights, _ in fits]) @ centred
        self.intercept_ = np.array([b for _, b in fits]) - self.coef_ @ mean
        return self._classify(X)

    def _separate(self, K: Array, signs: Array) -> tuple[Array, float]:
        """One class against the rest: w as weights on the rows, and b. A sign of 0 is unknown."""
        known = np.flatnonzero(signs)
        free = np.flatnonzero(signs == 0)
        costs = np.full(len(K), float(self.C))
        weights, b = self._weights(K[np.ix_(known, known)], signs[known], costs[known])
        if not len(free):
            return weights, b
        ranked = free[np.argsort(-K[np.ix_(free, known)] @ weights, kind="stable")]
        signs[free] = -1.0
        signs[ranked[: round(len(free) * (signs[known] > 0).mean())]] = 1.0
        for share in _STAGES:
            costs[free] = share * self.C * self.unlabelled_weight * len(known) / len(free)
            seen = set()
            while (state := signs.tobytes()) not in seen:  # ends when nothing was swapped
                seen.add(state)
                weights, b = self._weights(K, signs, costs)
                signs[free[_swaps(K[free] @ weights + b, signs[free], self._most_swaps)]] *= -1
        return weights, b

    def _weights(self, K: Array, signs: Array, costs: Array) -> tuple[Array, float]:
        svm = self._svm(K, signs, costs)
        weights = np.zeros(len(K))
        weights[svm.support_] = svm.dual_coef_[0]
        return weights, float(svm.intercept_[0])

    def decision_function(self, X: Any) -> Array:
        """Return the class scores of each row.

        Parameters
        ----------
        X : array or DataFrame
            The rows, with the same columns as in `fit`.

        Returns
        -------
        array
            A row for each row of X, and a column for each of `classes_`. With two classes it is a
            vector, in which a positive score means `classes_[1]`.
        """
        scores = self._new_rows(X) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def _classify(self, X: Array) -> Array:
        scores = X @ self.coef_.T + self.intercept_
        return (scores[:, 0] > 0).astype(int) if len(self.classes_) == 2 else scores.argmax(axis=1)


def _swaps(outputs: Array, signs: Array, most: int | None) -> Array:
    """Return the rows whose signs should be swapped, with the worst pairs first.

    A pair is a positive row and a negative row, both inside the margin, of which the positive one
    has the lower output. For the hinge this is Joachims's test: both slacks are positive and their
    sum exceeds 2.
    """
    inside = np.argsort(outputs, kind="stable")
    inside = inside[(signs * outputs)[inside] < 1]
    positives = inside[signs[inside] > 0]
    negatives = inside[signs[inside] < 0][::-1]
    count = min(len(positives), len(negatives))
    pairs = np.column_stack([positives[:count], negatives[:count]])[:most]
    return pairs[outputs[pairs[:, 0]] < outputs[pairs[:, 1]] - _LEAST_GAIN].ravel()


class LabelSwitchingSVM(_TransductiveSVM):
    """TSJ1, after Joachims (1999): the hinge loss, retrained after each swap of one pair.

    More than two classes are handled one against the rest. The other parameters are as for
    `CVX2Classifier`.

    Parameters
    ----------
    C : float
        The cost of a labelled row's loss.
    unlabelled_weight : float
        The total cost of the unlabelled rows, as a multiple of that of the labelled ones.

    Attributes
    ----------
    coef_ : array
        The weights on the features, with a row for each class. Two classes have a single row.
    intercept_ : array
        The intercept that goes with each row of `coef_`.
    classes_ : (m,) array
        The class labels, in sorted order.
    transduction_ : array
        The model's label for each row given to `fit`, labelled or not.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    _most_swaps = 1

    def _svm(self, K: Array, signs: Array, costs: Array) -> SVC:
        return SVC(kernel="precomputed", C=1.0).fit(K, signs, sample_weight=costs)


class MultiSwitchSVM(_TransductiveSVM):
    """TSS1, after Sindhwani and Keerthi (2006): the squared hinge, and all swaps made at once.

    More than two classes are handled one against the rest. The other parameters are as for
    `CVX2Classifier`.

    Parameters
    ----------
    C : float
        The cost of a labelled row's loss.
    unlabelled_weight : float
        The total cost of the unlabelled rows, as a multiple of that of the labelled ones.

    Attributes
    ----------
    coef_ : array
        The weights on the features, with a row for each class. Two classes have a single row.
    intercept_ : array
        The intercept that goes with each row of `coef_`.
    classes_ : (m,) array
        The class labels, in sorted order.
    transduction_ : array
        The model's label for each row given to `fit`, labelled or not.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    _most_swaps = None

    def _svm(self, K: Array, signs: Array, costs: Array) -> SVC:
        # The squared hinge's dual is the hard margin's, with 1/(2 cost) added to K's diagonal.
        return SVC(kernel="precomputed", C=_NO_BOUND).fit(K + np.diag(0.5 / costs), signs)
