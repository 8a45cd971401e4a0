"""What Algorithms 1 and 2 minimise, where they start, and how their iterates become bounds."""
