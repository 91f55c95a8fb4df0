"""The HTTP API. It fetches nothing and logs no image, and only a session keeps any."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from unspoof import __version__
from unspoof.errors import LimitError, MissingExtraError, UnspoofError
from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.results import Result
from unspoof.service.auth import key_guard
from unspoof.service.capacity import Capacity, busy
from unspoof.service.checks import check_routes
from unspoof.service.metrics import Metrics
from unspoof.service.origins import BrowserRoutes, origin_of
from unspoof.service.pages import add_pages
from unspoof.service.schema import PRIVATE
from unspoof.service.sessions import open_store, session_routes
from unspoof.service.settings import Settings, api_key
from unspoof.service.stores.base import StoreError


def create_app(settings: Settings) -> FastAPI:
    origins, predictor = [origin_of(text) for text in settings.allow_origins], _predictor(settings)
    capacity = Capacity(settings, predictor.spec.crop.working_side)
    metrics, guard = Metrics(), key_guard(api_key())
    store = open_store(settings, capacity.session_bytes)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        capacity.close()
        if store:
            await store.close()

    app = FastAPIOffline(
        title="unspoof",
        version=__version__,
        summary="Is this a live person, or a print, a screen or a mask?",
        redoc_url=None,
        lifespan=lifespan,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(BrowserRoutes, origins)
    app.include_router(session_routes(settings, predictor, capacity, metrics, guard, store))
    app.include_router(check_routes(settings, predictor, capacity, metrics, guard))

    @app.get("/healthz", tags=["Operating"])
    async def health() -> dict[str, str]:
        """Answers once the model is loaded, and names it."""
        return {"status": "ok", "model": predictor.name}

    @app.get("/metrics", tags=["Operating"], dependencies=[guard], response_class=Response)
    def prometheus_metrics() -> Response:
        return Response(metrics.render(), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(HTTPException)
    async def refuse(request: Request, error: HTTPException) -> JSONResponse:
        path, status = request.scope["path"], error.status_code
        answer = Result("error", None, error.detail, model=predictor.name).to_dict()
        if path == "/v1/check":
            metrics.requests.labels(status).inc()
        elif path.endswith("/frames"):
            metrics.frames.labels(status).inc()
            answer = {"reason": error.detail}
        return JSONResponse(answer, status, {**PRIVATE, **(error.headers or {})})

    @app.exception_handler(UnspoofError)
    async def explain_refusal(request: Request, error: UnspoofError) -> JSONResponse:
        if isinstance(error, StoreError):
            return await refuse(request, busy(str(error)))
        status = {LimitError: 413, MissingExtraError: 415}.get(type(error), 422)
        return await refuse(request, HTTPException(status, str(error)))

    add_pages(app, origins)
    return app


def _predictor(settings: Settings) -> Predictor:
    targets = settings.target_apcer, settings.target_bpcer
    folder, spec = open_model(settings.model, *targets, threshold=settings.threshold)
    if spec.crop.planes:
        raise UnspoofError(
            f"the service takes colour alone, and this model needs {spec.crop.planes[0]}"
        )
    return Predictor(folder, spec, 1, settings.device).varied(settings.faces)
