"""`cvx2 demo`: run a demonstration and save its figure."""

import argparse
from functools import partial
from pathlib import Path

from cvx2 import demos
from cvx2.cli.console import print_fields
from cvx2.core.errors import Exit, InputError
from cvx2.core.files import require_writable, write_each
from cvx2.demos.base import Settings

_FOLDER = Path("demo-output")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Run a short demonstration that makes one claim and checks it. Print the expected values "
        "beside the computed ones, and save a figure."
    )
    parser.add_argument(
        "name",
        nargs="?",
        metavar="NAME",
        choices=[*demos.DEMOS, "all"],
        help="the demo to run, out of %(choices)s (default: list the demos, or run them all if "
        "--out or --seed is given)",
    )
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help=f"the folder for the figures (default: {_FOLDER})"
    )
    parser.add_argument(
        "--format",
        choices=("png", "svg", "pdf"),
        default="png",
        help="the file format of the figures (default: %(default)s)",
    )
    parser.add_argument(
        "--wide", action="store_true", help="draw the figures in the shape 16:9, for slides"
    )
    group = parser.add_argument_group(
        "parameters", "Each demo takes some of these, and prints the values that it used."
    )
    group.add_argument("--size", type=int, help="the number of points (default: set by the demo)")
    group.add_argument(
        "--noise",
        type=float,
        help="the standard deviation of the noise that is added to the data (default: set by the "
        "demo)",
    )
    group.add_argument(
        "--alpha",
        type=float,
        help="the regularisation weight, which in a two-layer model is the penalty on the first "
        "layer's weights (default: set by the demo)",
    )
    group.add_argument(
        "--beta",
        type=float,
        help="the penalty on the second layer's weights (default: set by the demo)",
    )
    group.add_argument(
        "--k",
        type=int,
        help="the number of hidden units that are on for each point (default: set by the demo)",
    )
    group.add_argument(
        "--seed", type=int, help="the random seed of the data and of the solvers (default: 0)"
    )
    group.add_argument(
        "--solver",
        help="auto for cvx2's usual method, admm for the paper's, or oracle for a general solver "
        "(default: auto). The demo convergence takes auto, admm or both (default: both)",
    )


def run(args: argparse.Namespace) -> Exit:
    given = {key: value for key in Settings._fields[1:] if (value := vars(args)[key]) is not None}
    if args.name is None and args.out is None and not given:
        print_fields(demos.DEMOS)
        print("\nRun one with `cvx2 demo NAME`, or every one with `cvx2 demo all`.")
        return Exit.SUCCESS
    names = list(demos.DEMOS) if args.name in (None, "all") else [args.name]
    if len(names) > 1 and given.keys() - {"seed"}:
        raise InputError("only --seed suits every demo; name one demo to set the others")
    folder = args.out or _FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    held = []

    def show(name: str) -> None:
        path = folder / f"{name}.{args.format}"
        require_writable(path)
        result = demos.run(name, **given)
        held.append(result.holds)
        settings = demos.parameters(name) | given
        print(f"{name} ({', '.join(f'{key} {value}' for key, value in settings.items())})")
        print(result, end="\n\n")
        paths = {"animation": path.with_suffix(".gif")} if result.frames else {}
        paths["figure"] = path
        write_each(*(partial(result.save, each, wide=args.wide) for each in paths.values()))
        lines = "\n".join(f"{kind}: {each}" for kind, each in paths.items())
        print(lines, end="\n\n" if name != names[-1] else "\n", flush=True)

    write_each(*(partial(show, name) for name in names))
    return Exit.SUCCESS if all(held) else Exit.UNDECIDED
