"""Problem (20): its data, losses, witnesses and bounds, and the forms that solvers take it in."""
