"""Scoring one manifest row, and writing the rows as a score file."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from unspoof.data.manifest import Sample, manifest_columns, manifest_rows, sample_planes
from unspoof.data.tables import write_table
from unspoof.geometry import Box
from unspoof.inference.checker import try_check
from unspoof.inference.predictor import Faces, Predictor, open_model
from unspoof.inference.results import Result
from unspoof.inference.runtime import Device
from unspoof.media.images import load_photo
from unspoof.scoring.degrade import SEVERITIES, degrade

ANSWER_COLUMNS = ("score", "verdict", "reason")
CONDITION_COLUMNS = ("degradation", "severity")
Answer = list[str]  # One cell for each answer column, then for each condition column if any.


@dataclass(frozen=True)
class Job:
    """Everything but the rows that a process needs to score as any other would."""

    model: str | os.PathLike[str] = "default"
    boxes: bool = False
    gates: bool = True
    robustness: bool = False
    target_apcer: float | None = None
    target_bpcer: float | None = None
    device: Device = "cpu"
    faces: Faces = "all"
    threshold: float | None = None

    def predictor(self, device: Device) -> Predictor:
        targets = self.target_apcer, self.target_bpcer
        folder, spec = open_model(self.model, *targets, self.gates, self.threshold)
        return Predictor(folder, spec, 1, device).varied(self.faces)

    def answers(self, predictor: Predictor, sample: Sample) -> list[Answer]:
        """The row's answer and, for a robustness run, one for each degradation of it."""
        planes = sample_planes(sample, predictor.spec.crop.planes)
        box = sample.box if self.boxes else None
        result = try_check(predictor, sample.path, box, **planes)
        if not self.robustness:
            return [answer_cells(result)]
        answers = [[*answer_cells(result), "", ""]]
        if result.verdict == "error" or result.frames:
            return answers
        frame = load_photo(sample.path)  # At one size for every model, so that they compare.
        face = result.faces[0].box.scaled(frame.scale) if result.faces else None
        for name, severities in SEVERITIES.items():
            for severity in () if planes and name == "framing" else severities:
                whole = Box(0, 0, *frame.image.size)
                image, moved = degrade(frame.image, face or whole, name, severity)
                degraded = try_check(predictor, image, moved if box else None, **planes)
                answers.append([*answer_cells(degraded), name, f"{severity:g}"])
        return answers


def answer_cells(result: Result) -> Answer:
    return ["" if result.score is None else repr(result.score), result.verdict, result.reason or ""]


def write_scores(
    file: Path,
    samples: Sequence[Sample],
    answers: Iterable[list[Answer]],
    model: str,
    robustness: bool = False,
) -> None:
    added = ("model", *ANSWER_COLUMNS, *CONDITION_COLUMNS * robustness)
    given = manifest_columns(samples)
    # A manifest's own `model`, such as a phone's, is kept. An earlier score file's is not.
    kept = () if "verdict" in given else ("model",)
    columns = [name for name in given if name not in added or name in kept]
    header = ["manifest_model" if name == "model" else name for name in columns]

    def rows() -> Iterator[list[str]]:
        for cells, own in zip(manifest_rows(samples, columns, file), answers, strict=True):
            yield from ([*cells, model, *answer] for answer in own)

    write_table(file, [*header, *added], rows())


def is_own_score_file(file: Path) -> bool:
    """Whether its header is as `write_scores` leaves it. A user's added columns are their data."""
    with file.open("rb") as stream:
        header = stream.readline(100_000).rstrip()
    endings = (ANSWER_COLUMNS, ANSWER_COLUMNS + CONDITION_COLUMNS)
    return header.startswith(b"path,label,") and header.endswith(
        tuple(",".join(columns).encode() for columns in endings)
    )
