"""A trained model as a versioned .npz with no pickle: see docs/data/model-file.md."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cvx2.core import inputs as kernels
from cvx2.core.archives import Archive, read_archive, write_archive
from cvx2.core.errors import InputError
from cvx2.core.files import PathLike
from cvx2.core.inputs import Inputs
from cvx2.core.validation import choice, positive_integer, positive_number, real_array, real_matrix
from cvx2.estimators.kernel_choice import Blend
from cvx2.numerics.arrays import Array
from cvx2.tables.cells import KEPT
from cvx2.tables.quantities import NUMBER, STYLES
from cvx2.tables.schema import Column, Schema
from cvx2.two_layer.losses import HINGE, LOSSES
from cvx2.two_layer.prediction import Calibration, Neighbours, Predictor, Sharing
from cvx2.two_layer.problem import validated_weights
from cvx2.two_layer.terms import Primal

FORMAT_VERSION = 4
ESTIMATORS = ("CVX2Classifier", "CVX2Regressor", "CVX2AutoEncoder")
_SCALARS = ("kernel", "kernel_gamma", "degree", "coef0", "explicit", "radius", "constant")
_VECTORS = ("shift", "units", "means", "shares")
_PLAIN: tuple[str, ...] = ("classes", "width", "missing", "training", "parameters", "titles")
_PLAIN += ("estimator", "delimiter", "encoding", "assumed")


class Label(NamedTuple):
    """The column that the model predicts, and how it was read."""

    name: str
    marker: str | None = None  # the value that marks unlabelled rows
    keep: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelFile:
    """The contents of a model file.

    `columns` or `indices` say how a table becomes the predictor's `width` features.
    """

    predictor: Predictor
    classes: list[Any]  # or the names of real targets
    width: int
    columns: list[Column]
    training: dict[str, Any]  # a record of the penalties, the bounds and the status
    parameters: dict[str, Any]  # the estimator's parameters, which would train it again
    missing: list[str]
    indices: Array | None = None
    train_indices: Array | None = None
    label: Label | None = None
    titles: list[str] | None = None  # the column names of the training DataFrame, used or not
    estimator: str = ESTIMATORS[0]
    delimiter: str | None = None  # the training file's delimiter
    encoding: str | None = None  # the encoding named for that file, unless it is a Unicode one
    assumed: bool = False  # True if that encoding was a guess, so the labels may be misspelt

    @property
    def schema(self) -> Schema:
        """The schema that turns a table into the predictor's features."""
        return Schema(self.columns, self.missing, self.indices, self.delimiter)

    @property
    def predicts_numbers(self) -> bool:
        """Whether its scores are real targets, and not those of classes."""
        return not self.predictor.second_loss.takes_classes

    def save(self, path: PathLike) -> None:
        """Write the file, atomically."""
        predictor = self.predictor
        if predictor.neighbours is None:
            inputs, W = predictor.inputs.without_rows(predictor.primal.W)
            predictor = replace(predictor, inputs=inputs, primal=predictor.primal._replace(W=W))
        description = {name: getattr(self, name) for name in _PLAIN}
        description["columns"] = [column._asdict() for column in self.columns]
        description["label"] = self.label and self.label._asdict()
        content = {"description": json.dumps(description), "indices": self.indices}
        content |= {"train_indices": self.train_indices, "loss": predictor.loss}
        content |= {"sample_weight": predictor.sample_weight} | predictor.primal._asdict()
        groups = {"inputs": vars(predictor.inputs)}
        if isinstance(predictor.inputs, Blend):
            groups = {"blend": vars(predictor.inputs) | {"parts": len(predictor.inputs.parts)}}
            groups |= {f"part{n}": vars(part) for n, part in enumerate(predictor.inputs.parts)}
        elif callable(predictor.inputs.kernel):
            raise InputError(
                'a model file cannot hold a kernel function; use kernel="precomputed", or pickle'
            )
        for name in ("neighbours", "calibration", "sharing"):
            part = getattr(predictor, name)
            groups[name] = {} if part is None else part._asdict()
        content |= {f"{group}.{n}": v for group in groups for n, v in groups[group].items()}
        write_archive(path, "model", {"version": FORMAT_VERSION} | content)

    @classmethod
    def load(cls, path: PathLike) -> "ModelFile":
        """Read a file of any version, and check that its parts fit together."""
        with read_archive(path, "model", FORMAT_VERSION) as archive:
            indices = _optional(archive, "indices", _whole)
            try:
                given = json.loads(archive.scalar("description"))
                columns = list(map(_column, given["columns"]))
                width = (
                    len(indices) if indices is not None else sum(len(c.features) for c in columns)
                )
                model = cls(
                    estimator=choice(
                        "its class", given.get("estimator", cls.estimator), ESTIMATORS
                    ),
                    predictor=_predictor(archive),
                    classes=list(given["classes"]),
                    width=width or positive_integer("its width", given["width"]),
                    columns=columns,
                    training=dict(given["training"]),
                    parameters=dict(given["parameters"]) if archive.version > 1 else {},
                    missing=[str(word) for word in given["missing"]],
                    indices=indices,
                    train_indices=_optional(archive, "train_indices", _whole),
                    titles=given.get("titles") and [str(title) for title in given["titles"]],
                    label=Label(*(_word(given["label"], name) for name in Label._fields))
                    if given.get("label")
                    else None,
                    delimiter=_word(given, "delimiter"),
                    encoding=_word(given, "encoding"),
                    assumed=bool(given.get("assumed")),
                )
            except KeyError as error:
                raise InputError(f"its description lacks {error}") from error
            scores = model.predictor.scores(sparse.csr_array((1, model.width)))
            if scores.shape != (1, len(model.classes)):
                raise InputError("its classes do not match its weights")
            return model

    def __post_init__(self) -> None:
        """Move any scaling of the columns into the predictor.

        Files of versions 1 and 2 keep a mean and a unit with each column of a table.
        """
        scales = [(c.mean, c.unit) for c in self.columns for _ in c.features]
        if set(scales) <= {(0.0, 1.0)}:
            return
        mean, unit = np.transpose(scales)
        inputs = self.predictor.inputs
        shift = mean + unit * (0.0 if inputs.shift is None else inputs.shift)
        units = unit * (1.0 if inputs.units is None else inputs.units)
        predictor = replace(self.predictor, inputs=replace(inputs, shift=shift, units=units))
        columns = [
            c._replace(mean=0.0, unit=1.0, fill=c.mean + c.unit * c.fill) for c in self.columns
        ]
        vars(self).update(predictor=predictor, columns=columns)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()


def _whole(_: str, indices: Array) -> Array:
    return indices.astype(np.int64)


def _word(fields: dict[str, Any], name: str) -> Any:
    value = fields.get(name)
    return value and (choice(name, value, KEPT) if name == "keep" else str(value))


def _column(fields: dict[str, Any]) -> Column:
    mean, fill = real_array("a mean", [fields["mean"], fields.get("fill", 0.0)]).tolist()
    names = fields["categories"] and [str(category) for category in fields["categories"]]
    unit = positive_number("a unit", fields["unit"])
    kind = choice("a column's kind", fields.get("kind", NUMBER), (*STYLES,))
    column = Column(str(fields["name"]), mean, unit, names, fill, _word(fields, "keep"), kind)
    column = column._replace(symbol=str(fields.get("symbol", "")), style=_word(fields, "style"))
    if fields.get("span") is not None:
        low, high = map(float, fields["span"])
        column = column._replace(span=(low, high))
    return column if fields.get("gaps") is None else column._replace(gaps=float(fields["gaps"]))


def _predictor(archive: Archive) -> Predictor:
    primal = Primal(*(real_array(name, archive.array(name)) for name in Primal._fields))
    loss = choice("loss", archive.scalar("loss") if archive.version > 1 else HINGE, (*LOSSES,))
    f = None
    if "sample_weight" in archive:
        f = validated_weights("sample_weight", archive.array("sample_weight"), len(primal.H), "row")
    inputs = _blend(archive) if "blend.parts" in archive else _inputs(archive, "inputs")
    near = calibration = None
    if "calibration.offsets" in archive:
        calibration = Calibration(
            positive_number("its sharpness", archive.scalar("calibration.sharpness")),
            real_array("offsets", archive.array("calibration.offsets")),
        )
    if "neighbours.size" in archive:
        near = Neighbours(
            positive_integer("neighbours.size", archive.scalar("neighbours.size")),
            real_array("squares", archive.array("neighbours.squares")).reshape(len(primal.H)),
            real_matrix("points", archive.array("neighbours.points")) if inputs.explicit else None,
        )
    sharing = None
    if "sharing.axes" in archive:
        axes = real_array("axes", archive.array("sharing.axes"))
        sharing = Sharing(axes, _optional(archive, "sharing.scores"))
        if sharing.scores is not None and sharing.scores.shape != (len(primal.H), len(primal.V)):
            raise InputError("its shared codes do not match their scores")
    return Predictor(inputs, primal, loss, f, near, calibration, sharing)


def _optional(archive: Archive, name: str, check: Callable[[str, Any], Any] = real_array) -> Any:
    return check(name, archive.array(name)) if name in archive else None


def _blend(archive: Archive) -> Blend:
    count = positive_integer("its number of kernels", archive.scalar("blend.parts"))
    parts = tuple(_inputs(archive, f"part{n}") for n in range(count))
    arrays = {name: _optional(archive, f"blend.{name}") for name in ("limits", "units", "graph")}
    return Blend(parts=parts, points=_optional(archive, "blend.points", real_matrix), **arrays)


def _inputs(archive: Archive, group: str) -> Inputs:
    settings = {name: archive.scalar(f"{group}.{name}") for name in _SCALARS}
    choice("its kernel", settings["kernel"], kernels.KERNELS)
    positive_integer("degree", settings["degree"])
    positive_number("radius", settings["radius"])
    settings |= {name: _optional(archive, f"{group}.{name}") for name in _VECTORS}
    settings["columns"] = _optional(archive, f"{group}.columns", _whole)
    if not (settings["explicit"] or kernels.is_precomputed(settings["kernel"])):
        settings["rows"] = real_matrix("rows", archive.array(f"{group}.rows"))
    return Inputs(**settings)
