"""For a teacher: watch Algorithm 1 close its bracket, and draw its residuals."""

from matplotlib import pyplot

from cvx2 import fast, plots
from cvx2.testing import instances

problem = instances.load("binding-8").problem  # at its optimum, N >= 0 is active
iterates = list(fast.admm_iterates(problem, mu=2.0, tol=1e-3))

print("iteration  lower bound  upper bound  |N - M|")
for each in iterates:
    bracket = f"{each.lower_bound:11.5f}  {each.objective:11.5f}"
    print(f"{each.iteration:9}  {bracket}  {each.primal_residual:7.1e}")

plots.residuals(iterates)
pyplot.savefig("residuals.png")
print("drew residuals.png")
