import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import SAMPLES, encoded, portrait, replay, scenery
from PIL import Image, ImageEnhance, ImageFilter

import unspoof
from unspoof import Box, Checker, Face
from unspoof.geometry import context_region
from unspoof.inference.crop import crop_face
from unspoof.inference.results import HINTS, combine


@pytest.mark.parametrize("model", ["default", "fast"])
def test_shipped_models_tell_the_portrait_from_its_replay(model):
    checker = Checker(model)
    assert checker.check(unspoof.EXAMPLE).verdict == "live"
    assert checker.check(replay()).verdict == "attack"


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample photos are not part of the project")
def test_sample_photos_get_the_verdict_in_their_name(checker):
    photos = sorted(SAMPLES.glob("*.jpg"))
    assert [r.verdict for r in checker.check_many(photos)] == [p.name.split("_")[0] for p in photos]


def test_only_live_is_truthy(checker):
    results = list(checker.check_many([portrait(), replay(), scenery(), b"junk"]))
    assert [r.verdict for r in results] == ["live", "attack", "undecided", "error"]
    assert [bool(r) for r in results] == [True, False, False, False]
    assert (results[2].score, results[2].reason, results[2].faces) == (None, "no_face", ())


@pytest.mark.parametrize(
    ("reason", "spoil"),
    [
        ("too_dark", lambda image: ImageEnhance.Brightness(image).enhance(0.1)),
        ("too_dark", lambda image: ImageEnhance.Brightness(image).enhance(0.01)),
        ("washed_out", lambda image: ImageEnhance.Brightness(image).enhance(2.1)),
        ("blurred", lambda image: image.filter(ImageFilter.GaussianBlur(9))),
        ("too_small", lambda image: image.reduce(6)),
        ("too_close", lambda image: image.crop((230, 80, 420, 310))),
        ("no_colour", lambda image: image.convert("L")),
    ],
)
def test_a_poor_capture_is_undecided_with_a_hint(checker, reason, spoil):
    result = checker.check(spoil(portrait()))
    assert (result.verdict, result.reason, result.hint) == ("undecided", reason, HINTS[reason])


def test_gates_can_be_turned_off_but_no_face_is_still_undecided():
    ungated = Checker(gates=False)
    assert ungated.check(portrait().reduce(6)).reason in (None, "uncertain")
    assert ungated.check(scenery()).reason == "no_face"


def test_each_face_gets_a_verdict_and_a_box_picks_one(checker):
    both = Image.new("RGB", (1280, 480))
    both.paste(portrait())
    both.paste(replay(), (640, 0))
    result = checker.check(both)
    assert [face.verdict for face in result.faces] == ["live", "attack"]
    assert (result.verdict, result.score) == ("attack", result.faces[1].score)
    box = result.faces[0].box.grown(1.15).moved(12, -9)
    alone = checker.check(both, box=box)
    assert (alone.verdict, [face.box for face in alone.faces]) == ("live", [box])
    for empty in ((10, 330, 110, 140), (5000, 0, 100, 100)):
        assert checker.check(both, box=empty).reason == "no_face"


@pytest.mark.parametrize("box", [(1, 2, 3), (0, 0, -5, 5), (0, 0, np.nan, 5), (0.3, 0.2, 0.2, 0.3)])
def test_a_bad_box_is_refused(checker, box):
    with pytest.raises(unspoof.UnspoofError, match="box is"):
        checker.check(portrait(), box=box)


def test_a_smaller_live_face_never_vouches_for_the_largest():
    large = Face("undecided", 0.6, "blurred", box=Box(0, 0, 9, 9))
    result = combine((large, Face("live", 0.99, box=Box(0, 0, 5, 5))))
    assert (result.verdict, result.score, result.reason) == ("undecided", 0.6, "blurred")


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_broken_score_is_never_live(value, monkeypatch):
    checker = Checker("fast")
    monkeypatch.setattr(checker.reader, "logit", lambda embedding: value)
    result = checker.check(portrait())
    assert (result.verdict, result.score, result.reason) == ("undecided", None, "no_score")


def test_threads_share_a_checker(checker):
    photos = [encoded(image) for image in (portrait(), replay(), scenery())] * 6
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(checker.check, photos)) == [checker.check(p) for p in photos[:3]] * 6


def test_targets_move_the_threshold_or_say_that_the_data_is_too_small():
    lenient, strict = (Checker(target_bpcer=rate).spec.thresholds.live for rate in (0.02, 0.2))
    assert lenient < strict
    with pytest.raises(unspoof.UnspoofError, match="too few to support"):
        Checker(target_apcer=0.0001)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 99}, "upgrade unspoof"),
        ({"head": {"weights": [1], "bias": 0}}, "do not belong together"),
        ({"calibration": {"scale": float("nan")}}, "not a model description"),
        ({"calibration": {"scale": -1}}, "calibration.scale"),
        ({"gates": {"least_light": 1}}, "unknown field `least_light`"),
        ({"thresholds": {"live": 0.2, "attack": 0.5, "rule": ""}}, "above the live one"),
    ],
)
def test_a_damaged_model_folder_is_refused(tmp_path, change, cause):
    folder = shutil.copytree(Checker("fast").folder, tmp_path / "model")
    spec = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(spec | change))
    with pytest.raises(unspoof.UnspoofError, match=cause):
        Checker(folder)


def test_the_context_region_stays_inside_and_holds_the_middle_of_the_face():
    rng = random.Random(0)
    for _ in range(500):
        size = rng.randint(5, 900), rng.randint(5, 900)
        x, y, w, h = (rng.uniform(1, side) for side in size * 2)
        region = context_region(Box(x - w / 2, y - h / 2, w, h), size, 2.7)
        assert min(region[2:]) == min(2.7 * max(w, h), *size)
        assert max(region[2:]) <= min(region[2:]) * 4 / 3 + 1e-9
        assert region.clipped(size) == pytest.approx(region)
        assert region.x <= x <= region.x + region.w + 1e-9
        assert region.y <= y <= region.y + region.h + 1e-9


@pytest.mark.parametrize("scene", [portrait, replay])
def test_hiding_the_hottest_patches_moves_the_score_more_than_hiding_others(checker, scene):
    image, crop, reader = scene(), checker.spec.crop, checker.reader
    view = crop_face(image, checker.check(image).faces[0].box, crop.scale, crop.size)
    embedding, evidence = reader.embed(view)
    logit, cell = reader.logit(embedding), crop.size // len(evidence)
    assert evidence.sum() + checker.spec.head.bias == pytest.approx(logit, abs=0.01)

    def moved(patches):
        pixels = view.pixels()
        blurred = np.asarray(view.image.filter(ImageFilter.GaussianBlur(cell)))
        hidden = np.isin(np.arange(evidence.size), patches).reshape(evidence.shape)
        pixels = np.where(hidden.repeat(cell, 0).repeat(cell, 1)[..., None], blurred, pixels)
        return abs(logit - reader.logit(reader.run(pixels, np.float32(view.face))[0]))

    rng, count = np.random.default_rng(0), evidence.size // 4
    hottest = np.argsort(-np.sign(logit) * evidence.ravel())[:count]
    assert moved(hottest) > np.mean(
        [moved(rng.permutation(evidence.size)[:count]) for _ in range(8)]
    )
