"""Convex clustering."""
