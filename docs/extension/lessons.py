"""The lessons, with what each block prints and draws once the exercises are solved."""

import base64
import contextlib
import html
import io
import re
from pathlib import Path

from matplotlib import pyplot
from matplotlib.figure import Figure
from sphinx.application import Sphinx

from docs.pages import BLOCK, run_solved


def add_output(app: Sphinx, page: str, source: list[str]) -> None:
    if re.fullmatch(r"lessons/\d.*", page):
        outputs = iter(_outputs(Path(app.srcdir, f"{page}.md")))
        source[0] = BLOCK.sub(lambda block: "\n\n".join([block[0], *next(outputs)]), source[0])


def _outputs(lesson: Path) -> list[list[str]]:
    """For each block of the lesson, its printed text and its figures, in Markdown."""
    outputs = []
    printed = io.StringIO()

    def collect(language: str, code: str) -> None:
        shown = []
        if printed.getvalue():
            shown.append(f"```{{code-block}} text\n:class: output\n{printed.getvalue()}```")
        shown += [image(pyplot.figure(number), code) for number in pyplot.get_fignums()]
        outputs.append(shown)
        pyplot.close("all")
        printed.seek(0)
        printed.truncate()

    pyplot.switch_backend("agg")
    with contextlib.redirect_stdout(printed):
        run_solved(lesson, collect)
    return outputs


def image(figure: Figure, code: str) -> str:
    """The figure in HTML. A first line `# Figure: ...` in its code gives the alt text."""
    described = re.match(r"# Figure: (.+)", code)
    alt = described[1] if described else "The figure that this code draws"
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=90)
    encoded = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="{html.escape(alt)}" src="data:image/png;base64,{encoded}">'
