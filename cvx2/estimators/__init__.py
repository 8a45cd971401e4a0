"""scikit-learn estimators for the two-layer model."""

from cvx2.estimators.convex import CVX2Classifier
from cvx2.estimators.folds import LabelledKFold
from cvx2.estimators.local import LOC2Classifier
from cvx2.estimators.path import CVX2ClassifierCV
from cvx2.estimators.squared import CVX2AutoEncoder, CVX2Regressor
from cvx2.estimators.wrapper import WithUnlabelled
