"""The sidebar's sections. They are added here so that index.md stays plain Markdown."""

from sphinx.application import Sphinx

from cvx2.cli import COMMANDS
from docs.extension import command_page, module_page
from docs.extension.names import names_by_module

SECTIONS = {
    "Learn the method": [
        "lessons/*",
        "learn/playground",
        "learn/demos",
        "learn/mathematics",
        "learn/certificate",
        "learn/networks",
        "learn/softmax-network",
    ],
    "Test a solver": [
        "solvers/testing-a-solver",
        "solvers/checking",
        "solvers/conformance",
        "solvers/benchmark",
        "solvers/formats",
        "solvers/own-model",
    ],
    "Use your data": [
        "data/csv",
        "data/files",
        "data/columns",
        "data/estimators",
        "data/model-file",
        "data/regression",
        "data/beyond",
        "data/family",
        "data/family-models",
    ],
    "Reference": [
        "reference/api",
        "reference/solver",
        "reference/rounding-errors",
        "reference/performance",
        "reference/accuracy",
        "reference/paper",
        "reference/talk",
        "reference/experiments",
        "reference/baselines",
        "reference/experiment-data",
        "glossary",
        "genindex",
    ],
    "For contributors": ["contributing/architecture", "contributing/solver", "contributing/soak"],
    "Commands": [f"{command_page.FOLDER}/{command}" for command in COMMANDS],
    "Python modules": [f"{module_page.FOLDER}/{module}" for module in names_by_module()],
}


def add_sections(app: Sphinx, page: str, source: list[str]) -> None:
    if page == "index":
        for caption, pages in SECTIONS.items():
            lines = "\n".join([f":caption: {caption}", ":hidden:", ":glob:", *pages])
            source[0] += f"\n```{{toctree}}\n{lines}\n```\n"
