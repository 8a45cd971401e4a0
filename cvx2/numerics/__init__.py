"""Numerical building blocks. They know nothing of any model, and rest on NumPy and SciPy."""
