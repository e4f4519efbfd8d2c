"""Tables in the encodings that spreadsheets save, and the API's numbers and paths."""

import numpy as np
import pytest

from toonfit import ToonfitError
from toonfit.io.arguments import path_argument, real_number, whole_number
from toonfit.io.inputs import Named
from toonfit.io.landmark_files import read_marks
from toonfit.io.tables import read_table, read_text

WESTERN = ["mâle", "Müller", "señal", "São João", "Ærø", "5 µm", "œuf", "città", "£5"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("delimiter", "newline"), [(",", "\r\n"), (";", "\r"), ("\t", "\n")])
def test_excels_encodings_give_the_same_cells(tmp_path, encoding, delimiter, newline):
    for label in WESTERN:
        lines = [f"image{delimiter}label", f"a.jpg{delimiter}{label}", ""]
        (tmp_path / "a.csv").write_bytes(newline.join(lines).encode(encoding))
        assert [row.cells for row in read_table(tmp_path / "a.csv", ["image"])] == [{"image": "a.jpg", "label": label}]


def test_utf_8_is_never_taken_for_another_encoding(tmp_path):
    random = np.random.default_rng(0)
    for _ in range(300):
        start = random.choice([0xA1, 0xC0, 0x100, 0x300, 0x400, 0x600, 0x2190, 0x4E00, 0x1F600])
        word = "".join(map(chr, start + random.integers(64, size=random.integers(1, 9))))
        text = random.choice(["", "image,label\n", "a.jpg,cat\n" * 30]) + f"{word}.jpg\n"
        (tmp_path / "a.txt").write_text(text, "utf-8")
        assert read_text(tmp_path / "a.txt") == text


def test_numpy_scalars_become_pythons_and_the_rest_is_refused():
    assert type(whole_number(np.int64(3), "count")) is int
    assert type(real_number(np.float32(0.5), "share", 0, 1)) is float
    for wrong in ("3", None, -1, np.nan, [1]):
        for check in (whole_number, lambda value, name: real_number(value, name, 0, 1)):
            with pytest.raises(ToonfitError, match="setting"):
                check(wrong, "setting")
    for wrong in (None, 3, b"out", "a\0b"):
        with pytest.raises(ToonfitError, match="output must be a path"):
            path_argument(wrong, "output")


def test_a_workbook_or_garbled_text_gets_the_remedy(tmp_path):
    for data in (b"PK\3\4\0\0image", "image,label\na.jpg,петух курица\nb.jpg,цыплёнок\n".encode("cp1251")):
        (tmp_path / "a.csv").write_bytes(data)
        with pytest.raises(ToonfitError, match="CSV UTF-8"):
            read_text(tmp_path / "a.csv")


def test_a_number_that_may_be_thousands_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("x;y\n1,200;0,5\n")
    assert read_table(tmp_path / "a.csv", ["x"])[0].number("x") == 1.2
    (tmp_path / "a.csv").write_text("x;y\n1.200;0,5\n")
    with pytest.raises(ToonfitError, match=r"line 2: x is '1\.200', which may be thousands"):
        read_table(tmp_path / "a.csv", ["x"])[0].number("x")


def test_one_landmark_is_not_split_by_its_spelling(tmp_path):
    def marks(*rows):
        (tmp_path / "a.csv").write_text("\n".join(["drawing,name,x,y", *rows]), "utf-8")
        return read_marks(tmp_path / "a.csv", Named(["a", "b"], lambda _: np.zeros((9, 9))))

    assert marks("a,n1,1,2", "b,\uff4e\uff11,\uff13,4") == {"a": {"n1": (1, 2)}, "b": {"n1": (3, 4)}}
    assert marks("a,m,1,2", "a,M,3,4") == {"a": {"m": (1, 2), "M": (3, 4)}}
    with pytest.raises(ToonfitError, match="line 3: 'Nose' is spelled 'nose'"):
        marks("a,nose,1,2", "b,Nose,3,4")
