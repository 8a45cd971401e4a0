"""Multi-label classification."""

from cvx2.family.multilabel import oracle
from cvx2.family.multilabel.problem import MultilabelProblem
