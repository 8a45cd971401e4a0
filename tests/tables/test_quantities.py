"""Dates, times, durations and numbers with a unit are features, in any usual spelling."""

import numpy as np
import pandas as pd
import pytest

from cvx2 import InputError
from tests.tables.support import categories, design

RNG = np.random.default_rng(0)
SECONDS = RNG.integers(60, 80_000, 30) // 60 * 60
DAYS = RNG.integers(18_000, 20_000, 30)
SIZES = RNG.integers(10, 999, 30) / 10


@pytest.fixture
def read(table):
    def with_cells(cells):
        return table("x\tz\tkind\n" + "".join(f"{c}\t{n % 4}.5\ta\n" for n, c in enumerate(cells)))

    return with_cells


def values(read, **choices):
    made = design(read, 2, **choices)
    assert not made.left_out and not categories(made)
    np.testing.assert_array_equal(made.schema.encode(read), made.X)
    return made.X[:, 0]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d.%m.%Y",
        "%d.%m.%y",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d-%b-%y",
        "%B %d, %Y",
    ],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", "T%H:%M:%SZ", " %I:%M:%S %p"])
def test_a_date_is_its_days_since_1970(read, form, clock):
    seconds = 86_400 * DAYS + (SECONDS if clock else 0)
    cells = pd.to_datetime(seconds, unit="s").strftime(form + clock)
    np.testing.assert_array_equal(values(read(cells)), seconds / 86_400)


@pytest.mark.parametrize(
    "cells",
    [
        ["1970-01", "1970-04"],
        ["Jan 1970", "April 1970"],
        ["1970 Q1", "1970Q2"],
        ["1970-01-01 01:00+01:00", "1970-03-31T19:00:00-0500"],
    ],
)
def test_a_month_or_a_quarter_is_its_first_day_and_a_zone_is_heeded(read, cells):
    assert values(read(cells)).tolist() == [0, 90]


def test_the_order_of_day_and_month_is_never_guessed(read):
    doubtful = read(["01/02/1970", "01/03/1970"])
    with pytest.raises(InputError, match="'01/02/1970' could have the day or the month first"):
        design(doubtful, 2)
    assert values(doubtful, date_order="day-first").tolist() == [31, 59]
    assert values(doubtful, date_order="month-first").tolist() == [1, 2]
    schema = design(read(["13/01/1970", "01/04/1970"]), 2).schema
    assert schema.encode(doubtful)[:, 0].tolist() == [31, 59]


@pytest.mark.parametrize(
    "spell",
    [
        lambda span: str(span),
        lambda span: str(span.to_pytimedelta()),
        lambda span: span.isoformat(),
        lambda span: f"{span.seconds // 3600}:{span.seconds // 60 % 60:02}",
        lambda span: f"{span.seconds // 3600}h {span.seconds // 60 % 60}m",
        lambda span: f"{span.seconds // 60} min",
        lambda span: f"{pd.Timestamp(0) + span:%I:%M %p}",
    ],
    ids=["pandas", "Python", "ISO", "clock", "words", "one unit", "twelve hours"],
)
def test_a_duration_or_a_time_of_day_is_its_seconds(read, spell):
    np.testing.assert_array_equal(values(read(map(spell, pd.to_timedelta(SECONDS, "s")))), SECONDS)


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["58:30", "1:02:03", "21:10"], [3510, 3723, 1270]),
        (["10:30", "10:30:15", "9:00"], [37_800, 37_815, 32_400]),
        (["1:23.5", "1:30", "2:00"], [83.5, 90, 120]),
    ],
)
def test_the_other_cells_say_whether_two_fields_are_hours_or_minutes(read, cells, seconds):
    assert values(read(cells)).tolist() == seconds


@pytest.mark.parametrize("form", ["{} mm", "{}kg", "{} °C", "{} kg/m2", "{} m", "CHF {}", "₹{}"])
@pytest.mark.parametrize("mark", ".,")
def test_numbers_with_one_unit_are_numbers(read, form, mark):
    cells = [form.format(str(size).replace(".", mark)) for size in SIZES]
    np.testing.assert_array_equal(values(read(cells)), SIZES)


@pytest.mark.parametrize("others", [["3 g"], ["3 g", "4 lb", "5.5 g", "7 oz", "8 g"] * 2])
def test_several_units_are_refused_and_never_dropped(read, others):
    with pytest.raises(InputError, match=r"'3 g' is not a finite number in kg"):
        design(read([*(f"{size} kg" for size in SIZES), *others]), 2)


def test_a_new_file_in_another_unit_is_refused(read):
    schema = design(read(f"{size} mm" for size in SIZES), 2).schema
    assert schema.encode(read(["20 mm", "30"]))[:, 0].tolist() == [20, 30]
    with pytest.raises(InputError, match="'2 cm' is not a finite number in mm"):
        schema.encode(read(["2 cm"]))


def test_a_detection_limit_is_read_as_the_limit(read):
    table = read([*SIZES, *["<0.5", "< 0.6", ">100", "≤0.2"] * 4])
    assert values(table)[30:34].tolist() == [0.5, 0.6, 100, 0.2]
    assert "a limit such as <0.5 is read as 0.5: x" in table.notes


def test_measurements_among_several_words_are_refused_and_never_dropped(read):
    with pytest.raises(InputError, match="'trace' is not a finite number"):
        design(read([*SIZES, *["trace", "ND", "BLQ", "high", "lost"] * 2]), 2)


@pytest.mark.parametrize(
    "words", [["<=50K", ">50K"], ["<30", ">=30"], ["1", "2", "2a", "3"], ["1:20", "1:40", "1:160"]]
)
def test_a_few_repeated_words_with_digits_stay_categories(read, words):
    assert len(categories(design(read(words * 6), 2))["x"]) == len(words)


def test_whole_numbers_that_a_double_cannot_hold_stay_apart(read):
    codes = [str(10**18 + n) for n in range(3)]
    assert categories(design(read(codes * 4), 2)) == {"x": codes}
    assert values(read([*SIZES, 10**18]))[-1] == 1e18  # one large amount is no code


def test_a_marker_is_found_however_its_number_is_spelt(read):
    assert values(read(["1,5", "-9,90", "2,5"]), missing=["-9.9"]).tolist() == [1.5, 2, 2.5]
