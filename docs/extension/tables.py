"""Tables of measurements."""

from docutils import nodes
from sphinx.application import Sphinx


def keep_errors_with_means(app: Sphinx, doctree: nodes.document) -> None:
    """Join the parts of "11.7 ± 1.0", so that a narrow column does not break between them."""
    for text in list(doctree.findall(nodes.Text)):
        if " ± " in text and isinstance(text.parent.parent, nodes.entry):
            joined = text.replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}")
            text.parent.replace(text, nodes.Text(joined))
