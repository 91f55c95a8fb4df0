"""The HTTP API. It fetches nothing, and keeps and logs no image."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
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
from unspoof.errors import LimitError, MediaError, MissingExtraError
from unspoof.inference.checker import Checker
from unspoof.inference.results import Result
from unspoof.media.images import data_url
from unspoof.parallel import usable_cores
from unspoof.service import schema
from unspoof.service.metrics import Metrics
from unspoof.service.settings import Settings, api_key
from unspoof.service.uploads import Admission

_CHECK = "/v1/check"
_PAGE = Path(__file__).parent / "page"
_PAGE_POLICY = "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'"
_PRIVATE = {"Cache-Control": "no-store"}

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def create_app(settings: Settings) -> FastAPI:
    key, metrics, admission = api_key(), Metrics(), Admission(settings)
    cores = max(usable_cores() // settings.workers, 1)
    # A lone request gets every core; under load, one core for each does more.
    busy = settings.checker(threads=1)
    alone = settings.checker(threads=None) if settings.workers == 1 < cores else busy
    # A second thread on a single core keeps a long video from holding up every photo.
    pool = ThreadPoolExecutor(max(cores, 2))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        pool.shutdown(cancel_futures=True)

    app = FastAPIOffline(
        title="unspoof",
        version=__version__,
        summary="Is this a live person, or a print, a screen or a mask?",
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
            checker = alone if admission.requests == 1 else busy
            with metrics.seconds.time():
                answer = await asyncio.wrap_future(pool.submit(_judge, checker, content, explain))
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

    @app.exception_handler(RequestValidationError)
    async def refuse_query(request: Request, _: RequestValidationError) -> JSONResponse:
        return await refuse(request, HTTPException(422, "explain is true or false"))

    app.mount("/page", StaticFiles(directory=_PAGE))
    return app


def _judge(checker: Checker, content: bytes, explain: bool) -> dict[str, Any]:
    try:
        result = checker.check(content, explain=explain)
    except (MediaError, MissingExtraError) as error:
        status = {LimitError: 413, MissingExtraError: 415}.get(type(error), 422)
        raise HTTPException(status, str(error)) from None
    return result.to_dict() | ({"heat_map": data_url(result.picture)} if result.picture else {})
