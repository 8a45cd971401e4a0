"""The public names, read from the table in docs/reference/api.md."""

import inspect
import re
from functools import cache
from pkgutil import resolve_name

from cvx2 import family
from docs.pages import ROOT

API = "reference/api"


@cache
def names_by_module() -> dict[str, list[str]]:
    """Each module of the table, with the dotted names that it offers."""
    page = (ROOT / "docs" / f"{API}.md").read_text("utf-8")
    rows = re.findall(r"^\| `([\w.]+)` \|(.*)\|$", page.split("## Commands")[0], re.MULTILINE)
    table = {module: re.findall(r"`([\w.]+)`", cell) for module, cell in rows}
    table["cvx2.family"] += [
        name for name in family.__all__ if not inspect.ismodule(getattr(family, name))
    ]
    return {
        module: [f"{module}.{name}" for name in dict.fromkeys(names)]
        for module, names in table.items()
    }


def public_names() -> list[str]:
    """The dotted names in the manual's table of Python names, and the family's."""
    return [name for names in names_by_module().values() for name in names]


@cache
def entries() -> dict[str, str]:
    """For each public name, the name under which its object is described: the first it has."""
    first: dict[int, str] = {}
    return {name: first.setdefault(id(resolve_name(name)), name) for name in public_names()}
