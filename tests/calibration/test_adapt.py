"""`adapt` from end to end. A parent with a stricter head or gate stands in for a poor camera."""

import shutil

import numpy as np
import pytest
from helpers import portrait, replay, run, write_video
from msgspec import structs
from PIL import Image, ImageEnhance, ImageOps

import unspoof
from unspoof.calibration import adapt, gates
from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.spec import ModelSpec, find_model


@pytest.fixture(autouse=True)
def few_drawn_attacks(monkeypatch):
    monkeypatch.setattr(adapt, "DRAWN_ATTACKS", 35)
    monkeypatch.setattr(gates, "_TRIALS", 12)


def fill(folder, **labels):
    for label, images in labels.items():
        (folder / label).mkdir(parents=True)
        for number, image in enumerate(images):
            image.save(folder / label / f"{number:02}.jpg", quality=95)
    return folder


def copies(image):
    return [ImageEnhance.Brightness(image).enhance(1 - number / 200) for number in range(4)]


def poses(image, count=10, seed=0):
    """The same scene from slightly other places."""
    rng = np.random.default_rng(seed)
    cuts = (rng.integers(30, 50, 4) * (1, 1, -1, -1) + (0, 0, 640, 480) for _ in range(count))
    turned = (image.rotate(rng.uniform(-4, 4), Image.Resampling.BILINEAR) for _ in range(count))
    return [own.crop(cut.tolist()) for own, cut in zip(turned, cuts, strict=True)]


def parent(folder, **changes):
    shutil.copytree(find_model("default"), folder)
    structs.replace(ModelSpec.read(folder), **changes).write(folder)
    return folder


@pytest.fixture
def doubting(tmp_path):
    """A parent whose lowest head puts the portrait's poses at even odds."""
    folder, spec = open_model("default", glance=False)
    predictor = Predictor(folder, spec)
    faces = [predictor.predict(predictor.load(p))[0] for p in poses(portrait(), 4)]
    logits = np.mean([predictor.classifier.logits(face.embedding) for face in faces], 0)
    heads, even = list(spec.heads), -spec.calibration.offset / spec.calibration.scale
    head = heads[index := int(logits.argmin())]
    heads[index] = structs.replace(head, bias=float(head.bias - logits[index] + even))
    return parent(tmp_path / "parent", heads=tuple(heads), glance=None)


def test_live_photos_alone_mend_a_camera_and_let_no_attack_in(doubting, tmp_path):
    photos, told = fill(tmp_path / "photos", live=[*poses(portrait()), replay()]), []
    report = tmp_path / "report.html"
    done = unspoof.adapt(
        photos, tmp_path / "model", doubting, report=report, on_diagnosis=told.append
    )
    assert told == [done.diagnosis] and [c.reason for c in done.diagnosis.causes] == ["score"]
    assert done.recommended and 2 * done.after.live_rejected <= done.before.live_rejected
    assert done.after.live == 10 and "10.jpg" in done.notes[0]
    old, new, unseen = (
        unspoof.Checker(doubting),
        unspoof.Checker(done.folder),
        poses(portrait(), 6, 1),
    )
    assert (
        sum(map(bool, map(old.check, unseen))) <= 2 and sum(map(bool, map(new.check, unseen))) >= 5
    )
    assert not any(map(new.check, poses(replay(), 4)))
    page = report.read_text()
    assert "Use the new model" in page and "No real attack was tried" in page and "<img" not in page
    for options in ({"target_apcer": 0.05}, {"target_bpcer": 0.2}, {"threshold": 0.9}):
        assert unspoof.Checker(done.folder, **options).operating_point.apcer is not None


def test_a_gate_that_only_keeps_live_people_out_is_opened(tmp_path):
    high = structs.replace(open_model("default")[1].gates, least_brightness=200)
    dim = [ImageEnhance.Brightness(image).enhance(0.6) for image in poses(portrait())]
    strict = parent(tmp_path / "parent", gates=high)
    done = unspoof.adapt(fill(tmp_path / "photos", live=dim), tmp_path / "model", strict)
    assert [(cause.reason, cause.count) for cause in done.diagnosis.causes] == [("too_dark", 10)]
    assert [gate.name for gate in done.gates] == ["least_brightness"]
    adapted = unspoof.Checker(done.folder)
    assert adapted.check(dim[0])
    assert adapted.check(ImageEnhance.Brightness(dim[0]).enhance(0.4)).reason == "too_dark"


def test_the_command_explains_what_no_fit_can_mend_and_writes_no_model(tmp_path):
    live = [portrait().crop((230, 80, 420, 310))] * 6
    live += [image.convert("L") for image in poses(portrait(), 3, 1)]
    photos = fill(tmp_path / "photos", live=live)
    write_video(photos / "live/clip.mp4", [portrait()] * 12)
    process = run("adapt", photos, "--out", tmp_path / "model", "--report", tmp_path / "r.html")
    assert process.returncode == 1 and not (tmp_path / "model").exists(), process.stderr
    lines = [line.split() for line in process.stdout.splitlines()]
    assert "9 of 12 live" in process.stdout and "Move the camera back" in process.stdout
    assert [line[:2] for line in lines[3:5]] == [["too_close", "6"], ["no_colour", "3"]]
    assert "Keep the current model" in (tmp_path / "r.html").read_text()


def test_a_model_that_is_no_better_is_not_recommended(checker, tmp_path):
    photos = fill(tmp_path / "photos", live=poses(portrait(), 4), attack=poses(replay(), 4))
    (photos / "live/<b>.jpg").write_bytes(b"x")
    done = unspoof.adapt(photos, tmp_path / "model", report=tmp_path / "r.html", target_apcer=0.05)
    assert (done.before.live, done.before.attacks, done.changes) == (4, 4, [])
    assert not done.recommended and "Keep the model that you have" in done.conclusion
    assert "&lt;b&gt;.jpg" in (tmp_path / "r.html").read_text()
    assert unspoof.Checker(done.folder).model != checker.model == unspoof.Checker().model
    for out, report in (("model", None), ("new", photos / "live/00.jpg")):
        with pytest.raises(unspoof.UnspoofError, match="choose another name"):
            unspoof.adapt(photos, tmp_path / out, report=report)


def test_copies_of_one_photo_measure_nothing_and_strays_are_named(tmp_path):
    photos = fill(tmp_path / "photos", live=copies(portrait()), attack=copies(replay()))
    done = unspoof.adapt(photos, tmp_path / "first")
    assert (done.before, done.after, done.recommended) == (None, None, False)
    assert "too alike" in done.conclusion
    ImageOps.mirror(poses(portrait())[0]).save(photos / "attack/stray.png")
    notes = unspoof.adapt(photos, tmp_path / "second").notes
    assert [note.count("photos/") for note in notes if "misfiled" in note and "stray" in note] == [
        1
    ]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ({"live": copies(replay()), "attack": copies(portrait())}, "look swapped"),
        ({"live": [*copies(portrait()), replay()], "attack": copies(replay())}, "the same photo"),
        ({"live": copies(replay()) * 3}, "like attacks"),
        ({"live": copies(portrait())}, "found 4 live photos"),
        ({"attack": copies(replay())}, "found 0 live photos"),
    ],
)
def test_wrong_folders_and_too_few_photos_are_refused(tmp_path, labels, cause):
    with pytest.raises(unspoof.UnspoofError, match=cause):
        unspoof.adapt(fill(tmp_path / "photos", **labels), tmp_path / "model")
    assert not (tmp_path / "model").exists()
