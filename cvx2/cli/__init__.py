"""The `cvx2` command. Each subcommand is a module with `configure(parser)` and `run(args)`."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from cvx2 import __version__
from cvx2.cli.console import handled, lasting_streams
from cvx2.core.errors import Exit, InputError, ShadowedError

COMMANDS = {
    "solve": "solve any model's saved problem and print its certificate",
    "check": "judge a latent kernel N from any solver",
    "verify": "run the conformance suite on a solver program",
    "export": "write a problem as an SDP in SDPA sparse format",
    "instances": "list the library of problems with certified optima, or export it",
    "bench": "compare solvers on a set of problems",
    "fit": "train on a partly labelled table and label every row",
    "predict": "label a new table with a saved model",
    "demo": "run a short demonstration and draw its figure",
    "playground": "try the model on points in the plane, in a local web page",
    "data": "fetch and prepare the data of the published experiments",
    "reproduce": "rerun the published experiments",
}


def _one_line(prefix: str, message: object) -> None:
    print(f"cvx2: {prefix}: {' '.join(str(message).splitlines())}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return its exit status."""
    usual = warnings.showwarning
    warnings.showwarning = lambda message, *_, **__: _one_line("warning", message)
    with lasting_streams():
        try:
            status = _run(list(sys.argv[1:] if argv is None else argv))
            sys.stdout.flush()  # a full disk may only show up now, and must be reported
            return status
        except (InputError, OSError, ShadowedError) as error:
            _one_line("error", error)
        except MemoryError as error:
            _one_line("error", f"out of memory; use fewer rows or columns. {error}".strip())
        except KeyboardInterrupt:
            _one_line("stopped", "interrupted")
            return Exit.UNDECIDED
        finally:
            warnings.showwarning = usual
    return Exit.BAD_INPUT


def _run(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="cvx2", description="Convex two-layer modeling, with a certificate."
    )
    parser.add_argument("--version", action="version", version=f"cvx2 {__version__}")
    subparsers = parser.add_subparsers(dest="subcommand", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:  # import only what this run needs
            command = import_module(f"cvx2.cli.{name}")
            command.configure(subparser)
    args = parser.parse_args(words)
    with handled() as args.signals:
        return int(command.run(args))
