"""Drawing the boxes, the verdicts and the evidence."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from unspoof.inference.results import HeatMap, Judgement, Result
from unspoof.media.images import Frame

_COLOURS = {"live": "#15803d", "attack": "#dc2626", "undecided": "#a16207"}
_FOR_ATTACK, _FOR_LIVE = (255, 64, 0), (0, 128, 255)
_MIN_SIDE = 360
_MAX_SIDE = 2048


def draw(frame: Frame, result: Result) -> Image.Image:
    """A copy of the frame. Orange patches speak for an attack, and blue ones for a live face."""
    zoom = min(max(_MIN_SIDE / min(frame.image.size), 1), 4)
    zoom = min(zoom, _MAX_SIDE / max(frame.image.size))
    width, height = (max(round(side * zoom), 1) for side in frame.image.size)
    picture = frame.image.resize((width, height))
    picture.info.clear()
    scale = frame.scale * zoom
    for face in reversed(result.faces):
        if face.heat_map:
            _shade(picture, face.heat_map, scale)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(max(min(picture.size) // 28, 12))

    def label(text: str, x: float, y: float, colour: str) -> None:
        _, _, width, height = pen.textbbox((0, 0), text, font)
        x, y = max(min(x, picture.width - width - 8), 0), max(y - height - 6, 0)
        pen.rectangle((x, y, x + width + 8, y + height + 6), colour)
        pen.text((x + 4, y + 2), text, "white", font)

    for face in result.faces:
        box, colour = face.box.scaled(scale), _COLOURS[face.verdict]
        pen.rectangle(box.corners, outline=colour, width=3)
        label(_caption(face), box.x, box.y, colour)
    if not result.faces:
        label(_caption(result), 0, 0, _COLOURS["undecided"])
    return picture


def _caption(judged: Judgement) -> str:
    """Such as "Attack (screen): 2% live"."""
    why = judged.attack_type or (judged.reason or "").replace("_", " ")
    score = "" if judged.score is None or judged.reason else f": {judged.score:.0%} live"
    return judged.verdict.capitalize() + (f" ({why})" if why else "") + score


def _shade(picture: Image.Image, heat_map: HeatMap, scale: float) -> None:
    region = heat_map.region.scaled(scale).rounded()
    evidence = heat_map.evidence / max(float(np.abs(heat_map.evidence).max()), 1e-9)
    for colour, strength in ((_FOR_ATTACK, -evidence), (_FOR_LIVE, evidence)):
        mask = Image.fromarray((strength.clip(0, 1) * 170).astype(np.uint8))
        mask = mask.resize((max(int(region.w), 1), max(int(region.h), 1)))
        picture.paste(colour, (int(region.x), int(region.y)), mask)
