"""Formulas as MathML, which browsers draw with no script."""

import re
from xml.etree import ElementTree

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.writers.html5 import HTML5Translator

BARS = ("|", "\N{DOUBLE VERTICAL LINE}")
BOLD_DIGITS = {ord("0") + n: ord("\N{MATHEMATICAL BOLD DIGIT ZERO}") + n for n in range(10)}
# A formula cannot break across lines, and one with more symbols than this may not fit a phone.
LONG = 16


def write_inline(writer: HTML5Translator, node: nodes.math) -> None:
    formula = to_mathml(node.astext(), "inline")
    markup = ElementTree.tostring(formula, "unicode")
    if len("".join(formula.itertext())) > LONG:
        markup = f'<span class="long-formula">{markup}</span>'
    writer.body.append(markup)
    raise nodes.SkipNode


def write_block(writer: HTML5Translator, node: nodes.math_block) -> None:
    markup = ElementTree.tostring(to_mathml(node.astext(), "block"), "unicode")
    writer.body.append(f'<div class="formula">{markup}</div>')
    raise nodes.SkipNode


def to_mathml(latex: str, display: str) -> ElementTree.Element:
    # The converter leaves no space around a function's name, so "b log x" would read "blogx".
    latex = re.sub(r"\\(log|exp)\b", r"\\operatorname{\1}", latex)
    latex = re.sub(r"\\operatorname\{(\w+)\}", r"\\,\\mathrm{\1}\\,", latex)
    # The converter gives a letter its bold or blackboard character only inside braces.
    latex = re.sub(r"(\\math(?:bf|bb|cal))\s+(\w)", r"\1{\2}", latex)
    latex = latex.replace("{aligned}", "{align*}").replace("{gathered}", "{matrix}")
    formula = ElementTree.fromstring(convert(latex, xmlns="", display=display))
    for element in formula.iter():
        # Browsers stretch a bar that opens a row to the row's height, and leave its partner short.
        # Those from \left and \right are fences, and stretch as a pair.
        if element.text in BARS and element.get("fence") != "true":
            element.attrib.update(stretchy="false", lspace="0.05em", rspace="0.05em")
        # Browsers ignore mathvariant="bold", but Unicode has bold digits.
        if element.tag == "mn" and element.attrib.pop("mathvariant", None) == "bold":
            element.text = (element.text or "").translate(BOLD_DIGITS)
        # The converter takes this relation for a letter, which would get no space around it.
        if element.text == "\N{SUCCEEDS ABOVE SINGLE-LINE EQUALS SIGN}":
            element.tag = "mo"
        if element.tag == "mtable":
            element.set("displaystyle", "true")  # or its fractions would be set small
    return formula
