"""The routes of a liveness session. The backend makes and reads it, and a browser sends frames."""

import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from fastapi import APIRouter, Depends, Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from unspoof.errors import UnspoofError, require
from unspoof.inference.predictor import Predictor
from unspoof.inference.results import Result
from unspoof.inference.temporal.session import Session, Step
from unspoof.service import auth, parameters, schema
from unspoof.service.capacity import Capacity, busy
from unspoof.service.checks import picture
from unspoof.service.metrics import Metrics
from unspoof.service.origins import public_base
from unspoof.service.settings import Settings
from unspoof.service.stores.base import Lease, Store, Ticket
from unspoof.service.stores.memory import MemoryStore
from unspoof.service.uploads import Admission

NEED_A_STORE = "sessions are off: with several workers they need --store redis://HOST:PORT"
MAX_FRAME_BYTES = 1_000_000
_MAX_OPTIONS_BYTES = 10_000
_MAX_UPLOADS = 4  # At once with one token, so that no browser can take every place.
_MAX_FRAME_WAIT = 0.08  # Seconds. A session needs five answers a second.


def open_store(settings: Settings, max_bytes: int) -> Store | None:
    """None where workers have no store to share."""
    if settings.store:
        require("redis", "A session store")
        from unspoof.service.stores.redis import RedisStore

        return RedisStore(settings.store, settings.session_seconds, settings.max_sessions)
    if settings.workers > 1:
        return None
    return MemoryStore(settings.session_seconds, settings.max_sessions, max_bytes)


def session_routes(
    settings: Settings,
    predictor: Predictor,
    capacity: Capacity,
    metrics: Metrics,
    guard: Any,
    store: Store | None,
) -> APIRouter:
    base = settings.public_url and public_base(settings.public_url)
    admission = Admission(settings, _MAX_UPLOADS * settings.max_requests, capacity.frame_bytes)
    uploads = Counter[str]()

    def shared() -> Store:
        if store is None:
            raise HTTPException(501, NEED_A_STORE)
        return store

    async def no_query(request: Request) -> None:
        parameters.from_pairs(parameters.Nothing, request.query_params.multi_items())

    async def find(name: str) -> Ticket:
        if (ticket := await shared().ticket(name)) is None:
            raise _gone()
        return ticket

    def same_model(ticket: Ticket) -> None:
        if ticket.model != predictor.name:  # During a rollout, another server may have it.
            raise busy("another model began this session")

    @contextmanager
    def upload_place(name: str) -> Iterator[None]:
        if uploads[name] >= _MAX_UPLOADS:
            raise _skipped()
        uploads[name] += 1
        try:
            yield
        finally:
            uploads[name] -= 1
            if not uploads[name]:
                del uploads[name]

    routes = APIRouter(prefix="/v1/sessions", tags=["Sessions"], dependencies=[Depends(no_query)])

    @routes.post("", dependencies=[guard], **schema.CREATE)
    async def create_session(request: Request) -> JSONResponse:
        """From your backend. Give the browser `url`, and keep `id` with the user's login."""
        with admission.place(request):
            body = await admission.body(request, _MAX_OPTIONS_BYTES)
        options = parameters.from_json(parameters.SessionOptions, body.strip() or b"{}")
        state = Session(predictor, options.prompts).to_bytes()
        name, token = secrets.token_hex(16), secrets.token_urlsafe(32)
        expiry = datetime.now(UTC) + timedelta(seconds=settings.session_seconds)
        await shared().create(name, Ticket(auth.digest(token), predictor.name), state)
        metrics.sessions.inc()
        # Browsers send no fragment, so the token stays out of logs and Referer headers.
        url = f"{base or request.base_url}capture#{name}.{token}"
        answer = {"id": name, "token": token, "expires_at": f"{expiry:%Y-%m-%dT%H:%M:%SZ}"}
        return JSONResponse(answer | {"url": url}, headers=schema.PRIVATE)

    @routes.post("/{id}/frames", **schema.FRAMES)
    async def send_frame(id: str, request: Request, token: auth.Token) -> JSONResponse:
        """From the browser, with the session's token. The answer never tells the verdict."""
        auth.demand(token, (ticket := await find(id)).token_hash, "session's token")
        if ticket.done:
            raise HTTPException(409, "the session is finished")
        if ticket.frames >= settings.max_frames:
            raise HTTPException(410, f"the session has had its {settings.max_frames} frames")
        same_model(ticket)
        # Sharing the cores among too many would fail them all, so newcomers wait.
        if not ticket.frames and capacity.frame_wait > _MAX_FRAME_WAIT:
            raise busy("too many sessions are running: send the first frame again")
        with upload_place(id), admission.place(request):
            frame = await admission.body(request, MAX_FRAME_BYTES)
            if not frame.startswith(b"\xff\xd8\xff"):
                raise HTTPException(415, "send one JPEG as the whole body")
            with metrics.frame_seconds.time():
                step = await apply(id, frame)
        metrics.frames.labels(200).inc()
        return JSONResponse(_fields(step, schema.Step), headers=schema.PRIVATE)

    async def apply(name: str, frame: bytes) -> Step:
        if (lease := await shared().lease(name)) is None:
            raise _skipped()
        update = partial(_update, predictor, lease, frame)
        try:
            step, state, result = await capacity.run_light(update, frame)
        except UnspoofError:
            await shared().commit(name, lease, lease.state, False)
            raise
        # A step that was not stored must not be told: it could reveal a prompt early.
        if not await shared().commit(name, lease, state, step.done):
            raise _skipped()
        if result is not None:
            metrics.session_verdicts.labels(result.verdict, result.reason or "").inc()
        return step

    @routes.get("/{id}", dependencies=[guard], **schema.READ)
    async def read_session(id: str) -> JSONResponse:
        """From your backend. Let in only the verdict `live`."""
        ticket = await find(id)
        status = "done" if ticket.done else "in_progress" if ticket.frames else "created"
        answer = dict.fromkeys(schema.SessionResult.model_fields)
        answer |= {"status": status, "model": ticket.model, "audit_images": []}
        if ticket.done:
            same_model(ticket)
            if (state := await shared().state(id)) is None:
                raise _gone()
            answer |= await capacity.run_light(lambda: _outcome(predictor, state))
        return JSONResponse(answer, headers=schema.PRIVATE)

    @routes.delete("/{id}", dependencies=[guard], **schema.DELETE)
    async def delete_session(id: str) -> Response:
        """Forget a session and its pictures. Of several callers, one alone gets 204."""
        if not await shared().delete(id):
            raise _gone()
        return Response(status_code=204)

    return routes


def _update(predictor: Predictor, lease: Lease, frame: bytes) -> tuple[Step, bytes, Result | None]:
    session = Session.from_bytes(predictor, lease.state)
    step = session.update(frame, lease.time)
    return step, session.to_bytes(), session.result


def _outcome(predictor: Predictor, state: bytes) -> dict[str, Any]:
    session = Session.from_bytes(predictor, state)
    result = session.result
    assert result is not None
    return _fields(result, schema.Judgement) | {
        "reference_image": picture(result.best_frame),
        "aligned_face": picture(result.aligned_face()),
        "audit_images": [picture(frame) for frame in session.audit_frames],
    }


def _fields(source: object, shape: type[BaseModel]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in shape.model_fields}


def _gone() -> HTTPException:
    return HTTPException(404, "no such session: it may have expired or been deleted")


def _skipped() -> HTTPException:
    return HTTPException(429, "the frame was skipped, as another is being judged: send the next")
