"""What to do with each frame, and what to tell the person."""

from typing import NamedTuple, Protocol

from PIL import Image

from unspoof.geometry import Box
from unspoof.inference.predictor import Predictor
from unspoof.inference.results import Result
from unspoof.inference.temporal.session import Session
from unspoof.inference.temporal.stream import Stream

_PROMPTS = {
    "look_ahead": "Look at the camera.",
    "turn_left": "Turn your head to your left.",
    "turn_right": "Turn your head to your right.",
    "look_up": "Look up.",
    "look_down": "Look down.",
}


class Status(NamedTuple):
    caption: str
    result: Result | None = None  # Its faces are drawn.
    done: bool = False


class Mode(Protocol):
    def update(self, image: Image.Image, time: float) -> Status: ...


class Watching:
    def __init__(self, predictor: Predictor, box: Box | None) -> None:
        self._stream, self._box = Stream(predictor), box

    def update(self, image: Image.Image, time: float) -> Status:
        result = self._stream.update(image, time, box=self._box)
        return Status(describe(result), result)


class Prompting:
    def __init__(self, predictor: Predictor, prompts: int) -> None:
        self.session = Session(predictor, prompts)

    def update(self, image: Image.Image, time: float) -> Status:
        step = self.session.update(image, time)
        if (result := self.session.result) is not None:
            return Status(describe(result), done=True)
        return Status(" ".join(filter(None, (_PROMPTS.get(step.prompt or ""), step.hint))))


def describe(result: Result) -> str:
    if result.deciding_face:
        return "attack: a smaller face decided (--faces largest leaves it out)"
    detail = result.hint or (result.attack_type and f"looks like: {result.attack_type}")
    return ": ".join(filter(None, (result.verdict, detail)))
