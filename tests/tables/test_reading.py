"""From the bytes of a file to features and labels."""

import re

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_wine

from cvx2 import InputError, SizeError
from cvx2.core.inputs import share_a_unit
from tests.tables.support import categories, design, read_targets

PLAIN = """\
id,größe,mass,cask,kind
1,1.5,1200,oak,Rosé
2,2.25,800,steel,red
3,,1500,oak,
4,4.5,950,steel,Rosé
"""
NUMBERS = [[1.5, 1200], [2.25, 800], [2.75, 1500], [4.5, 950]]
EUROPEAN = PLAIN.replace(",", ";").replace(".", ",")
HEADER, *ROWS = PLAIN.splitlines(keepends=True)


def numbers(table, **options):
    """The numeric columns."""
    made = design(table, table.find("kind"), **options)
    return made.X[:, made.schema.numeric]


SAME = {
    "plain": PLAIN,
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("1500", "1.500"),
    "thousands commas": PLAIN.replace("1200", '"1,200"'),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "spaces": PLAIN.replace(",,", ",NA,").replace(",", "  "),
    "stray spaces": PLAIN.replace(",", " , "),
    "upper case header": HEADER.upper() + "".join(ROWS),
    "label spelling": PLAIN.replace("steel,Rosé", "Steel, ROSÉ "),
    "old Mac": PLAIN.replace("\n", "\r"),
    "title": "Cellar list, kind\n\n" + PLAIN,
    "padded title": "kind;;;;\nExported;2024;;;\n;;;;\n" + EUROPEAN,
    "long preamble": "# made by the lab on day 3\n" * 8 + EUROPEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "empty rows": PLAIN.replace("3,,", "\n,,,,\n  \n3,,") + "\n\n",
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "trimmed row": PLAIN.replace("oak,\n", "oak\n"),
    "header again": PLAIN.replace("3,,", HEADER + "3,,"),
    "totals and a note": PLAIN + "Total,8.25,4450,,\nSource: the cellar book\n",
    "commented header": "# " + PLAIN,
    "units": HEADER + ",cm,-,,\n" + "".join(ROWS),
    "words for missing": PLAIN.replace("3,,", "3,#N/A,"),
    **{
        name: PLAIN.replace("\n", "\r\n").encode(name)
        for name in ("utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_gives_the_same_values(table, name):
    read = table(SAME[name])
    targets = read_targets(read, read.find("kind"), None)
    assert (targets.classes, targets.codes.tolist()) == (["red", "Rosé"], [1, 0, -1, 1])
    assert read.find("größe") == 1 and np.allclose(numbers(read), NUMBERS)
    assert design(read, 4).X[:, :2].tolist() == [[1, 0], [0, 1], [1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no data rows"),
        (b"PK\x03\x04rest", "save the sheet as CSV"),
        (PLAIN.replace("2.25", "2,25"), "row 3, column 6: the row has 6 cells"),
        (PLAIN.replace("oak,R", '"oak,R'), "row 2, column 'cask': a quote opens"),
        ("Title\n\n" + PLAIN * 3 + "5,1.x,3,oak,red\n", "row 18, column 'größe': '1.x'"),
        (PLAIN + "5,inf,3,oak,red\n" + ROWS[0], "row 6, column 'größe': 'inf'"),
        (PLAIN.replace("800", "1e200"), "row 3, column 'mass': '1e200' is beyond"),
        ("x;kind\n1.200;a\n800;b\n", "row 2, column 'x': '1.200' could be 1.2 or 1200"),
        ('x,kind\n"1,200",a\n800,b\n', "row 2, column 'x': '1,200' could be 1200 or 1.2"),
        ("x,kind\n" + "".join(f"{n}.5,a\ntrace,b\n" for n in range(30)), "row 3, column 'x'"),
        ("name,kind\nAnn,a\nBo,b\n", "no column to learn from"),
        ("1 1:2\n# note\n-1 2:x\n", "row 3, at '2:x'"),
        ("1 1:2\n-1 3:1 2:1\n", "row 2, at '2:1'"),
        ("1 1:2\n-1 1:nan\n", "row 2, at '1:nan'"),
    ],
)
def test_what_is_broken_or_ambiguous_is_named(table, content, message):
    with pytest.raises(InputError, match=message):
        numbers(table(content))


def test_options_settle_what_a_file_cannot_say(table):
    doubtful = table("x;kind\n1.200;a\n800;b\n")
    assert np.allclose(numbers(doubtful, decimal=",").ravel(), [1200, 800])
    assert np.allclose(numbers(doubtful, decimal=".").ravel(), [1.2, 800])
    assert np.allclose(numbers(table(PLAIN.replace("3,,", "3,-999,")), missing=["-999"]), NUMBERS)
    assert table("kind,вес\na,1\n".encode("cp1251"), encoding="cp1251").names == ["kind", "вес"]
    bare = table("".join(ROWS), header=False)
    assert bare.names == ["1", "2", "3", "4", "5"] and len(bare.cells) == 4


def test_a_huge_file_is_refused_unread(table, monkeypatch):
    monkeypatch.setattr("cvx2.core.limits.FILE_BYTES", 10)
    with pytest.raises(SizeError, match="cvx2 predict on each other part"):
        table(PLAIN)


def test_each_column_gets_a_role(table):
    rows = (
        f"{n},{7 * n % 20 + 100},{n // 2},P{n}x,2024-01-0{n % 3 + 1},5,,a,{n * n},"
        f"{['0', '1', '2', '2', '3+'][n % 5]},{n % 2},a\n"
        for n in range(20)
    )
    read = table(",seq,customerId,note,day,five,void,prediction,x,kids,flag,kind\n" + "".join(rows))
    assert design(read, 11).left_out == {
        "(column 1)": "the rows' index",
        "seq": "an identifier",
        "note": "free text",
        "five": "constant",
        "void": "empty",
        "prediction": "an earlier prediction",
    }
    assert categories(design(read, 11)).keys() == {"customerId", "kids"}
    chosen = design(read, 11, use=["SEQ"], ignore=["x", "customerId"], categorical=["flag"])
    assert [c.name for c in chosen.schema.columns] == ["day", "flag", "kids", "seq"]
    assert categories(chosen) == {"flag": ["0", "1"], "kids": ["0", "1", "2", "3+"]}


def test_a_first_row_of_missing_values_is_no_row_of_units(table):
    assert len(table("x,y,kind\nNA,NA,\n1,2,0\n3,4,1\n").cells) == 3


def test_data_is_not_mistaken_for_a_header_or_a_total(table):
    assert table("a,b,c\n1,2,n\n5,2,y\n", wanted=["y"]).names == ["a", "b", "c"]
    assert table(",b,y\nu,v,y\nu,w,n\n", wanted=["y"]).names == ["(column 1)", "b", "y"]
    assert len(table("kind,x\naverage,1\ngood,2\naverage,3\n").cells) == 3


def test_the_order_of_columns_changes_no_feature(table):
    mirrored = "\n".join(",".join(line.split(",")[::-1]) for line in PLAIN.splitlines())
    assert np.array_equal(design(table(mirrored), 0).X, design(table(PLAIN), 4).X)


def test_pixels_and_word_counts_share_a_unit_and_measurements_do_not():
    pixels, wine = load_digits().data[:200], load_wine().data
    counts = sparse.random_array((100, 2000), density=0.01, rng=0).tocsr()
    assert share_a_unit(pixels) and share_a_unit(16 - pixels) and share_a_unit(counts)
    assert not share_a_unit(wine) and not share_a_unit(np.hstack([wine, wine]))
    assert not share_a_unit(np.column_stack([pixels, np.linspace(0, 0.1, 200)]))


def test_a_label_that_may_be_a_marker_is_never_guessed(table):
    read = table(PLAIN.replace("oak,\n", "oak,?\n"))
    with pytest.raises(InputError, match=r"row 4, column 'kind': '\?' may be a class"):
        read_targets(read, 4, None)
    assert read_targets(read, 4, "?").codes.tolist() == [1, 0, -1, 1]
    assert read_targets(read, 4, "").classes == ["?", "red", "Rosé"]
    for labels in (["0", "1", "-1"], ["a", "b", "", "-1"], ["a", "", "?"], ["a", "b", "None"]):
        with pytest.raises(InputError, match=f"--unlabelled='{re.escape(labels[-1])}'"):
            read_targets(table("x,kind\n" + "".join(f"1,{x}\n" for x in labels)), 1, None)
    for labels in (["-1", "1", ""], ["+", "-", " "], ["none", "mild", ""]):
        found = read_targets(table("x,kind\n" + "".join(f"1,{x}\n" for x in labels)), 1, None)
        assert sorted(found.classes) == sorted(labels[:2]) and found.codes[2] == -1


def test_case_can_be_kept(table):
    read = table("x,kind\n1,a\n2,A\n3,b\n")
    assert read_targets(read, 1, None).classes == ["a", "b"]
    assert read.notes == ["label 'A' read as 'a' (--keep-case keeps them apart)"]
    assert read_targets(read, 1, None, "case").classes == ["A", "a", "b"]


def test_a_measurement_is_no_label(table):
    with pytest.raises(InputError, match="30 different labels"):
        read_targets(table("x,kind\n" + "".join(f"1,{n}.5\n" for n in range(30))), 1, None)


def test_svmlight_indices_mean_the_same_in_every_file(table):
    read = table("# made by hand\n+1 qid:3 1:2 2000000000:4 # first\n-1\n0 5:1\n5:3\n")
    assert read_targets(read, 0, None).codes.tolist() == [1, 0, -1, -1]
    made = design(read, 0)
    assert made.X.toarray().tolist() == [[2, 0, 4], [0, 0, 0], [0, 1, 0], [0, 3, 0]]
    assert made.schema.encode(table("1 0:9 5:7 6:1\n")).toarray().tolist() == [[0, 7, 0]]
