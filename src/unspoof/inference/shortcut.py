"""`unspoof.check`: one check, with no `Checker` to keep."""

from functools import cache

from unspoof.inference.boxes import BoxLike
from unspoof.inference.checker import Checker
from unspoof.inference.results import Result
from unspoof.media.images import Photo

_default_checker = cache(Checker)


def check(
    image: Photo, box: BoxLike | None = None, *, bgr: bool = False, explain: bool = False
) -> Result:
    """`Checker().check`. The default model loads on the first call, and is kept."""
    return _default_checker().check(image, box, bgr=bgr, explain=explain)
