import pytest

from cvx2.tables.reading import read_table


@pytest.fixture
def table(tmp_path):
    def read(content, wanted=("kind",), **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, wanted, **options)

    return read
