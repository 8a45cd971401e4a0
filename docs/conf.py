"""Sphinx's settings: `make docs` builds the site in docs/_build."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

project = "cvx2"
exclude_patterns = ["_build", "**.ipynb"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "docs.extension"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes_action = "D"  # dashes only: the quotes of a value such as "auto" must stay straight

html_title = project
html_theme = "furo"
html_show_copyright = False
html_math_renderer = "mathml"
html_static_path = ["static"]
html_css_files = ["site.css"]

default_role = "code"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
strip_signature_backslash = True  # keeps the _ of `classes_`
toc_object_entries_show_parents = "hide"
