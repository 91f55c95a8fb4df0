"""`faces`, `box` and `threshold`, alike for photos, videos and streams, and the model's name."""

import re
import shutil

import pytest
from helpers import handheld, portrait, replay, side_by_side, write_video
from msgspec import structs

from unspoof import Checker, UnspoofError
from unspoof.inference.cascade import Cascade
from unspoof.inference.checker import check
from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.spec import Calibration, ModelSpec, find_model

BOTH = side_by_side(portrait(), replay())
FRAMES = handheld(BOTH, 12)


@pytest.fixture(scope="module")
def largest():
    return Checker(faces="largest")


@pytest.fixture(scope="module", params=["photo", "video", "stream"])
def judge(request, tmp_path_factory):
    if request.param == "stream":

        def follow(checker, box=None):
            stream = checker.stream()
            return [stream.update(FRAMES[n], n / 10, box=box) for n in range(3)][-1]

        return follow
    film = tmp_path_factory.mktemp("choices") / "both.mp4"
    source = write_video(film, FRAMES) if request.param == "video" else BOTH
    return lambda checker, box=None: checker.check(source, box)


def test_a_screen_behind_a_person_decides_unless_it_is_left_out(judge, checker, largest):
    result = judge(checker)
    answer = result.to_dict()
    assert (answer["verdict"], answer["deciding_face"]) == ("attack", 1)
    assert answer["model"] == checker.model
    person, screen = (face.box for face in result.faces)
    for alone in (judge(largest), judge(checker, person)):
        assert (alone.verdict, len(alone.faces), alone.deciding_face) == ("live", 1, 0)
        assert alone.faces[0].box.iou(person) > 0.7 and alone.aligned_face()
    assert judge(largest, screen).verdict == "attack"
    nobody = judge(checker, (10, 330, 110, 140))
    assert (nobody.reason, nobody.deciding_face) == ("no_face", None)


def test_the_largest_face_costs_one_run_and_is_judged_even_if_it_is_the_attack(
    largest, monkeypatch
):
    runs, look = [], Cascade.look
    monkeypatch.setattr(Cascade, "look", lambda *given: runs.append(1) or look(*given))
    assert largest.check(BOTH) and len(runs) == 1
    smaller = side_by_side(replay(), portrait().reduce(3))
    assert [result.verdict for result in largest.check_many([smaller, BOTH])] == ["attack", "live"]


def test_a_threshold_holds_everywhere(judge, largest):
    strict = Checker(faces="largest", threshold=1)
    assert strict.operating_point.threshold == 1 and strict.model == largest.model
    assert (judge(strict).reason, judge(strict).aligned_face()) == ("uncertain", None)


def test_a_looser_threshold_warns_with_both_rates(tmp_path, caplog):
    folder = shutil.copytree(find_model("default"), tmp_path / "strict")
    spec = ModelSpec.read(folder)
    structs.replace(spec, thresholds=structs.replace(spec.thresholds, live=1.0)).write(folder)
    assert not Checker(folder).check(portrait()) and not caplog.records
    assert Checker(folder, threshold=0.5).check(portrait()).aligned_face()
    assert re.search("WARNING.*APCER.*BPCER.*looser", caplog.text)


@pytest.mark.parametrize(
    "options",
    [{"threshold": value} for value in (0.49, 0, 1.01, 90, float("nan"), "0.9", True)]
    + [{"threshold": 0.9, "target_apcer": 0.1}, {"faces": "biggest"}, {"faces": ""}],
)
def test_a_bad_choice_is_refused(options):
    with pytest.raises(UnspoofError, match=next(iter(options))):
        Checker("fast", **options)


def test_a_choice_for_one_call_leaves_the_shared_predictor_alone():
    predictor = Predictor(*open_model("default"))
    calls = [{"faces": "largest", "threshold": 1}, {"faces": "largest"}, {}]
    verdicts = [check(predictor, BOTH, **options).verdict for options in calls]
    assert verdicts == ["undecided", "live", "attack"]


def test_the_hash_follows_the_files_and_the_name_the_folder(checker, tmp_path):
    assert re.fullmatch("default@[0-9a-f]{8}", checker.model)
    folder = shutil.copytree(find_model("default"), tmp_path / "door")
    same = Checker(folder).model
    assert same == checker.model.replace("default", "door")
    structs.replace(ModelSpec.read(folder), calibration=Calibration(2, 0)).write(folder)
    assert Checker(folder).model != same
