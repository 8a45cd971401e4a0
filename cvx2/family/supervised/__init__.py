"""The supervised classifiers."""
