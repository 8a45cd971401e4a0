"""Whatever reading merges, drops or assumes is said, and can be overruled."""

import pytest

from cvx2 import InputError
from cvx2.tables.design import design
from cvx2.tables.targets import read_targets

pytestmark = pytest.mark.filterwarnings("error")


def column(*values):
    cells = (values[n % len(values)] for n in range(24))
    return "c,x,kind\n" + "".join(f"{c},{n}.5,{'ab'[n % 7 % 2]}\n" for n, c in enumerate(cells))


def categories(read, **options):
    return design(read, 2, **options).schema.columns[0].categories


def test_merged_categories_are_noted_and_can_be_kept_apart(table):
    read = table(column("AA", "Aa", "aa", "B"))
    assert categories(read) == ["aa", "b"]
    assert read.notes == ["in c, 'Aa', 'aa' read as 'AA' (--keep-case keeps them apart)"]
    made = design(read, 2, keep="case")
    assert made.X[:4, :4].argmax(axis=1).tolist() == [0, 1, 3, 2]
    assert (made.schema.encode(read) == made.X).all()
    read = table(column("St", "St.", "Rd"))
    assert categories(read) == ["rd", "st"] and "--exact-spelling" in read.notes[0]
    assert categories(read, keep="spelling") == ["Rd", "St", "St."]


def test_a_word_taken_as_missing_is_noted_and_can_be_a_category(table):
    read = table(column("NA", "EU", "", "AS"))
    assert categories(read) == ["as", "eu"] and "missing: 'NA' in c" in read.notes[0]
    assert design(read, 2, categorical=["c"]).X[:3, :3].tolist() == [
        [0, 0, 1],
        [0, 1, 0],
        [0, 0, 0],
    ]
    assert categories(read, categorical=["c"], missing=["NA"]) == ["as", "eu"]
    assert categories(table(column("NA", "7", "9")), categorical=["c"]) == ["7", "9"]


@pytest.mark.parametrize(
    ("content", "label"),
    [
        ("2,0.32,1\n3,-1.9,0\n4,0.8,1\n", "1"),
        ("5.1,3.5,setosa\n7.0,3.2,iris\n4.9,3.0,setosa\n", "setosa"),
        ("p,x,s\ne,x,y\np,b,s\n", "p"),
    ],
)
def test_a_row_of_data_is_not_taken_for_the_header(table, content, label):
    read = table(content, [label])
    with pytest.raises(InputError, match=r"--no-header.*--header-row 1"):
        read_targets(read, read.find(label), None)
    read = table(content, [label], header=1)
    assert len(read_targets(read, read.find(label), None).codes) == 2


@pytest.mark.parametrize("header", ["0,1,2", "1,4,7", "2019,2020,kind"])
def test_numbers_can_still_be_names(table, header):
    read = table(f"{header}\n0.5,3,0\n1.5,2,1\n", header.split(",")[2:])
    assert read_targets(read, 2, None).codes.tolist() == [0, 1]


def test_the_header_can_be_named_by_its_row(table):
    read = table("kind,x\nkind,y\na,1\nb,2\n", header=2)
    assert read.names == ["kind", "y"] and read.notes == ["row 1: skipped, above the header"]


def test_codes_with_a_leading_zero_are_pointed_out(table):
    read = table(column("20095", "01067", "80331"))
    with pytest.warns(UserWarning, match="row 3, column 'c': '01067' has a leading zero"):
        design(read, 2)
    assert categories(read, use=["c"]) is None and len(categories(read, categorical=["c"])) == 3


@pytest.mark.parametrize("values", [("no", "yes"), ("0", "1")])
def test_a_copy_of_the_label_is_pointed_out(table, values):
    read = table(column(*(values[n % 2] for n in range(7))))
    codes = read_targets(read, 2, None).codes
    with pytest.warns(UserWarning, match="'c' copies the label"):
        design(read, 2, codes=codes)
    design(table(column(*values)), 2, codes=codes)


def test_sentences_are_not_made_categories(table):
    read = table(column(*(f"see you at {n} then" for n in range(24))))
    with pytest.raises(InputError, match="24 different values in 24 rows"):
        design(read, 2, use=["c"])
    assert len(categories(read, categorical=["c"])) == 24
