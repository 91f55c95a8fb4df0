import csv
import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import command, handheld, portrait, replay, run, scenery, side_by_side, write_video

from unspoof import UnspoofError
from unspoof.evaluation.evaluate import evaluate
from unspoof.scoring.job import Job
from unspoof.scoring.score import score

MANIFEST = """path,label,split,x,y,w,h,note
live.jpg,live,test,240,100,170,200,=1+1
attack.jpg,attack,test,10,10,100,100,
none.jpg,live,test,,,,,
gone.jpg,attack,test,,,,,
clip.mp4,live,dev,,,,,
"""


@pytest.fixture
def manifest(tmp_path):
    for name, image in (("live", portrait()), ("attack", replay()), ("none", scenery())):
        image.save(tmp_path / f"{name}.jpg", quality=92)
    write_video(tmp_path / "clip.mp4", handheld(portrait(), 6))
    (tmp_path / "data.csv").write_text(MANIFEST)
    return tmp_path / "data.csv"


def column(file, name):
    with open(file, newline="") as stream:
        return [row[name] for row in csv.DictReader(stream)]


def test_the_score_file_keeps_every_row_and_column(manifest, tmp_path):
    out = tmp_path / "scores/out.csv"
    score(manifest, out)
    assert column(out, "verdict") == ["live", "attack", "undecided", "error", "live"]
    assert [bool(cell) for cell in column(out, "score")] == [True, True, False, False, True]
    assert (column(out, "path")[0], column(out, "note")[0]) == ("../live.jpg", "'=1+1")
    assert evaluate(out).figures["bpcer"] == 0.5
    score(manifest, out, splits=["test"], boxes=True)
    assert column(out, "verdict") == ["live", "undecided", "undecided", "error"]
    assert os.listdir(out.parent) == ["out.csv"]


def test_the_score_file_names_the_model_beside_the_manifests_own_column(manifest, checker):
    manifest.write_text("path,label,Model\nlive.jpg,live,Pixel 9\n")
    first, again = manifest.with_name("first.csv"), manifest.with_name("again.csv")
    score(manifest, first)
    score(first, again)
    assert (column(again, "model"), column(again, "manifest_model")) == (
        [checker.model],
        ["Pixel 9"],
    )
    assert again.read_text() == first.read_text()


def test_the_choice_of_faces_and_the_threshold_reach_the_score_file(manifest, tmp_path):
    side_by_side(portrait(), replay()).save(tmp_path / "live.jpg")
    choices = [{}, {"faces": "largest"}, {"faces": "largest", "threshold": 1}]
    for choice, verdict in zip(choices, ("attack", "live", "undecided"), strict=True):
        score(manifest, tmp_path / "out.csv", splits=["test"], **choice)
        assert column(tmp_path / "out.csv", "verdict")[0] == verdict


def test_it_never_replaces_a_manifest_or_a_photo(manifest, tmp_path):
    for out in (manifest, tmp_path / "live.jpg"):
        with pytest.raises(UnspoofError, match="choose another name"):
            score(manifest, out)
    assert manifest.read_text() == MANIFEST


def test_another_tools_scores_and_a_file_in_the_journals_place_are_kept(manifest, tmp_path):
    (out := tmp_path / "out.csv").write_text("name,score\nAnn,3\n")
    with pytest.raises(UnspoofError, match="--overwrite"):
        score(manifest, out)
    (partial := tmp_path / "out.csv.partial").write_text("my notes")
    with pytest.raises(UnspoofError, match="in the way"):
        score(manifest, out, overwrite=True)
    assert (out.read_text(), partial.read_text()) == ("name,score\nAnn,3\n", "my notes")
    partial.unlink()
    assert score(manifest, out, overwrite=True).total() == 5


def test_a_second_run_is_refused_and_a_replaced_photo_is_scored_again(
    manifest, tmp_path, monkeypatch
):
    out, answers = tmp_path / "out.csv", Job.answers

    def interfering(job, predictor, sample):
        if not sample.path.endswith("none.jpg"):
            return answers(job, predictor, sample)
        assert "another run is writing" in run("score", manifest, "--out", out).stderr
        raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Job, "answers", interfering)
        score(manifest, out)
    replay().save(tmp_path / "live.jpg")
    score(manifest, out)
    assert column(out, "verdict")[:2] == ["attack", "attack"]


def test_a_folder_takes_the_usual_label_names_and_says_what_it_skips(tmp_path, caplog):
    for name in ("Real/a.jpg", "spoof/b.jpg", "attacks/no_suffix", "other/d.jpg"):
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        portrait().save(tmp_path / "in" / name, "JPEG")
    score(tmp_path / "in", tmp_path / "out.csv", model="fast")
    assert column(tmp_path / "out.csv", "label") == ["live", "attack", "attack"]
    assert "skipped 1 files outside live/ and attack/" in caplog.text and "d.jpg" in caplog.text


def test_robustness_rows_stay_out_of_the_main_figures(manifest, tmp_path):
    score(manifest, tmp_path / "out.csv", model="fast", robustness=True, splits=["test"])
    figures = evaluate(tmp_path / "out.csv").figures
    assert (figures["counts"]["live"], len(figures["robustness"])) == (2, 18)
    tight = next(
        r for r in figures["robustness"] if (r["degradation"], r["severity"]) == ("framing", "1.3")
    )
    assert (figures["bpcer"], tight["bpcer"]) == (0.5, 1)


def test_a_stopped_run_continues_unless_the_job_changed(manifest, tmp_path, monkeypatch):
    answers, seen = Job.answers, []

    def stopping(job, predictor, sample):
        seen.append(Path(sample.path).name)
        if stop and sample.path.endswith("none.jpg"):
            raise InterruptedError
        return answers(job, predictor, sample)

    monkeypatch.setattr(Job, "answers", stopping)
    for model, redone in (("fast", False), ("default", True)):
        stop = True
        with pytest.raises(InterruptedError):
            score(manifest, tmp_path / "out.csv", model="fast")
        with (tmp_path / "out.csv.partial").open("a") as journal:
            journal.write('[2, [["0.9')
        stop, seen[:] = False, []
        score(manifest, tmp_path / "out.csv", model=model)
        assert ("live.jpg" in seen) == redone
        score(manifest, tmp_path / "whole.csv", model=model)
        assert (tmp_path / "out.csv").read_text() == (tmp_path / "whole.csv").read_text()


def descendants(pid):
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                yield int(child)
                yield from descendants(child)


def kill_a_busy_worker(driver):
    while driver.poll() is None:
        for pid in descendants(driver.pid):
            with suppress(OSError):
                if b"_score_block" in Path(f"/proc/{pid}/cmdline").read_bytes():
                    os.kill(pid, signal.SIGKILL)
                    return True
        time.sleep(0.1)
    return False


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="finds its workers through /proc")
def test_ray_gives_the_same_rows_after_losing_a_worker_and_asks_no_other_host(manifest, tmp_path):
    header, *rows = MANIFEST.splitlines(keepends=True)
    manifest.write_text(header + "".join(rows[:4]) * 25)
    score(manifest, tmp_path / "single.csv")
    requests = []

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(502)

        do_POST = do_CONNECT = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{proxy.server_port}"
        proxies = {"http_proxy": address, "https_proxy": address, "no_proxy": "127.0.0.1,localhost"}
        arguments = command("score", manifest, "--out", tmp_path / "ray.csv", "--ray", "local")
        with subprocess.Popen(arguments, env=os.environ | proxies) as driver:
            assert kill_a_busy_worker(driver)
            assert driver.wait(600) == 0
        proxy.shutdown()
    assert (tmp_path / "ray.csv").read_text() == (tmp_path / "single.csv").read_text()
    assert requests == []
