"""`--import`: how a command learns of a model that the user has defined."""

import argparse
import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from cvx2.core.errors import InputError


def add_import(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--import",
        dest="modules",
        action="append",
        default=[],
        metavar="MODULE",
        help="first import this Python module or .py file, which defines a model of your own. "
        "May be repeated",
    )


def import_modules(modules: Iterable[str]) -> None:
    """Import each module or .py file. Like `python -m`, look in the working folder first."""
    for module in modules:
        path = Path(module)
        is_file = path.suffix == ".py"
        if is_file and not path.is_file():
            raise InputError(f"--import {module}: there is no such file")
        sys.path.insert(0, str(path.parent.resolve() if is_file else Path.cwd()))
        try:
            import_module(path.stem if is_file else module)
        except Exception as error:
            raise InputError(
                f"--import {module} failed with {type(error).__name__}: {error}"
            ) from error
