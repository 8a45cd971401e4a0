"""Whatever reading merges, drops or assumes is said, and can be overruled."""

import pytest

from cvx2 import InputError
from tests.tables.support import design, read_targets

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


def test_a_word_is_missing_only_if_the_column_has_no_other_way_to_say_so(table):
    assert categories(table(column("NA", "EU", "AS"))) == ["as", "eu"]
    assert categories(table(column("NA", "EU", "AS")), categorical=["c"]) == ["as", "eu", "na"]
    read = table(column("NA", "EU", "", "AS"))
    assert design(read, 2).X[:3, :3].tolist() == [[0, 0, 1], [0, 1, 0], [0, 0, 0]]
    assert categories(read, missing=["NA"]) == ["as", "eu"]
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


def test_sentences_are_not_made_categories(table):
    read = table(column(*(f"see you at {n} then" for n in range(24))))
    with pytest.raises(InputError, match="24 different values in 24 rows"):
        design(read, 2, use=["c"])
    assert len(categories(read, categorical=["c"])) == 24
