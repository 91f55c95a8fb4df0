from itertools import pairwise

import numpy as np
import pytest
from helpers import portrait, replay, scenery, write_video
from PIL import Image

from unspoof import LimitError, MediaError, Result
from unspoof.inference.temporal.clips import clip_verdict
from unspoof.media.video import Video

LIVE, ATTACK = portrait(), replay()
CODECS = {"mp4": "libx264", "mov": "libx264", "webm": "libvpx", "avi": "mpeg4"}


@pytest.mark.parametrize("container", CODECS)
def test_each_container_gives_a_verdict_with_evidence(checker, tmp_path, container):
    path = write_video(tmp_path / f"v.{container}", [LIVE] * 24, codec=CODECS[container])
    result = checker.check(path.read_bytes())
    assert result.verdict == "live"
    assert [frame.time for frame in result.frames] == pytest.approx(np.arange(6) / 3, abs=0.01)
    assert result.best_frame.size == LIVE.size
    assert checker.check(result.best_frame).faces[0].box.iou(result.faces[0].box) > 0.9


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_rotation_metadata_is_honoured(tmp_path, degrees):
    stored = [LIVE.rotate(-degrees, expand=True)] * 2
    (shot,) = Video(write_video(tmp_path / "v.mp4", stored, rotation=degrees))
    assert np.abs(np.asarray(shot.image(), int) - np.asarray(LIVE)).mean() < 8


@pytest.mark.parametrize("fps", [2, 5, 25, 60])
def test_samples_cover_the_clip_and_show_the_frame_of_their_time(tmp_path, fps):
    frames = [Image.new("RGB", (64, 48), (n,) * 3) for n in range(4 * fps)]
    shots = list(Video(write_video(tmp_path / "v.mp4", frames, fps)))
    assert len(shots) == 4 * min(fps, 3)
    assert all(b.time - a.time < 1 / 3 + 1 / fps + 1e-6 for a, b in pairwise(shots))
    levels = [np.asarray(shot.image()).mean() for shot in shots]
    assert levels == pytest.approx([shot.time * fps for shot in shots], abs=3)


def test_a_second_of_attack_blocks_and_a_stray_frame_does_not(checker, tmp_path):
    spliced = checker.check(
        write_video(tmp_path / "a.mp4", [LIVE] * 17 + [ATTACK] * 12 + [LIVE] * 19)
    )
    assert (spliced.verdict, spliced.best_frame, spliced.faces[0].verdict) == (
        "attack",
        None,
        "attack",
    )
    stray = checker.check(write_video(tmp_path / "b.mp4", [LIVE] * 12 + [ATTACK] + [LIVE] * 11))
    assert stray.verdict == "live"
    assert [frame.verdict for frame in stray.frames].count("attack") == 1


@pytest.mark.parametrize(
    ("story", "rate", "verdict", "reason"),
    [
        ("LLLALLLLALLL", 3, "live", None),
        ("LLLLLLA.ALLL", 3, "attack", None),
        ("LLLLLALLLL", 1, "attack", None),
        ("A", 3, "attack", None),
        ("LLLLLLbbbLLL", 3, "undecided", "blurred"),
        ("LLLL...", 3, "live", None),
        ("LLL...", 3, "undecided", "too_few_live_frames"),
        ("...", 3, "undecided", "no_face"),
    ],
)
def test_the_clip_rule(story, rate, verdict, reason):
    kinds = {"L": ("live", 0.99), "A": ("attack", 0.01), ".": ("undecided", None, "no_face")}
    kinds["b"] = ("undecided", 0.1, "blurred")
    frames = [Result(*kinds[letter], time=n / rate) for n, letter in enumerate(story)]
    result = clip_verdict(frames, len(story) / rate, 0.9)
    assert (result.verdict, result.reason) == (verdict, reason)


@pytest.mark.parametrize("container", CODECS)
def test_a_cut_off_video_is_an_error(tmp_path, container):
    frames = [scenery(n).reduce(4) for n in range(48)]
    options = {"movflags": "faststart"} if container == "mp4" else {}
    content = write_video(
        tmp_path / f"v.{container}", frames, codec=CODECS[container], **options
    ).read_bytes()
    with pytest.raises(MediaError, match="cut off"):
        list(Video(content[: len(content) * 2 // 3]))


def test_a_long_video_is_refused_before_any_frame(tmp_path):
    path = write_video(tmp_path / "v.mp4", [Image.new("RGB", (16, 16))] * 610, fps=1)
    with pytest.raises(LimitError, match="610 seconds"):
        next(iter(Video(path)))


def test_a_playlist_posing_as_a_video_reads_nothing_else(checker, tmp_path):
    real = write_video(tmp_path / "real.mp4", [LIVE] * 3)
    playlists = f"ffconcat version 1.0\nfile {real.name}\n", f"#EXTM3U\n#EXTINF:1,\n{real}\n"
    for text in (*playlists, f"####free\n{playlists[0]}"):
        (tmp_path / "posing.mp4").write_text(text)
        with pytest.raises(MediaError):
            checker.check(tmp_path / "posing.mp4")


def follow(checker, frames):
    stream = checker.stream()
    return [stream.update(frame, number / 10) for number, frame in enumerate(frames)]


def test_a_stream_settles_and_rides_out_one_poor_frame(checker):
    results = follow(checker, [LIVE] * 4 + [LIVE.convert("L")] + [LIVE] * 2)
    assert [r.reason or r.verdict for r in results] == ["settling"] * 2 + ["live"] * 5
    assert {r.faces[0].track for r in results} == {1}


def test_a_stream_starts_afresh_when_the_face_changes(checker):
    results = follow(checker, [LIVE] * 3 + [ATTACK] * 3 + [LIVE])
    expected = ["settling", "settling", "live", "settling", "settling", "attack", "settling"]
    assert [r.reason or r.verdict for r in results] == expected
    assert [r.faces[0].track for r in results] == [1, 1, 1, 2, 2, 2, 3]


def test_a_stream_forgets_after_a_pause_and_is_never_live_without_a_face(checker):
    stream = checker.stream()
    assert [bool(stream.update(LIVE, time)) for time in (0, 0.1, 0.2)] == [False, False, True]
    assert stream.update(scenery(), 0.3).reason == "no_face"
    assert stream.update(LIVE, 0.4)
    assert stream.update(LIVE, 5).reason == "settling"
