import os
import re
import signal
import subprocess
import sys

from helpers import (
    command,
    encoded,
    handheld,
    json_lines,
    portrait,
    replay,
    run,
    side_by_side,
    write_video,
)
from PIL import Image

import unspoof
from unspoof import errors


def test_bad_files_get_one_line_and_the_rest_are_still_checked(tmp_path, checker):
    files = {"empty.jpg": b"", "cut.jpg": encoded(portrait())[:9000], "text.jpg": b"hello"}
    files |= {"attack.jpg": encoded(replay()), "live.jpg": encoded(portrait())}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    process = run("check", "--json", "missing.jpg", *files, cwd=tmp_path)
    lines = json_lines(process)
    assert [line["source"] for line in lines] == ["missing.jpg", *files]
    assert [line["verdict"] for line in lines] == ["error"] * 4 + ["attack", "live"]
    assert set(lines[-1]["faces"][0]) >= {"box", "verdict", "score", "reason", "hint", "pose"}
    assert {line["model"] for line in lines} == {checker.model}
    assert (process.returncode, process.stderr) == (2, "")
    assert len(run("check", "missing.jpg", *files, cwd=tmp_path).stdout.splitlines()) == 6


def test_exit_status(tmp_path):
    replay().save(tmp_path / "attack.png")
    (tmp_path / "empty").mkdir()
    cases = [
        ["--example"],
        ["--example", "attack.png"],
        [],
        ["empty"],
        ["--example", "--model", "x"],
        ["--example", "--target-apcer", "low"],
    ]
    assert [run("check", *case, cwd=tmp_path).returncode for case in cases] == [0, 1, 2, 2, 2, 2]


def test_a_pipe_is_read_and_the_face_that_decided_can_be_left_out(tmp_path):
    both = side_by_side(portrait(), replay())
    both.save(photo := tmp_path / "both.jpg")
    video = write_video(tmp_path / "both.mp4", handheld(both, 6))
    piped = subprocess.run(command("check", "-"), input=video.read_bytes(), capture_output=True)
    assert piped.stdout.split()[:2] == [b"attack", b"-"]
    assert int(re.search(rb"smaller face at (\d+),.*--faces largest", piped.stdout)[1]) > 640
    for choice in (["--faces", "largest"], ["--box", "240,100,170,200"]):
        with photo.open("rb") as file:
            lines = json_lines(run("check", "--json", *choice, "-", video, stdin=file))
        assert [(line["source"], line["verdict"]) for line in lines] == [
            ("-", "live"),
            (str(video), "live"),
        ]


def test_a_threshold_prints_both_rates_and_a_bad_choice_checks_nothing():
    strict = run("check", "--example", "--threshold", 1)
    assert strict.returncode == 1 and "APCER" in strict.stderr and "BPCER" in strict.stderr
    for choice in (["--threshold", 0.3], ["--box", "1,2,3"], ["-", "-"]):
        process = run("check", "--example", *choice)
        assert (process.returncode, process.stdout, process.stderr.count("\n")) == (2, "", 1)


def test_an_interrupt_reads_as_neither_live_nor_not_live():
    with subprocess.Popen(
        command("check", *[unspoof.EXAMPLE] * 500),
        stdout=subprocess.PIPE,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline().startswith(b"live")
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130


def test_folders_skip_other_files_and_explain_keeps_same_names_apart(tmp_path):
    for name in (
        "in/a/Face.JPG",
        "in/b/Face.png",
        "in/notes.txt",
        "in/._Face.jpg",
        "in/\x1b[2J.jpg",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"text" if "notes" in name else encoded(portrait()))
    process = run("check", "in", "--explain", "why", cwd=tmp_path)
    assert process.returncode == 0 and "\x1b" not in process.stdout
    assert "skipped 2 non-media files" in process.stderr
    assert [Image.open(file).size for file in (tmp_path / "why").iterdir()] == [(640, 480)] * 3


def test_a_folder_hides_no_picture_behind_its_name_or_format(tmp_path):
    portrait().save(tmp_path / "live.jpg")
    replay().save(tmp_path / "attack.dat", "JPEG")
    replay().save(tmp_path / "attack.gif")
    write_video(tmp_path / "attack.3gp", handheld(replay(), 12))
    verdicts = [line["verdict"] for line in json_lines(run("check", "--json", tmp_path))]
    assert verdicts == ["attack", "attack", "error", "live"]


def test_a_check_loads_no_extra_and_turns_telemetry_off():
    script = (
        "import os, sys, unspoof.cli.main, unspoof.scoring.score, unspoof.evaluation.evaluate\n"
        "assert unspoof.Checker().check(unspoof.EXAMPLE)\n"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], *sys.modules)"
    )
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    flag, *modules = subprocess.check_output(
        [sys.executable, "-c", script], env=environment, text=True
    ).split()
    assert flag == "1"
    assert not set(modules) & {name for names in errors._EXTRA_MODULES.values() for name in names}


def test_a_missing_extra_says_what_to_install(checker, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    results = checker.check_many([b"\0\0\0\x18ftypmp42", b"\0\0\0\x18ftypheic", unspoof.EXAMPLE])
    video, heic, photo = results
    assert '".[video]"' in video.reason and '".[heic]"' in heic.reason and photo
