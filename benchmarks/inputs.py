"""Each form of input and each choice of face, timed beside the plain call in the same run.

python benchmarks/inputs.py --model default
"""

import argparse
import base64
import io
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from common import UNSPOOF, jpeg, row
from helpers import handheld, portrait, replay, side_by_side, write_video
from speed import in_turns

from unspoof import Checker


def compare(title: str, jobs: Mapping[str, Callable[[], object]], rounds: int) -> None:
    """The first job is the one that the others are set beside."""
    in_turns(jobs, 1)
    times = in_turns(jobs, rounds)
    for name, spent in times.items():
        row(title, name, f"{1000 * spent:.1f}", f"{spent / next(iter(times.values())):.2f}")


def forms(checker: Checker, file: Path) -> dict[str, Callable[[], object]]:
    content = file.read_bytes()
    url = "data:application/octet-stream;base64," + base64.b64encode(content).decode()
    sources = {"bytes": content, "path": file, "file object": io.BytesIO(content), "data URL": url}
    return {name: partial(checker.check, source) for name, source in sources.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--rounds", type=int, default=50)
    args = parser.parse_args()
    checker, few = Checker(args.model), max(args.rounds // 5, 1)
    with tempfile.TemporaryDirectory() as scratch:
        photo, large, two = (Path(scratch, f"{name}.jpg") for name in ("photo", "large", "two"))
        photo.write_bytes(jpeg(portrait()))
        large.write_bytes(jpeg(handheld(portrait().resize((4000, 3000)), 1)[0]))
        two.write_bytes(jpeg(both := side_by_side(portrait(), replay())))
        video = write_video(Path(scratch, "video.mp4"), handheld(both, 24))
        box = checker.check(two).faces[0].box
        row("Input", "Way", "Milliseconds", "Ratio")
        compare("640x480 photo", forms(checker, photo), args.rounds)
        compare("12 MP photo", forms(checker, large), few)
        compare("2 s video", forms(checker, video), few)
        choices = {
            "all faces": checker.check,
            "largest": Checker(args.model, faces="largest").check,
            "box": partial(checker.check, box=box),
            "DeepFace's box": partial(checker.check, box=box._asdict()),
            "threshold": Checker(args.model, threshold=0.99).check,
        }
        for title, file, rounds in ("Two faces", two, args.rounds), ("Their video", video, few):
            compare(title, {name: partial(check, file) for name, check in choices.items()}, rounds)

        def command(*arguments: object, pipe: bytes = b"") -> Callable[[], object]:
            def run() -> None:
                words = [*UNSPOOF, "check", "--model", args.model, *map(str, arguments)]
                assert subprocess.run(words, input=pipe, capture_output=True).returncode in (0, 1)

            return run

        commands = {
            "path": command(two),
            "- from a pipe": command("-", pipe=two.read_bytes()),
            "--faces largest": command("--faces", "largest", two),
            "--box": command("--box", ",".join(map(str, box)), two),
            "--threshold": command("--threshold", 0.99, two),
        }
        compare("Command, from its start", commands, few)


if __name__ == "__main__":
    main()
