"""Folds that each leave out one value of a column."""

from collections.abc import Sequence
from dataclasses import replace

from unspoof.data.manifest import LABELS, Sample
from unspoof.data.splits import carve_dev
from unspoof.errors import UnspoofError
from unspoof.training.datasets.splits import supervised_rows, train_rows, with_dev

_MAX_FOLDS = 100
_COLUMNS = ("species", "subject", "source", "clip")


def leave_one_out(
    samples: Sequence[Sample], column: str, only: Sequence[str] = ()
) -> dict[str, list[Sample]]:
    """For each value, a manifest that has its rows in test, and nowhere else."""
    if column in ("label", "split", "path"):
        raise UnspoofError(f"folds cannot be by {column}: try source or species")

    def value_of(sample: Sample) -> str:
        if column == "species" and sample.label == "live":
            return ""
        return str(getattr(sample, column) if column in _COLUMNS else sample.extra.get(column, ""))

    values = sorted({value_of(sample) for sample in samples if sample.label} - {""})
    if len(values) < 2:
        raise UnspoofError(f"folds need two values of '{column}' or more, and there are {values}")
    spelling = {value.lower(): value for value in values} | {value: value for value in values}
    if unknown := [
        value for value in only if value not in spelling and value.lower() not in spelling
    ]:
        raise UnspoofError(f"no labelled row has the {column} {unknown[0]!r}")
    values = [spelling.get(value) or spelling[value.lower()] for value in only] or values
    if len(values) > _MAX_FOLDS:
        raise UnspoofError(
            f"'{column}' has {len(values)} values, and the limit is {_MAX_FOLDS} folds: "
            "name some with --only"
        )
    folds, trainable = {}, {id(sample) for sample in train_rows(samples)}
    marked = [replace(s, split="train") if id(s) in trainable else s for s in samples]
    for value in values:
        test = [replace(s, split="test") for s in samples if value_of(s) == value and s.label]
        rest = [replace(s) for s in marked if s.split and value_of(s) != value]
        # An attack species has no live rows of its own, and a value may have no attacks.
        for label in set(LABELS) - {sample.label for sample in test}:
            test += _held_out([s for s in rest if s.label == label and not value_of(s)])
        try:
            rows = with_dev([*(sample for sample in rest if sample.split != "test"), *test])
            supervised_rows(rows, ())
        except UnspoofError as error:
            raise UnspoofError(f"without {column} {value!r}: {error}") from None
        folds[value] = rows
    return folds


def _held_out(samples: Sequence[Sample]) -> list[Sample]:
    """Their test rows. Where they have none, a fifth of the train subjects become them."""
    if not any(sample.split == "test" for sample in samples):
        train = [sample for sample in samples if sample.split == "train"]
        carve_dev(train)
        for sample in train:
            sample.split = "test" if sample.split == "dev" else "train"
    return [sample for sample in samples if sample.split == "test"]
