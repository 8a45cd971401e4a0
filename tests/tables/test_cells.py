import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvx2.tables.cells import as_text, key, readings, tidy
from cvx2.tables.parsing import parse_column
from cvx2.tables.table import TEXT


@pytest.mark.parametrize(
    ("cell", "point", "comma"),
    [
        (" 12 ", 12, 12),
        ("-1.5e-3", -0.0015, None),
        ("1,5", None, 1.5),
        ("0,125", None, 0.125),
        ("1,234", 1234, 1.234),
        ("1.234", 1.234, 1234),
        ("1,234.5", 1234.5, None),
        ("1.234.567,5", None, 1234567.5),
        ("1\u00a0234,5", None, 1234.5),
        ("1'234.5", 1234.5, None),
        ("12,34,567", None, None),
        ("\u22123", -3, -3),
        ("(7.5)", -7.5, None),
        ("-$4.50", -4.5, None),
        ("4,5 €", None, 4.5),
        ("50%", 0.5, 0.5),
        ("\uff11\uff12", None, None),
        ("2024-03-01", None, None),
        ("31.01.2024", None, None),
        ("1 2", None, None),
        ("2²", None, None),
        ("1.234e2", 123.4, None),
        ("1,234E+02", None, 123.4),
        ("1_000", None, None),
        ("--1", None, None),
        (".", None, None),
    ],
)
def test_numbers_as_people_write_them(cell, point, comma):
    assert readings(cell) == (point, comma)


@given(
    st.lists(
        st.from_regex(r" ?[-+]?[0-9]{1,4}(\.[0-9]{0,4})?(e[0-9])? ?|", fullmatch=True), min_size=1
    )
)
def test_the_quick_parser_agrees_with_the_careful_one(cells):
    quick, careful = (parse_column(np.array(cells, dtype=TEXT), words) for words in ((), ["x"]))
    np.testing.assert_array_equal(quick[:3], careful[:3])


def test_spellings_of_one_label_share_a_key():
    assert len({key(c) for c in ("Rosé", " ROSÉ ", "Rose\u0301", "rosé.", "Rosé\u200b")}) == 1
    assert len({key(c) for c in ("1", "+1", "1.0", "1,00")}) == 1
    assert len({key(c) for c in ("1", "01", "1.5", "-1", "10")}) == 5


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1+1", " =HYPERLINK(A1)"])
def test_a_formula_is_quoted_once_and_reads_back(cell):
    assert as_text(cell) == as_text(as_text(cell)) == "'" + cell
    assert tidy(as_text(cell)) == cell.strip()


@pytest.mark.parametrize("cell", ["-1", "+1", "-1,5", "-2e-3", "-", "a=b", ""])
def test_numbers_and_plain_text_are_left_alone(cell):
    assert as_text(cell) == cell
