"""What the text of one cell means: a name, a missing value or a number."""

import re
import sys
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np

KEPT = ("case", "spelling")
FORMULA_STARTS = ("=", "+", "-", "@")
MISSING = frozenset(
    {"", "na", "n/a", "nan", "null", "none", "<na>", "?", "-", "."}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#spill!", "#calc!"}
)
BOOLEANS = {"true": "1", "false": "0"}

_OTHER_BOOLEAN = BOOLEANS | {digit: word for word, digit in BOOLEANS.items()}
_INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\u200b\u200e\u200f\u2060\ufeff"))
_TYPESET = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}\u2019", "---'")
_WHOLE = re.compile(r"\+?(-?\d+)(?:[.,]0+)?")
_DRESSED = re.compile(r"([+-]?)[$€£¥]? ?([+-]?)([\d.,][\d.,' ]*?)([eE][+-]?\d+)? ?([$€£¥%]?)", re.A)
_DIGITS = {
    point: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+)(?:[{point}]\d*)?")
    for point, group in (".,", ",.")
}


def spelt(value: Any) -> str:
    """Write a Python or NumPy value as the text of a cell."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating):
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, Decimal):
        return format(value, "f")
    return "" if is_null(value) else str(value)


def is_null(value: Any) -> bool:
    """Whether the value is None, or pandas' NA or NaT."""
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def tidy(cell: str) -> str:
    """The cell without stray spaces, invisible characters, or the quote that `as_text` adds."""
    if not (cell.isascii() and cell.isprintable()):
        cell = unicodedata.normalize("NFC", cell).translate(_INVISIBLE)
    text = " ".join(cell.split())
    bare = text[1:].lstrip()
    return bare if text[:1] == "'" and bare.startswith(FORMULA_STARTS) else text


def key(cell: str, keep: str | None = None) -> str:
    """Normalise a cell so that equivalent spellings are equal: 'Yes.' is 'yes', and 1.0 is 1.

    `keep` is None or one of KEPT. "case" keeps differences of case. "spelling" keeps every
    difference that `tidy` does not remove.
    """
    if keep == "spelling":
        return tidy(cell)
    text = unicodedata.normalize("NFKC", tidy(cell)).translate(_TYPESET)
    whole = _WHOLE.fullmatch(text)
    if whole:
        return whole[1]
    text = text.rstrip(".") or text
    return text if keep else text.casefold()


def other_boolean(cell_key: str) -> str | None:
    """The key that means the same: "1" for "true", "false" for "0", and so on."""
    return _OTHER_BOOLEAN.get(cell_key)


def name_key(name: str) -> str:
    """`key` for a column name. A leading # is dropped, since it only comments out the header."""
    return key(name).lstrip("# ") or key(name)


def readings(cell: str) -> tuple[float | None, float | None]:
    """The cell's value if the decimal mark is a point, and its value if that is a comma.

    Either is None if the cell is not a number when read in that way.
    """
    text = tidy(cell).translate(_TYPESET).removeprefix("'")
    if text[:1] == "(" and text[-1:] == ")":  # accountants write a negative number in brackets
        text = "-" + text[1:-1]
    match = _DRESSED.fullmatch(text)
    if match is None or (match[1] and match[2]) or not match[3].strip(".,' "):
        return None, None
    sign = match[1] + match[2]
    digits = match[3]
    exponent = match[4] or ""

    def value(point: str, group: str) -> float | None:
        # The one mark in 1.000e3 is a decimal mark.
        if not _DIGITS[point].fullmatch(digits) or (exponent and group in digits):
            return None
        plain = digits.replace(group, "").replace(" ", "").replace("'", "").replace(point, ".")
        return float(sign + plain + exponent) / (100 if match[5] == "%" else 1)

    return value(".", ","), value(",", ".")


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return readings(cell) != (None, None)


def as_text(cell: str) -> str:
    """The cell, with a quote before it if a spreadsheet would run it as a formula."""
    bare = cell.strip()
    risky = len(bare) > 1 and bare.startswith(FORMULA_STARTS) and not is_number(bare)
    return "'" + cell if risky else cell
