"""Manifold learning."""

from cvx2.family.manifold import oracle, solver
from cvx2.family.manifold.problem import ManifoldProblem
