import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from cvx2 import CVX2AutoEncoder, CVX2Classifier, CVX2ClassifierCV, CVX2Regressor, LOC2Classifier

# A large alpha and a loose tolerance keep the several hundred fits short.
ESTIMATORS = [
    CVX2Classifier(alpha=3.0, tol=0.9),
    CVX2Classifier(alpha=3.0, tol=0.9, loss="softmax"),
    CVX2ClassifierCV(alphas=[3.0], gamma=1.0, cv=2, tol=0.9),
    LOC2Classifier(n_starts=1, tol=0.1),
    CVX2Regressor(tol=0.5),
    CVX2AutoEncoder(tol=0.5),
]


@parametrize_with_checks(ESTIMATORS[:1])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks(ESTIMATORS[1:])
def test_the_other_estimators_keep_them_too(estimator, check):
    check(estimator)


def test_feature_names_are_checked():
    for estimator in ESTIMATORS:
        check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
