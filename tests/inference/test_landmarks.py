import numpy as np
import pytest
from heads import head
from helpers import portrait, replay, tilted
from PIL import ImageOps

import unspoof
from unspoof.inference.alignment import _ARCFACE

# Read off `portrait()`.
POINTS = np.array([[294, 163], [364, 166], [328, 203], [292, 225], [360, 226]])


def test_points_are_in_arcfaces_order_and_in_the_given_pixels(checker):
    for zoom in (1, 3):
        face = checker.check(portrait().resize((640 * zoom, 480 * zoom))).faces[0]
        assert np.array(face.landmarks) / zoom == pytest.approx(POINTS, abs=6)
    mirrored = checker.check(ImageOps.mirror(portrait())).faces[0].landmarks
    assert (640, 0) + np.array(mirrored)[[1, 0, 2, 4, 3]] * (-1, 1) == pytest.approx(POINTS, abs=6)


def test_the_angles_have_their_signs(checker):
    def pose(image):
        return checker.check(image).faces[0].pose

    assert pose(head(yaw=30)).yaw > 12 and pose(head(yaw=-30)).yaw < -12
    assert pose(head(pitch=25)).pitch > pose(head()).pitch + 12
    assert pose(portrait().rotate(-15)).roll == pytest.approx(pose(portrait()).roll + 15, abs=3)


@pytest.mark.parametrize("degrees", [0, 12, 90])
def test_the_aligned_face_has_its_points_where_a_recogniser_expects(checker, degrees):
    turned = tilted(portrait(), degrees)
    aligned = checker.check(turned).aligned_face(224)
    found = checker.check(ImageOps.expand(aligned, 100, "#ccc")).faces[0].landmarks
    assert np.array(found) - 100 == pytest.approx(2 * _ARCFACE, abs=12)


def test_only_a_live_face_is_handed_on(checker):
    assert checker.check(replay()).aligned_face() is None
    with pytest.raises(unspoof.UnspoofError, match="size"):
        checker.check(portrait()).aligned_face(0)
