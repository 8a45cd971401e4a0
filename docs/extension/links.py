"""Automatic links from code in the text to the reference."""

import ast
import inspect
import re
from functools import cache
from pkgutil import resolve_name

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from cvx2.cli import COMMANDS
from docs.extension import command_page
from docs.extension.names import API, entries, names_by_module
from docs.pages import ROOT

COMMAND = re.compile(rf"(?:python -m )?cvx2\s+({'|'.join(COMMANDS)})(?:\s.*)?", re.DOTALL)
NAME = re.compile(r"([\w.]+)(\(.*\))?", re.DOTALL)


def link_code(app: Sphinx, doctree: nodes.document) -> None:
    page = app.env.docname
    for literal in list(doctree.findall(nodes.literal)):
        if _is_in_link_or_title(literal):
            continue
        if command := COMMAND.fullmatch(literal.astext()):
            target = f"{command_page.FOLDER}/{command[1]}"
            if target != page:
                _link_page(literal, app.builder.get_relative_uri(page, target))
        elif page == API and (row := _row_of(literal)):
            _link_entry(literal, _entry_in_row(literal.astext(), row))
        elif entry := entry_for(literal.astext()):
            _link_entry(literal, entry)


def link_types(app: Sphinx, doctree: nodes.document) -> None:
    """Sphinx would link any word of a parameter's type, such as the t of a shape, to an attribute.

    Only the names of public classes keep their links.
    """
    for link in list(doctree.findall(addnodes.pending_xref)):
        if link.get("refdomain") == "py" and link.get("refspecific"):
            entry = _only_entry(link["reftarget"])
            if entry and inspect.isclass(resolve_name(entry)):
                link["reftarget"] = entry
                del link["refspecific"]
            else:
                link.replace_self(link.children)


def entry_for(code: str) -> str | None:
    """The entry that this code names, or None if it could mean something else."""
    spelled = NAME.fullmatch(code)
    if spelled is None:
        return None
    name, call = spelled.groups()
    if "." in name and name in names_by_module():
        return name
    if entry := _only_entry(name):
        is_plain_word = name.isalpha() and name.islower() and not call
        is_ambiguous = name in _member_names() and inspect.isfunction(resolve_name(entry))
        return None if is_plain_word or is_ambiguous else entry
    owner, _, member = name.rpartition(".")
    if (entry := _only_entry(owner)) and inspect.isclass(resolve_name(entry)):
        return f"{entry}.{member}"
    return None


def _only_entry(end: str) -> str | None:
    """The entry of the public name that ends so, unless several objects have such a name."""
    found = {entry for name, entry in entries().items() if f".{name}".endswith(f".{end}")}
    return found.pop() if len(found) == 1 else None


@cache
def _member_names() -> set[str]:
    """The name of every method, field and parameter in the package, public or not."""
    names: set[str] = set()
    for file in (ROOT / "cvx2").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            match node:
                case ast.ClassDef(body=body):
                    names.update(filter(None, map(_defined_name, body)))
                case ast.Attribute(attr=name, ctx=ast.Store()) | ast.arg(arg=name):
                    names.add(name)
    return names


def _defined_name(statement: ast.stmt) -> str | None:
    match statement:
        case (
            ast.FunctionDef(name=name)
            | ast.AnnAssign(target=ast.Name(id=name))
            | ast.Assign(targets=[ast.Name(id=name)])
        ):
            return name
    return None


def _row_of(literal: nodes.literal) -> str | None:
    """The module in whose row of the table of names this code stands."""
    row = literal.parent.parent.parent
    if isinstance(row, nodes.row) and row[0].astext() in names_by_module():
        return row[0].astext()
    return None


def _entry_in_row(code: str, module: str) -> str:
    return module if code == module else entries()[f"{module}.{code}"]


def _is_in_link_or_title(node: nodes.Node) -> bool:
    """A title is itself a link in the sidebar and the table of contents."""
    while node := node.parent:
        if isinstance(node, nodes.reference | addnodes.pending_xref | nodes.title):
            return True
    return False


def _link_page(literal: nodes.literal, address: str) -> None:
    literal.replace_self(nodes.reference("", "", literal.deepcopy(), refuri=address, internal=True))


def _link_entry(literal: nodes.literal, entry: str) -> None:
    target = {"refdomain": "py", "reftype": "obj", "reftarget": entry}
    literal.replace_self(addnodes.pending_xref("", literal.deepcopy(), **target))
