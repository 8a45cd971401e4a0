"""Marking for the exercises of the lessons."""

from cvx2.course.exercises import EXERCISES
from cvx2.course.marker import mark

__all__ = ["EXERCISES", "mark"]
