"""The family's scikit-learn estimators. Import them from `cvx2.family`."""
