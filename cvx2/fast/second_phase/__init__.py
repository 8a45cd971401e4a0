"""The second phase of `auto`: an interior-point method on a working set of constraints."""
