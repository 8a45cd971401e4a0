"""One table in every format, and what each format can get wrong."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from cvx2 import InputError, SizeError
from tests.tables.support import categories, design, read_targets

HEADER = ["size", "net mass", "cask", "day", "kind"]
ROWS = [
    [1.234 + n % 3, None if n == 2 else 100 * n * n, ["oak", "old steel"][n % 2], day, kind]
    for n, kind in enumerate(["red", "≤rosé", None, "red", "≤rosé", "red", None, "red"])
    for day in [datetime(2024, 1, 1 + n)]
]


def written(missing, separator, quote):
    def cell(value):
        value = str(value.date()) if isinstance(value, datetime) else value
        return (
            missing
            if value is None
            else quote + value + quote
            if isinstance(value, str)
            else str(value)
        )

    return [separator.join(map(cell, row)) + "\n" for row in [HEADER, *ROWS]]


def workbook(**sheets):
    book, stream = Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def from_r(separator):
    header, *rows = written("NA", separator, '"')
    return header + "".join(f'"{3 * n % 8}"{separator}{row}' for n, row in enumerate(rows))


CSV = "".join(written("", ",", "")).encode()
ARFF = """% a comment, with the word kind
@RELATION wine
@attribute\tsize\tINTEGER
@attribute 'net mass' real
@attribute cask{oak, 'old steel'}
@attribute day date "yyyy-MM-dd"
@attribute kind {red,≤rosé}

@data
""" + "".join(written("?", ",", "'")[1:])
FORMATS = {
    "gzip": gzip.compress(CSV),
    "bzip2": bz2.compress(CSV),
    "bzip2 -1": bz2.compress(CSV, 1),
    "Parquet": pd.read_csv(io.BytesIO(CSV), parse_dates=["day"]).to_parquet(),
    "xz": lzma.compress(CSV),
    "ARFF": ARFF,
    "ARFF with tabs and comments": ARFF.replace("}\n", "} % why\n")
    .replace(",'", "\t'")
    .replace("'\n", "' % seen\n"),
    "gzipped ARFF": gzip.compress(ARFF.encode()),
    "workbook": workbook(a=[HEADER, *ROWS]),
    "workbook with trimmings": workbook(
        notes=[["About", "this"], ["x", "y"]],
        data=[["Cellar list"], [], *([None, *row] for row in [HEADER, *ROWS]), ["Source: us"]]
        + [[None, f"Note {n}, at length"] for n in range(5)],
    ),
    "write.table": from_r(" "),
    "write.table with tabs": from_r("\t"),
    "write.table with commas": from_r(","),
    "write.table with no row names": "".join(written("NA", " ", '"')),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_features_and_labels(table, name):
    plain, other = table(CSV), table(FORMATS[name])
    targets = read_targets(other, other.find("kind"), None)
    assert targets.classes == ["red", "≤rosé"]
    assert targets.codes.tolist() == [0, 1, -1, 0, 1, 0, -1, 0]
    X = design(other, other.find("kind")).X
    assert X.shape == (8, 4) and np.array_equal(X, design(plain, 4).X)


@pytest.mark.parametrize("word", ["≤50K", "m²", "€", "naïve", "東京", "±", "Škoda"])
def test_valid_utf8_is_never_taken_for_anything_else(table, word):
    read = table(f"x,kind\n1,{word}\n2,b\n")
    assert read.cells[0, 1] == word and read.encoding == "utf-8"


def test_other_sheets_are_named_and_can_be_chosen(table):
    book = workbook(old=[["x", "kind"], [1, True]], new=[["x", "kind"], [2.5, "a"], [3, "b"]])
    assert table(book).cells.tolist() == [["1", "TRUE"]]
    assert table(book).notes == ["not read: new (--sheet chooses)"]
    assert table(book, sheet="NEW").cells[:, 0].tolist() == ["2.5", "3"]
    with pytest.raises(InputError, match="no sheet 'third'; it has old, new"):
        table(book, sheet="third")


def test_arff_says_which_numbers_are_categories_and_may_be_sparse(table):
    head = (
        "@relation r\n@attribute x numeric\n@attribute size {7,8}\n@attribute kind {a,b}\n@data\n"
    )
    read = table(head + "{0 1.5, 2 b}\n% none\n{1 8}\n2,7,a\n3,8,b\n")
    assert read.cells[:2].tolist() == [["1.5", "7", "b"], ["0", "8", "a"]]
    assert read.row_numbers.tolist() == [6, 8, 9, 10]
    assert categories(design(read, 2)) == {"size": ["7", "8"]}
    for row, message in [
        ("1,9,a", "'9' is not declared"),
        ("50%,7", "one value for each of the 3"),
        ("1,7,a,{2}", "instance weights"),
        ("{5 1}", "one value for each"),
    ]:
        with pytest.raises(InputError, match=f"row 7 is not valid ARFF: .*{message}"):
            table(f"{head}1,7,a\n{row}\n")


def test_rs_way_of_escaping_a_quote(table):
    read = table('"say" "kind"\n"1" "a \\"b c\\"" "x"\n"2" "d" "y"\n')
    assert read.cells[:, 1].tolist() == ['a "b c"', "d"]
    assert table('"path","kind"\n"C:\\","x"\n').cells.tolist() == [["C:\\", "x"]]


def test_a_decimal_comma_in_every_row_is_not_taken_for_row_names(table):
    with pytest.raises(InputError, match="has 4 cells and the header"):
        table("id,x,kind\n1,2,5,a\n2,3,25,b\n")


def test_a_row_may_be_longer_than_any_cell(table):
    stream = io.StringIO()
    csv.writer(stream).writerows(np.random.default_rng(0).normal(size=(3, 9000)).tolist())
    assert table(stream.getvalue(), header=False).cells.shape == (3, 9000)


@pytest.mark.parametrize("name", ["gzip", "ARFF", "workbook", "write.table", "Parquet"])
@pytest.mark.parametrize("limit", ["TABLE_CELLS", "FILE_BYTES"])
def test_every_format_has_the_limits(table, monkeypatch, name, limit):
    monkeypatch.setattr(f"cvx2.core.limits.{limit}", 20 if limit == "TABLE_CELLS" else len(CSV) - 1)
    with pytest.raises(SizeError, match="limit"):
        table(FORMATS[name])


@pytest.mark.parametrize("name", ["gzip", "xz", "workbook"])
def test_a_file_that_is_cut_short_is_named(table, name):
    with pytest.raises(InputError, match=r"data\.csv"):
        table(FORMATS[name][:-30])


def test_a_time_of_day_is_no_svmlight_pair(table):
    read = table("at|kind\n" + "2024-01-02 10:30|a\n" * 5)
    assert read.names == ["at", "kind"]


def test_svmlights_other_tokens_are_no_features(table):
    read = table("1 cost:2.5 sid:4 1:1 2:5\n-1 qid:3 cost:1 1:3\n1 2:4\n")
    assert read.cells[:, 2].tolist() == ["2.5", "1", "1"]
    assert design(read, 0).X.toarray().tolist() == [[1, 5], [3, 0], [0, 4]]
    assert "--sample-weight cost" in read.notes[0]


@pytest.mark.parametrize("content", ["1 0:1 1:4 2:6\n-1 0:2 1:6 2:18\n", "1 0:? 1:4 2:6\n"])
def test_a_precomputed_kernel_is_refused_by_name(table, content):
    with pytest.raises(InputError, match="precomputed kernel"):
        table(content)


def test_indices_that_count_from_another_start_are_not_shifted_silently(table):
    one, zero = "1 1:5 2:6\n-1 1:7 2:9\n", "1 0:5 1:6\n-1 0:7 1:9\n"
    for trained, new, shift in [(one, zero, 1), (zero, one, -1)]:
        schema = design(table(trained), 0).schema
        with pytest.raises(InputError, match=f"--shift-indices={shift}"):
            schema.encode(table(new))
        assert schema.encode(table(new), shift=shift).toarray().tolist() == [[5, 6], [7, 9]]


def sheet_with(change):
    book, stream = Workbook(), io.BytesIO()
    for row in (
        ["Cellar list"],
        ["x", "site", "kind"],
        [1, "north", "a"],
        [2, None, "b"],
        [3, "s"],
    ):
        book.active.append(row)
    change(book.active)
    book.save(stream)
    return stream.getvalue()


def test_merged_cells_are_filled_and_a_merged_title_is_not(table):
    read = table(sheet_with(lambda sheet: [sheet.merge_cells(x) for x in ("A1:C1", "B3:B4")]))
    assert read.names == ["x", "site", "kind"] and read.text(1).tolist() == ["north", "north", "s"]


def test_a_formula_with_no_saved_result_is_named_unless_it_is_a_total(table):
    with pytest.raises(InputError, match="cell A4 is a formula with no saved result"):
        table(sheet_with(lambda sheet: sheet.cell(4, 1, "=A3+1")))
    assert len(table(sheet_with(lambda sheet: sheet.append(["Total", "=SUM(A3:A5)"]))).cells) == 3


def rewritten(book, change):
    """The workbook, with the XML of its sheet changed."""
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(book)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "sheet1" in name else old.read(name))
    return stream.getvalue()


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: re.sub(rb"<(/?)(?=[a-z])", rb"<\1s:", xml).replace(b"xmlns=", b"xmlns:s="),
        lambda xml: xml.replace(b'<c r="A4"', b'<c s="0" r="A4"'),
        lambda xml: xml.replace(b"><", b">\n <"),
    ],
    ids=["prefix", "order of attributes", "indented"],
)
def test_such_a_formula_is_found_however_the_xml_is_written(table, change):
    assert len(table(rewritten(sheet_with(lambda sheet: None), change)).cells) == 3
    with pytest.raises(InputError, match="cell A4 is a formula with no saved result"):
        table(rewritten(sheet_with(lambda sheet: sheet.cell(4, 1, "=A3+1")), change))


@pytest.mark.filterwarnings("error")
def test_an_error_in_a_sheet_is_the_text_that_a_csv_file_has(table):
    read = table(sheet_with(lambda sheet: sheet.cell(5, 3, "#REF!")))
    with pytest.raises(InputError, match="'#REF!' may be a class or a missing label"):
        read_targets(read, 2, None)


@pytest.mark.parametrize(("value", "form"), [(2e12, "[h]:mm"), (-3e19, "yyyy-mm-dd")])
def test_a_number_that_no_date_can_be_is_named(table, value, form):
    def change(sheet):
        sheet.cell(3, 1, value).number_format = form

    with pytest.raises(InputError, match="too large for its date or time format"):
        table(sheet_with(change))


@pytest.mark.parametrize("name", ["gzip", "bzip2", "xz", "workbook", "Parquet"])
def test_a_damaged_byte_anywhere_gives_a_table_or_our_error(table, name, capfd):
    refused = 0
    for place in range(8, len(FORMATS[name]), len(FORMATS[name]) // 40):
        data = bytearray(FORMATS[name])
        data[place] ^= 0xFF
        try:
            table(bytes(data))
        except InputError as error:
            refused += "data.csv" in str(error)
    assert refused >= 5 and not capfd.readouterr().err


def test_a_workbooks_own_numbers_have_no_mark_to_settle(table):
    read = table(workbook(a=[["x", "y", "kind"], [1.234, "1.234", "a"], [2, "2", "b"]]))
    assert design(read, 2, decimal=",").X.tolist() == [[1.234, 1234], [2, 2]]


def test_a_workbooks_numbers_in_text_settle_each_others_mark(table):
    rows = [["x", "y", "z", "kind"], [1.5, "1.234", "0,5", "a"], [2, "2", "2", "b"]]
    assert design(table(workbook(a=rows)), 3).X[0].tolist() == [1.5, 1234, 0.5]


def test_a_marker_matches_a_float32(table):
    frame = pd.DataFrame({"x": np.float32([-999.9, 1, 3]), "kind": [*"aba"]})
    assert design(table(frame.to_parquet()), 1, missing=["-999.9"]).X.tolist() == [[2], [1], [3]]


def test_a_cell_far_out_in_a_sheet_is_refused_before_the_sheet_is_read(table):
    with pytest.raises(SizeError, match="cells of"):
        table(sheet_with(lambda sheet: sheet.cell(1_000_000, 16_000, 1)))


@pytest.mark.parametrize("cell", ["word " * 30_000, "Flat 2\n12 High St, Leeds, LS1"], ids=len)
def test_a_long_cell_or_one_of_several_lines_is_read(table, cell):
    stream = io.StringIO()
    csv.writer(stream).writerows([["x", "kind", "note"], [1, "a", cell], [2, "b", "short"]])
    assert table(stream.getvalue()).text(2).tolist() == [cell, "short"]


def test_no_installed_detector_changes_what_is_read(table, monkeypatch):
    monkeypatch.setattr("bs4.dammit._chardet_dammit", lambda data: "cp1251", raising=False)
    with pytest.raises(InputError, match="set --encoding"):
        table(b"x,kind\n\x81\xe0,a\n")
