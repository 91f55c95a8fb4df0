"""Write the manifests that the shipped models are trained on, beside the corpus's own.

python scripts/prepare_corpus.py CORPUS
"""

import sys
from dataclasses import replace
from pathlib import Path

from unspoof.data.manifest import Sample, read_manifest, write_manifest

# How often a source's rows are drawn, against a webcam's. Tight crops have no context, and
# the product answers them with "move back"; tight portraits add people, not cameras.
WEIGHTS = {"crops": 0.25, "fairface": 0.6, "pixabay": 0.6, "london": 1.3, "us_house": 1.6}
WEIGHTS |= {"hagrid": 4, "room": 0.8, "artwork": 2}
DEV_STRIDE = 3  # Neighbouring frames of a burst are near copies.
CROSS_SET = "celeba_spoof"  # Only ever measured on.
# The sources whose stated terms allow commercial use.
COMMERCIAL = {"london", "us_house", "fairface", "pixabay", "hagrid", "grocery", "clothing"}
COMMERCIAL |= {"room01", "room16", "room24", "room36", "room51", "webcam18"}


def with_sources(samples: list[Sample], corpus: Path) -> list[Sample]:
    return [replace(s, source=Path(s.path).relative_to(corpus).parts[0]) for s in samples]


def finder_rows(faces: list[Sample], samples: list[Sample]) -> list[Sample]:
    """Favour the sources with many people, and the photos with animals."""
    weights = {"fairface": 2, "pixabay": 2, "us_house": 2, "imagenet": 4, "coco": 2, "hagrid": 3}
    weights |= {"crops": 0.4, "room": 0.7}
    # A box with no landmarks is often a hand, unless it is the face that the photo is about.
    subjects = {(row.path, row.box) for row in samples}
    doubtful = {
        row.path
        for row in faces
        if row.box and not row.extra["nose_x"] and (row.path, row.box) not in subjects
    }
    for row in faces:
        row.extra["weight"] = str(weights.get(row.source.rstrip("0123456789"), 1))
    return [row for row in faces if row.split != "train" or row.path not in doubtful]


def classifier_rows(corpus: Path, faces: list[Sample]) -> list[Sample]:
    frames = {frame.path: frame for frame in read_manifest(corpus / "several_faces.csv")}
    rows = []
    for number, row in enumerate(read_manifest(corpus / "samples.csv")):
        if row.split == "train":
            # In the train frames with several faces, the largest is the one presented.
            if not row.label and row.path in frames:
                row.label = frames[row.path].label
                row.species = "mixed" if row.label == "attack" else ""
            row.extra["weight"] = str(WEIGHTS.get(row.source.rstrip("0123456789"), 1))
            rows.append(row)
        elif row.split == "dev" and row.extra["framing"] == "full" and row.source != CROSS_SET:
            rows += [row] * (not row.clip or number % DEV_STRIDE == 0)
    # Bystanders in live frames are live too, and are small and off centre as attacks often are.
    # In attack frames the other faces may be either, so they stay unlabelled, for a teacher.
    largest = {row.path: row for row in rows if row.split == "train" and row.path in frames}
    for face in faces:
        row = largest.get(face.path)
        if row and face.box and face.box != row.box and face.box.h >= 44:
            label = "live" if row.label == "live" else ""
            rows.append(replace(row, box=face.box, label=label, species=""))
    return rows


def main(corpus: Path) -> None:
    faces = with_sources(read_manifest(corpus / "faces.csv"), corpus)
    tables = {"classifier": classifier_rows(corpus, faces)}
    tables["finder"] = finder_rows(faces, read_manifest(corpus / "samples.csv"))
    for name, rows in tables.items():
        write_manifest(rows, corpus / f"{name}.csv")
        # The dev rows only set the threshold, which needs attacks that these sources lack.
        clean = [s for s in rows if s.source in COMMERCIAL or s.split == "dev"]
        write_manifest(clean, corpus / f"{name}_commercial.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
