"""The paper's Algorithm 1, around its Algorithm 2 in `fast.boosting`."""
