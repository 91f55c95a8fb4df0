import math
from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torchvision.ops import sigmoid_focal_loss

from unspoof import UnspoofError
from unspoof.data.manifest import Sample
from unspoof.geometry import Box
from unspoof.training.augment import paper
from unspoof.training.augment.backgrounds import change_room
from unspoof.training.augment.geometric import framed_view
from unspoof.training.augment.synthetic_attacks import held_up_attack, large_screen_attack
from unspoof.training.config import PRESETS, preset_config, read_settings
from unspoof.training.datasets.draws import StepBatches
from unspoof.training.datasets.scenes import Scene
from unspoof.training.datasets.splits import train_rows
from unspoof.training.export.quantize import round_weights
from unspoof.training.methods.dino import COLLAPSES, collapse_signs, dino_loss
from unspoof.training.methods.noisy_student import select_confident
from unspoof.training.methods.supervised import focal_loss


def marked_scene():
    image, face = Image.new("RGB", (320, 240)), Box(70, 60, 50, 64)
    ImageDraw.Draw(image).ellipse(face.corners, "white")
    return Scene(image, face, (image.convert("F").point(lambda value: value + 40),))


def bright_centre(layer):
    grey = np.asarray(layer.convert("L"))
    rows, columns = np.nonzero(grey > 0.8 * grey.max())
    return (columns.mean() + 0.5) / layer.width, (rows.mean() + 0.5) / layer.height


@pytest.mark.parametrize("make_view", [framed_view, paper.paper_view])
def test_augmentations_keep_the_box_and_the_planes_on_the_face(make_view):
    for seed in range(40):
        view = make_view(marked_scene(), 2.7, 112, np.random.default_rng(seed))
        assert view.pixels().shape == (112, 112, 4)
        assert bright_centre(view.image) == pytest.approx(view.face.centre, abs=0.1)
        assert bright_centre(view.planes[0]) == pytest.approx(bright_centre(view.image), abs=0.03)


@pytest.mark.parametrize("step", [step for step, _ in paper.STEPS])
def test_each_paper_augmentation_changes_the_image(step):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    view = Scene(noise, Box(20, 20, 20, 20)).view(2.7, 56)
    changed = step(view, np.random.default_rng(3))
    assert changed.image.size == (56, 56)
    assert not np.array_equal(changed.pixels(), view.pixels())


@pytest.mark.parametrize("simulate", [held_up_attack, large_screen_attack])
def test_a_simulated_attack_boxes_the_victims_face(simulate):
    room = Scene(Image.new("RGB", (640, 480)), Box(300, 150, 100, 130))
    for seed in range(20):
        attack = simulate(marked_scene(), room, np.random.default_rng(seed))
        assert attack.image.convert("L").getpixel(attack.face.centre) > 130


@pytest.mark.parametrize("backdrop", [None, Image.linear_gradient("L").convert("RGB")])
def test_another_room_keeps_the_face_and_what_an_attack_is_shown_on(backdrop):
    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    scene = Scene(Image.fromarray(noise), Box(80, 100, 40, 50))
    for seed, live in product(range(10), (True, False)):
        moved = change_room(scene, live, backdrop, np.random.default_rng(seed))
        kept = (np.abs(np.asarray(moved.image, int) - noise) <= 8).all(axis=2)
        assert moved.face == scene.face and kept[110:140, 90:110].all()
        assert kept[:, 280:].mean() < 0.05
        assert (kept[80:100, 135:150].mean() > 0.9) != live


def test_focal_loss_matches_torchvision():
    logits, targets = torch.linspace(-4, 4, 40), (torch.arange(40) % 2).float()
    expected = sigmoid_focal_loss(logits, targets, alpha=-1, gamma=2)
    torch.testing.assert_close(focal_loss(logits, targets, 2), expected)


def test_dino_loss_averages_the_pairs_of_different_views():
    torch.manual_seed(0)
    student, targets = torch.randn(5, 3, 7), torch.randn(2, 3, 7).softmax(-1)
    pairs = [
        torch.nn.functional.cross_entropy(student[s] / 0.1, targets[t])
        for t in range(2)
        for s in range(5)
        if s != t
    ]
    torch.testing.assert_close(dino_loss(student, targets, 0.1), torch.stack(pairs).mean())


def test_each_kind_of_collapse_trips_its_own_sign():
    torch.manual_seed(0)
    targets, features = (8 * torch.randn(2, 16, 64)).softmax(-1), torch.randn(2, 16, 32)
    floors = torch.tensor([floor for _, floor, _ in COLLAPSES])

    def tripped(targets, features):
        return (collapse_signs(targets, features) < floors).tolist()

    assert tripped(targets, features) == [False, False, False]
    assert tripped(torch.full_like(targets, 1 / 64), features) == [True, False, False]
    assert tripped(torch.eye(64)[0].expand_as(targets), features) == [False, True, False]
    assert tripped(targets, torch.ones_like(features)) == [False, False, True]


def test_guesses_are_confident_balanced_and_repeated_within_a_limit():
    scores = np.array([0.99, 0.9, 0.95, 0.85, 0.97, 0.6, 0.4, math.nan, 0.1])
    assert select_confident(scores, 0.8, 3).tolist() == [0, 4, 2, 8, 8, 8]
    assert select_confident(scores[:7], 0.8, 3).tolist() == []


def test_rounding_keeps_to_seven_bits_and_beats_nearest():
    torch.manual_seed(0)
    inputs = torch.randn(2000, 20) @ torch.randn(20, 100) + 0.1 * torch.randn(2000, 100)
    weight = torch.randn(30, 100)
    whole, step = round_weights(weight, inputs.T @ inputs)
    assert whole.abs().max() <= 63
    errors = [(inputs @ (w * step - weight.T)).norm() for w in (whole, (weight.T / step).round())]
    assert errors[0] < 0.7 * errors[1]


def test_processes_share_out_every_index_once():
    steps = zip(*(StepBatches(3, 4, rank, 2) for rank in (0, 1)), range(5), strict=False)
    assert [i for first, second, _ in steps for i in (*first, *second)] == list(range(24, 64))


def test_unmarked_rows_of_a_held_out_subject_are_left_out():
    rows = [
        Sample("/a", subject="1", split="train"),
        Sample("/b", subject="2", split="test"),
        Sample("/c", subject="2"),
        Sample("/d", subject="3"),
        Sample("/b", split="train"),
    ]
    assert [row.path for row in train_rows(rows)] == ["/a", "/d"]


def test_settings_are_typed_and_unknown_keys_refused(tmp_path):
    (tmp_path / "c.toml").write_text('epochs = 3\nbackbone = "vit-b"\nlr = 0.1\n')
    settings = read_settings(tmp_path / "c.toml", ["lr=1e-4", "planes=depth,ir", "clip_norm=null"])
    config = preset_config("default", settings)
    assert (config.epochs, config.lr, config.planes) == (3, 1e-4, ("depth", "ir"))
    assert config.backbone.startswith("vit_base") and config.clip_norm is None
    for bad, cause in (({"epoch": 1}, "unknown key 'epoch'"), ({"size": 260}, "252 or 266")):
        with pytest.raises(UnspoofError, match=cause):
            preset_config("default", bad)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_saved_config_repeats_its_run(preset, tmp_path):
    config = preset_config(preset, {})
    (tmp_path / "config.json").write_text(config.model_dump_json())
    assert preset_config(preset, read_settings(tmp_path / "config.json")) == config
