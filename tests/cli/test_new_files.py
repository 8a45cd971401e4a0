"""`cvx2 predict` reads a new file as the training file was read, and text comes back as it was."""

import codecs
import csv
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cvx2.cli import main

RNG = np.random.default_rng(0)
RENT = RNG.integers(1000, 9000, 40)
TRUTH = np.where(RENT > 5000, "dear", "cheap")
TABLE = pd.DataFrame(
    {"state": RNG.choice(["Good", "Average"], 40), "rent": RENT, "lift": RNG.random(40) < 0.5}
)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit(*words, data="a.csv", out="o.csv"):
    return main(["fit", data, "--label", "y", "--kernel", "linear", "--out", out, *words])


def train(frame=TABLE, *words, y=TRUTH, **style):
    frame.assign(y=y).to_csv("a.csv", index=False, **style)
    assert fit("--model", "m.npz", *words) == 0


def predict(frame, *words, **style):
    frame.to_csv("n.csv", index=False, **style)
    return main(["predict", "m.npz", "n.csv", "--out", "p.csv", *words])


def predictions(path="p.csv", **style):
    return pd.read_csv(path, **style)["prediction"].tolist()


@pytest.mark.parametrize("sep", [";", "\t"])
def test_the_decimal_mark_is_remembered_unless_the_new_file_settles_it(sep, capsys):
    grouped = pd.DataFrame({"rent": [f"{rent:,}".replace(",", ".") for rent in RENT]})
    train(grouped.assign(rooms=["2,5", "3"] * 20), sep=sep)
    expected = predictions("o.csv", sep=sep)[1::2]
    assert predict(grouped[1::2].assign(rooms=3), sep=sep) == 0
    assert predictions(sep=sep) == expected
    english = pd.DataFrame({"rent": [f"{rent:,}" for rent in RENT[1::2]], "rooms": "3.0"})
    assert predict(english, sep=sep) == 0 and predictions(sep=sep) == expected
    assert predict(grouped.assign(rooms=3)) == 2  # commas between the cells speak for a point
    assert "--decimal" in capsys.readouterr().err


def test_a_named_encoding_is_remembered_and_utf8_is_still_read():
    cities = TABLE[["lift"]].assign(city=np.where(TRUTH == "dear", "Łódź", "Plzeň"))
    train(cities, "--encoding", "cp1250", encoding="cp1250")
    for encoding in ("cp1250", "utf-8"):
        assert predict(cities, encoding=encoding) == 0
        assert predictions() == [*TRUTH] and [*pd.read_csv("p.csv")["city"]] == [*cities["city"]]


@pytest.mark.parametrize("categorical", [[], ["--categorical", "lift"]])
@pytest.mark.parametrize("kinds", [(bool, int), (int, bool)])
def test_true_and_false_match_1_and_0(kinds, categorical):
    truth = np.where(TABLE["lift"], "yes", "no")
    train(TABLE.astype({"lift": kinds[0]}), *categorical, y=truth)
    assert predict(TABLE.astype({"lift": kinds[1]})) == 0 and predictions() == [*truth]


def test_no_row_that_the_model_can_read_is_dropped():
    train(TABLE.assign(state=["Good", "Average", "#new", "Poor"] * 10))
    first = TABLE[:3].assign(state=["Good", "Average", "Good"])
    for row in (["Average", 4000, 1], ["Poor"], ["#new"], ["Total", 4000, 1]):
        text = first.to_csv(index=False) + ",".join(map(str, row)) + "\n"
        Path("n.csv").write_text(text)
        assert main(["predict", "m.npz", "n.csv", "--out", "p.csv"]) == 0
        assert len(predictions()) == 4
    Path("n.csv").write_text(first.to_csv(index=False) + f"Total,{RENT[:3].sum()},\nSource: us\n")
    assert main(["predict", "m.npz", "n.csv", "--out", "p.csv"]) == 0 and len(predictions()) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rent": 100 * RENT}, "far outside the training range"),
        ({"rent": RENT / 100}, "far outside the training range"),
        ({"rent": np.nan}, "has no value"),
        ({"state": "Gut"}, "none of the model's categories"),
        ({"state": ""}, "none of the model's categories"),
    ],
)
def test_a_column_that_does_not_fit_is_refused_until_it_is_named(change, message, capsys):
    train()
    [name] = change
    assert predict(TABLE.assign(**change)) == 2 and not Path("p.csv").exists()
    said = capsys.readouterr().err
    assert message in said and f"--use '{name}'" in said
    assert predict(TABLE.assign(**change), "--use", name) == 0
    assert predict(pd.concat([TABLE, TABLE.assign(**change)])) == 0


def test_a_column_that_was_mostly_blank_may_be_blank():
    rare = np.where(np.arange(40) < 3, RENT, np.nan)
    train(TABLE.assign(rare=rare, tick=["1", ""] * 20, mark=["x", ""] * 20))
    assert predict(TABLE.assign(rare="", tick="", mark="")) == 0


LANGUAGES = {"cp1250": ("Łódź", "Plzeň"), "cp1251": ("да", "нет"), "cp932": ("良品", "あい")}


@pytest.mark.parametrize("encoding", LANGUAGES)
def test_text_of_an_unknown_encoding_comes_back_byte_for_byte(encoding):
    labels = np.where(TRUTH == "dear", *LANGUAGES[encoding])
    train(TABLE[["rent"]], y=labels, encoding=encoding)
    lines = zip(*(Path(name).read_bytes().splitlines() for name in ("a.csv", "o.csv")), strict=True)
    assert all(after.startswith(before + b",") for before, after in lines)
    assert predict(TABLE) == 0  # a file of plain ASCII
    assert predictions(encoding=encoding) == predictions("o.csv", encoding=encoding)
    assert np.mean(predictions(encoding=encoding) == labels) > 0.9


def test_where_that_cannot_be_done_the_encoding_has_to_be_named(capsys):
    labels = np.where(TRUTH == "dear", *LANGUAGES["cp1250"])
    train(y=labels, encoding="cp1250")
    assert fit(out="o.parquet") == predict(TABLE.assign(note="ň")) == 2
    train(y=labels)
    assert predict(TABLE.assign(note="ň"), encoding="cp1250") == 2
    errors = capsys.readouterr().err.splitlines()
    assert len(errors) == 3 and all("--encoding" in line for line in errors)
    assert not Path("o.parquet").exists() and not Path("p.csv").exists()


@pytest.mark.parametrize(
    ("mark", "encoding", "named", "marked"),
    [
        (b"", "utf-8", "utf8", False),
        (codecs.BOM_UTF8, "utf-8", "UTF-8", True),
        (codecs.BOM_UTF16_BE, "utf-16-be", "utf-16", True),
        (codecs.BOM_UTF16_LE, "utf-16-le", "utf-16-le", True),
    ],
)
def test_a_named_encoding_heeds_a_byte_order_mark(mark, encoding, named, marked):
    Path("a.csv").write_bytes(mark + TABLE.assign(y=TRUTH).to_csv(index=False).encode(encoding))
    assert fit("--encoding", named) == 0
    assert Path("o.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"state" if marked else b"state")


def test_a_file_of_only_a_byte_order_mark_is_empty(capsys, caplog):
    Path("a.csv").write_bytes(codecs.BOM_UTF8)
    assert fit() == 2 and "a.csv is empty" in capsys.readouterr().err and not caplog.text


@pytest.mark.parametrize(
    ("value", "kind", "cell"),
    [
        (Decimal(10**22 + 1), pa.decimal128(38, 0), "10000000000000000000001"),
        (Decimal("4.250"), pa.decimal128(9, 3), "4.250"),
        (2**63 + 1, pa.uint64(), "9223372036854775809"),
        (0.1, pa.float32(), "0.1"),
        (7, pa.timestamp("ns"), "1970-01-01 00:00:00.000000007"),
        (3600, pa.timestamp("s", "Asia/Tokyo"), "1970-01-01 01:00:00Z"),
        (90 * 10**9 + 7, pa.duration("ns"), "0:01:30.000000007"),
        (7, pa.time64("ns"), "00:00:00.000000007"),
        ([1, 2], pa.list_(pa.int64()), "[1, 2]"),
    ],
    ids=str,
)
def test_a_cell_of_parquet_is_copied_exactly(value, kind, cell):
    columns = {"cell": pa.array([value, None] * 20, kind), "rent": RENT, "y": TRUTH}
    pq.write_table(pa.table(columns), "a.parquet")
    assert fit(data="a.parquet") == 0
    with open("o.csv", encoding="utf-8-sig", newline="") as stream:
        assert [row[0] for row in csv.reader(stream)][1:3] == [cell, ""]


def test_a_cell_becomes_a_number_in_parquet_only_if_nothing_is_lost():
    kept = {"grouped": "4.250", "padded": "-007", "long": "0.12345678901234567891", "word": "nan"}
    frame = TABLE.assign(**kept, real="1.50", y=TRUTH)
    frame.to_csv("a.csv", index=False, sep="\t")
    assert fit(out="o.parquet") == 0
    first = pq.read_table("o.parquet").to_pylist()[0]
    assert {name: first[name] for name in kept} == kept
    assert (first["real"], first["rent"]) == (1.5, RENT[0])
