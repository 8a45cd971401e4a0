"""Which columns are left out, which are codes, and which spellings stay apart."""

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pytest

from cvx2.tables.frames import frame_table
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


def test_spellings_stay_apart_only_if_they_go_with_other_labels_or_features():
    gene, mixed = np.array(["AA", "aa"])[CLASSES], np.array(["Oak", "oak", "ash"])[ROWS % 3]
    made = design(table_of(gene=gene, wood=mixed), None, LABELS)
    assert categories(made) == {"gene": ["AA", "aa"], "wood": ["ash", "oak"]}
    labels = np.array(["AA", "Aa", "b", "B"])[ROWS % 4]
    table = table_of(x=(ROWS % 4).clip(max=2) + RNG.normal(size=120) / 9, y=labels)
    assert read_targets(table, 2, None).classes == ["AA", "Aa", "b"]
    doses = table_of(y=["1,000"] + ["1", "30"] * 59 + ["1"])
    assert read_targets(doses, 1, None).classes == ["1", "1,000", "30"]
