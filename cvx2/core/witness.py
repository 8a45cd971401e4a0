"""Witnesses of any model: an array, or a named tuple of arrays."""

from collections.abc import Iterable
from typing import Any, TypeVar, cast

import numpy as np

from cvx2.core.errors import InputError
from cvx2.core.validation import real_array, real_matrix
from cvx2.numerics.arrays import Matrix, is_sparse

Witness = TypeVar("Witness")


def named_parts(name: str, witness: Any) -> dict[str, Matrix]:
    """Its arrays, as `name` or as `name.field`."""
    if not isinstance(witness, tuple):
        return {name: witness}
    return {f"{name}.{field}": part for field, part in cast(Any, witness)._asdict().items()}


def with_parts(like: Witness, parts: Iterable[Matrix]) -> Witness:
    """A witness of the same type as `like`."""
    return cast(Witness, type(like)(*parts) if isinstance(like, tuple) else next(iter(parts)))


def is_finite(witness: Any) -> bool:
    """Whether it is there, with every part, and holds no NaN or infinity."""
    parts = named_parts("", witness).values()
    return all(p is not None and np.isfinite(p.data if is_sparse(p) else p).all() for p in parts)


def shaped_like(name: str, witness: Witness, like: Witness, *, factors: bool = False) -> Witness:
    """A copy, checked to be finite and of the same shapes. `factors` may have any one width."""
    given = list(named_parts(name, witness).values())
    width, parts = (np.shape(given[0]) or (1,))[-1], []
    for (label, model), part in zip(named_parts(name, like).items(), given, strict=True):
        shape = (model.shape[0], width) if factors else model.shape
        parts.append(real_matrix(label, part) if is_sparse(part) else real_array(label, part))
        if parts[-1].shape != shape:
            raise InputError(
                f"{label} must have shape {shape} for this problem, got {np.shape(part)}"
            )
    return with_parts(like, parts)
