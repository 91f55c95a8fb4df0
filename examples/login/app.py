"""A login guarded by a liveness session. See "Guard a login" in docs/service.md.

unspoof serve --allow-origin http://127.0.0.1:8080
uvicorn --app-dir examples/login --port 8080 app:app
"""

import base64
import io
import json
import os
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from fastapi import Cookie, FastAPI, HTTPException, Response
from fastapi.responses import HTMLResponse
from PIL import Image

SERVICE = os.environ.get("UNSPOOF_URL", "http://127.0.0.1:8000")
HEADERS = {"Authorization": f"Bearer {os.environ.get('UNSPOOF_API_KEY', '')}"}
app = FastAPI()


def unspoof(method, path):
    try:
        with urlopen(Request(SERVICE + path, None, HEADERS, method=method), timeout=10) as answer:
            return json.loads(answer.read() or "{}")
    except HTTPError as error:
        raise HTTPException(403 if error.code == 404 else 503) from error


@app.get("/", response_class=HTMLResponse)
def page():
    return Path(__file__).with_name("index.html").read_text("utf-8").replace("SERVICE", SERVICE)


@app.post("/login/start")
def start(response: Response):
    # A real login counts the account's attempts here, and stops after a few.
    session = unspoof("POST", "/v1/sessions")
    response.set_cookie("liveness", session["id"], max_age=180, httponly=True, samesite="strict")
    return {"url": session["url"]}


@app.post("/login/finish")
def finish(liveness: str = Cookie(pattern="^[0-9a-f]+$")):
    result = unspoof("GET", f"/v1/sessions/{liveness}")
    unspoof("DELETE", f"/v1/sessions/{liveness}")  # It works once: one session, one login.
    if result["verdict"] != "live":
        raise HTTPException(403)  # No reason, so that an attacker learns nothing.
    face = Image.open(io.BytesIO(base64.b64decode(result["aligned_face"].partition(",")[2])))
    # Give `face` to your recogniser, and sign the user in only if it matches the account's.
    return {"face": result["aligned_face"], "size": face.size}
