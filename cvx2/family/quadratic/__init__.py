"""What the large-margin models share: one certificate, and one solver."""

from cvx2.family.quadratic import solver
