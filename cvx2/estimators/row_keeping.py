"""The parameter `keep_rows`, and the pickle of an estimator that must not hold its rows."""

from abc import ABC, abstractmethod
from dataclasses import field
from typing import Any

import numpy as np

from cvx2.core.errors import InputError
from cvx2.estimators.base import Estimator, is_auto, parameters

_OF_EACH_ROW = ("solution_", "network_", "transduction_", "train_indices_")


@parameters
class RowKeeping(Estimator, ABC):
    """An estimator with the parameter `keep_rows`. A subclass's `fit` calls `_settle_rows`."""

    _forgets_rows: bool = field(default=False, init=False)  # it was fitted with keep_rows=False

    keep_rows: bool | str = "auto"

    def _settle_rows(self, kernel: Any) -> None:
        """Validate `keep_rows`, and refuse False if the kernel needs the training rows."""
        if not (is_auto(self.keep_rows) or isinstance(self.keep_rows, bool | np.bool_)):
            raise InputError(f'keep_rows must be "auto", True or False, got {self.keep_rows!r}')
        self._forgets_rows = not self.keep_rows
        if self._forgets_rows and kernel not in ("linear", "auto"):
            raise InputError(
                f"with kernel={kernel!r} the model has to hold its training rows, and keep_rows is "
                'False; use the linear kernel, or leave keep_rows at "auto"'
            )

    @abstractmethod
    def _row_free_state(self) -> dict[str, Any]:
        """Return what a pickle needs for prediction, in place of the attributes that hold rows."""

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if not self._forgets_rows:
            return state
        kept = {name: state[name] for name in state if name not in (*_OF_EACH_ROW, "_inputs")}
        return kept | self._row_free_state() if self._fitted else kept
