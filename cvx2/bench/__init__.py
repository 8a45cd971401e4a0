"""A benchmark of solvers of problem (20), judged by the certificate: `cvx2 bench`."""
