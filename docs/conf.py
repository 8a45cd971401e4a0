"""Sphinx's settings: `make docs` builds the site in docs/_build."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

project = html_title = "cvx2"
html_theme, html_show_copyright = "furo", False
exclude_patterns = ["_build", "**.ipynb"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "docs.extension"]
myst_enable_extensions, myst_heading_anchors = ["dollarmath"], 3
html_math_renderer, html_static_path, html_css_files = "mathml", ["static"], ["site.css"]

default_role = "code"
autodoc_typehints, autodoc_member_order = "none", "bysource"
napoleon_use_ivar = strip_signature_backslash = True  # the second keeps the _ of `classes_`
toc_object_entries_show_parents = "hide"
