"""Test the tests: plant one small fault at a time, and list those that no test notices.

    python -m tests.mutation LOG [PATTERN ...] [--again]

A mutant is made in memory, in a forked process, so no file is changed. Each result is a line of
LOG. The same command resumes, and tries the survivors again if `--again` is given.
"""

import argparse
import ast
import json
import os
import signal
import sys
import time
from collections import Counter
from fnmatch import fnmatchcase
from importlib import import_module
from importlib.machinery import SourceFileLoader
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

ROOT = Path(__file__).resolve().parents[1]
CERTIFICATE = ["two_layer/test_allowances.py", "two_layer/test_certificate.py"]
VERDICTS = ["checking/test_verdict.py", "checking/test_check.py", "checking/test_claims.py"]
ALGORITHMS = ["fast/test_algorithms.py", "fast/test_iterates.py", "fast/test_gradients.py"]
# Each file that is mutated, and the tests that ought to notice.
TARGETS = {
    "two_layer/bounds.py": CERTIFICATE,
    "two_layer/slack.py": CERTIFICATE,
    "checking/verdict.py": VERDICTS,
    "checking/judging.py": VERDICTS,
    "checking/exact.py": ["checking/test_exact.py"],
    "checking/rational.py": ["checking/test_exact.py"],
    "rounding/tree.py": ["rounding/test_exact_search.py"],
    "fast/boosting.py": ALGORITHMS,
    "fast/admm.py": ALGORITHMS,
    "fast/first_order/split.py": ALGORITHMS,
    "fast/first_order/smoothing_rule.py": ALGORITHMS,
}
OPERATORS = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Div: ast.Mult,
    ast.And: ast.Or,
    ast.Or: ast.And,
}
OPPOSITES = {"min": "max", "minimum": "maximum", "lower": "upper", "any": "all"}
OPPOSITES |= {value: key for key, value in OPPOSITES.items()}


def mutate(node):
    """Plant this node's fault in it, and say whether it has one."""
    if isinstance(node, ast.Compare) and type(node.ops[0]) in OPERATORS:
        node.ops[0] = OPERATORS[type(node.ops[0])]()
    elif isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign) and type(node.op) in OPERATORS:
        node.op = OPERATORS[type(node.op)]()
    elif isinstance(node, ast.Attribute) and node.attr in OPPOSITES:
        node.attr = OPPOSITES[node.attr]
    elif isinstance(node, ast.Name) and node.id in ("min", "max", "any", "all"):
        node.id = OPPOSITES[node.id]
    elif isinstance(node, ast.If):
        node.test = ast.copy_location(ast.Constant(False), node.test)
    else:
        return False
    return True


def mutants(target):
    """Each mutant's name, and its syntax tree."""
    source = (ROOT / "cvx2" / target).read_text()
    places = [n for n, node in enumerate(ast.walk(ast.parse(source))) if mutate(node)]
    for place in places:
        tree = ast.parse(source)
        node = list(ast.walk(tree))[place]
        before = ast.unparse(node).splitlines()[0]
        mutate(node)
        after = ast.unparse(node).splitlines()[0]
        yield f"{target}:{node.lineno}:{node.col_offset}  {before}  ->  {after}", tree


class Plugin:
    """Runs first the tests that have caught most, and reports the one that fails."""

    def __init__(self, catches, pipe):
        self.catches = catches
        self.pipe = pipe

    def pytest_collection_modifyitems(self, items):
        items.sort(key=lambda item: -self.catches[item.nodeid])

    def pytest_runtest_logreport(self, report):
        if report.failed:
            os.write(self.pipe, report.nodeid.encode())
            os._exit(1)


def catcher(target, tree, catches, seconds):
    """The test that fails on this version of the target, or None if all pass."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        signal.alarm(seconds)
        path = str(ROOT / "cvx2" / target)
        usual = SourceFileLoader.get_code
        SourceFileLoader.get_code = lambda self, name: (
            compile(tree, path, "exec") if self.path == path else usual(self, name)
        )
        os.environ["HYPOTHESIS_PROFILE"] = "mutation"
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        tests = [str(ROOT / "tests" / name) for name in TARGETS[target]]
        with TemporaryDirectory() as folder:
            words = [*tests, "-m", "not slow", "--tb=no", "-p", "no:cacheprovider"]
            status = pytest.main([*words, "--basetemp", folder], [Plugin(catches, writing)])
        os._exit(status)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        name = pipe.read()
    return (name or "a crash or a hang") if os.waitpid(child, 0)[1] else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"], help="of files, as in 'fast/*'")
    parser.add_argument("--again", action="store_true", help="try the survivors once more")
    args = parser.parse_args()
    for name in ("cvxpy", "hypothesis", "scipy.optimize", "sklearn.svm"):
        import_module(name)  # once, and not in every child
    lines = args.log.read_text().splitlines() if args.log.exists() else []
    done = dict(map(json.loads, lines))
    for target in (t for t in TARGETS if any(fnmatchcase(t, x) for x in args.patterns)):
        start = time.monotonic()
        if failed := catcher(target, ast.parse((ROOT / "cvx2" / target).read_text()), Counter(), 0):
            sys.exit(f"{failed} fails with no fault planted")
        seconds = round(10 + 3 * (time.monotonic() - start))
        names = []
        for name, tree in mutants(target):
            names.append(name)
            if name not in done or (args.again and done[name] is None):
                done[name] = catcher(target, tree, Counter(done.values()), seconds)
                with args.log.open("a") as log:
                    print(json.dumps([name, done[name]]), file=log)
        survivors = [name for name in names if done[name] is None]
        print(
            *survivors, f"{target}: {len(survivors)} of {len(names)} survive", sep="\n", flush=True
        )


if __name__ == "__main__":
    main()
