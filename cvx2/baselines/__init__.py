"""The classifiers that CVX2 is compared with. Like CVX2, each takes a partly labelled y."""

from cvx2.baselines.latent_class import LatentClassClassifier
from cvx2.baselines.library import LabelSpreadingClassifier, SupervisedSVM
from cvx2.baselines.transductive import LabelSwitchingSVM, MultiSwitchSVM
