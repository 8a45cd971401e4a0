"""`cvx2 verify`: the conformance suite, for a solver program in any language."""

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

from numpy import format_float_scientific

from cvx2.checking import Outcome
from cvx2.checking.verdict import Tolerances
from cvx2.cli.check import add_formats, add_tolerances
from cvx2.cli.console import progress, require_outputs, say
from cvx2.cli.own_models import add_import, import_modules
from cvx2.core import models
from cvx2.core.errors import Exit, InputError
from cvx2.core.files import reading, write_bytes
from cvx2.core.validation import positive_number
from cvx2.exchange import require_form
from cvx2.testing import reports
from cvx2.testing.cases import OPTIONS, Suite
from cvx2.testing.failures import investigate
from cvx2.testing.program import ADAPTERS, Program
from cvx2.testing.running import TIERS, Runner, Trial
from cvx2.testing.sampling import MODELS
from cvx2.two_layer.losses import LOSSES
from cvx2.two_layer.sdp import FORMS

_WORDS = {Outcome.OPTIMAL: "pass", Outcome.WRONG: "FAIL", Outcome.UNDECIDED: "undecided"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Test a solver program, written in any language, on problems whose optimum is certified. "
        "If it fails, look for the mistake and save a small failing problem."
    )
    parser.epilog = "exit status, at --tol: 0 all pass, 1 some fail, 2 bad input, 3 some undecided"
    parser.add_argument(
        "--solver",
        required=True,
        metavar="'COMMAND {problem} {out}'",
        help="the command to test. It must read the file {problem} and write N to the file "
        "{out}, and is run without a shell. You may instead name one of the SDP solvers "
        f"{', '.join(ADAPTERS)} (required)",
    )
    add_formats(parser)
    parser.add_argument(
        "--form",
        choices=FORMS,
        default=FORMS[0],
        help="the form of the SDP, if the solver reads dat-s: the standard form, or a linear "
        "matrix inequality (default: %(default)s)",
    )
    parser.add_argument(
        "--tol",
        type=float,
        default=TIERS[0],
        help="the largest relative gap with which a case passes. The results at 1e-3 and at 1e-6 "
        "are always shown too (default: %(default)g)",
    )
    add_tolerances(parser)
    add_import(parser)
    parser.add_argument(
        "--timeout",
        type=float,
        default=Suite.timeout,
        metavar="SECONDS",
        help="stop the solver and fail the case after this time (default: %(default)g)",
    )
    _add_case_options(parser)
    _add_result_options(parser)


def _add_case_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("cases")
    group.add_argument(
        "--model",
        choices=MODELS,
        default=models.FIRST,
        metavar="NAME",
        help="the model that the solver solves, out of %(choices)s (default: %(default)s)",
    )
    group.add_argument(
        "--max-points",
        type=int,
        default=Suite.max_points,
        metavar="T",
        help="leave out problems of more than T points. The largest in the library has 200 "
        "(default: %(default)s)",
    )
    group.add_argument(
        "--random-cases",
        type=int,
        default=Suite.random_cases,
        metavar="N",
        help="the number of random problems to add to the fixed ones (default: %(default)s)",
    )
    group.add_argument(
        "--seed", type=int, default=0, help="the seed of the random problems (default: %(default)s)"
    )
    group.add_argument(
        "--kernels",
        action="store_true",
        help="also run problems that have an input kernel K and no data matrix X",
    )
    group.add_argument(
        "--options",
        nargs="+",
        default=[],
        choices=OPTIONS,
        metavar="OPTION",
        help="also run two-layer problems with these options: softmax or squared for that loss, "
        "weights for sample and class weights, prior for an affinity, signed for one with negative "
        "entries, and units for very large or very small X (default: none)",
    )
    group.add_argument(
        "--cases",
        nargs="+",
        default=[],
        metavar="PATTERN",
        help="run only the cases whose names match, as in 'library/*' (default: all)",
    )
    group.add_argument(
        "--replay",
        nargs="+",
        default=[],
        metavar="FILE",
        help="run these saved problems instead of the suite",
    )
    group.add_argument(
        "--known-failures",
        type=Path,
        metavar="FILE",
        help="a text file with one pattern of case names on each line. Cases that match may fail "
        "without failing the run (default: every case must pass)",
    )


def _add_result_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("results")
    group.add_argument(
        "--times", action="store_true", help="also print the seconds that each case took"
    )
    group.add_argument("--json", action="store_true", help="print the results as one JSON object")
    group.add_argument(
        "--junit",
        type=Path,
        metavar="FILE.xml",
        help="also write the results to this file, as a JUnit report",
    )
    group.add_argument(
        "--no-shrink",
        dest="shrink",
        action="store_false",
        help="save the worst failing problem as it is (default: first simplify it for as long as "
        "it still fails)",
    )
    group.add_argument(
        "--no-diagnose",
        dest="diagnose",
        action="store_false",
        help="do not look for the mistake behind the failures",
    )
    group.add_argument(
        "--diagnose-seconds",
        type=float,
        metavar="SECONDS",
        help="how long to look for the mistake behind the failures (default: as long as the "
        "cases took to run)",
    )
    group.add_argument(
        "--save-to",
        default=Suite.save_to,
        metavar="FOLDER",
        help="the folder for the worst failing problem and the solver's logs (default: "
        "%(default)s)",
    )


def run(args: argparse.Namespace) -> Exit:
    import_modules(args.modules)
    tol = positive_number("--tol", args.tol)
    tiers = sorted({*TIERS, tol}, reverse=True)
    timeout = positive_number("--timeout", args.timeout)
    program = Program.of(args.solver, args.format, args.out_format, timeout)
    require_form(args.form, program.takes)
    program = replace(program, form=args.form)
    losses = [LOSSES[name] for name in args.options if name in LOSSES]
    if program.takes == "dat-s" and not all(loss.has_linear_sdp for loss in losses):
        raise InputError("that loss makes no linear SDP; leave it out, or use another --format")
    inputs = [*map(Path, args.replay), *program.files, *filter(None, [args.known_failures])]
    require_outputs({"--junit": args.junit}, inputs)
    tolerances = Tolerances.of(tol, args.feas_tol, tiers[-1] / 1e3)
    solve = (lambda problem: program(problem).without_claims()) if args.no_claims else program
    runner = Runner(solve, tolerances, relaxed=args.relaxed)  # the program keeps the time
    args.known = _patterns(args.known_failures)
    suite = Suite(**{field.name: getattr(args, field.name) for field in fields(Suite)})
    chosen = suite.chosen()
    width = max(len(case.name) for case in chosen)

    def row(name: str, t: object, cells: Sequence[str], seconds: str, rest: str = "") -> None:
        cells = [*cells, seconds] if args.times else cells
        line = f"{name:<{width}}  {t:>3}  {''.join(f'{cell:<11}' for cell in cells)}{rest}"
        if not args.json:
            say(line.rstrip())

    headings = [format_float_scientific(x, trim="-", exp_digits=1) for x in tiers]
    row("case", "t", headings, "seconds", "gap")
    trials = []
    start = time.perf_counter()
    for case in progress(chosen):
        trial = runner.run(case)
        trials.append(trial)
        words = [_word(trial.at(x)) for x in tiers]
        row(case.name, case.problem.t, words, f"{trial.seconds:.2f}", _note(trial, tiers[-1]))
    passed = [sum(trial.at(x).outcome is Outcome.OPTIMAL for trial in trials) for x in tiers]
    total = f"{sum(trial.seconds for trial in trials):.2f}"
    row("passed", "", [f"{count}/{len(trials)}" for count in passed], total)

    found = investigate(runner, trials, suite, time.perf_counter() - start, program.takes)
    left_out = suite.left_out()
    try:
        if args.junit is not None:
            write_bytes(args.junit, reports.as_junit(trials, found))
    finally:
        if args.json:
            print(json.dumps(reports.as_json(trials, tiers, tol, found, left_out)))
        else:
            for group in left_out:
                print(f"not run: {group.what}; add {group.flag}")
            if found is not None:
                print(f"\n{found.text}")
    if found is not None:
        return Exit.WRONG
    return Exit.SUCCESS if all(trial.verdict or trial.known for trial in trials) else Exit.UNDECIDED


def _patterns(path: Path | None) -> list[str]:
    if path is None or (path.is_file() and not path.stat().st_size):
        return []
    with reading(path, "known failures"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    return [pattern for line in lines if (pattern := line.partition("#")[0].strip())]


def _word(trial: Trial) -> str:
    return "known" if trial.known and trial.fault else _WORDS[trial.outcome]


def _note(trial: Trial, tightest: float) -> str:
    verdict = trial.verdict
    if verdict is None or not verdict.feasible or verdict.false_claims:
        return trial.reason
    claims = verdict.at(tightest).false_claims.items()
    notes = [f"{verdict.gap:.1e}", *(f"its {name} is off by {c.off:.1e}" for name, c in claims)]
    notes += [claim.fault for claim in verdict.weak_claims.values()]
    if trial.known and verdict:
        notes.append("listed as a known failure")
    return "; ".join(notes)
