import struct
from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
import pytest
from helpers import handheld, portrait, scenery, write_video
from PIL import Image, ImageOps

from unspoof import LimitError, MediaError
from unspoof.media.sampling import at_rate, covering
from unspoof.media.video import Video

LIVE = portrait()
CODECS = {"mp4": "libx264", "mov": "libx264", "webm": "libvpx", "avi": "mpeg4"}


@pytest.mark.parametrize("container", CODECS)
def test_each_container_gives_a_verdict_with_evidence(checker, tmp_path, container):
    path = write_video(tmp_path / f"v.{container}", handheld(LIVE, 24), codec=CODECS[container])
    result = checker.check(path.read_bytes())
    assert result.verdict == "live"
    assert [frame.time for frame in result.frames][:6] == pytest.approx(np.arange(6) / 3, abs=0.01)
    assert result.best_frame.size == LIVE.size
    assert checker.check(result.best_frame).faces[0].box.iou(result.faces[0].box) > 0.9


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_rotation_metadata_is_honoured(tmp_path, degrees):
    stored = [LIVE.rotate(-degrees, expand=True)] * 2
    frame, _ = Video(write_video(tmp_path / "v.mp4", stored, rotation=degrees))
    assert np.abs(np.asarray(frame.to_frame().image, int) - np.asarray(LIVE)).mean() < 8


@pytest.mark.parametrize("fps", [2, 5, 25, 60])
def test_samples_cover_the_clip_and_show_the_frame_of_their_time(tmp_path, fps):
    frames = [Image.new("RGB", (64, 48), (n,) * 3) for n in range(4 * fps)]
    frames = list(at_rate(Video(write_video(tmp_path / "v.mp4", frames, fps)), 3))
    assert len(frames) == 4 * min(fps, 3)
    assert all(b.time - a.time < 1 / 3 + 1 / fps + 1e-6 for a, b in pairwise(frames))
    levels = [np.asarray(frame.to_frame().image).mean() for frame in frames]
    assert levels == pytest.approx([frame.time * fps for frame in frames], abs=3)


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


def remux(sources, target, shift=0, title=None):
    """Copy the sources' streams into one file, `shift` seconds later."""
    with av.open(str(target), "w") as out:
        out.metadata["title"] = title or ""
        opened = [av.open(str(source)) for source in sources]
        copies = [out.add_stream_from_template(own.streams.video[0]) for own in opened]
        for own, copy in zip(opened, copies, strict=True):
            with own:
                for packet in (packet for packet in own.demux() if packet.size):
                    ticks = int(shift / packet.time_base)
                    packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
                    packet.stream = copy
                    out.mux(packet)
    return target


@pytest.mark.parametrize(("suffix", "shift"), [("mkv", 700), ("mp4", 700), ("avi", 0), ("3gp", 0)])
def test_a_remuxed_video_keeps_its_frames_and_times(tmp_path, suffix, shift):
    frames = [scenery(n).reduce(4) for n in range(24)]
    source = write_video(tmp_path / "v.mp4", frames, codec="mpeg4")
    content = remux([source], tmp_path / f"copy.{suffix}", shift, "broken").read_bytes()
    video = Video(content.replace(b"broken", b"\xe9\xff" * 3))
    assert [frame.time for frame in video] == pytest.approx(np.arange(24) / 12, abs=0.01)
    assert video.seconds == pytest.approx(2, abs=0.1)


def test_two_streams_and_cover_art_are_refused(tmp_path):
    source = write_video(tmp_path / "v.mp4", [LIVE] * 3)
    with pytest.raises(MediaError, match="2 video streams"):
        list(Video(remux([source, source], tmp_path / "two.mkv")))
    with av.open(str(tmp_path / "cover.mp4"), "w") as out:
        cover, sound = out.add_stream("mjpeg", 1), out.add_stream("aac", 8000)
        context = cover.codec_context
        context.width, context.height, context.pix_fmt = *LIVE.size, "yuvj420p"
        cover.disposition = av.stream.Disposition.attached_pic.value
        out.mux([*cover.encode(av.VideoFrame.from_image(LIVE)), *cover.encode()])
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        out.mux([*sound.encode(silence), *sound.encode()])
    with pytest.raises(MediaError, match="no video"):
        list(Video(tmp_path / "cover.mp4"))


def test_a_mirroring_matrix_and_wide_pixels_are_shown_as_a_player_would(tmp_path):
    content = bytearray(write_video(tmp_path / "v.mp4", [ImageOps.mirror(LIVE)]).read_bytes())
    struct.pack_into(">i", content, content.rindex(b"tkhd") + 44, -65536)
    narrow = write_video(tmp_path / "n.mp4", [LIVE.resize((480, 480))], pixel_aspect=Fraction(4, 3))
    for source in (content, narrow):
        (frame,) = Video(source)
        assert np.abs(np.asarray(frame.to_frame().image, int) - np.asarray(LIVE)).mean() < 8


@pytest.mark.parametrize("seed", range(6))
def test_no_picture_hides_between_the_samples(tmp_path, seed):
    rng, plain = np.random.default_rng(seed), LIVE.reduce(8)
    other = Image.blend(plain, scenery(seed).reduce(8), rng.choice([0.1, 1]))
    hidden = [n % 10 > 0 and rng.random() < 0.5 for n in range(60)]
    path = write_video(tmp_path / "v.mp4", [other if h else plain for h in hidden], 30)
    sampled = {round(frame.time * 30) for frame in covering(Video(path), 3)}
    assert {n // 10 for n in sampled if hidden[n]} == {n // 10 for n in range(60) if hidden[n]}
    assert sampled >= set(range(0, 60, 10))
