"""scikit-learn's SVM and label spreading, behind cvx2's convention for unlabelled rows."""

import numpy as np
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from cvx2.baselines.base import Baseline
from cvx2.core import limits
from cvx2.estimators.parameters import parameters
from cvx2.numerics.arrays import Array


@parameters
class SupervisedSVM(Baseline):
    """scikit-learn's SVC on the labelled rows alone. With the linear kernel it is the paper's SVM1.

    `C`, `kernel` and `kernel_gamma` are SVC's C, kernel and gamma, and `unlabelled` is as for
    `CVX2Classifier`. The fitted SVC is `svm_`.
    """

    C: float = 1.0
    kernel: str = "linear"
    kernel_gamma: float | str = "scale"

    def _train(self, X: Array, codes: Array) -> Array:
        svm = SVC(C=self.C, kernel=self.kernel, gamma=self.kernel_gamma)
        self.svm_ = svm.fit(X[codes >= 0], codes[codes >= 0])
        return self._classify(X)

    def _classify(self, X: Array) -> Array:
        return self.svm_.predict(X)


@parameters
class LabelSpreadingClassifier(Baseline):
    """scikit-learn's LabelSpreading, on the graph with weights exp(-kernel_gamma |x - z|^2).

    `alpha`, between 0 and 1, is the share of a row's label that comes from its neighbours, and
    `unlabelled` is as for `CVX2Classifier`. The fitted LabelSpreading is `spreading_`.
    """

    kernel_gamma: float = 10.0
    alpha: float = 0.2

    def _train(self, X: Array, codes: Array) -> Array:
        limits.require(len(X), "rows of a kernel", limits.KERNEL_POINTS, "use a sample")
        spreading = LabelSpreading(gamma=self.kernel_gamma, alpha=self.alpha, max_iter=10_000)
        self.spreading_ = spreading.fit(X, codes)
        return self.spreading_.transduction_

    def _classify(self, X: Array) -> Array:
        with np.errstate(invalid="ignore"):  # a row far from all others has no weight to normalise
            return self.spreading_.predict(X)
