"""The tuning of the talk's multi-label models."""

import pytest
from sklearn.datasets import make_multilabel_classification

from cvx2 import InputError
from cvx2.experiments.multilabel import Protocol
from cvx2.family import OutputKernelClassifier


def measure(*alphas):
    X, Y = make_multilabel_classification(100, random_state=0)
    protocol = Protocol(size=40, n_splits=2, alphas=alphas)
    return protocol.measure(OutputKernelClassifier(threshold="count"), "micro", {"X": X, "Y": Y})


def test_a_setting_that_the_model_refuses_is_passed_over():
    assert measure(1e6, 0.1) == measure(0.1)
    assert min(measure(0.1).values) > 50


def test_if_every_setting_is_refused_the_cause_is_named():
    with pytest.raises(InputError, match=r"no scores do better.*lower alpha and tol$"):
        measure(1e6)
