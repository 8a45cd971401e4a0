"""What the site adds to the pages: MathML, the lessons' output, the reference, and links to it."""

import base64
import contextlib
import inspect
import io
import re
from pathlib import Path
from pkgutil import resolve_name

from docutils import nodes
from latex2mathml.converter import convert
from matplotlib import pyplot
from sphinx import addnodes

from cvx2 import family
from cvx2.cli import COMMANDS, main
from docs.pages import BLOCK, ROOT, run_solved

SECTIONS = {
    "Learn the method": "lessons/* learn/playground learn/demos learn/mathematics "
    "learn/certificate learn/rounding",
    "Test a solver": "solvers/testing-a-solver solvers/checking solvers/conformance "
    "solvers/benchmark solvers/formats",
    "Use your data": "data/csv data/estimators data/regression data/beyond data/family "
    "data/family-models",
    "Reference": "reference/api reference/solver reference/rounding-errors reference/performance "
    "reference/accuracy reference/experiments reference/architecture contributing/solver "
    "glossary genindex",
}
API = "reference/api"


def public_names():
    """The dotted names in the manual's table of Python names, and the family's."""
    page, names, module = (ROOT / "docs" / f"{API}.md").read_text("utf-8"), [], None
    for line in page.split("## Python")[1].split("## Commands")[0].splitlines():
        if len(cells := line.split("|")) > 3 and "`" in cells[2]:
            module = cells[1].strip(" `") or module
            names += [f"{module}.{name}" for name in re.findall(r"`([\w.]+)`", cells[2])]
    own = [name for name in family.__all__ if not inspect.ismodule(getattr(family, name))]
    return list(dict.fromkeys(names + [f"cvx2.family.{name}" for name in own]))


def _entries():
    """The name under which each public object is described, for every name that it has."""
    first = {}
    return {name: first.setdefault(id(resolve_name(name)), name) for name in public_names()}


def _printed(function, *arguments):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        function(*arguments)
    return text.getvalue()


def _reference():
    modules, parts = {}, []
    for name in dict.fromkeys(_entries().values()):
        modules.setdefault(name.rpartition(".")[0], []).append(name)
    for module, names in modules.items():
        parts.append(f"## {module}")
        parts += [f"```{{eval-rst}}\n{_directive(name)}\n```" for name in names]
    parts.append("## The options of each command")
    for command in COMMANDS:
        parts += [f"### cvx2 {command}", f"```text\n{_printed(main, [command, '--help'])}```"]
    return parts


def _directive(name):
    value = resolve_name(name)
    if inspect.ismodule(value):
        return f".. automodule:: {name}\n   :members:"
    if inspect.isfunction(value):
        return f".. autofunction:: {name}"
    if not inspect.isclass(value):
        return f".. py:data:: {name}\n\n   ``{value!r}``"
    outside = {base.__name__ for base in value.__mro__ if not base.__module__.startswith("cvx2")}
    return f".. autoclass:: {name}\n   :members:\n   :inherited-members: {', '.join(outside)}"


def _with_output(lesson):
    """The lesson's text, with what each block prints and draws once the exercises are solved."""
    outputs = []

    def collect(language, text):
        shown = [f"```{{code-block}} text\n:class: output\n{printed.getvalue()}```"]
        shown = shown if printed.getvalue() else []
        for number in pyplot.get_fignums():
            pyplot.figure(number).savefig(picture := io.BytesIO(), format="png", dpi=90)
            source = "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
            shown.append(f'<img alt="The figure that this code draws" src="{source}">')
        outputs.append(shown)
        pyplot.close("all")
        printed.truncate(printed.seek(0))

    with contextlib.redirect_stdout(io.StringIO()) as printed:
        run_solved(lesson, collect)
    return BLOCK.sub(lambda block: "\n\n".join([block[0], *outputs.pop(0)]), lesson.read_text())


def _extended(app, page, source):
    if re.fullmatch(r"lessons/\d.*", page):
        source[0] = _with_output(Path(app.srcdir, f"{page}.md"))
    elif page == API:
        source[0] = "\n\n".join([source[0], *_reference()])
    elif page == "index":
        for caption, pages in SECTIONS.items():
            lines = "\n".join([f":caption: {caption}", ":hidden:", ":glob:", *pages.split()])
            source[0] += f"\n```{{toctree}}\n{lines}\n```\n"


def _linked(app, doctree):
    """Code that spells a public name, or its end if no other has that end, links to its entry."""
    entries = _entries()
    for literal in list(doctree.findall(nodes.literal)):
        words = re.fullmatch(r"([\w.]+)(\(.*\))?", literal.astext())
        if not words or isinstance(literal.parent, nodes.reference | addnodes.pending_xref):
            continue
        found = {entry for name, entry in entries.items() if f".{name}".endswith(f".{words[1]}")}
        plain = words[1].islower() and words[1].isalpha() and not words[2]  # it may be a field
        if (module := _module_of(literal)) and f"{module}.{words[1]}" in entries:
            found, plain = {entries[f"{module}.{words[1]}"]}, False
        if len(found) == 1 and not plain:
            target = {"refdomain": "py", "reftype": "obj", "reftarget": found.pop()}
            literal.replace_self(addnodes.pending_xref("", literal.deepcopy(), **target))


def _module_of(literal):
    """In a table, the first cell of its row."""
    row = literal.parent.parent.parent
    return row[0].astext() if isinstance(row, nodes.row) else None


def _plain_bars(app, what, name, obj, options, lines):
    """A docstring's |W| is a norm and its * a wildcard, where reStructuredText sees markup."""
    lines[:] = [re.sub(r"[|*](?=[^`]*(`[^`]*`[^`]*)*$)", r"\\\g<0>", line) for line in lines]


def _no_type(app, what, name, obj, options, lines):
    """Napoleon would take whatever stands before a colon for an attribute's type."""
    if what in ("attribute", "property"):
        lines[:1] = [line.replace(": ", " — ") for line in lines[:1]]


def _is_unlisted(app, what, name, obj, skip, options):
    """Routing's methods are scikit-learn's."""
    return skip or bool(re.fullmatch(r"set_\w+_request", name))


def _formula(writer, node):
    """Browsers draw MathML themselves, so the site needs no script."""
    text = re.sub(r"\\operatorname\{(\w+)\}", r"\\,\\mathrm{\1}\\,", node.astext())
    text = text.replace("{aligned}", "{align*}").replace("{gathered}", "{matrix}")
    if isinstance(node, nodes.math_block):
        writer.body.append(f'<div class="formula">{convert(text, display="block")}</div>')
    else:
        writer.body.append(convert(text))
    raise nodes.SkipNode


def setup(app):
    pyplot.switch_backend("agg")
    app.add_html_math_renderer("mathml", (_formula, None), (_formula, None))
    app.connect("source-read", _extended)
    app.connect("doctree-read", _linked)
    app.connect("autodoc-process-docstring", _plain_bars)
    app.connect("autodoc-process-docstring", _no_type, priority=400)
    app.connect("autodoc-skip-member", _is_unlisted)
