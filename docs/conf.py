"""Sphinx's settings: `make docs` builds the site in docs/_build."""

import re
from types import ModuleType

project = html_title = "cvx2"
root_doc, html_theme, html_show_copyright = "contents", "furo", False
exclude_patterns = ["_build", "**.ipynb"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinxcontrib.mermaid"]
myst_enable_extensions, myst_heading_anchors = ["dollarmath"], 3
myst_fence_as_directive = ["mermaid"]

default_role = "code"
autodoc_typehints, autodoc_member_order = "none", "bysource"
autodoc_default_options = {"members": True, "imported-members": True, "no-index": True}
napoleon_use_ivar = strip_signature_backslash = True  # the second keeps the _ of `classes_`


def _plain_bars(app, what, name, obj, options, lines):
    """A docstring's |W| is a norm and its * a wildcard, where reStructuredText sees markup."""
    lines[:] = [re.sub(r"[|*](?=[^`]*(`[^`]*`[^`]*)*$)", r"\\\g<0>", line) for line in lines]


def _is_unlisted(app, what, name, obj, skip, options):
    """Modules have their own sections, and routing's methods are scikit-learn's."""
    return skip or isinstance(obj, ModuleType) or bool(re.fullmatch(r"set_\w+_request", name))


def setup(app):
    app.connect("autodoc-process-docstring", _plain_bars)
    app.connect("autodoc-skip-member", _is_unlisted)
