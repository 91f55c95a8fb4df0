"""The HTTP API. It fetches nothing, and keeps and logs no image."""

import mimetypes
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from threading import Event
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from unspoof import __version__
from unspoof.errors import LimitError, MissingExtraError, UnspoofError
from unspoof.inference import checker
from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.results import Result
from unspoof.media.images import data_url
from unspoof.service import schema
from unspoof.service.capacity import Capacity
from unspoof.service.metrics import Metrics
from unspoof.service.settings import Settings, api_key
from unspoof.service.uploads import Admission, while_connected

_CHECK = "/v1/check"
_PAGE = Path(__file__).parent / "page"
_PAGE_POLICY = "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'"
_PRIVATE = {"Cache-Control": "no-store"}

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def create_app(settings: Settings) -> FastAPI:
    folder, spec = open_model(settings.model, settings.target_apcer, settings.target_bpcer)
    if spec.crop.planes:
        raise UnspoofError(
            f"the service takes colour alone, and this model needs {spec.crop.planes[0]}"
        )
    predictor = Predictor(folder, spec, 1, settings.device)
    capacity = Capacity(settings, spec.crop.working_side)
    key, metrics, admission = api_key(), Metrics(), Admission(settings, capacity.upload_bytes)
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may call these plain text.
    mimetypes.add_type("text/css", ".css")

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        capacity.close()

    app = FastAPIOffline(
        title="unspoof",
        version=__version__,
        summary="Is this a live person, or a print or a screen?",
        redoc_url=None,
        lifespan=lifespan,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )

    async def authorise(bearer: Bearer) -> None:
        given = bearer.credentials if bearer else ""
        if key and not secrets.compare_digest(given.encode("latin-1"), key.encode()):
            how = "send the API key as 'Authorization: Bearer KEY'"
            raise HTTPException(401, how, {"WWW-Authenticate": "Bearer"})

    @app.post(
        _CHECK,
        dependencies=[Depends(authorise)],
        responses=schema.RESPONSES,
        openapi_extra=schema.REQUEST,
    )
    async def check(request: Request, explain: bool = False) -> JSONResponse:
        """Judge one photo or video. Let in only the verdict `live`."""
        with admission.place(request), metrics.in_progress.track_inprogress():
            name, content = await admission.receive(request)
            with metrics.seconds.time():
                work = capacity.run(content, partial(_judge, predictor, content, explain))
                answer = await while_connected(request, work)
        metrics.requests.labels(200).inc()
        metrics.verdicts.labels(answer["verdict"], answer["reason"] or "").inc()
        return JSONResponse(answer | {"source": name}, headers=_PRIVATE)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded."""
        return {"status": "ok"}

    @app.get("/metrics", dependencies=[Depends(authorise)], response_class=Response)
    def prometheus_metrics() -> Response:
        return Response(metrics.render(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html", headers={"Content-Security-Policy": _PAGE_POLICY})

    @app.exception_handler(HTTPException)
    async def refuse(request: Request, error: HTTPException) -> JSONResponse:
        if request.url.path == _CHECK:
            metrics.requests.labels(error.status_code).inc()
        answer = Result("error", None, error.detail).to_dict()
        return JSONResponse(answer, error.status_code, {**_PRIVATE, **(error.headers or {})})

    @app.exception_handler(UnspoofError)
    async def refuse_media(request: Request, error: UnspoofError) -> JSONResponse:
        status = {LimitError: 413, MissingExtraError: 415}.get(type(error), 422)
        return await refuse(request, HTTPException(status, str(error)))

    @app.exception_handler(RequestValidationError)
    async def refuse_query(request: Request, _: RequestValidationError) -> JSONResponse:
        return await refuse(request, HTTPException(422, "explain is true or false"))

    app.mount("/page", StaticFiles(directory=_PAGE))
    return app


def _judge(predictor: Predictor, content: bytes, explain: bool, cancel: Event) -> dict[str, Any]:
    result = checker.check(predictor, content, explain=explain, cancel=cancel)
    return result.to_dict() | ({"heat_map": data_url(result.picture)} if result.picture else {})
