import csv
import random

import pytest

from unspoof import Box, UnspoofError
from unspoof.data.manifest import Sample, read_manifest, write_manifest
from unspoof.data.splits import carve_dev, leaking_subjects

CLEAN = "path,label,split,x,y,w,h,room\nin/a.jpg,live,dev,-1.5,2,30,40,hall\nb.jpg,,,,,,,\n"


def read(folder, text):
    (folder / "m.csv").write_text(text, newline="")
    return read_manifest(folder / "m.csv")


def test_paths_are_relative_to_the_file_and_other_columns_ride_along(tmp_path):
    box, extra = Box(-1.5, 2, 30, 40), {"room": "hall"}
    first = Sample(str(tmp_path / "in/a.jpg"), "live", split="dev", box=box, extra=extra)
    assert read(tmp_path, CLEAN) == [first, Sample(str(tmp_path / "b.jpg"), extra={"room": ""})]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").replace("-1.5", "-1,5"),
        "\ufeffPhotos, March\n\n" + CLEAN.replace("\n", "\r\n") + ",,,,,,,\r\n",
        CLEAN.replace("path,label", " Path , LABEL").replace("live,dev", "Live,Validation"),
        CLEAN.replace("in/a", "in\\a").replace("b.jpg,,,,,,,", "b.jpg"),
        CLEAN.replace("\n", ",,\n"),
    ],
)
def test_a_spreadsheets_file_gives_the_clean_result(tmp_path, saved):
    assert read(tmp_path, saved) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("live", "1", "line 2: label is '1'"),
        ("dev", "later", "line 2: split is 'later'"),
        ("30", "", "line 2: x, y, w, h"),
        ("30", "nan", "line 2: x, y, w, h"),
        ("path", "file", "no header with a 'path'"),
    ],
)
def test_a_bad_cell_names_its_line(tmp_path, old, new, cause):
    with pytest.raises(UnspoofError, match=cause):
        read(tmp_path, CLEAN.replace(old, new))


def test_any_text_survives_a_move_and_is_never_a_formula(tmp_path):
    rng = random.Random(0)
    words = [
        "".join(rng.choices("=+-@'\",;\n é日a", k=rng.randint(1, 6))).strip() for _ in range(300)
    ]
    samples = [
        Sample(str(tmp_path / f"={n}.jpg"), "live", subject=word, extra={"note": word})
        for n, word in enumerate(words)
    ]
    for file in (tmp_path / "m.csv", tmp_path / "deep/er/m.csv"):
        write_manifest(samples, file)
        assert read_manifest(file) == samples
        with file.open(newline="", encoding="utf-8") as stream:
            assert not any(c.startswith(tuple("=+-@")) for row in csv.reader(stream) for c in row)


def test_carving_moves_whole_subjects_and_leaves_both_labels_in_train():
    for seed in range(30):
        rng = random.Random(seed)
        people = [(f"{seed}-{n}", ("live", "attack")[n % 2]) for n in range(rng.randint(4, 30))]
        rows = [
            Sample("", label, subject=s) for s, label in people for _ in range(rng.randint(1, 9))
        ]
        assert carve_dev(rows) == sum(row.split == "dev" for row in rows)
        assert not leaking_subjects(rows)
        assert len({(row.split, row.label) for row in rows}) == 4


def test_a_thousands_separator_is_not_taken_for_a_decimal_one(tmp_path):
    def box(cells):
        (tmp_path / "m.csv").write_text(f"path;x;y;w;h\na.jpg;{cells}")
        return read_manifest(tmp_path / "m.csv")[0].box

    assert box("1,200;5,5;80,125;90,250") == (1.2, 5.5, 80.125, 90.25)
    for cells in ("10;20;1,200;1,300", "1.200;20;80;90"):
        with pytest.raises(UnspoofError, match=r"line 2: '1.200'.*thousands"):
            box(cells)
