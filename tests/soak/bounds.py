"""Count false bounds, false verdicts and open gaps over many badly scaled problems.

    python -m tests.soak.bounds LOG [--two-layer N] [--options N] [--squared N] [--sparse N] ...

A trial's number is its seed. Each finished trial is a line of LOG, and is not run again, so the
same command resumes a soak, and a larger count extends it. The exit status is 1 if any claim
was false.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

from joblib import Parallel, delayed

from benchmarks.common import print_header, print_row
from tests.soak import trials
from tests.soak.regimes import REGIMES, SIBLINGS
from tests.soak.trials import Result

Trial = tuple[str, int]


def run(kind: str, seed: int) -> tuple[str, int, list[Result]]:
    turn, regime = seed // len(REGIMES), REGIMES[seed % len(REGIMES)]
    try:
        if kind in ("two-layer", "options"):
            return kind, seed, trials.two_layer(seed, regime, options=kind == "options")
        if kind == "squared":
            return kind, seed, trials.two_layer(seed, regime, options=turn % 2, squared=True)
        if kind == "routes":
            return kind, seed, trials.by_route(seed, regime, turn)
        if kind == "signed":
            return kind, seed, trials.by_route(seed, regime, turn, signed=True)
        if kind == "softmax-network":
            return kind, seed, trials.softmax_network(seed, regime)
        if kind == "sparse":
            return kind, seed, trials.sparsely_confirmed(seed, regime)
        return kind, seed, trials.sibling(seed, regime, list(SIBLINGS)[turn % len(SIBLINGS)])
    except Exception as error:  # a finding too, and no reason to lose the other trials
        return kind, seed, [Result(kind, regime, "any", 1.0, [], [f"no error, but {error!r}"])]


def read(log: Path) -> dict[Trial, list[Result]]:
    """The finished trials. A line that was cut short is passed over."""
    lines = log.read_text().splitlines() if log.exists() else []
    entries = (json.loads(line) for line in lines if line.endswith("]]]]"))
    return {(kind, seed): [Result(*row) for row in rows] for kind, seed, rows in entries}


def report(done: dict[Trial, list[Result]]) -> bool:
    """Print the counts, and say whether every claim held."""
    groups, sound = defaultdict(list), True
    for (kind, seed), results in sorted(done.items()):
        for result in results:
            form = result.form if kind != "sibling" else "all"
            groups[kind, result.regime, form].append(result)
            groups[kind, "all", "all"].append(result)
            for claim in result.false_bounds + result.false_verdicts:
                print(f"FALSE in {kind} trial {seed} ({result.model}, {result.form}): {claim}")
                sound = False
    counts = "Problems", "False bounds", "False verdicts", "Gap above 1e-3", "Gap above 1e-6"
    print_header("Model", "Regime", "Form", *counts)
    for key, results in sorted(groups.items()):
        print_row(
            *key,
            len(results),
            sum(bool(result.false_bounds) for result in results),
            sum(bool(result.false_verdicts) for result in results),
            *(sum(not result.gap <= gap for result in results) for gap in (1e-3, 1e-6)),
        )
    return sound


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--two-layer", type=int, default=0, help="trials, of three problems each")
    parser.add_argument("--siblings", type=int, default=0, help="trials, of three to five each")
    parser.add_argument("--sparse", type=int, default=0, help="trials, of four problems each")
    parser.add_argument("--options", type=int, default=0, help="two-layer trials with options")
    parser.add_argument("--squared", type=int, default=0, help="and with the squared loss")
    parser.add_argument("--routes", type=int, default=0, help="and with each route forced on")
    parser.add_argument("--signed", type=int, default=0, help="those with a signed affinity")
    parser.add_argument("--softmax-network", type=int, default=0, help="trials, of two each")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    done = read(args.log)
    counts = {"sibling": args.siblings, "two-layer": args.two_layer, "sparse": args.sparse}
    counts |= {"options": args.options, "squared": args.squared, "routes": args.routes}
    counts |= {"signed": args.signed, "softmax-network": args.softmax_network}
    wanted = [(kind, seed) for kind, count in counts.items() for seed in range(count)]
    parallel = Parallel(args.jobs, return_as="generator_unordered")
    with args.log.open("a") as log:
        print(file=log)
        for entry in parallel(delayed(run)(*trial) for trial in wanted if trial not in done):
            print(json.dumps(entry), file=log, flush=True)
    return 0 if report(read(args.log)) else 1


if __name__ == "__main__":
    raise SystemExit(main())
