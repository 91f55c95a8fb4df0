import numpy as np
import pytest

from unspoof import UnspoofError, compare
from unspoof.cli.main import app
from unspoof.evaluation.answer import answer, named_groups

HEADER = "path,label,species,split,score"
ROWS = [
    ("d1.jpg", "live", "", "dev", 0.9),
    ("d2.jpg", "attack", "print", "dev", 0.1),
    ("l1.jpg", "live", "", "test", 0.8),
    ("l2.jpg", "live", "", "test", 0.3),
    ("p1.jpg", "attack", "print", "test", 0.2),
    ("p2.jpg", "attack", "print", "test", 0.1),
    ("r1.jpg", "attack", "replay", "test", 0.7),
]


@pytest.fixture
def write(tmp_path):
    def of(name, header, rows):
        (file := tmp_path / name).parent.mkdir(exist_ok=True)
        file.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
        return file

    return of


def figures(*files, **options):
    return [own.figures for own in compare(files, **options)]


def test_the_same_scores_give_the_same_figures_however_they_are_filed(write):
    full = write("a.csv", HEADER, ROWS)
    bare = write("in/b.csv", "Score,Path", [(r[4], f"..\\{r[0]}") for r in reversed(ROWS)])
    verdicts = [(*row[:2], row[4], "live") for row in [*ROWS, ("x.jpg", "live", "", "", 0)]]
    found = figures(bare, full, write("c.csv", "path,label,score,verdict", verdicts))
    assert {(f["criterion"], f["threshold"], f["split"], f["acer"]) for f in found} == {
        ("eer", 0.5, "test", 0.75)
    }
    assert found[0]["notes"] == ["took label, split, species from the other files"]
    assert "left out 1 rows that another file lacks" in found[2]["notes"]
    assert {(p["fixed"], p["broke"], p["differences"]["acer"]) for p in found[0]["against"]} == {
        (0, 0, 0)
    }


def test_fixed_and_broken_rows_are_counted(write):
    changed = {"l2.jpg": 0.9, "r1.jpg": 0.2, "p1.jpg": 0.6}
    other = write("b.csv", "path,score", [(r[0], changed.get(r[0], r[4])) for r in ROWS])
    (pair,) = figures(other, write("a.csv", HEADER, ROWS))[0]["against"]
    assert (pair["fixed"], pair["broke"], pair["differences"]["acer"]) == (2, 1, -0.5)


def test_rows_that_one_file_cannot_be_judged_on_leave_every_file(write):
    other = [*ROWS[:2], (*ROWS[2][:4], ""), ROWS[3], ("p1.jpg", "live", "", "test", 0.2)]
    other += [("p2.jpg", "attack", "print", "train", 0.1), ROWS[6]]
    for found in figures(write("a.csv", HEADER, ROWS), write("b.csv", HEADER, other)):
        assert (found["counts"]["live"], found["counts"]["attacks"]) == (1, 1)
        for cause in ("whose label", "whose split", "no score in"):
            assert sum(cause in note for note in found["notes"]) == 1


def test_swapped_labels_are_refused(write):
    swapped = [(r[0], "live" if r[1] == "attack" else "attack", r[4]) for r in ROWS]
    with pytest.raises(UnspoofError, match="the other way"):
        figures(write("a.csv", HEADER, ROWS), write("b.csv", "path,label,score", swapped))


def test_files_with_other_test_rows_stand_apart(write):
    other = [*ROWS[:2], *((f"other-{r[0]}", *r[1:]) for r in ROWS[2:])]
    files = [write(f"{n}.csv", HEADER, rows) for n, rows in enumerate([ROWS, other, ROWS])]
    found = figures(*files)
    assert [(f["group"], len(f["against"]), f["split"]) for f in found] == [
        (0, 1, "test"),
        (1, 0, "test"),
        (0, 1, "test"),
    ]
    assert [f["group"] for f in figures(*files, apart=True)] == [0, 1, 2]


def test_equal_names_join_only_where_the_photos_are_not_there(write, tmp_path):
    files = [write(f"{folder}/s.csv", HEADER, ROWS) for folder in "ab"]
    assert [f["group"] for f in figures(*files)] == [0, 0]
    for file in files:
        (file.parent / "l1.jpg").touch()
    assert [f["group"] for f in figures(*files)] == [0, 1]


def test_an_accent_joins_however_it_is_spelled(write):
    names = ("\u00e9.jpg", "e\u0301.jpg")
    files = [write(f"{n}.csv", HEADER, [*ROWS, (names[n], *ROWS[2][1:])]) for n in (0, 1)]
    assert figures(*files)[0]["counts"]["live"] == 3


def test_two_faces_of_one_photo_are_told_apart_by_their_boxes(write):
    rows = [("p.jpg", "live", 0, 0.9), ("p.jpg", "attack", 50, 0.1)]
    bare = write("b.csv", "path,x,score", [("p.jpg", 50, 0.2), ("p.jpg", 0, 0.8)])
    assert [f["auc"] for f in figures(write("a.csv", "path,label,x,score", rows), bare)] == [1, 1]


def test_runs_with_different_dev_rows_keep_their_own_thresholds(write):
    runs = []
    for name, dev in (("a", ROWS[:2]), ("b", [("e1.jpg", *ROWS[0][1:]), ("e2.jpg", *ROWS[6][1:])])):
        write(f"{name}/dev_scores.csv", HEADER, [(f"../{r[0]}", *r[1:]) for r in dev])
        test = write(f"{name}/test_scores.csv", HEADER, [(f"../{r[0]}", *r[1:]) for r in ROWS[2:]])
        runs.append(test.parent)
    assert [(f["group"], f["threshold"]) for f in figures(*runs)] == [(0, 0.5), (0, 0.8)]


@pytest.mark.parametrize("subjects", [4, 30])
def test_equal_models_are_seldom_told_apart_though_errors_cluster(write, subjects):
    rng, claims = np.random.default_rng(0), 0
    subject, live = np.arange(240) % subjects, np.arange(240) < 120

    def model(name, skill=1.5):
        scores = rng.normal(0, 1, subjects)[subject] + rng.normal(live * skill, 0.5)
        rows = zip(range(240), np.where(live, "live", "attack"), subject, scores, strict=True)
        return write(name, "path,label,subject,score", rows)

    for _ in range(40):
        (pair,) = figures(model("a.csv"), model("b.csv"), threshold=0.75)[0]["against"]
        low, high = pair["intervals"]["acer"]
        claims += not low <= 0 <= high
    assert claims <= 4
    if subjects == 30:
        evaluations = compare([model("a.csv"), model("b.csv", 6)])
        assert answer(*named_groups(evaluations))[0] == "b.csv is better than a.csv."


def test_the_command_ends_with_the_answer(write, capsys):
    turned = write("b.csv", "path,score", [(r[0], 1 - r[4]) for r in ROWS])
    arguments = [write("a.csv", HEADER, ROWS), turned, "--reverse", turned]
    app(["evaluate", *map(str, arguments)], standalone_mode=False)
    lines = capsys.readouterr().out.splitlines()
    assert "These rows show no clear winner among a.csv, b.csv." in lines
    assert any(line.endswith("it fixes 0 and breaks 0.") for line in lines)
