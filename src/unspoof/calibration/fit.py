"""The new model: its heads, then its gates, then its error curve."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from unspoof.calibration.folds import HeldOut, cross_validate
from unspoof.calibration.gates import Draw, MovedGate, open_gates
from unspoof.calibration.heads import fit_heads
from unspoof.calibration.outcome import MAX_DRAWN_RISE
from unspoof.calibration.photos import Photo
from unspoof.calibration.statistics import Statistics
from unspoof.calibration.thresholds import with_attacks
from unspoof.inference.spec import ModelSpec


def fit(
    photos: Sequence[Photo], base: ModelSpec, statistics: Statistics, draw: Draw, notes: list[str]
) -> tuple[ModelSpec, HeldOut, list[MovedGate]]:
    """The model, how it does on photos held out of its fit, and the gates that moved."""
    fitted = [photo for photo in photos if photo.subject]
    real = [photo.live for photo in fitted if not photo.origin]
    held, spec = cross_validate(photos, base, statistics), base
    if all(real) and not _heads_help(held, base):
        held = replace(held, after=held.before, cut=False)
    else:
        spec = fit_heads(fitted, base, statistics)
    if held.cut:
        notes.append(
            "Most photos, or most errors, come from one scene, so parts of it were tested against "
            "each other. That flatters the result: add other people, places and light."
        )
    gates, moved = open_gates(held.after, spec, draw, notes)
    held = held.under(gates)
    counts = {"live": sum(real), "attack": real.count(False), "drawn": len(fitted) - len(real)}
    attacks = [photo.faces for photo in held.after if not photo.live and not photo.origin]
    spec = structs.replace(
        spec,
        gates=gates,
        curve=base.curve and with_attacks(base.curve, attacks, base.calibration),
        training=base.training | {"adapted": [*base.training.get("adapted", []), counts]},
    )
    return spec, held, moved


def _heads_help(held: HeldOut, spec: ModelSpec) -> bool:
    """With no real attack to check them on, heads change only where they must."""
    live, drawn = (
        [
            new.passes_by_score(spec) - old.passes_by_score(spec)
            for old, new in zip(held.before, held.after, strict=True)
            if old.live == wanted
        ]
        for wanted in (True, False)
    )
    return sum(live) > 0 and sum(drawn) <= MAX_DRAWN_RISE * len(drawn)
