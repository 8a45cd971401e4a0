"""The first phase of `auto`: the method of multipliers on a thin factor."""
