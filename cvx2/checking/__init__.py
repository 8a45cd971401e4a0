"""Judging an answer from any solver: `check` needs only N, and `prove` a saved solution."""

from cvx2.checking.exact import Proof, prove
from cvx2.checking.judging import check
from cvx2.checking.verdict import Outcome, Verdict
from cvx2.two_layer.evaluation import objective, subgradient

__all__ = ["Outcome", "Proof", "Verdict", "check", "objective", "prove", "subgradient"]
