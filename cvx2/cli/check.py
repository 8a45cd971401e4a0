"""`cvx2 check`: judge an N, or prove a saved solution's bounds exactly."""

import argparse
import json
import math
import re
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path
from typing import Any

from tabulate import tabulate

from cvx2.checking import Outcome, Proof, Trace, Verdict, check, prove
from cvx2.checking.diagnosis import DIAGNOSED_POINTS, Exhibit, Explanation, advice, explain
from cvx2.checking.trace import Row
from cvx2.checking.verdict import FEAS_TOL, Tolerances
from cvx2.cli.console import print_fields, require_outputs
from cvx2.cli.own_models import add_import, import_modules
from cvx2.core.errors import Exit, InputError
from cvx2.core.files import atomic_write
from cvx2.core.solution import Solution, require_same_problem
from cvx2.core.status import Monitor
from cvx2.core.validation import choice
from cvx2.exchange import KERNEL_FORMATS, PROBLEM_FORMATS, read_answer
from cvx2.testing.instances import open_problem
from cvx2.testing.program import ANSWER_FORMATS
from cvx2.testing.reports import verdict_fields

EXITS = {
    Outcome.OPTIMAL: Exit.SUCCESS,
    Outcome.WRONG: Exit.WRONG,
    Outcome.UNDECIDED: Exit.UNDECIDED,
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s PROBLEM.npz N.npy [options]\n"
        "       %(prog)s PROBLEM.npz N1.npy N2.npy ... [--tol TOL] [--plot FILE.png] [--json]\n"
        "       %(prog)s --exact [PROBLEM.npz] SOLUTION.npz [--tol TOL] [--json]"
    )
    parser.description = (
        "Decide whether a latent kernel N from any solver is optimal, and look for the mistake if "
        "it is not. Given a sequence of iterates, report whether they converge to the optimum."
    )
    parser.epilog = "exit status: 0 optimal, 1 wrong, 2 bad input, 3 undecided"
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        type=Path,
        help="the problem, as a file or a name that cvx2 instances lists, and then one or more "
        f"files that each hold an N ({', '.join(KERNEL_FORMATS)})",
    )
    parser.add_argument(
        "--tol",
        type=float,
        help="the largest relative gap that counts as optimal (default: 1e-3; with --exact, the "
        "tolerance that the solution was solved to)",
    )
    add_tolerances(parser)
    parser.add_argument(
        "--objective",
        type=float,
        metavar="VALUE",
        help="also check the claim that this is the objective at N (default: the claim in N's "
        "file, if there is one)",
    )
    parser.add_argument(
        "--lower-bound",
        type=float,
        metavar="VALUE",
        help="also check the claim that this is a lower bound on the optimum (default: the claim "
        "in N's file, if there is one)",
    )
    parser.add_argument(
        "--no-diagnose",
        action="store_true",
        help="do not look for the mistake behind a wrong N (default: look for it in problems of "
        f"up to {DIAGNOSED_POINTS} points)",
    )
    parser.add_argument(
        "--solution",
        metavar="SOLUTION.npz",
        type=Path,
        help="take the bounds on the optimum from this saved solution of the same problem "
        "(default: solve the problem)",
    )
    parser.add_argument(
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help="when checking a single N, stop after this time and judge it by the bounds reached "
        "so far (default: no limit)",
    )
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="FILE.png",
        help="plot the gap and the constraint violation of each iterate in this .png, .svg or "
        ".pdf file (default: no plot)",
    )
    parser.add_argument(
        "--exact",
        action="store_true",
        help="instead of checking an N, prove the bounds of a saved solution in exact rational "
        "arithmetic",
    )
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    add_import(parser)


def run(args: argparse.Namespace) -> Exit:
    import_modules(args.modules)
    if not args.exact and len(args.files) > (1 if args.plot else 2):
        return _follow(args)
    result, explanations, hint = (_prove(args), [], None) if args.exact else _check(args)
    if args.json:
        fields = verdict_fields(result) if isinstance(result, Verdict) else _fields(result)
        print(json.dumps(fields | {"explanations": list(map(asdict, explanations))}))
    else:
        lines = result.summary()
        lines |= {f"explanation {n}": each.text for n, each in enumerate(explanations[:3], 1)}
        if hint is not None:
            lines["advice"] = hint
        print_fields(lines)
    return EXITS[result.outcome]


def _check(args: argparse.Namespace) -> tuple[Verdict, list[Explanation], str | None]:
    """Return the verdict, the mistakes that explain a wrong answer, and advice if none does."""
    if len(args.files) != 2:
        raise InputError("check takes two files, the problem and N; or --exact and a solution")
    problem = open_problem(args.files[0])
    tol = 1e-3 if args.tol is None else args.tol
    monitor = Monitor(tol, args.time_limit)
    answer = read_answer(args.files[1], problem)
    answer = answer.without_claims() if args.no_claims else answer
    names = ("feas_tol", "time_limit", "objective", "lower_bound", "relaxed")
    solution = None if args.solution is None else Solution.load(args.solution)
    verdict = check(
        problem, answer, tol=tol, solution=solution, **{n: vars(args)[n] for n in names}
    )
    wrong_point = verdict.fault in ("infeasible", "not optimal")
    if args.no_diagnose or not wrong_point or problem.t > DIAGNOSED_POINTS:
        return verdict, [], None
    exhibit = Exhibit.of(problem.relaxation() if args.relaxed else problem, answer.point, verdict)
    tolerances = Tolerances.of(tol, args.feas_tol)
    explanations = explain([exhibit], tolerances, monitor)
    return verdict, explanations, None if explanations else advice([exhibit], 1, tolerances)


def _follow(args: argparse.Namespace) -> Exit:
    """Judge a sequence of answers. The exit status is that of the last, with feas_tol = tol."""
    require_outputs({"--plot": args.plot}, args.files)
    kind = args.plot and choice("--plot's suffix", args.plot.suffix[1:], ("png", "svg", "pdf"))
    problem = open_problem(args.files[0])
    answers = list(map(str, args.files[1:]))
    if answers == sorted(answers):  # a shell's pattern puts N10 before N2
        answers.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    tol = 1e-3 if args.tol is None else args.tol
    trace = Trace(problem.relaxation() if args.relaxed else problem, tol=tol)
    for path in answers:
        answer = read_answer(path, problem)
        trace(answer)
    trend = trace.trend
    names = Row._fields if answer.seconds else ("iteration", "gap", "violation")
    rows = [{name: getattr(row, name) for name in names} for row in trace.rows]
    table = f"{tabulate(rows, 'keys', 'plain', floatfmt='.3g')}\n{trend}"
    print(json.dumps(asdict(trend) | {"rows": rows}) if args.json else table)
    if args.plot is not None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(9, 3.6), layout="constrained")
        trace.plot(figure.subplots(1, 2 if answer.seconds else 1, sharey=True, squeeze=False)[0])
        with atomic_write(args.plot) as stream:
            figure.savefig(stream, format=kind)
    return EXITS[trace.verdict.outcome]


def _prove(args: argparse.Namespace) -> Proof:
    *problems, saved = args.files + ([args.solution] if args.solution else [])
    if len(problems) > 1 or saved.suffix.lower() in {f".{n}" for n in KERNEL_FORMATS} - {".npz"}:
        raise InputError(
            "--exact proves the bounds of a saved solution, not of a bare N: pass [PROBLEM.npz] "
            "SOLUTION.npz, as written by `cvx2 solve PROBLEM.npz --out SOLUTION.npz`"
        )
    solution = Solution.load(saved)
    for path in problems:
        require_same_problem(open_problem(path), solution)
    return prove(solution, tol=args.tol)


def _fields(proof: Proof) -> dict[str, Any]:
    sides = {"objective": 1, "lower_bound": -1, "gap": 1, "kernel_shift": 1}
    fields = {name: getattr(proof, name) for name in ("outcome", "reason", "faults", "tol")}
    fields |= {
        name: _rounded(getattr(proof, name), side * math.inf) for name, side in sides.items()
    }
    return fields | {"optimal": bool(proof)}


def _rounded(value: Fraction, towards: float) -> float:
    """Round `value` to a double in the direction `towards`, so that a bound stays a bound."""
    nearest = float(min(value, Fraction(10**308)))
    return nearest if nearest == value else math.nextafter(nearest, towards)


def add_formats(parser: argparse.ArgumentParser) -> None:
    """Add the flags that set the formats of a solver program's input and output files."""
    pairs = ", ".join(f"{answer} for {problem}" for problem, answer in ANSWER_FORMATS.items())
    parser.add_argument(
        "--format",
        choices=PROBLEM_FORMATS,
        default="npz",
        help="the format of the file {problem} that your program reads. dat-s is the SDP in SDPA "
        "sparse format, and the others hold the problem's data (default: %(default)s)",
    )
    parser.add_argument(
        "--out-format",
        choices=KERNEL_FORMATS,
        help="the format of the file {out} that your program writes (default: it follows "
        f"--format, with {pairs})",
    )


def add_tolerances(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say which constraints and claims are checked, and how strictly."""
    parser.add_argument(
        "--feas-tol",
        type=_number_or_tier,
        default=FEAS_TOL,
        help="how far N may violate a constraint, as a fraction of k. The word 'tier' makes it "
        "equal to the tolerance on the gap (default: %(default)g)",
    )
    parser.add_argument(
        "--relaxed",
        action="store_true",
        help="judge N against the paper's additional relaxation, which drops N >= 0 and asks "
        "only for diag N <= k",
    )
    parser.add_argument(
        "--no-claims",
        action="store_true",
        help="ignore any objective, lower bound, multipliers or status that the answer's file "
        "holds beside N",
    )


def _number_or_tier(word: str) -> float | str:
    try:
        return word if word == "tier" else float(word)
    except ValueError:
        raise argparse.ArgumentTypeError("must be a number, or tier") from None
