"""Bearer credentials: the backend's API key, and a browser's token for one session."""

import hashlib
import secrets
from typing import Annotated, Any

from fastapi import Depends
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.exceptions import HTTPException

Credentials = HTTPAuthorizationCredentials | None
_Key = Annotated[Credentials, Depends(HTTPBearer(scheme_name="API key", auto_error=False))]
Token = Annotated[Credentials, Depends(HTTPBearer(scheme_name="Session token", auto_error=False))]


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def demand(bearer: Credentials, expected_digest: str, name: str) -> None:
    given = hashlib.sha256(bearer.credentials.encode("latin-1") if bearer else b"").hexdigest()
    if not secrets.compare_digest(given, expected_digest):
        how = f"the {name} is wrong" if bearer else f"send the {name} as 'Authorization: Bearer …'"
        raise HTTPException(401, how, {"WWW-Authenticate": "Bearer"})


def key_guard(key: str) -> Any:
    """A route's dependency. With no key, it lets everyone in."""

    async def authorise(bearer: _Key) -> None:
        if key:
            demand(bearer, digest(key), "API key")

    return Depends(authorise)
