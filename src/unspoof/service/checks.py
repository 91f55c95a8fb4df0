"""The route that judges one photo or video."""

from functools import partial
from threading import Event
from typing import Any

import msgspec
import numpy as np
from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from PIL import Image
from starlette.exceptions import HTTPException

from unspoof.geometry import Box
from unspoof.inference.boxes import parse_box
from unspoof.inference.checker import check_and_show
from unspoof.inference.predictor import Predictor
from unspoof.inference.results import HeatMap
from unspoof.media.images import Frame, data_url
from unspoof.media.sources import from_base64
from unspoof.service import parameters, schema
from unspoof.service.capacity import Capacity
from unspoof.service.metrics import Metrics
from unspoof.service.parameters import CheckBody, CheckOptions, Pairs
from unspoof.service.settings import Settings
from unspoof.service.uploads import Admission, while_connected

MAX_JSON_BYTES = 20_000_000  # Parsing makes copies, and holds up the other requests.
_PREVIEW_SIDE = 1280


def check_routes(
    settings: Settings, predictor: Predictor, capacity: Capacity, metrics: Metrics, guard: Any
) -> APIRouter:
    routes, limit = APIRouter(tags=["Checks"]), settings.max_upload_bytes
    admission = Admission(settings, settings.max_requests, capacity.upload_bytes)

    async def receive(request: Request) -> tuple[str | None, bytes, Pairs]:
        """The file's name and content, and the body's parameters."""
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind == "multipart/form-data":
            return await admission.form(request, limit)
        if kind != "application/json":
            content = await admission.body(request, limit)
            if content.startswith((b'{"', b"{ ", b"{\n", b"{\r")):
                raise HTTPException(415, "send JSON with 'Content-Type: application/json'")
            return None, content, ()
        body = parameters.from_json(
            CheckBody, await admission.body(request, min(limit, MAX_JSON_BYTES))
        )
        return None, from_base64(body.image), parameters.changed(body, CheckOptions)

    @routes.post("/v1/check", dependencies=[guard], **schema.CHECK)
    async def check(request: Request) -> JSONResponse:
        """Judge one photo or video. Let in only the verdict `live`."""
        query = request.query_params.multi_items()
        with admission.place(request), metrics.in_progress.track_inprogress():
            name, content, fields = await receive(request)
            options = parameters.from_pairs(CheckOptions, (*query, *fields))
            box, own = parse_box(msgspec.to_builtins(options.box)), _varied(predictor, options)
            with metrics.seconds.time():
                work = capacity.run(content, partial(_judge, own, content, box, options), box)
                answer = await while_connected(request, work)
        metrics.requests.labels(200).inc()
        metrics.verdicts.labels(answer["verdict"], answer["reason"] or "").inc()
        return JSONResponse(answer | {"source": name}, headers=schema.PRIVATE)

    return routes


def _varied(predictor: Predictor, options: CheckOptions) -> Predictor:
    """The threshold may only rise, as a backend may pass on a query that its user wrote."""
    least = predictor.spec.thresholds.live
    if options.threshold is not None and not least <= options.threshold <= 1:
        raise HTTPException(
            422, f"threshold is from this service's own, {least}, to 1: a request cannot lower it"
        )
    return predictor.varied(options.faces, options.threshold)


def _judge(
    predictor: Predictor, content: bytes, box: Box | None, options: CheckOptions, cancel: Event
) -> dict[str, Any]:
    result, frame = check_and_show(predictor, content, box, explain=options.explain, cancel=cancel)
    answer = result.to_dict()
    if options.aligned_face:
        answer["aligned_face"] = picture(result.aligned_face())
    if options.best_frame:
        answer["best_frame"] = picture(result.best_frame)
    if options.explain:
        answer["heat_map"] = picture(result.picture)
    if options.evidence:
        for entry, face in zip(answer["faces"], result.faces, strict=True):
            entry["evidence"] = face.heat_map and _evidence(face.heat_map)
    if options.preview:
        answer["preview"] = _preview(frame)
    return answer


def picture(image: Image.Image | None) -> str | None:
    return None if image is None else data_url(image)


def _evidence(heat_map: HeatMap) -> dict[str, Any]:
    patches = np.nan_to_num(heat_map.evidence).astype(float).round(4).tolist()
    return {"region": list(heat_map.region.rounded()), "patches": patches}


def _preview(frame: Frame) -> dict[str, Any]:
    small = frame.image.reduce(max(frame.image.size) // _PREVIEW_SIDE + 1)
    size = [round(side / frame.scale) for side in frame.image.size]
    return {"image": data_url(small), "size": size}
