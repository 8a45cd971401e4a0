"""Ways to solve a problem, or to bound it from below, on fewer points than it has."""
