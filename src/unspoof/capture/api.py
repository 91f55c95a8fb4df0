"""The call behind `unspoof camera`."""

import logging
import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from unspoof.capture.collect import Collecting, Label
from unspoof.capture.modes import Mode, Prompting, Watching
from unspoof.errors import UnspoofError, require
from unspoof.inference.boxes import BoxLike, parse_box
from unspoof.inference.predictor import Faces, Predictor, open_model
from unspoof.inference.results import Result
from unspoof.inference.temporal.session import DEFAULT_PROMPTS

if TYPE_CHECKING:
    from unspoof.capture.source import Source

_LINGER_MILLISECONDS = 2000  # For the person to read the last line.

log = logging.getLogger(__name__)


def camera(
    source: "Source" = 0,
    model: str | os.PathLike[str] = "default",
    *,
    session: bool = False,
    prompts: int | None = None,
    collect: str | os.PathLike[str] | None = None,
    only: Label | None = None,
    window: bool = True,
    faces: Faces = "all",
    box: BoxLike | None = None,
    threshold: float | None = None,
    target_apcer: float | None = None,
    target_bpcer: float | None = None,
    say: Callable[[str], object] = print,
) -> Result | None:
    """Show a camera's verdicts until it is stopped. `source` is its number, or a video file.

    `session` runs one liveness session instead, and returns its result. `collect` guides a person
    through photos for `adapt`, of `only` one label if given. `say` gets each new line of text.
    """
    require("camera", "The camera")
    misuses = {
        "give session or collect, not both": session and collect is not None,
        "prompts is for a session": prompts is not None and not session,
        "only is 'live' or 'attack', and is for collect": only is not None
        and (collect is None or only not in get_args(Label)),
        "box is not for a session or for collect": box is not None
        and (session or collect is not None),
    }
    if misuse := next((text for text, applies in misuses.items() if applies), None):
        raise UnspoofError(misuse)
    # Collecting tells people from their pictures by embeddings, and a glance's are too rough.
    opened = open_model(
        model, target_apcer, target_bpcer, threshold=threshold, glance=collect is None
    )
    predictor = Predictor(*opened).varied(faces)
    predictor.load_planes()
    if session:
        prompting = Prompting(predictor, DEFAULT_PROMPTS if prompts is None else prompts)
        _run(prompting, source, window, say)
        if (result := prompting.session.result) is None:
            say("undecided: the session was stopped before its end")
            return Result("undecided", None, "too_slow", model=predictor.name)
        return result
    if collect is None:
        _run(Watching(predictor, parse_box(box)), source, window, say)
        return None
    collecting = Collecting(predictor, Path(collect), only)
    _run(collecting, source, window, say)
    if not (counts := collecting.counts):
        raise UnspoofError("no photo was saved, as no new face came into view")
    say(f"Saved {counts['live']} live and {counts['attack']} attack photos in {collect}.")
    say(f"Delete any that are in the wrong folder, then run: unspoof adapt {collect} --out NAME")
    return None


def _run(mode: Mode, source: "Source", windowed: bool, say: Callable[[str], object]) -> None:
    """Until the mode is done, the video ends, or the person closes the window."""
    from unspoof.capture.source import frames
    from unspoof.capture.window import Window, compose, has_desktop

    if windowed and not (windowed := has_desktop()):
        log.warning("A window needs a desktop, and none can be opened here: printing instead.")
    with ExitStack() as stack:
        window, caption = None, None
        for image, time in stack.enter_context(closing(frames(source, paced=windowed))):
            status = mode.update(image, time)
            if status.caption != caption:
                say(f"{time:5.1f}s  {(caption := status.caption)}")
            if windowed:
                window = window or stack.enter_context(closing(Window()))
                picture = compose(image, status.caption, status.result)
                if not window.show(picture, _LINGER_MILLISECONDS if status.done else 1):
                    return
            if status.done:
                return
