"""Detecting that a scikit-learn tool around our estimator treats unlabelled rows as a class.

scikit-learn cannot be told about a marker of unlabelled rows, and passes nothing that shows what it
assumed. So these checks inspect its calls on the stack. If a later scikit-learn changes those
calls, the checks find nothing and stay silent.
"""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from cvx2.core.errors import InputError
from cvx2.estimators.labels import is_labelled, label_vector, resolve_labels

_WRAP = "give it the labelled rows only, around cvx2.estimators.WithUnlabelled(model, other_rows)"


def _calls(package: str) -> Iterator[dict[str, Any]]:
    """The local variables of each call from that package that led here, the nearest first."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith(package):
            yield frame.f_locals
        frame = frame.f_back


def refuse_marker_as_class(unlabelled: Any) -> None:
    """Stop a meta-estimator that counts the marker among its classes."""
    for call in _calls("sklearn."):
        wrapper = call.get("self", call.get("le"))  # `le` is cross_val_predict's encoder
        # In a worker process, calibration has only its function's arguments.
        classes = getattr(wrapper, "__dict__", {}).get("classes_", call.get("classes"))
        if not isinstance(classes, np.ndarray) or classes.ndim != 1 or len(classes) < 3:
            continue
        known = resolve_labels(classes, unlabelled).codes >= 0
        if known.all():
            continue
        name = type(wrapper).__name__ if "self" in call else "scikit-learn"
        raise InputError(
            f"{name} takes the unlabelled rows ({classes[~known].tolist()[0]!r}) for a class, and "
            f"would give wrong results; {_WRAP}, or set unlabelled=None if it is a class"
        )


def refuse_marker_in_scorer(marker: Any) -> None:
    """Stop one of scikit-learn's metrics that is about to count unlabelled rows as errors."""
    for call in _calls("sklearn.metrics._scorer"):
        scorer = call.get("self")
        truth = call.get("y_true")
        metric = getattr(getattr(scorer, "_score_func", None), "__module__", "")
        if (
            truth is None
            or not metric.startswith("sklearn.")
            or "labels" in vars(scorer).get("_kwargs", ())
        ):
            continue
        known = is_labelled(label_vector(truth), marker)
        if not known.all():
            raise InputError(
                f"the scorer would count {(~known).sum()} unlabelled rows as a class; test on "
                "labelled rows only, with cv=cvx2.estimators.LabelledKFold(), or leave scoring=None"
            )
