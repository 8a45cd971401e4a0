"""What the site adds to the pages. Each module does one job, and `setup` hands them to Sphinx."""

from sphinx.application import Sphinx

from docs.extension import docstrings, generated, lessons, links, mathml, sidebar, tables
from docs.extension.names import public_names


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (mathml.write_inline, None), (mathml.write_block, None))
    app.connect("builder-inited", generated.write_pages)
    app.connect("source-read", lessons.add_output)
    app.connect("source-read", sidebar.add_sections)
    app.connect("doctree-read", links.link_types)
    app.connect("doctree-read", links.link_code)
    app.connect("doctree-read", tables.keep_errors_with_means)
    app.connect("autodoc-skip-member", docstrings.is_unlisted)
    app.connect("autodoc-process-signature", docstrings.hide_enum_signature)
    # Napoleon reads a docstring at priority 500, so this prepares the text for it.
    app.connect("autodoc-process-docstring", docstrings.prepare, priority=400)
