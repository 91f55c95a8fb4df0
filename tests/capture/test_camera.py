"""A video file stands in for the camera."""

import os

import numpy as np
import pytest
from heads import head, obey
from helpers import handheld, portrait, replay, run, side_by_side, tilted, write_video
from PIL import Image

import unspoof
from unspoof.capture import api, collect, source
from unspoof.capture.modes import _PROMPTS
from unspoof.capture.window import compose

LIVE, ATTACK = handheld(portrait(), 30), handheld(replay(), 30)
NO_DESKTOP = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}


def watch(video, **options):
    lines = []
    return unspoof.camera(video, window=False, say=lines.append, **options), lines


def test_the_command_prints_each_change_and_says_that_there_is_no_desktop(tmp_path):
    video = write_video(tmp_path / "v.mp4", LIVE[:6] + ATTACK[:6], 10)
    process = run("camera", video, env=NO_DESKTOP)
    verdicts = [line.split()[1].rstrip(":") for line in process.stdout.splitlines()]
    assert verdicts == ["undecided", "live", "undecided", "attack"]
    assert process.returncode == 0 and "needs a desktop" in process.stderr


def test_a_screen_behind_the_person_is_pointed_at_and_can_be_left_out(tmp_path):
    video = write_video(tmp_path / "v.mp4", list(map(side_by_side, LIVE[:4], ATTACK)), 10)
    assert "--faces largest" in watch(video)[1][-1]
    for choice in ({"faces": "largest"}, {"box": "240,100,170,200"}):
        assert watch(video, **choice)[1][-1].endswith(" live")


def test_a_file_is_turned_upright_and_read_at_ten_frames_a_second(tmp_path):
    lying = [frame.rotate(-90, expand=True) for frame in LIVE[:15]]
    frames = list(source.frames(write_video(tmp_path / "v.mp4", lying, 30, rotation=90)))
    assert [time for _, time in frames] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4], abs=0.002)
    assert np.abs(np.asarray(frames[0][0], int) - LIVE[0]).mean() < 8


def test_a_passive_session_ends_in_its_verdict_and_one_cut_short_is_not_live(tmp_path):
    videos = {"live": LIVE, "attack": ATTACK, "short": LIVE[:5]}
    live, attack, short = (write_video(tmp_path / f"{n}.mp4", f, 6) for n, f in videos.items())
    assert watch(live, session=True, prompts=0)[0].aligned_face()
    assert watch(attack, session=True, prompts=0)[0].verdict == "attack"
    process = run("camera", short, "--session", "--no-window")
    assert process.returncode == 1 and "stopped before its end" in process.stdout


def test_a_person_who_does_as_the_text_says_passes(monkeypatch):
    lines = [""]

    def person(*_, **__):
        pose = np.zeros(2)
        for number in range(300):
            asked = next((name for name, text in _PROMPTS.items() if text in lines[-1]), None)
            pose += (obey(asked) - pose).clip(-10, 10)
            yield head(*pose, seed=number), number / 10

    monkeypatch.setattr(source, "frames", person)
    assert unspoof.camera(session=True, prompts=1, window=False, say=lines.append)
    assert any("Turn your head" in line for line in lines)


@pytest.fixture
def two_stages(monkeypatch):
    stages = [collect.Stage("live", "Look.", 0), collect.Stage("attack/screen", "Show.", 0)]
    monkeypatch.setattr(collect, "STAGES", stages)


def swaying(image, count):
    return [tilted(image, 3 * n - 9) for n in range(count)]


def test_collecting_files_no_live_face_as_an_attack_and_replaces_nothing(
    two_stages, checker, tmp_path
):
    video = write_video(tmp_path / "v.mp4", swaying(portrait(), 8) + swaying(replay(), 6), 2)
    _, lines = watch(video, collect=(folder := tmp_path / "photos"))
    assert any("still you" in line for line in lines) and "4 live and 4 attack" in lines[-2]
    for label in ("live", "attack"):
        results = checker.check_many((folder / label).rglob("*.jpg"))
        assert [result.verdict for result in results] == [label] * 4
    first = {path: path.read_bytes() for path in folder.rglob("*.jpg")}
    watch(video, collect=folder, only="attack")
    assert all(path.read_bytes() == content for path, content in first.items())
    assert [r.verdict for r in checker.check_many(folder.glob("attack/*/*"))] == ["attack"] * 8


def test_collecting_keeps_one_of_a_repeated_frame(two_stages, tmp_path):
    lossless = write_video(tmp_path / "v.mkv", LIVE[:1] * 6, 2, "ffv1")
    watch(lossless, collect=tmp_path, only="live")
    assert len(list(tmp_path.glob("live/*"))) == 1


def test_the_window_is_a_mirror_with_the_box_on_the_face(checker):
    frame = side_by_side(portrait(), Image.new("RGB", (640, 480)))
    shown = np.asarray(compose(frame, "live", checker.check(frame)))
    columns = np.nonzero((shown == (0x15, 0x80, 0x3D)).all(2))[1]
    assert np.median(columns) == pytest.approx(0.75 * shown.shape[1], abs=70)
    assert shown[100:, :350].max() == 0


@pytest.mark.parametrize(
    ("given", "options", "cause"),
    [
        ("rtsp://camera.invalid/stream", {}, "URL"),
        ("missing.mp4", {}, "no such file"),
        (unspoof.EXAMPLE, {}, "not a video"),
        ("v.mp4", {"session": True, "collect": "photos"}, "not both"),
        ("v.mp4", {"only": "live"}, "for collect"),
        ("v.mp4", {"prompts": 2}, "for a session"),
    ],
)
def test_what_cannot_work_is_refused(given, options, cause):
    with pytest.raises(unspoof.UnspoofError, match=cause):
        api.camera(given, window=False, **options)


def test_a_camera_that_does_not_open_is_named(monkeypatch):
    capture = source.cv2.VideoCapture
    monkeypatch.setattr(source.cv2, "VideoCapture", lambda number: capture())
    with pytest.raises(unspoof.UnspoofError, match="cannot open camera 3"):
        watch(3)
