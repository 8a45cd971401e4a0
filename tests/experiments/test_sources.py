"""The converter, on small files written in each source's format."""

import gzip
import io
import struct
import tarfile

import numpy as np
import pytest
from scipy.io import savemat

from cvx2.experiments.runner import load_data
from cvx2.experiments.sources import SOURCES, main

FINE = ["apple", "bicycle", "lawn_mower", "motorcycle", "tank"]


def cifar_record(fine):
    red = np.zeros((32, 32), np.uint8)
    red[:2, 2:4] = [[1, 2], [3, 4 + fine]]  # the second 2 x 2 block of the top line
    return bytes([19, fine]) + red.tobytes() + bytes([255]) * 2048


@pytest.fixture
def downloads(tmp_path):
    folder = tmp_path / "downloads"
    folder.mkdir()
    images = struct.pack(">4I", 2051, 5, 2, 2) + bytes(range(20))
    (folder / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
    labels = struct.pack(">2I", 2049, 5) + bytes([4, 0, 1, 9, 8])
    (folder / "train-labels-idx1-ubyte.gz").write_bytes(labels)  # unpacked under the same name
    for number, low in [(2, -1), (3, 0), (7, -1)]:
        content = {"X": number * np.eye(2), "y": [[low], [1]]}
        savemat(folder / f"SSL,set={number},data.mat", content)
    rows = [f"{letter},{n}" + ",1" * 15 for n, letter in enumerate("TBAEF")]
    (folder / "letter-recognition.data").write_text("\n".join(rows) + "\n")
    (folder / "bupa.data").write_text("80,90,40,20,30,0.5,1\r\n81,60,50,30,20,0.0,2\r\n")
    (folder / "vowel-context.data").write_text(f"0  0 0 {'-1.5  ' * 10} 0\n1 14 1 {'2 ' * 10}10\n")
    (folder / "bank-8fh.data").write_text(f" {'0.5 ' * 8}0.25\n {'2.0 ' * 8}0.0\n")
    savemat(folder / "mirflickr.mat", {"data": np.eye(3), "target": [[1, 0, 0], [0, 1, 1]]})
    members = {
        "fine_label_names.txt": "\n".join(FINE).encode() + b"\n",
        "test.bin": cifar_record(3) + cifar_record(2),
        "train.bin": cifar_record(4) + cifar_record(0) + cifar_record(1),
    }
    with tarfile.open(folder / "cifar-100-binary.tar.gz", "w:gz") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(f"cifar-100-binary/{name}")
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return folder


def test_every_source_becomes_a_data_file(downloads, tmp_path):
    assert main([str(downloads), str(tmp_path / "data")]) == 0
    expected = {  # the shape, one column of X and its entries, and y
        "mnist": ((4, 4), 0, [0, 8, 12, 16], [-1, 1, 1, -1]),
        "usps": ((2, 2), 0, [2, 0], [-1, 1]),
        "coil": ((2, 2), 0, [3, 0], [-1, 1]),
        "g241n": ((2, 2), 0, [7, 0], [-1, 1]),
        "letter": ((4, 16), 0, [1, 2, 3, 4], [-1, 1, 1, -1]),
        "cifar": ((4, 256), 1, [3.5, 2.75, 3.25, 3.0], [-1, 1, 1, -1]),
        "liver": ((2, 6), 5, [0.5, 0], [-1, 1]),
        "vowel": ((2, 10), 0, [-1.5, 2], [0, 10]),
        "bank_8fh": ((2, 8), 7, [0.5, 2], [0.25, 0]),
        "mirflickr7": ((3, 3), 0, [1, 0, 0], [[1, 0], [0, 1], [0, 1]]),
    }
    assert expected.keys() == SOURCES.keys()
    for name, (shape, column, entries, y) in expected.items():
        X, target = load_data(tmp_path / "data", name, ["X", "yY"[np.ndim(y) - 1]]).values()
        assert (X.shape, X[:, column].tolist(), target.tolist()) == (shape, entries, y)


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("damage", ["web page", "cut short", "empty"])
def test_a_bad_download_is_named_and_the_rest_are_made(downloads, tmp_path, capsys, name, damage):
    path = downloads / SOURCES[name][1][0]
    bad = {
        "web page": b"<html>Not found</html>\n",
        "cut short": path.read_bytes()[:30],
        "empty": b"",
    }
    path.write_bytes(bad[damage])
    assert main([str(downloads), str(tmp_path / "data")]) == 2
    assert f"{name}: cannot use {path.name}" in capsys.readouterr().err
    assert {file.stem for file in (tmp_path / "data").iterdir()} == SOURCES.keys() - {name}


def test_missing_files_are_listed(tmp_path, capsys):
    assert main([str(tmp_path), str(tmp_path / "data")]) == 2
    assert "bupa.data" in capsys.readouterr().out
