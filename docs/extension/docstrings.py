"""What is done to a docstring before Napoleon reads it."""

import enum
import inspect
import re
from typing import Any

from sklearn.base import BaseEstimator
from sphinx.application import Sphinx

from cvx2 import CVX2Classifier

# A numpydoc section runs from its underlined title to the next such title.
TITLE = r"^\w[\w ]*\n-{3,}\n"
PARAMETERS = re.compile(rf"^Parameters\n-+\n(.*?)(?=\n*(?:{TITLE}|\Z))", re.MULTILINE | re.DOTALL)
# Code is text in backticks, a doctest up to its blank line, or the indented block after "::".
CODE = r"``[^`]+``|`[^`]+`|>>>.*(?:\n.+)*|::\n\n(?P<indent> +).*(?:\n+(?P=indent).*)*"


def prepare(app: Sphinx, what: str, name: str, value: Any, options: Any, lines: list[str]) -> None:
    text = "\n".join(lines)
    if what == "class" and issubclass(value, BaseEstimator):
        text = with_shared_parameters(text, value)
    if what in ("attribute", "property"):
        text = _without_type(text)
    lines[:] = [*with_plain_bars(text).splitlines(), ""]


def with_shared_parameters(text: str, estimator: type) -> str:
    """An estimator's docstring, with CVX2Classifier's entry for each parameter that it omits."""
    omitted = inspect.signature(estimator).parameters.keys() - _parameters(text).keys()
    shared = _parameters(inspect.getdoc(CVX2Classifier) or "")
    added = "\n".join(entry for name, entry in shared.items() if name in omitted)
    if not added:
        return text
    if section := PARAMETERS.search(text):
        return f"{text[: section.end()]}\n{added}{text[section.end() :]}"
    summary, *sections = re.split(f"(?={TITLE})", text, maxsplit=1, flags=re.MULTILINE)
    return "\n\n".join([summary.rstrip(), f"Parameters\n----------\n{added}", *sections])


def _parameters(text: str) -> dict[str, str]:
    """The entries of a docstring's Parameters section, by name."""
    section = PARAMETERS.search(text)
    if section is None:
        return {}
    found = re.finditer(r"^(\w[^:\n]*).*(?:\n+ .*)*", section[1], re.MULTILINE)
    return {name.strip(): entry[0] for entry in found for name in entry[1].split(",")}


def with_plain_bars(text: str) -> str:
    """Outside code, |W| is a norm and * is a wildcard, where reStructuredText sees markup."""
    return re.sub(
        rf"{CODE}|(?P<mark>\||\*(?! ))",
        lambda found: rf"\{found[0]}" if found["mark"] else found[0],
        text,
    )


def _without_type(text: str) -> str:
    """Napoleon would take whatever stands before a colon for an attribute's type."""
    first, newline, rest = text.partition("\n")
    return first.replace(": ", " — ") + newline + rest


def is_unlisted(app: Sphinx, what: str, name: str, value: Any, skip: bool, options: Any) -> bool:
    """The methods for metadata routing are scikit-learn's."""
    return skip or bool(re.fullmatch(r"set_\w+_request", name))


def hide_enum_signature(
    app: Sphinx, what: str, name: str, value: Any, *_: Any
) -> tuple[str, None] | None:
    """An enumeration's signature is that of Python's own machinery."""
    if isinstance(value, enum.EnumType):
        return "", None
    return None
