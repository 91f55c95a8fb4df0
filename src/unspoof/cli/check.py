"""`unspoof check`"""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import click

import unspoof
from unspoof.cli import options
from unspoof.cli.options import PATH
from unspoof.cli.output import note, printable
from unspoof.inference.boxes import parse_box
from unspoof.inference.checker import try_check
from unspoof.inference.predictor import Faces, Predictor, open_model
from unspoof.inference.runtime import Device
from unspoof.media.formats import has_video_suffix, may_show_a_face, walk
from unspoof.progress import logged

_COLOURS = {"live": "green", "attack": "red", "undecided": "yellow", "error": "magenta"}


@click.command()
@click.argument("inputs", nargs=-1)
@options.model
@options.as_json
@click.option("--example", is_flag=True, help="Check the bundled photo.")
@click.option(
    "--explain", type=PATH, metavar="DIR", help="Save pictures with boxes and a heat map here."
)
@options.faces
@options.box
@options.threshold
@options.target_apcer
@options.target_bpcer
@options.gates
@options.device
def check(
    inputs: tuple[str, ...],
    as_json: bool,
    example: bool,
    explain: Path | None,
    faces: Faces,
    box: str | None,
    device: Device,
    **settings: Any,
) -> None:
    """Say whether each photo or video is live, an attack, or undecided and why.

    INPUTS are photos, videos and folders; - reads one file from standard input.

    Exit status: 0 all live, 1 something is not live, 2 an error or no input.
    """
    if inputs.count("-") > 1:
        raise unspoof.UnspoofError("standard input holds one file: give - once")
    face = parse_box(box)
    names = [str(unspoof.EXAMPLE)] * example + list(inputs)
    items = [item for name in names for item in _expand(name)]
    if not items:
        raise unspoof.UnspoofError("nothing to check: give a photo, a video or a folder")
    one_photo = len(items) == 1 and not has_video_suffix(str(items[0]))
    predictor = Predictor(*open_model(**settings), None if one_photo else 1, device).varied(faces)

    def judge(own: Predictor, item: str | unspoof.Result) -> unspoof.Result:
        if not isinstance(item, str):
            return replace(item, model=own.name)
        result = try_check(
            own, sys.stdin.buffer if item == "-" else item, face, explain=bool(explain)
        )
        return replace(result, source=item) if item == "-" else result

    results = iter([judge(predictor, items[0])]) if len(items) == 1 else predictor.map(judge, items)
    verdicts: Counter[str] = Counter()
    for result in results if sys.stdout.isatty() else logged(results, len(items), "checking", 5):
        verdicts[result.verdict] += 1
        click.echo(json.dumps(result.to_dict()) if as_json else _describe(result))
        if explain:
            _save_picture(result, explain)
    if len(items) > 1 and not as_json:
        note(", ".join(f"{number} {verdict}" for verdict, number in verdicts.most_common()))
    sys.exit(2 if verdicts["error"] else int(verdicts["live"] < len(items)))


def _expand(name: str) -> Iterator[str | unspoof.Result]:
    """The files that an argument names, or the error that it comes to."""
    if name == "-" or not os.path.isdir(name):
        yield name
        return
    found, skipped = 0, []
    try:
        for path in walk(Path(name)):
            if may_show_a_face(path):
                found += 1
                yield str(path)
            else:
                skipped.append(path.name)
    except OSError as error:
        yield unspoof.Result("error", None, f"cannot list the folder: {error}", source=name)
        return
    if skipped:
        files = f"{len(skipped)} non-media file{'s' * (len(skipped) > 1)}"
        note(f"{name}: skipped {files}: {', '.join(skipped[:3])}{', ...' * (len(skipped) > 3)}")
    if not found:
        yield unspoof.Result("error", None, "the folder has no photos or videos", source=name)


def _describe(result: unspoof.Result) -> str:
    details = [] if result.score is None else [f"score {result.score:.3f}"]
    details += [f"looks like: {result.attack_type}"] if result.attack_type else []
    if result.frames:
        details.append(f"{sum(map(bool, result.frames))} of {len(result.frames)} frames live")
    if len(result.faces) > 1:
        details.append(f"faces: {', '.join(face.verdict for face in result.faces)}")
    if index := result.deciding_face:
        box = ",".join(f"{value:g}" for value in result.faces[index].box)
        details.append(f"decided by the smaller face at {box}; --faces largest leaves it out")
    if result.reason:
        details.append(f"{result.reason}: {result.hint}" if result.hint else result.reason)
    verdict = click.style(f"{result.verdict:<9}", fg=_COLOURS[result.verdict], bold=True)
    return f"{verdict}  {printable('  '.join([result.source or '', *details]))}"


def _save_picture(result: unspoof.Result, folder: Path) -> None:
    """Under a name that is still free: inputs may share a name, or live in this folder."""
    if result.picture:
        folder.mkdir(parents=True, exist_ok=True)
        stem = Path(result.source or "-").stem[:60].removeprefix("-") or "input"
        names = (f"{stem}.explained{f'-{n}' * (n > 1)}.jpg" for n in count(1))
        free = next(folder / name for name in names if not (folder / name).exists())
        result.picture.save(free, quality=90)
