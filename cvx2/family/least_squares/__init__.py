"""Least squares with an output kernel."""
