"""Convex clustering."""

from cvx2.family.clustering import oracle, solver
from cvx2.family.clustering.problem import ClusteringDual, ClusteringProblem, Factors
