"""Options that several commands share."""

from typing import Annotated

from typer import Option

from unspoof.inference.runtime import Device

Model = Annotated[str, Option(help="default, fast or a model folder.")]
TargetApcer = Annotated[
    float | None, Option(help="Set the threshold to accept at most this fraction of attacks.")
]
TargetBpcer = Annotated[
    float | None, Option(help="Set the threshold to reject at most this fraction of live photos.")
]
Gates = Annotated[bool, Option(help="Quality gates. Turn them off only for cropped research data.")]
OnDevice = Annotated[Device, Option(help="cuda needs onnxruntime-gpu.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
