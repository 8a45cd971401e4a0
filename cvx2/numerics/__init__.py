"""Numerical building blocks, one copy of each. NumPy and SciPy only; no model is known here."""
