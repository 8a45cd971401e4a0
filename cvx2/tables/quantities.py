"""Cells that hold a quantity: a number with a unit, a date, or a duration.

Some cells can be read in two styles, as 1,234 and 01/02/2024 can. So each reader returns the
cell's value in both styles, with None where the cell is not valid in that style.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from cvx2.tables.cells import BOOLEANS, readings, tidy

Readings: TypeAlias = tuple[float | None, float | None]
NEITHER: Readings = (None, None)

NUMBER = "number"
DATE = "date"  # in days since 1970 began
DURATION = "duration"  # in seconds. A time of day is the duration since midnight.
STYLES = {NUMBER: (".", ","), DATE: ("day-first", "month-first"), DURATION: ("h:mm", "m:ss")}

LIMIT_SIGNS = ("<", ">", "≤", "≥")  # of a detection limit, such as <0.5

_DIGITS = r"(?P<number>[-+\N{MINUS SIGN}]?[\d.,' ]*\d(?:[eE][-+]?\d+)?)"
_SYMBOL_AFTER = re.compile(rf"{_DIGITS} ?(?P<symbol>[^-+.,:\d\s]\D{{0,14}}[23]?)")
_CURRENCY_BEFORE = re.compile(
    rf"(?P<symbol>[A-Z]{{1,2}}\$|[\u0e3f\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR) ?{_DIGITS}"
)

_DAY_SECONDS = 86_400
_EPOCH = date(1970, 1, 1).toordinal()
_LAST_SHORT_YEAR = 39  # a year of two digits is one of 1940 to 2039
_MONTHS = "january february march april may june july august september october november december"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DAY_AND_CLOCK = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>.+?)"
    r"(?:[t ,]+(?P<clock>\d\d?:[\d:.]+(?: ?[ap]m)?) ?(?:z|utc|gmt)?)?"
)
_EITHER_ORDER = re.compile(r"(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)")
_WEEK = re.compile(r"(\d{4})[- ]w(\d\d)")
_ORDINAL_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})\.?"
_ONE_ORDER = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"{_ORDINAL_DAY}[-/ ]?{_MONTH_NAME},?[-/ ]?(?P<year>\d{{4}}|\d\d)",
        rf"{_MONTH_NAME}[- ](?:{_ORDINAL_DAY},? )?(?P<year>\d{{4}})",
        rf"(?P<year>\d{{4}})[- ]{_MONTH_NAME}(?:[- ](?P<day>\d\d?))?",
        r"(?P<year>\d{4})[-/m](?P<month>\d\d)",
        r"(?P<month>\d\d?)/(?P<year>\d{4})",
        r"(?P<year>\d{4})[- ]?q(?P<quarter>[1-4])",
        r"q(?P<quarter>[1-4])[- ](?P<year>\d{4})",
    )
]

# As Python and pandas write it, a duration may begin with a number of days.
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<minus>-)?(?P<first>\d+):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?(?: ?(?P<half>[ap])\.?m\.?)?"
)
_AMOUNT = re.compile(r"(\d+(?:\.\d+|,\d\d?)?) ?([a-z]+),? ?")
_SECONDS = {
    **dict.fromkeys(("w", "week", "weeks"), 7 * _DAY_SECONDS),
    **dict.fromkeys(("d", "day", "days"), _DAY_SECONDS),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    "ms": 0.001,
}


class Notation(NamedTuple):
    """How a column writes its quantity."""

    kind: str = NUMBER
    symbol: str = ""  # the unit that its numbers carry

    def read(self, cell: str) -> Readings:
        """The cell's value in each of the kind's STYLES."""
        if self.kind == DATE:
            return _date_readings(cell)
        if self.kind == DURATION:
            return _duration_readings(cell)
        return _number_readings(cell, self.symbol)


def notation_of(cells: Sequence[str]) -> Notation:
    """The notation that reads the most of these cells, if it reads more than half of them."""
    candidates = [Notation(), Notation(DATE), Notation(DURATION)]
    symbols = Counter(map(symbol_of, cells))
    for symbol, count in symbols.most_common(1):
        if symbol and 2 * count > len(cells):
            # A tie goes to the earlier candidate. A bare m is more often metres than minutes, so
            # that unit goes before durations.
            candidates.insert(1 if symbol == "m" else 3, Notation(NUMBER, symbol))
    counts = {each: sum(each.read(cell) != NEITHER for cell in cells) for each in candidates}
    best = max(counts, key=counts.__getitem__)
    return best if 2 * counts[best] > len(cells) else Notation()


def is_quantity(cell: str) -> bool:
    """Whether some notation reads the cell."""
    return notation_of([cell]).read(cell) != NEITHER


def symbol_of(cell: str) -> str:
    """The unit beside the cell's number, or "" if the cell is not a number with a unit."""
    return _split_measure(_without_limit(tidy(cell)))[1]


def _without_limit(text: str) -> str:
    return text[1:].lstrip("= ") if text.startswith(LIMIT_SIGNS) else text


def _split_measure(text: str) -> tuple[str, str]:
    """The number and its unit. A unit that is a word is put in the singular."""
    match = _SYMBOL_AFTER.fullmatch(text) or _CURRENCY_BEFORE.fullmatch(text)
    if match is None:
        return text, ""
    symbol = match["symbol"]
    return match["number"], symbol.removesuffix("s") if len(symbol) > 2 else symbol


def _number_readings(cell: str, symbol: str) -> Readings:
    """A detection limit is read as the limit itself, and true and false as 1 and 0."""
    if not symbol and (plain := readings(cell)) != NEITHER:
        return plain
    text = _without_limit(tidy(cell))
    number, found = _split_measure(text)
    return readings(number if symbol and found == symbol else BOOLEANS.get(text.casefold(), text))


def _date_readings(cell: str) -> Readings:
    if _ISO_DATE.match(cell):  # the usual case, at the library's speed
        with suppress(ValueError):
            moment = datetime.fromisoformat(cell.strip())
            days = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _DAY_SECONDS
            return days, days
    match = _DAY_AND_CLOCK.fullmatch(tidy(cell).casefold())
    if match is None:
        return NEITHER
    seconds = _duration_readings(match["clock"])[0] if match["clock"] else 0.0
    if seconds is None:
        return NEITHER
    day_first, month_first = (
        None if days is None else (days * _DAY_SECONDS + seconds) / _DAY_SECONDS
        for days in _day_readings(match["day"])
    )
    return day_first, month_first


@lru_cache(maxsize=4096)  # a column of times repeats its days
def _day_readings(text: str) -> Readings:
    match = _EITHER_ORDER.fullmatch(text)
    if match:
        first, second, year = match.groups()
        return _days(year, second, first), _days(year, first, second)
    match = _WEEK.fullmatch(text)
    if match:
        with suppress(ValueError):
            monday = float(
                date.fromisocalendar(int(match[1]), int(match[2]), 1).toordinal() - _EPOCH
            )
            return monday, monday
    for pattern in _ONE_ORDER:
        match = pattern.fullmatch(text)
        if match:
            parts = match.groupdict()
            month = parts.get("month") or str(3 * int(parts["quarter"]) - 2)
            days = _days(parts["year"], month, parts.get("day") or "1")
            return days, days
    return NEITHER


def _days(year: str, month: str, day: str) -> float | None:
    """The date in days since 1970 began, or None if there is no such date.

    The month is a number, or the start of its English name.
    """
    full_year = int(year)
    if len(year) == 2:
        full_year += 2000 if full_year <= _LAST_SHORT_YEAR else 1900
    named = (n for n, name in enumerate(_MONTHS.split(), 1) if name.startswith(month))
    try:
        found = date(full_year, int(month) if month.isdigit() else next(named, 0), int(day))
    except ValueError:
        return None
    return float(found.toordinal() - _EPOCH)


def _duration_readings(cell: str) -> Readings:
    text = tidy(cell).casefold()
    match = _CLOCK.fullmatch(text)
    if match:
        return _clock_readings(match)
    sign = -1 if text.startswith("-") else 1
    text = text.removeprefix("-")
    if text.startswith("p") and "m" not in text.partition("t")[0]:  # ISO 8601, with no months
        text = text[1:].replace("t", "")
    amounts = _AMOUNT.findall(text)
    if not amounts or _AMOUNT.sub("", text) or any(unit not in _SECONDS for _, unit in amounts):
        return NEITHER
    seconds = sign * sum(float(n.replace(",", ".")) * _SECONDS[unit] for n, unit in amounts)
    return seconds, seconds


def _clock_readings(match: re.Match[str]) -> Readings:
    hours = float(match["first"])
    if match["half"]:
        hours = hours % 12 + (12 if match["half"] == "p" else 0)
    sign = -1 if match["minus"] else 1
    fraction = float((match["fraction"] or "0").replace(",", "."))
    minutes = 60 * hours + float(match["second"])
    if match["third"] or match["half"] or match["days"]:
        seconds = sign * (60 * minutes + float(match["third"] or 0) + fraction)
        seconds += float(match["days"] or 0) * _DAY_SECONDS
        return seconds, seconds
    if match["fraction"]:  # only seconds have a fraction, so this is m:ss
        return None, sign * (minutes + fraction)
    return sign * 60 * minutes, sign * minutes
