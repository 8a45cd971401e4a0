"""The mathematics of cvx2, stated in CVXPY so that it can be read beside the paper.

Everything here takes plain arrays, with one point per row, and imports nothing from cvx2.
The submodules are `literal`, `lifted`, `lemmas`, `enumeration`, `losses` and `family`.
"""
