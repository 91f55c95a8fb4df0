import numpy as np
import pytest
from helpers import portrait, replay, run, write_video
from PIL import Image, ImageEnhance

import unspoof
from unspoof.calibration.adapt import scene_groups


def fill(folder, **scenes):
    for label, image in scenes.items():
        (folder / label).mkdir(parents=True)
        for number in range(4):
            ImageEnhance.Brightness(image).enhance(1 - number / 100).save(
                folder / label / f"{number}.png"
            )
    return folder


def test_adapting_moves_scores_towards_the_labels_and_leaves_the_base_alone(checker, tmp_path):
    photos = fill(tmp_path / "photos", live=portrait(), attack=replay())
    (photos / "live/broken.jpg").write_bytes(b"x")
    done = unspoof.adapt(photos, tmp_path / "model")
    adapted = unspoof.Checker(done.folder)
    assert adapted.check(replay()).score < checker.check(replay()).score
    assert adapted.check(portrait()).score > checker.check(portrait()).score
    assert unspoof.Checker().check(portrait()) == checker.check(portrait())
    assert (done.before, done.after) == (None, None)
    assert "too alike" in done.notes[-1] and "broken.jpg" in done.notes[0]
    with pytest.raises(unspoof.UnspoofError, match="never overwrites"):
        unspoof.adapt(photos, tmp_path / "model")


def test_the_command_takes_videos_and_counts_errors_on_held_out_scenes(tmp_path):
    photos = fill(tmp_path / "photos", live=portrait(), attack=replay())
    other = portrait().rotate(12).crop((120, 40, 520, 400))
    write_video(photos / "live/clip.mp4", [ImageEnhance.Brightness(other).enhance(0.6)] * 12)
    process = run("adapt", photos, "--out", tmp_path / "model")
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("of 7") == 2 and "not measured" in process.stdout


def test_swapped_and_overlapping_folders_are_refused_and_strays_are_named(tmp_path):
    with pytest.raises(unspoof.UnspoofError, match="look swapped"):
        unspoof.adapt(fill(tmp_path / "swapped", live=replay(), attack=portrait()), tmp_path / "m")
    photos = fill(tmp_path / "photos", live=portrait(), attack=replay())
    replay().save(photos / "live/stray.jpg", quality=90)
    with pytest.raises(unspoof.UnspoofError, match=r"stray\.jpg and .* are the same photo"):
        unspoof.adapt(photos, tmp_path / "m")
    assert not (tmp_path / "m").exists()
    (photos / "live/stray.jpg").unlink()
    Image.open(unspoof.EXAMPLE).save(photos / "attack/stray.png")
    notes = unspoof.adapt(photos, tmp_path / "m").notes
    assert [note.count(".png") for note in notes if "misfiled" in note and "stray" in note] == [1]


def test_live_photos_alone_are_refused(tmp_path):
    with pytest.raises(unspoof.UnspoofError, match="let attacks through"):
        unspoof.adapt(fill(tmp_path / "photos", live=portrait()), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_chains_of_near_copies_and_clips_stay_together():
    angles = np.radians([0, 40, 20, 120, 200, 280])
    groups = scene_groups(np.column_stack([np.cos(angles), np.sin(angles)]), [*[""] * 4, "c", "c"])
    assert groups[0] == groups[1] == groups[2] and groups[4] == groups[5]
    assert len(set(groups)) == 3
