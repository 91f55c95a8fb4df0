"""Each reader on a generated copy of its layout."""

import json
from collections import Counter

import pytest
from helpers import encoded, run, scenery, write_video

from unspoof import Box, UnspoofError
from unspoof.data.index import index
from unspoof.data.manifest import read_manifest
from unspoof.data.readers import celeba_spoof

PHOTO = encoded(scenery().resize((448, 112)))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    frames = [scenery(n).resize((64, 48)) for n in range(8)]
    return write_video(tmp_path_factory.mktemp("video") / "v.mp4", frames, fps=4).read_bytes()


@pytest.fixture
def indexed(tmp_path):
    def build(files, **options):
        for name, content in files.items():
            (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "set" / name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        options = {"dev_share": 0, "overwrite": True} | options
        done = index([tmp_path / "set"], tmp_path / "out/data.csv", **options)
        assert [row.path for row in read_manifest(tmp_path / "out/data.csv")] == [
            s.path for s in done.samples
        ]
        return done

    return build


def facts(done):
    return Counter(
        (s.split, s.label, s.species, s.subject.rpartition("-")[2]) for s in done.samples
    )


def celeba(prefix=""):
    names = [
        "train/7/live/1.jpg",
        "train/7/spoof/2.jpg",
        "train/8/live/3.jpg",
        "test/7/spoof/4.png",
    ]
    codes = [[0, 0, 0, 0], [9, 4, 1, 1], [1, 1, 2, 1], [10, 2, 2, 1]]
    records = [(f"Data/{name}", [0] * 40 + own) for name, own in zip(names, codes, strict=True)]
    broken = [("Data/train/9/live/gone.jpg", [0] * 44), ("Data/train/9/live/short.jpg", [0])]
    files = {f"Data/{name}": PHOTO for name in names} | {
        "Data/train/7/live/1_BB.txt": "-10 56 112 112 0.99",
        "Data/train/7/spoof/2_BB.txt": "",
        "Data/train_2/5/live/stray.jpg": PHOTO,
        "metas/intra_test/train_label.json": json.dumps(dict(records[:3] + broken)),
        "metas/intra_test/test_label.txt": "Data/test/7/spoof/4.png 1\r\n",
        "metas/protocol1/train_label.json": json.dumps(dict(records[:1])),
        "metas/protocol1/test_label.json": json.dumps(dict(records[3:])),
        "metas/protocol2/test_on_low_quality_device/train_label.json": json.dumps(
            dict(records[1:2])
        ),
    }
    return {prefix + name: content for name, content in files.items()}


@pytest.mark.parametrize("chunk", [1, 5000], ids=["in processes", "alone"])
def test_celeba_spoof(indexed, chunk, monkeypatch):
    monkeypatch.setattr(celeba_spoof, "_CHUNK", chunk)
    done = indexed(celeba("archive/CelebA_Spoof/"))
    assert list(facts(done)) == [
        ("train", "live", "", "7"),
        ("train", "attack", "phone", "7"),
        ("train", "attack", "photo", "8"),
        ("test", "attack", "", "7"),
    ]
    assert [s.box for s in done.samples[:2]] == [Box(0, 28, 204, 56), None]
    assert done.samples[1].extra == {
        "family": "replay",
        "lighting": "dark",
        "environment": "indoor",
    }
    assert done.skipped.counts == {"listed file is missing": 1, "malformed record": 1}
    assert sorted(done.flawed.counts.values()) == [1, 3]
    assert done.leaks == {"celeba-spoof-7": ["train", "test"]}


def test_celeba_spoof_protocols(indexed):
    assert [s.species for s in indexed(celeba(), protocol="1").samples] == ["", "3d_mask"]
    assert [s.species for s in indexed({}, protocol="2-low").samples] == ["phone"]
    with pytest.raises(UnspoofError, match="choose from 1, 2-low, intra"):
        indexed({}, protocol="2-high")


def test_casia_surf_challenge_has_one_for_live(indexed):
    stems = [
        "Training/real_part/A5/real.rssdk/{}/1.jpg",
        "Training/fake_part/A5/04_en_b.rssdk/{}/1.jpg",
    ]
    stems += ["Val/0000/0-{}.jpg", "Testing/0000/0-{}.jpg"]
    trios = [[stem.format(plane) for plane in ("color", "depth", "ir")] for stem in stems]
    real, fake, val, test = (" ".join(trio) for trio in trios)
    lists = {"train_list.txt": f"{real} 1\n{fake} 0\n{fake} 1\nnonsense\n"}
    lists |= {"val_private_list.txt": f"{val} 1\n", "test_public_list.txt": f"{test} \n"}
    done = indexed({name: PHOTO for trio in trios for name in trio} | lists)
    assert list(facts(done)) == [
        ("train", "live", "", "A5"),
        ("train", "attack", "04_en_b", "A5"),
        ("dev", "live", "", ""),
        ("test", "", "", ""),
    ]
    assert done.samples[2].depth.endswith("-depth.jpg") and done.samples[2].ir.endswith("-ir.jpg")
    assert done.skipped.counts.total() == 2


def test_casia_surf_current_has_zero_for_live(indexed):
    real, fake = "Data/Val/real_part/A1/real.rssdk", "Data/Val/fake_part/A1/01_e_s.rssdk"
    lines = f"CASIA_SURF/{real}/color/1.jpg 0\nCASIA_SURF/{fake}/color/1.jpg 1\n"
    files = {f"{clip}/{p}/1.jpg": PHOTO for clip in (real, fake) for p in ("color", "depth", "ir")}
    done = indexed(files | {"protocol/CASIA_SURF@p1_image_dev.txt": lines})
    assert list(facts(done)) == [("dev", "live", "", "A1"), ("dev", "attack", "01_e_s", "A1")]
    assert done.samples[0].ir.endswith("real.rssdk/ir/1.jpg")


def test_nuaa_with_and_without_lists(indexed):
    names = {"train": "0001/0001_00_00_01_5.jpg", "test": "0001/0001_00_00_03_5.jpg"}
    photos = {
        f"raw/{side}Raw/{name}": PHOTO for side in ("Client", "Imposter") for name in names.values()
    }
    expected = {
        (split, *kind, "0001"): 1 for split in names for kind in (("live", ""), ("attack", "print"))
    }
    assert facts(indexed(photos)) == expected
    lists = {
        f"raw/client_{split}_raw.txt": name.replace("/", "\\") for split, name in names.items()
    }
    lists |= {f"raw/imposter_{split}_raw.txt": f"/my data/{name}" for split, name in names.items()}
    done = indexed(lists | {"raw/ClientRaw/0002/unlisted.jpg": PHOTO})
    assert facts(done) == expected
    assert done.leaks == {"nuaa-0001": ["train", "test"]}


def test_lcc_fasd(indexed):
    names = [
        "training/real/a_id3_s0_1.png",
        "development/fake/b_id4_s1_2.png",
        "evaluation/spoof_1.png",
    ]
    done = indexed({f"LCC_FASD_{name}": PHOTO for name in [*names, "evaluation/other.png"]})
    assert list(facts(done)) == [
        ("train", "live", "", "3"),
        ("dev", "attack", "", "4"),
        ("test", "attack", "", ""),
    ]
    assert done.skipped.counts.total() == 1


def test_oulu_npu_frames_and_protocols(indexed, video):
    names = ["Train_files/1_1_01_1", "Train_files/1_1_01_3", "Test_files/6_3_36_5"]
    files = {f"{name}.avi": video for name in names} | {"Dev_files/1_1_21_1.avi": "broken"}
    files |= {
        "Protocols/Protocol_3/Test_6.txt": "-2,6_3_36_5\n",
        "Protocols/Protocol_3/Train_6.txt": "+1,1_1_01_1\n",
    }
    done = indexed(files)
    live, replay = ("train", "live", "", "01"), ("test", "attack", "replay", "36")
    assert facts(done) == {live: 2, ("train", "attack", "print", "01"): 2, replay: 2}
    assert len({s.clip for s in done.samples}) == 3
    assert done.skipped.counts == {"unreadable video": 1}
    assert facts(indexed({}, protocol="3-6", frame_rate=2)) == {live: 4, replay: 4}


def test_replay_attack(indexed, video):
    names = [
        "devel/real/client008_session01_webcam_authenticate_adverse_1.mov",
        "test/attack/hand/attack_highdef_client002_session01_highdef_video_controlled.mov",
        "enroll/train/client001_session01_webcam_enroll_adverse_1.mov",
    ]
    done = indexed(dict.fromkeys(names, video))
    assert facts(done) == {("dev", "live", "", "008"): 2, ("test", "attack", "highdef", "002"): 2}
    assert done.samples[-1].extra == {"lighting": "controlled", "support": "hand"}


def test_msu_mfsd(indexed, video):
    names = [
        "real/real_client001_android_SD_scene01.mp4",
        "attack/attack_client020_laptop_SD_ipad_video_scene01.mov",
    ]
    lists = {"train_sub_list.txt": "02\r\n20\r\n", "test_sub_list.txt": "01\r\n"}
    done = indexed({f"scene01/{name}": video for name in names} | lists)
    assert facts(done) == {
        ("test", "live", "", "001"): 2,
        ("train", "attack", "ipad_video", "020"): 2,
    }


def test_casia_fasd(indexed, video):
    names = ["train_release/1/HR_1", "train_release/1/6", "test_release/1/HR_4", "test_release/1/2"]
    done = indexed({f"{name}.avi": video for name in names})
    assert set(facts(done)) == {
        ("train", "live", "", "train1"),
        ("train", "attack", "cut_photo", "train1"),
        ("test", "attack", "replay", "test1"),
        ("test", "live", "", "test1"),
    }
    assert not done.leaks


def test_plain_folders_and_loose_photos(indexed):
    assert set(facts(indexed({"a.jpg": PHOTO, "x/Test/b.jpg": PHOTO}))) == {
        ("train", "", "", ""),
        ("test", "", "", ""),
    }
    done = indexed({"Live/a.JPG": PHOTO, "val/attack/Print/b.png": PHOTO, "Live/notes.txt": "x"})
    assert set(facts(done)) == {("", "live", "", ""), ("dev", "attack", "print", "")}
    assert done.skipped.counts == {"outside live/ and attack/": 2, "not a photo or video": 1}


def test_the_command_merges_carves_and_reports(indexed, tmp_path):
    indexed(celeba())
    for name in [f"{label}/{n}.jpg" for label in ("live", "attack") for n in range(5)]:
        (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mine" / name).write_bytes(PHOTO)
    arguments = "index", tmp_path / "set", tmp_path / "mine", "--out", tmp_path / "all.csv"
    process = run(*arguments)
    assert "Table I:" in process.stdout and "Table II:" in process.stdout
    assert "skipped 1: malformed record" in process.stderr and "leak across" in process.stderr
    mine = [row.split for row in read_manifest(tmp_path / "all.csv") if row.source == "mine"]
    assert Counter(mine) == {"train": 8, "dev": 2}
    assert "exists" in run(*arguments).stderr


def test_two_cameras_whose_folders_share_a_name_stay_two_sources(tmp_path):
    roots = [tmp_path / camera / "photos" for camera in ("door", "desk")]
    for root in roots:
        (root / "live").mkdir(parents=True)
        (root / "live/1.jpg").write_bytes(b"photo")
    done = index(roots, tmp_path / "data.csv")
    assert [sample.source for sample in done.samples] == ["door/photos", "desk/photos"]
