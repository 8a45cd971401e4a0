"""`cvx2 verify`: the conformance suite, for a solver program in any language."""

import argparse
from pathlib import Path

from numpy import format_float_scientific

from cvx2.checking import Outcome
from cvx2.checking.judging import FEAS_TOL
from cvx2.core.errors import Exit
from cvx2.core.validation import positive_number
from cvx2.exchange import KERNEL_FORMATS, PROBLEM_FORMATS
from cvx2.testing import conformance
from cvx2.testing.program import ANSWER_FORMATS, Program
from cvx2.testing.trial import Examiner, Trial

TIERS = (1e-3, 1e-6)
_WORDS = {Outcome.OPTIMAL: "pass", Outcome.WRONG: "FAIL", Outcome.UNDECIDED: "undecided"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "exit status, at --tol: 0 all pass, 1 some fail, 2 bad input, 3 some undecided"
    add, default = parser.add_argument, " (default: %(default)s)"
    add(
        "--solver",
        required=True,
        metavar="'COMMAND {problem} {out}'",
        help="reads {problem} and writes N to {out}; no shell is run",
    )
    add("--format", choices=PROBLEM_FORMATS, default="npz", help="of {problem}" + default)
    add(
        "--out-format",
        choices=KERNEL_FORMATS,
        help="of {out} (default: " + ", ".join(map(" gives ".join, ANSWER_FORMATS.items())) + ")",
    )
    add("--tol", type=float, default=TIERS[0], help="the tier that has to pass" + default)
    add("--feas-tol", type=float, default=FEAS_TOL, help="as a share of k" + default)
    add("--timeout", type=float, default=conformance.TIMEOUT, help="seconds a case" + default)
    add("--max-points", type=int, default=conformance.MAX_POINTS, help="up to 200" + default)
    add("--random-cases", type=int, default=conformance.RANDOM_CASES, help="how many" + default)
    add("--seed", type=int, default=0, help="of the random cases")
    add("--kernels", action="store_true", help="include problems that have K and no X")
    add(
        "--save-to",
        type=Path,
        default=conformance.FAILURES,
        metavar="FOLDER",
        help="for the shrunk problem" + default,
    )


def run(args: argparse.Namespace) -> Exit:
    tol = positive_number("--tol", args.tol)
    tiers = sorted({*TIERS, tol}, reverse=True)
    program = Program(
        args.solver,
        takes=args.format,
        gives=args.out_format or ANSWER_FORMATS[args.format],
        timeout=positive_number("--timeout", args.timeout),
    )
    examiner = Examiner(
        solve=program,
        tol=tol,
        feas_tol=positive_number("--feas-tol", args.feas_tol),
        accuracy=tiers[-1] / 1e3,
        timeout=None,  # the program keeps its own
    )
    cases = conformance.chosen_cases(args.max_points, args.random_cases, args.seed, args.kernels)
    width = max(len(case.name) for case in cases)

    def row(name: str, t: object, cells: list[str], rest: str) -> None:
        line = f"{name:<{width}}  {t:>3}  {''.join(f'{cell:<11}' for cell in cells)}{rest}"
        print(line.rstrip(), flush=True)

    row("case", "t", [format_float_scientific(x, trim="-", exp_digits=1) for x in tiers], "gap")
    trials = []
    for case in cases:
        trials.append(trial := examiner.run(case))
        row(case.name, case.problem.t, [_WORDS[trial.at(x).outcome] for x in tiers], _note(trial))
    passed = [sum(trial.at(x).outcome is Outcome.OPTIMAL for trial in trials) for x in tiers]
    row("passed", "", [f"{count}/{len(trials)}" for count in passed], "")

    if failures := [trial for trial in trials if trial.fault]:
        print(flush=True)
        print(conformance.counterexample(examiner, failures, args.save_to, args.format).text)
        return Exit.WRONG
    return Exit.SUCCESS if passed[tiers.index(tol)] == len(trials) else Exit.UNDECIDED


def _note(trial: Trial) -> str:
    verdict = trial.verdict
    return f"{verdict.gap:.1e}" if verdict is not None and verdict.feasible else trial.reason
