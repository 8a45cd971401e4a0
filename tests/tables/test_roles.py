"""Which columns are left out, which are codes, and which spellings stay apart."""

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pytest

from cvx2 import InputError
from cvx2.tables.frames import frame_table
from cvx2.tables.schema import Column, Schema
from tests.tables.support import categories, design, read_targets

RNG, ROWS = np.random.default_rng(0), np.arange(120)
CLASSES = np.append(np.repeat([0, 1], 30), RNG.integers(2, size=60))  # entered class by class
LABELS = np.where(ROWS < 60, CLASSES, -1)
DAYS = np.datetime64("2024-01-01") + ROWS // 2


def table_of(**columns):
    frame = pd.DataFrame({"noise": np.random.default_rng(1).normal(size=120)} | columns)
    return frame_table(nw.from_native(frame))


@pytest.mark.parametrize(
    "values",
    [
        1000 + np.cumsum(RNG.integers(1, 5, 120)),
        np.cumsum(RNG.geometric(0.02, 120)),
        [int(str(day).replace("-", "")) for day in DAYS],
        1.7e9 + np.cumsum(RNG.exponential(5000, 120)),
        45000 + np.append(RNG.integers(50, size=60), RNG.integers(50, 99, 60)),
        np.where(ROWS < 60, CLASSES ^ (ROWS == 3), 0),
        np.where(ROWS < 60, np.array(["low", "high"])[CLASSES], None),
    ],
    ids=["ticket", "uneven", "YYYYMMDD", "Unix time", "day numbers", "copy", "copy in words"],
)
def test_a_column_that_says_nothing_of_the_unlabelled_rows_is_left_out(values):
    table = table_of(x=values)
    assert design(table, None, LABELS).left_out.keys() == {"x"}
    assert not design(table, None, LABELS, use=["x"]).left_out


@pytest.mark.parametrize("labelled", [ROWS < 60, ROWS % 2 == 0], ids=["first", "spread"])
@pytest.mark.parametrize(("mean", "deviation", "digits"), [(0, 1, 3), (50, 15, 0), (4e4, 9e3, 0)])
def test_a_measurement_that_the_table_is_sorted_by_stays(labelled, mean, deviation, digits):
    rng = np.random.default_rng(2)
    z = np.sort(rng.normal(size=120))
    labels = np.where(labelled, z + 0.3 * rng.normal(size=120) > -0.5, -1)
    assert not design(table_of(x=(mean + deviation * z).round(digits)), None, labels).left_out


ORDERED = {"swept setting": 20 + 5 * ROWS, "day of the year": 1 + ROWS, "date": DAYS}
TREND = 1 * (ROWS + 15 * np.random.default_rng(5).normal(size=120) > 40)
NOISE = np.random.default_rng(6).integers(2, size=120)


@pytest.mark.parametrize("values", ORDERED.values(), ids=ORDERED)
def test_a_doubtful_column_is_judged_by_where_the_unlabelled_rows_lie(values):
    table = table_of(x=values)
    among = np.where(ROWS % 2, TREND, -1)
    made = design(table, None, among)
    assert not made.left_out and made.doubtful == ["x"]
    assert design(table, None, np.where(ROWS < 70, TREND, -1)).left_out.keys() == {"x"}
    for labels, saving in [(TREND, False), (among, True)]:
        with pytest.raises(InputError, match="'x' predicts the label, but may only record"):
            design(table, None, labels, saving=saving)
        assert not design(table, None, labels, saving=saving, use=["x"]).left_out
    assert design(table, None, NOISE).left_out == {"x": "follows the order of the rows"}


def test_a_doubtful_column_may_predict_the_label_with_no_trend():
    with pytest.raises(InputError, match="'day' predicts the label"):
        design(table_of(day=ROWS), None, 1 * (np.abs(ROWS - 60) < 30))


def test_a_year_or_the_only_column_is_used_unless_it_parts_the_classes():
    assert not design(table_of(year=1900 + ROWS), None, TREND).left_out
    assert design(table_of(noise=1, t=ROWS), None, TREND).left_out == {"noise": "constant"}
    with pytest.raises(InputError, match="'year' predicts the label"):
        design(table_of(year=1900 + ROWS), None, 1 * (ROWS > 60))


@pytest.mark.parametrize("name", ["obs", "Row", "caseNo", "X", "index", "patient_id"])
def test_a_count_that_is_named_as_one_is_left_out_in_any_order(name):
    order = np.random.default_rng(7).permutation(120)
    made = design(table_of(**{name: 1 + order}), None, TREND[order])
    assert made.left_out == {name: "an identifier"}


@pytest.mark.parametrize("title", ["", "Unnamed: 0", "...1"])
@pytest.mark.parametrize("copies", [1, 2], ids=["a sample", "joined tables"])
def test_a_first_column_with_no_name_is_the_index(table, title, copies):
    index = np.random.default_rng(8).permutation(500)[:40].tolist() * copies
    read = table(f"{title},x,kind\n" + "".join(f"{n},{n % 7}.5,{n < 250}\n" for n in index))
    assert design(read, 2).left_out == {read.names[0]: "the rows' index"}


def test_the_index_that_pandas_stores_in_parquet_is_left_out(table):
    frame = pd.DataFrame({"x": RNG.normal(size=120), "sample": ROWS**2, "kind": CLASSES})
    for name, saved in [("__index_level_0__", frame), ("sample", frame.set_index("sample"))]:
        read = table(saved.sample(50, random_state=0).to_parquet())
        assert design(read, read.find("kind")).left_out == {name: "the rows' index"}


def test_a_copy_of_the_label_stops_a_model_from_being_saved_and_empty_rows_do_not():
    blank = np.where(ROWS < 60, 1.0, np.nan)
    with pytest.raises(InputError, match="constant on the unlabelled rows, as a copy"):
        design(table_of(x=CLASSES * blank), None, LABELS, saving=True)
    columns = {name: (CLASSES + RNG.normal(size=120)) * blank for name in "abcd"}
    assert not design(table_of(**columns), None, LABELS, saving=True).left_out


@pytest.mark.parametrize("value", [1, 0, 2.5, True])
def test_a_blank_beside_a_single_value_is_a_second_value(value):
    made = design(table_of(tick=np.where(CLASSES, value, None)), None)
    assert (made.X[:, 1] == value).tolist() == CLASSES.astype(bool).tolist()


def test_a_value_that_one_row_has_is_no_category():
    names = np.array(["oak", "ash", "elm"])[ROWS % 2 + 2 * (ROWS == 0)]
    assert categories(design(table_of(wood=names), None)) == {"wood": ["ash", "oak"]}


def test_repeated_codes_are_categories_whatever_their_name():
    k = np.random.default_rng(3).integers(10, size=120)
    columns = {"store_id": k, "shop": k, "postcode": 1067 + 977 * k, "size": k + 0.5}
    made = design(table_of(**columns, user_id=ROWS**2 % 1009), None, np.where(ROWS < 60, k % 2, -1))
    assert categories(made).keys() == {"store_id", "shop", "postcode"}
    assert made.left_out == {"user_id": "an identifier"}
    rising = 1 * (k + 3 * np.random.default_rng(4).normal(size=120) > 4.5)
    assert not categories(design(table_of(rooms=k), None, rising))  # a plain quantity


def test_a_code_matches_with_or_without_its_leading_zeros():
    codes = np.array(["01067", "20095", "80331"])[ROWS % 3]
    for trained, new in ((codes, codes.astype(int)), (codes.astype(int), codes)):
        made = design(table_of(x=trained), None, categorical=["x"])
        np.testing.assert_array_equal(made.schema.encode(table_of(x=new)), made.X)


@pytest.mark.parametrize(
    ("stored", "values"),
    [
        (["0 days 00:05:00", "1 days 00:00:00"], pd.to_timedelta([300, 86_400], unit="s")),
        (["2024-01-01 00:00:00", "2024-02-01 00:00:00"], pd.to_datetime(["2024-01", "2024-02"])),
        (["1.2345678901234568e+18", "2e+18"], np.array([1234567890123456789, 2 * 10**18])),
    ],
    ids=["durations", "dates", "long codes"],
)
def test_a_category_matches_as_model_files_of_version_3_spell_it(stored, values):
    schema = Schema([Column("x", categories=stored)], [])
    assert schema.encode(table_of(x=values[ROWS % 2]))[:2].tolist() == [[1, 0], [0, 1]]


def test_spellings_stay_apart_only_if_they_go_with_other_labels_or_features():
    gene, mixed = np.array(["AA", "aa"])[CLASSES], np.array(["Oak", "oak", "ash"])[ROWS % 3]
    made = design(table_of(gene=gene, wood=mixed), None, LABELS)
    assert categories(made) == {"gene": ["AA", "aa"], "wood": ["ash", "oak"]}
    labels = np.array(["AA", "Aa", "b", "B"])[ROWS % 4]
    table = table_of(x=(ROWS % 4).clip(max=2) + RNG.normal(size=120) / 9, y=labels)
    assert read_targets(table, 2, None).classes == ["AA", "Aa", "b"]
    doses = table_of(y=["1,000"] + ["1", "30"] * 59 + ["1"])
    assert read_targets(doses, 1, None).classes == ["1", "1,000", "30"]
