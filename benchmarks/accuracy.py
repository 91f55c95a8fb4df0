"""The model card's figures, through `Checker` and counted by verdict.

python benchmarks/accuracy.py CORPUS --model default --split test
"""

import argparse
import csv
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from changes import BOXES, FRAMINGS, NEVER_LIVE, STEADY, STILL_ATTACK, STILL_LIVE, Change, poster
from common import corpus_rows, row, share
from finding import finder

from unspoof import Checker, Result
from unspoof.data.manifest import Sample
from unspoof.data.splits import evenly_spaced
from unspoof.evaluation.intervals import wilson
from unspoof.evaluation.rates import error_rates
from unspoof.evaluation.scores import Column, ScoreTable
from unspoof.media.images import load_photo
from unspoof.parallel import ordered_map, usable_cores

LABELS = "live", "attack"
# Too small to halve, so a run on test takes their dev photos too.
_DEV_AND_TEST = "celeba_spoof", "artwork", "phone_selfies", "medical_masks"


def checked(checker: Checker, rows: Sequence[Sample]) -> list[Result]:
    return list(checker.check_many(sample.path for sample in rows))


def changed(checker: Checker, rows: Sequence[Sample], change: Change) -> list[Result]:
    def check(sample: Sample) -> Result:
        assert sample.box
        return checker.check(change(load_photo(sample.path, None).image, sample.box))

    return list(ordered_map(check, rows, usable_cores()))


def reasons(results: Sequence[Result]) -> dict[str, int]:
    return dict(Counter(r.reason or r.attack_type or r.verdict for r in results if not r))


def errors(rows: Sequence[Sample], accepted: Sequence[object]) -> list[str]:
    """APCER, BPCER and ACER."""
    pairs = list(zip(rows, map(bool, accepted), strict=True))
    attacks = [live for sample, live in pairs if sample.label == "attack"]
    lives = [not live for sample, live in pairs if sample.label == "live"]
    acer = f"{(np.mean(attacks) + np.mean(lives)) / 2:.2%}" if attacks and lives else "-"
    return [share(flags) if flags else "-" for flags in (attacks, lives)] + [acer]


def intervals(rows: Sequence[Sample], accepted: Sequence[object]) -> list[str]:
    """For APCER and BPCER, resampling whole clips."""
    columns = {name: column([getattr(s, name) for s in rows]) for name in ("label", "clip")}
    table = ScoreTable(np.array([bool(answer) for answer in accepted], float), columns)
    found = error_rates(table, 0.5)["intervals"]
    return [
        "{:.1%} to {:.1%}".format(*found[name]) if name in found else "-"
        for name in ("apcer", "bpcer")
    ]


def column(cells: Sequence[str]) -> Column:
    names, codes = np.unique(cells, return_inverse=True)
    return Column(codes, names.tolist())


def group_names(sample: Sample) -> list[str]:
    source = sample.source
    if source.startswith("webcam"):
        return [source, "webcams"]
    if source.startswith(("room", "hagrid")):
        return [source, "rooms and HaGRID"]
    if source in ("phone_selfies", "medical_masks"):
        return ["phone selfies and medical masks"]
    if source in ("london", "us_house", "us_senate"):
        return ["portraits"]
    return [f"{source} {sample.species}" if source == "celeba_spoof" else source]


def by_source(corpus: Path, checker: Checker, split: str, stride: int, source: str) -> None:
    with (corpus / "peer_scores.csv").open() as file:
        peers = {str(corpus / line["path"]): line for line in csv.DictReader(file)}
    rows = corpus_rows(corpus, split, source)
    if split == "test":
        rows += [s for s in corpus_rows(corpus, "dev", source) if s.source in _DEV_AND_TEST]
    rows = [
        sample
        for number, sample in enumerate(rows)
        if sample.source != "fairface"
        and (number % stride == 0 or not sample.source.startswith(("webcam", "nuaa")))
    ]
    groups = defaultdict(list)
    for sample, result in zip(rows, checked(checker, rows), strict=True):
        for name in group_names(sample):
            groups[name].append((sample, result))
    row(
        "Photos",
        "APCER",
        "BPCER",
        "ACER",
        "95% APCER",
        "BPCER",
        "MiniFASNet APCER",
        "BPCER",
        "ACER",
    )
    for name, pairs in sorted(groups.items()):
        known = [sample for sample, _ in pairs if sample.path in peers]
        theirs = [float(peers[sample.path]["minifasnet"]) >= 0.5 for sample in known]
        ours = [sample for sample, _ in pairs], [result for _, result in pairs]
        rejected = reasons([result for sample, result in pairs if sample.label == "live"])
        types = reasons([result for sample, result in pairs if sample.label == "attack"])
        row(name, *errors(*ours), *intervals(*ours), *errors(known, theirs), rejected, types)
    several = corpus_rows(corpus, split, source, "several_faces")[::stride]
    row("several faces", *errors(several, checked(checker, several)))


def under_changes(corpus: Path, checker: Checker, split: str, count: int) -> None:
    full = [s for s in corpus_rows(corpus, split, "webcam") if s.extra["framing"] == "full"]
    lives, attacks = (evenly_spaced([s for s in full if s.label == x], count) for x in LABELS)
    people = evenly_spaced(corpus_rows(corpus, split, "hagrid"), count // 2) + lives[::2]
    for name, change in STILL_LIVE.items():
        results = changed(checker, lives, change)
        row(f"live, {name}", share([not result for result in results]), reasons(results))
    beside = [result.faces[:1] or [False] for result in changed(checker, lives, poster)]
    row("live, beside a poster: the largest face", share([not face for (face,) in beside]))
    for kind, rows, changes in ("live", people, NEVER_LIVE), ("attacks", attacks, STILL_ATTACK):
        for name, change in changes.items():
            row(
                f"{kind}, {name}, called live",
                share(list(map(bool, changed(checker, rows, change)))),
            )
    for name, change in FRAMINGS.items():
        row(f"webcams, {name}", *errors(lives + attacks, changed(checker, lives + attacks, change)))
    rows = lives[::2] + attacks[::2]
    before = [result.verdict for result in checked(checker, rows)]
    afters = {name: changed(checker, rows, change) for name, change in STEADY.items()}
    for name, move in BOXES.items():
        afters[name] = [checker.check(s.path, move(s.box)) for s in rows]
    row("Change", "Flips between live and attack", "Changes at all")
    for name, after in afters.items():
        pairs = [{old, new.verdict} for old, new in zip(before, after, strict=True)]
        flips = [pair == {"live", "attack"} for pair in pairs]
        row(name, share(flips), share([len(pair) > 1 for pair in pairs]))


def fairness(corpus: Path, model: str, split: str) -> None:
    rows = [s for part in sorted({"dev", split}) for s in corpus_rows(corpus, part, "fairface")]
    ungated = Checker(model, gates=False, threads=1)
    results = list(ordered_map(lambda s: ungated.check(s.path, s.box), rows, usable_cores()))
    gated = checked(Checker(model), rows)
    row(
        "FairFace group",
        "Rejected, gates off",
        "95% interval",
        "Others",
        "Undecided, gates off",
        "on",
    )
    for column in ("race", "gender", "age"):
        for value in sorted({sample.extra[column] for sample in rows}):
            own = [n for n, sample in enumerate(rows) if sample.extra[column] == value]
            rejected = [not results[n] for n in own]
            others = [not r for s, r in zip(rows, results, strict=True) if s.extra[column] != value]
            interval = "{:.1%} to {:.1%}".format(*wilson(sum(rejected), len(own)))
            undecided = (
                np.mean([r[n].verdict == "undecided" for n in own]) for r in (results, gated)
            )
            row(
                value,
                share(rejected),
                interval,
                f"{np.mean(others):.1%}",
                *(f"{u:.1%}" for u in undecided),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("--model", default="default")
    parser.add_argument("--split", default="test", choices=["dev", "test"])
    parser.add_argument("--stride", type=int, default=1, help="Take every nth frame of a burst.")
    parser.add_argument("--source", default="", help="Limit the table by source to this one.")
    parser.add_argument("--changed", type=int, default=250, help="Photos for each change.")
    parser.add_argument("--only", nargs="+", default=["sources", "finder", "changes", "fairness"])
    args = parser.parse_args()
    checker = Checker(args.model, threads=1)
    parts = {
        "sources": lambda: by_source(args.corpus, checker, args.split, args.stride, args.source),
        "finder": lambda: finder(args.corpus, args.model, args.split, args.stride),
        "changes": lambda: under_changes(args.corpus, checker, args.split, args.changed),
        "fairness": lambda: fairness(args.corpus, args.model, args.split),
    }
    for name in args.only:
        parts[name]()


if __name__ == "__main__":
    main()
