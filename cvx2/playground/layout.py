"""The page's HTML, which holds its fixed text, and the pieces that lay out Bokeh's widgets."""

from typing import Any

from bokeh.models import Column, Div, Row

TEMPLATE = """
{% block postamble %}
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<style>
  body {
    /* The text grows with the window, so that a projector shows it large. */
    --text: clamp(13px, 1.1vw, 21px);
    --panel: 175px;
    --status-lines: 4;
    height: auto;
    padding: 8px 12px;
    font: var(--text) / 1.4 Helvetica, Arial, sans-serif;
  }
  h1 { margin: 0; font-size: 1.4em; }
  p { margin: 4px 0; }
  #status {
    position: sticky;
    top: 0;
    z-index: 1000;
    margin: 6px 0;
    padding: 4px 8px;
    background: #f1f4f7;
    /* There is room for the longest report, or the plane would move under the pointer. */
    min-height: calc(var(--status-lines) * 1.45em + 8px);
  }
  #lost { color: #a4260e; }
  /* Bokeh adds its own notice of a lost connection here, where it would cover ours. */
  body > div:not([id]) { display: none; }
  main { display: grid; grid-template-columns: 200px minmax(0, 1fr); gap: 8px 16px; }
  footer { margin-top: 8px; padding-top: 4px; border-top: 1px solid #ddd; }
  [inert] { opacity: 0.3; }
  @media (min-width: 1200px) { body { --status-lines: 3; } }
  @media (max-width: 760px) { body { --status-lines: 5; } }
  @media (max-width: 620px) {
    body { --panel: 240px; --status-lines: 8; }
    main { grid-template-columns: minmax(0, 1fr); }
  }
  @media (max-height: 480px) { #status { position: static; } }
</style>
{% endblock %}

{% block contents %}
<header>
  <h1>The cvx2 playground</h1>
  <p>A two-layer network gives each point a <b>code</b>, the set of hidden units that it turns on,
  and predicts the point's class from that code. Try an experiment, or place your own points.</p>
</header>
<nav class="live">{{ embed(roots.experiments) }}</nav>
<div id="status" role="status">
  <p id="lost" hidden><b>This page is disconnected from its server,</b> so its controls no longer
  work. If <code>cvx2 playground</code> is still running, reload the page. Otherwise start it
  again.</p>
  <div id="results">{{ embed(roots.status) }}</div>
</div>
<main class="live">
  <div>{{ embed(roots.controls) }}</div>
  <div>{{ embed(roots.stage) }}</div>
</main>
<footer>
  <p>Training looks for the lowest cost, which is called the <b>optimum</b>. The solver proves a
  <b>bracket</b> around it: the cost of the answer found, and a cost that no answer can get below.
  The <b>gap</b> is their difference, as a share of the larger.</p>
  <p><b>alpha</b> and <b>beta</b> penalise large weights in the first and the second layer. Each
  point turns on <b>k</b> hidden units. <b>Smoothness</b> asks nearby points to share a code.</p>
</footer>
<div hidden>{{ embed(roots.clicks) }}</div>
{% endblock %}
"""

# The browser runs this when it loses the server.
SHOW_DISCONNECTED = """
document.getElementById("lost").hidden = false
document.getElementById("results").hidden = true
for (const part of document.querySelectorAll(".live")) part.inert = true
"""


def text(words: str = "", **options: Any) -> Any:
    return Div(text=words, margin=0, styles={"font-size": "var(--text)"}, **options)


def stack(*children: Any, **options: Any) -> Any:
    """A column that is as wide as its parent."""
    styles = {"width": "100%", "min-width": "0", "gap": "4px"}
    return Column(children=list(children), styles=styles, **options)


def wrapping(*children: Any, **options: Any) -> Any:
    """A row that continues on a new line where the window ends."""
    styles = {"width": "100%", "flex-wrap": "wrap", "gap": "4px 6px", "align-items": "center"}
    return Row(children=list(children), styles=styles, **options)


def grid(*children: Any, least: str = "var(--panel)", **options: Any) -> Any:
    """Equal columns, as many as fit when each has the width `least`."""
    styles = {
        "width": "100%",
        "display": "grid",
        "grid-template-columns": f"repeat(auto-fit, minmax({least}, 1fr))",
        "gap": "6px 14px",
    }
    return Row(children=list(children), styles=styles, **options)


def panel(picture: Any, title: str, caption: str) -> Any:
    """A picture between its title and its caption. It is never taller than the window."""
    children = [text(f"<b>{title}</b>"), picture, text(caption)]
    return Column(children=children, styles={"min-width": "0", "max-width": "58vh", "gap": "2px"})
