import re

import pytest
from helpers import json_lines, run

from unspoof import UnspoofError
from unspoof.evaluation.evaluate import evaluate

TIES = """label,species,score
live,,0.9
live,,0.8
live,,0.5
live,,0.4
attack,print,0.5
attack,print,0.2
attack,print,0.1
attack,print,0.1
attack,replay,0.6
attack,replay,0.5
"""


@pytest.fixture
def figures(tmp_path):
    def of(text, **options):
        (tmp_path / "scores.csv").write_text(text, newline="")
        return evaluate(tmp_path / "scores.csv", **options).figures

    return of


def test_ties_are_accepted_and_apcer_is_the_worst_species(figures):
    found = figures(TIES, threshold=0.5)
    keys = ("apcer", "apcer_pooled", "bpcer", "acer", "hter", "accuracy", "worst_species")
    assert [found[key] for key in keys] == [1, 0.5, 0.25, 0.625, 0.375, 0.6, "replay"]
    assert found["species"]["print"]["apcer"] == 0.25


@pytest.mark.parametrize(
    "saved",
    [
        TIES.replace(",", ";").replace(".", ","),
        TIES.replace(",", "\t").upper(),
        "\ufeffMy scores,,\n\n" + TIES.replace("\n", "\r\n,,\r\n"),
        "sep=;\n" + TIES.replace(",", " ; "),
        TIES.replace("0.9", "90%").replace("live,,0.8", '"Live","","8e-1"'),
    ],
)
def test_a_spreadsheets_file_gives_the_clean_result(figures, saved):
    assert figures(saved, threshold=0.5) == figures(TIES, threshold=0.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("label,score\n1,0.5\n", "label is '1'"),
        ("label,score\nlive,high\n", "'high' is not a number"),
        ("label,score\nlive,0,5\n", "line 2: 3 cells under 2"),
        ("label,value\nlive,0.5\n", "no header with a 'score'"),
        ("label,score,Score\nlive,1,0\n", "two columns named 'score'"),
        ('label,score\n"live,0.5\nattack,0.1\n', "broken quoting"),
        ("label,score\nlive,0.5\n", "both live and attack"),
        ("is_bonafide,score\n1,0.5\n", "is_bonafide is '1'"),
        ("label,score\n", "no rows"),
    ],
)
def test_an_unclear_file_names_the_cause(figures, text, cause):
    with pytest.raises(UnspoofError, match=cause):
        figures(text)


def test_the_threshold_comes_from_dev_or_the_output_says_that_it_does_not(figures):
    dev = "split,label,score\ndev,live,0.9\ndev,attack,0.7\ntrain,live,0\n"
    test = "test,live,0.6\ntest,live,0.85\ntest,attack,0.1\n"
    found = figures(dev + test)
    assert (found["threshold"], found["threshold_from"], found["bpcer"]) == (0.8, "dev", 0.5)
    alone = figures("split,label,score\n" + test)
    assert (alone["threshold_from"], alone["bpcer"]) == ("self", 0)
    assert "evaluated on itself" in alone["notes"][0]


def test_no_answer_is_an_error_by_verdict_and_a_non_response_by_threshold(figures):
    text = "label,score,verdict\nlive,0.9,live\nlive,,undecided\nattack,,error\nattack,0.8,live\n"
    by_verdict, by_score = figures(text), figures(text, threshold=0.5)
    assert (by_verdict["criterion"], by_verdict["bpcer"], by_verdict["apcer"]) == (
        "verdict",
        0.5,
        0.5,
    )
    assert [by_score[key] for key in ("bpcer", "apcer", "bpnrr", "apnrr")] == [0, 1, 0.5, 0.5]


def test_bobs_files_with_a_separate_dev_and_merged_species(figures, tmp_path):
    header = "claimed_id,test_label,is_bonafide,attack_type,score\n"
    rows = "1,a,True,,3\n1,b,False,x0,-1\n2,c,False,x1,{}\n2,d,false,y,-2\n"
    (tmp_path / "dev.csv").write_text(header + rows.format(1))
    found = figures(header + rows.format(2.5), dev=tmp_path / "dev.csv", species=["x.", "y"])
    assert (found["threshold"], found["apcer"], list(found["species"])) == (2, 0.5, ["x.", "y"])


def test_slices_and_clips(figures):
    text = "label,clip,room,score\n" + "live,a,x,0.9\n" * 3 + "live,a,x,0.1\nlive,a,x,\n"
    text += "live,b,y,0.2\nattack,a,y,0.1\nattack,,y,0.1\nattack,,y,0.7\n"
    rooms = figures(text, threshold=0.5, by=["Room"])["by"]["room"]
    assert (rooms["x"]["bpcer"], rooms["x"]["apcer"], rooms["y"]["bpcer"]) == (0.25, None, 1)
    counts = figures(text, threshold=0.5, clips=True)["counts"]
    assert [counts[k] for k in ("live", "live_rejected", "attacks", "attacks_accepted")] == [
        2,
        1,
        3,
        1,
    ]


def test_intervals_widen_when_errors_cluster_by_subject(figures):
    def interval(subject):
        rows = (f"live,{subject(n)},{int(n >= 100)}\nattack,{subject(n)},0\n" for n in range(1000))
        return figures("label,subject,score\n" + "".join(rows), threshold=0.5)["intervals"]

    independent, clustered = interval(lambda n: ""), interval(lambda n: n // 100)
    assert independent["bpcer"] == pytest.approx((0.082, 0.12), abs=0.004)
    assert clustered["bpcer"] == pytest.approx((0, 0.3), abs=0.01)
    assert clustered["apcer"][1] > 0
    assert interval(lambda n: "one") == {}


def test_the_command_prints_a_line_a_file_and_counts_beside_rates(tmp_path):
    (tmp_path / "a.csv").write_text(TIES)
    lines = json_lines(
        run("evaluate", *[tmp_path / "a.csv"] * 2, "--json", "--criterion", "bpcer20")
    )
    assert [line["apcer"] for line in lines] == [0, 0]
    assert "too few" in lines[0]["notes"][1] and "stands apart" in lines[0]["notes"][0]
    assert re.search(
        r"BPCER +25.00% +1/4", run("evaluate", tmp_path / "a.csv", "--threshold", 0.5).stdout
    )


def test_with_no_test_rows_every_row_is_reported(figures):
    text = "split,label,score,verdict\n" + "train,live,0.9,live\ntrain,attack,0.6,live\n" * 4
    text += "dev,live,0.9,live\ndev,attack,0.1,attack\n"
    found = figures(text)
    assert (found["split"], found["apcer"]) == (None, 0.8)
    assert found["notes"] == [
        "these include train and dev rows, which flatter a model fitted on them"
    ]
    assert figures(text, split="val")["counts"]["attacks"] == 1
    with pytest.raises(UnspoofError, match="no labelled test rows"):
        figures(text, split="test")


def test_unreadable_files_are_noted(figures):
    text = "label,score,verdict\nlive,0.9,live\nlive,,error\nattack,,error\nattack,0.1,attack\n"
    (note,) = figures(text)["notes"]
    assert "2 files were unreadable (1 of them live)" in note and "ACER is 0.00%" in note


def test_numeric_labels_need_the_option(figures):
    numeric = TIES.replace("live,", "0.0,").replace("attack,p", "1,p").replace("attack,", "2,")
    with pytest.raises(UnspoofError, match="--live-label"):
        figures(numeric)
    assert figures(numeric, live_label="0") == figures(TIES)
    with pytest.raises(UnspoofError, match="no label '7'"):
        figures(numeric, live_label="7")


def test_reversed_scores_get_a_hint_and_an_option(figures):
    text = "label,score\nlive,0.25\nlive,0\nattack,1\n"
    assert "--reverse" in figures(text)["notes"][-1]
    found = figures(text, reverse=True, threshold=0.5)
    assert (found["auc"], found["acer"], found["notes"]) == (1, 0, [])


def test_clips_are_judged_by_the_rule_for_videos(figures):
    def accepted(story):
        cells = {"L": "0.9,live", "A": "0.1,attack"}
        text = "label,clip,score,verdict\n" + "".join(f"attack,c,{cells[n]}\n" for n in story)
        return figures(text, clips=True)["counts"]["attacks_accepted"]

    assert (accepted("LLLLALLLL"), accepted("LLLLAALLL")) == (1, 0)
