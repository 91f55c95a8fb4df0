"""Options that several commands share."""

from pathlib import Path
from typing import get_args

from click import Choice, option
from click import Path as PathType

from unspoof.inference.predictor import Faces
from unspoof.inference.runtime import Device

PATH = PathType(path_type=Path)

model = option("--model", default="default", help="default, fast, tiny or a model folder.")
faces = option(
    "--faces",
    type=Choice(get_args(Faces)),
    default="all",
    help="Judge every face, or the largest alone where posters or TVs may be behind it.",
)
box = option("--box", metavar="X,Y,W,H", help="Judge only the face in this box, in pixels.")
threshold = option("--threshold", type=float, help="The lowest live score, from 0.5 to 1.")
target_apcer = option(
    "--target-apcer",
    type=float,
    help="Set the threshold to accept at most this fraction of attacks.",
)
target_bpcer = option(
    "--target-bpcer",
    type=float,
    help="Set the threshold to reject at most this fraction of live photos.",
)
gates = option(
    "--gates/--no-gates",
    default=True,
    help="Quality gates. Turn them off only for cropped research data.",
)
device = option(
    "--device", type=Choice(get_args(Device)), default="cpu", help="cuda needs onnxruntime-gpu."
)
as_json = option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
overwrite = option("--overwrite", is_flag=True, help="Replace the output, whatever it holds.")
