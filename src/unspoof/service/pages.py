"""The page for trying the service, the widget, and a session's capture page."""

import mimetypes
from collections.abc import Sequence
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.responses import Response
from starlette.types import Scope

_FOLDER = Path(__file__).parent / "page"
_POLICY = "default-src 'self'; img-src 'self' data: blob:; frame-ancestors "


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        """Revalidated, so that an upgrade shows at once. The pages may not be framed from here."""
        response = await super().get_response(path, scope)
        response.headers.update(_headers("'none'"))
        return response


def add_pages(app: FastAPI, origins: Sequence[str]) -> None:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may call these plain text.
    mimetypes.add_type("text/css", ".css")

    def add(path: str, file: str, framers: str = "'none'") -> None:
        app.add_route(path, lambda _: FileResponse(_FOLDER / file, headers=_headers(framers)))

    add("/", "index.html")
    add("/widget.js", "widget.js")
    add("/capture", "capture.html", " ".join(("'self'", *origins)))
    app.mount("/page", _Assets(directory=_FOLDER))


def _headers(framers: str) -> dict[str, str]:
    return {"Content-Security-Policy": _POLICY + framers, "Cache-Control": "no-cache"}
