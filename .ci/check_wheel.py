"""Install the wheel outside the checkout, with the lowest declared versions, and use it there."""

import re
import shutil
import subprocess
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ORACLE = """
import cvx2, threadpoolctl
assert "site-packages" in cvx2.__file__
assert any(pool["user_api"] == "blas" for pool in threadpoolctl.threadpool_info())
instance = cvx2.testing.instances.load("xor-4")
for solver in ("CLARABEL", "SCS"):
    solution = cvx2.oracle.solve(instance.problem, solver=solver, tol=1e-4)
    assert solution.status == "optimal" and solution.lower_bound <= instance.optimum.upper
instance.problem.save("problem.npz")
with open("table.csv", "w") as table:  # 17 digits a cell, as NumPy stores long strings apart
    print("a,b,y", file=table)
    for (a, b), label in zip(X.tolist(), y):
        print(a, b, ["no", "yes", ""][label], sep=",", file=table)
"""


def main() -> None:
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [requirement.replace(">=", "==") for requirement in declared]
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    with tempfile.TemporaryDirectory() as folder:

        def run(program: str, *words: str | Path) -> None:
            subprocess.run([Path(folder, "env", "bin", program), *words], cwd=folder, check=True)

        # From a copy, since setuptools would reuse the checkout's build folder.
        source = shutil.copytree(ROOT, Path(folder, "source"), ignore=shutil.ignore_patterns(".*"))
        shutil.rmtree(source / "build", ignore_errors=True)
        venv.create(Path(folder, "env"), with_pip=True)
        quiet = "--quiet", "--disable-pip-version-check"
        run("pip", "wheel", *quiet, "--no-deps", source)
        run("pip", "install", *quiet, *Path(folder).glob("*.whl"), *lowest)
        run("python", "-c", "\n".join([*examples, ORACLE]))
        run("cvx2", "solve", "problem.npz")
        run("cvx2", "demo", "lemmas")
        run("cvx2", "fit", "table.csv", "--label", "y", "--out", "out.csv", "--model", "model.npz")
        run("cvx2", "predict", "model.npz", "table.csv", "--out", "again.csv")
        solver = f"{Path(folder, 'env', 'bin', 'cvx2')} solve {{problem}} --tol 1e-5 --out {{out}}"
        run("cvx2", "verify", "--solver", solver, "--out-format", "npz", "--cases", "library/xor-4")
        run("pip", "install", *quiet, "--no-deps", "--force-reinstall", f"git+{ROOT.as_uri()}")
        run("cvx2", "solve", "xor-4")


if __name__ == "__main__":
    main()
