"""The model file of `cvx2 fit --model`: a versioned .npz with no pickle."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import sparse

from cvx2.core.errors import InputError
from cvx2.core.files import Archive, read_archive, write_archive
from cvx2.core.inputs import Inputs
from cvx2.core.interchange import PathLike
from cvx2.core.validation import positive_integer, positive_number, real_array, real_matrix
from cvx2.numerics.arrays import Array, Matrix
from cvx2.tables.schema import Column, Schema
from cvx2.two_layer.prediction import Predictor
from cvx2.two_layer.witness import Primal

FORMAT_VERSION = 1
KERNELS = ("linear", "rbf", "poly")
_SCALARS = ("kernel", "kernel_gamma", "degree", "coef0", "explicit", "radius", "constant")
_VECTORS = ("shift", "units", "means")


@dataclass(frozen=True, eq=False)
class Model:
    """All that `cvx2 predict` needs, and the certificate of training as a record."""

    schema: Schema
    predictor: Predictor
    classes: list[str]
    training: dict[str, Any]

    def predict(self, X: Matrix) -> Array:
        """The class numbers of encoded rows."""
        return self.predictor.scores(X).argmax(axis=1)

    def save(self, path: PathLike) -> None:
        """Write the file, atomically."""
        description = {
            "classes": self.classes,
            "columns": [asdict(column) for column in self.schema.columns],
            "missing": self.schema.missing,
            "training": self.training,
        }
        content = {"description": json.dumps(description), "indices": self.schema.indices}
        content |= {f"inputs.{name}": value for name, value in vars(self.predictor.inputs).items()}
        write_archive(path, "model", FORMAT_VERSION, content | self.predictor.primal._asdict())

    @classmethod
    def load(cls, path: PathLike) -> "Model":
        """Read a file, and check that its parts fit together."""
        with read_archive(path, "model", FORMAT_VERSION) as archive:
            try:
                description = json.loads(archive.scalar("description"))
                schema = Schema(
                    [_column(**fields) for fields in description["columns"]],
                    [str(word) for word in description["missing"]],
                    archive.array("indices").astype(np.int64) if "indices" in archive else None,
                )
                classes = [str(name) for name in description["classes"]]
                training = dict(description["training"])
            except KeyError as error:
                raise InputError(f"its description lacks {error}") from error
            primal = Primal(*(real_array(name, archive.array(name)) for name in Primal._fields))
            predictor = Predictor(_inputs(archive), primal)
            if predictor.scores(sparse.csr_array((1, schema.width))).shape != (1, len(classes)):
                raise InputError("its classes do not match its weights")
            return cls(schema, predictor, classes, training)


def _column(name: Any, mean: Any, unit: Any, categories: Any) -> Column:
    names = None if categories is None else [str(category) for category in categories]
    return Column(
        str(name), float(real_array("a mean", mean)), positive_number("a unit", unit), names
    )


def _inputs(archive: Archive) -> Inputs:
    settings = {name: archive.scalar(f"inputs.{name}") for name in _SCALARS}
    if settings["kernel"] not in KERNELS:
        raise InputError(f"its kernel is {settings['kernel']!r}, not one of {KERNELS}")
    positive_integer("degree", settings["degree"])
    positive_number("radius", settings["radius"])
    for name in _VECTORS:
        if f"inputs.{name}" in archive:
            settings[name] = real_array(name, archive.array(f"inputs.{name}"))
    if "inputs.columns" in archive:
        settings["columns"] = archive.array("inputs.columns")
    if not settings["explicit"]:
        settings["rows"] = real_matrix("rows", archive.array("inputs.rows"))
    return Inputs(**settings)
