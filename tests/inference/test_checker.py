import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import SAMPLES, encoded, portrait, replay, scenery, side_by_side
from msgspec import structs
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

import unspoof
from unspoof import Box, Checker, Face
from unspoof.geometry import context_region
from unspoof.inference.checker import check
from unspoof.inference.classifier import ClassifierGraph
from unspoof.inference.crop import crop_face
from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.results import HINTS
from unspoof.inference.spec import Curve, Head, ModelSpec, find_model
from unspoof.inference.targets import choose_thresholds
from unspoof.inference.verdicts import combine


@pytest.mark.parametrize("model", ["default", "fast", "tiny"])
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
        ("too_dark", lambda image: ImageEnhance.Brightness(image).enhance(0.06)),
        ("too_dark", lambda image: ImageEnhance.Brightness(image).enhance(0.01)),
        ("washed_out", lambda image: ImageEnhance.Brightness(image).enhance(2.1)),
        ("blurred", lambda image: image.filter(ImageFilter.GaussianBlur(9))),
        ("too_small", lambda image: image.reduce(6)),
        ("too_close", lambda image: image.crop((230, 80, 420, 310))),
        ("no_colour", lambda image: image.convert("L")),
        ("no_colour", lambda image: ImageOps.colorize(image.convert("L"), "#201000", "#ffe8c0")),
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
    both = side_by_side(portrait(), replay())
    result = checker.check(both)
    assert [face.verdict for face in result.faces] == ["live", "attack"]
    assert (result.verdict, result.score) == ("attack", result.faces[1].score)
    box = result.faces[0].box.grown(1.15).moved(12, -9)
    alone = checker.check(both, box=box)
    assert (alone.verdict, [face.box for face in alone.faces]) == ("live", [box])
    for empty in ((10, 330, 110, 140), (5000, 0, 100, 100)):
        assert checker.check(both, box=empty).reason == "no_face"


@pytest.mark.parametrize(
    "box",
    [
        (1, 2, 3),
        (0, 0, -5, 5),
        (0, 0, np.nan, 5),
        (0.3, 0.2, 0.2, 0.3),
        "1234",
        {"x": 1},
        {"facial_area": None},
        [10**400] * 4,
    ],
)
def test_a_bad_box_is_refused(checker, box):
    with pytest.raises(unspoof.UnspoofError, match="box is"):
        checker.check(portrait(), box=box)


@pytest.mark.parametrize("kind", ["screen", "print", "mask", "artwork"])
def test_the_lowest_head_names_an_attack_and_nothing_else(kind, monkeypatch):
    folder, spec = open_model("default", glance=False)
    predictor = Predictor(folder, spec)
    (seen,) = predictor.predict(predictor.load(portrait()))
    heads = [Head((), 0, name) for name in ("screen", "print", "mask", "artwork")]
    predictor.spec = structs.replace(spec, heads=tuple(heads))
    evidence = np.zeros((4, 2, 2), np.float32)
    monkeypatch.setattr(ClassifierGraph, "embed", lambda *_: (seen.embedding, evidence))
    for lowest, image, expected in (
        (-30, portrait(), kind),
        (30, portrait(), None),
        (-30, portrait().convert("L"), None),
    ):
        logits = np.array([lowest + (head.attack_type != kind) for head in heads])
        monkeypatch.setattr(ClassifierGraph, "logits", lambda *_, logits=logits: logits)
        answer = check(predictor, image).to_dict()
        assert answer["attack_type"] == answer["faces"][0]["attack_type"] == expected


def test_a_smaller_live_face_never_vouches_for_the_largest():
    large = Face("undecided", 0.6, "blurred", box=Box(0, 0, 9, 9))
    result = combine((large, Face("live", 0.99, box=Box(0, 0, 5, 5))))
    assert (result.verdict, result.score, result.reason) == ("undecided", 0.6, "blurred")


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_broken_score_is_never_live(value, monkeypatch):
    checker = Checker("fast")
    monkeypatch.setattr(ClassifierGraph, "logits", lambda self, embedding: np.array([value]))
    result = checker.check(portrait())
    assert (result.verdict, result.score, result.reason) == ("undecided", None, "no_score")


def test_threads_share_a_checker(checker):
    photos = [encoded(image) for image in (portrait(), replay(), scenery())] * 6
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(checker.check, photos)) == [checker.check(p) for p in photos[:3]] * 6


def test_targets_never_open_the_door_and_say_both_rates(checker, caplog):
    caplog.set_level("INFO", "unspoof")
    assert Checker(target_bpcer=0.2).operating_point.threshold > checker.operating_point.threshold
    assert "APCER" in caplog.text and "BPCER" in caplog.text
    assert Checker(target_apcer=0.5).operating_point == checker.operating_point
    with pytest.raises(unspoof.UnspoofError, match=r"no threshold of 0\.5 or more"):
        choose_thresholds(Curve(999, 999, (0.1, 0.5), (0.2, 0.1), (0, 0.1)), None, 0.01)
    with pytest.raises(unspoof.UnspoofError, match="too few to support"):
        Checker(target_apcer=0.0001)


def test_a_crowd_is_undecided_without_a_look_at_each_face(checker, monkeypatch):
    crowd, face = Image.new("RGB", (1080, 480)), portrait().crop((200, 40, 440, 360)).reduce(2)
    for place in range(27):
        crowd.paste(face, (place % 9 * 120, place // 9 * 160))
    monkeypatch.setattr(ClassifierGraph, "run", lambda *_: pytest.fail("a face was classified"))
    result = checker.check(crowd)
    assert (result.verdict, result.reason, len(result.faces)) == ("undecided", "too_many_faces", 16)


def test_a_picture_of_any_shape_can_be_explained(checker):
    assert checker.check(Image.new("RGB", (60_000, 1), "red"), explain=True).picture.width <= 2048


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 99}, "upgrade unspoof"),
        ({"heads": [{"weights": [1], "bias": 0}]}, "do not belong together"),
        ({"calibration": {"scale": float("nan")}}, "not a model description"),
        ({"calibration": {"scale": -1}}, "calibration.scale"),
        ({"gates": {"least_light": 1}}, "unknown field `least_light`"),
        ({"thresholds": {"live": 0.2, "attack": 0.5, "rule": ""}}, "above the live one"),
    ],
)
def test_a_damaged_model_folder_is_refused(tmp_path, change, cause):
    folder = shutil.copytree(find_model("tiny"), tmp_path / "model")
    ModelSpec.read(folder).write(folder)
    spec = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(spec | change))
    with pytest.raises(unspoof.UnspoofError, match=cause):
        Checker(folder)


def test_the_context_region_stays_inside_and_holds_the_middle_of_the_face():
    rng = random.Random(0)
    for _ in range(500):
        size = rng.randint(5, 900), rng.randint(5, 900)
        x, y, w, h = (rng.uniform(1, side) for side in size * 2)
        region = context_region(Box(x - w / 2, y - h / 2, w, h), size, 2.7, 4 / 3)
        assert min(region[2:]) == min(2.7 * max(w, h), *size)
        assert max(region[2:]) <= min(region[2:]) * 4 / 3 + 1e-9
        assert region.clipped(size) == pytest.approx(region)
        assert region.x <= x <= region.x + region.w + 1e-9
        assert region.y <= y <= region.y + region.h + 1e-9


@pytest.mark.parametrize("scene", [portrait, replay])
def test_hiding_the_hottest_patches_moves_the_score_more_than_hiding_others(checker, scene):
    predictor = Predictor(*open_model("default"))
    image, crop, classifier = scene(), predictor.spec.crop, predictor.classifier
    view = crop_face(image, checker.check(image).faces[0].box, crop)
    embedding, evidence = classifier.embed(view)
    head = classifier.logits(embedding).argmin()
    evidence = evidence[head]
    logit, cell = classifier.logit(embedding), crop.size // len(evidence)
    assert evidence.sum() + predictor.spec.heads[head].bias == pytest.approx(logit, abs=0.01)

    def moved(patches):
        pixels = view.pixels()
        blurred = np.asarray(view.image.filter(ImageFilter.GaussianBlur(cell)))
        hidden = np.isin(np.arange(evidence.size), patches).reshape(evidence.shape)
        pixels = np.where(hidden.repeat(cell, 0).repeat(cell, 1)[..., None], blurred, pixels)
        return abs(logit - classifier.logit(classifier.run(pixels, np.float32(view.face))[0]))

    rng, count = np.random.default_rng(0), evidence.size // 4
    hottest = np.argsort(-np.sign(logit) * evidence.ravel())[:count]
    assert moved(hottest) > np.mean(
        [moved(rng.permutation(evidence.size)[:count]) for _ in range(8)]
    )


@pytest.mark.parametrize("gain", [0.06, 0.1, 0.13])
def test_a_dim_face_that_is_not_live_is_asked_for_light(checker, gain):
    live, shown = (
        checker.check(ImageEnhance.Brightness(i).enhance(gain)) for i in (portrait(), replay())
    )
    assert live or live.reason in ("too_dark", "no_colour")
    assert shown.verdict == "undecided"
