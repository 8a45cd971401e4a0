"""Problem (20) for general SDP solvers: the standard form, and their answers to it."""
