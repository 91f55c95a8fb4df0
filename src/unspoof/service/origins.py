"""Where browsers find the service, and which other sites may use a session."""

import re
from collections.abc import Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from unspoof.errors import UnspoofError

_ORIGIN = re.compile(r"(https?)://([a-z0-9._-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?")
_DEFAULT_PORTS = {"http": "80", "https": "443"}


def origin_of(text: str) -> str:
    """As a browser writes it in the `Origin` header."""
    if not (match := _ORIGIN.fullmatch(text.strip().lower())):
        raise UnspoofError(
            f"an allowed origin is one site with no path, such as https://example.com, not {text!r}"
        )
    scheme, host, port = match.groups()
    return f"{scheme}://{host}" + ("" if port in (None, _DEFAULT_PORTS[scheme]) else f":{port}")


def public_base(url: str) -> str:
    """The service's address as browsers see it, ending in a slash. It may have a path."""
    if not re.fullmatch(r"https?://[^\s/?#@]+[^\s?#]*", url, re.IGNORECASE):
        raise UnspoofError(f"the public URL is like https://liveness.example.com, not {url!r}")
    return url.rstrip("/") + "/"


class BrowserRoutes:
    """CORS for the widget and its frames. No other site's page may read a verdict."""

    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        self._closed = app
        self._open = CORSMiddleware(
            app, origins, ("GET", "POST"), ("Authorization",), allow_private_network=True
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        shared = re.fullmatch(r"/widget\.js|/v1/sessions/[^/]+/frames", scope.get("path", ""))
        await (self._open if shared else self._closed)(scope, receive, send)
