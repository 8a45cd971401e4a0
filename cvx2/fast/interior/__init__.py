"""The interior-point method that finishes a solve."""
