import os
import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from fastapi.testclient import TestClient
from helpers import encoded, portrait, replay, run, write_video
from servers import serving

from unspoof.service.app import create_app
from unspoof.service.schema import Answer
from unspoof.service.settings import Settings

LIVE = encoded(portrait())
OPENING = b'--b\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\n'


@pytest.fixture(scope="module")
def client():
    with TestClient(create_app(Settings(max_upload_bytes=5_000_000))) as client:
        yield client


def post(client, content, **options):
    return client.post("/v1/check", files={"file": ("é<b>.jpg", content)}, **options)


def start_upload(url, length_header):
    connection = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), timeout=30)
    head = "POST /v1/check HTTP/1.1\r\nHost: test\r\nContent-Type: multipart/form-data; boundary=b"
    connection.sendall(f"{head}\r\n{length_header}\r\n\r\n".encode())
    return connection


def status(connection):
    with connection:
        return int(connection.recv(12)[9:])


def test_the_answer_is_the_checkers(client, checker, tmp_path):
    video = write_video(tmp_path / "v.mp4", [replay()] * 12).read_bytes()
    for content in (LIVE, video):
        answer = post(client, content).json()
        assert answer == checker.check(content).to_dict() | {"source": "é<b>.jpg"}
        assert set(Answer(**answer).model_fields_set) == set(answer)
    assert (
        post(client, LIVE, params={"explain": "true"})
        .json()["heat_map"]
        .startswith("data:image/jpeg")
    )


def test_bad_requests_get_a_4xx_with_the_cause(client):
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    for response, code, cause in (
        (post(client, b""), 422, "empty"),
        (post(client, LIVE[:5000]), 422, "cut off"),
        (post(client, bytes(6_000_000)), 413, "limit of 5 MB"),
        (post(client, LIVE, params={"explain": "maybe"}), 422, "true or false"),
        (client.post("/v1/check", files={"photo": LIVE}), 422, "field 'file'"),
        (client.post("/v1/check", files=[("file", LIVE)] * 2), 400, "one photo"),
        (
            client.post("/v1/check", files={"file": (None, "a path or an address")}),
            422,
            "field 'file'",
        ),
        (client.post("/v1/check", content=LIVE), 415, "multipart"),
        (client.post("/v1/check", content=b"nonsense", headers=form), 400, "multipart"),
        (client.post("/v1/check", content=OPENING + LIVE, headers=form), 422, "field 'file'"),
    ):
        assert (response.status_code, response.json()["verdict"]) == (code, "error")
        assert cause in response.json()["reason"]


def test_a_large_upload_never_touches_the_disk(client, monkeypatch):
    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "rollover", lambda _: pytest.fail("spooled"))
    assert post(client, encoded(portrait().resize((1280, 960)), "BMP")).json()["verdict"] == "live"


def test_any_other_address_takes_a_key():
    process = run(
        "serve", "--host", "0.0.0.0", env=os.environ | {"UNSPOOF_API_KEY": " "}, timeout=60
    )
    assert process.returncode == 2 and "UNSPOOF_API_KEY" in process.stderr


def test_workers_check_the_key_and_share_their_metrics():
    bearer = {"Authorization": "Bearer s3cret"}
    with serving("--workers", 2, "--model", "fast", key="s3cret") as (url, process):

        def send(headers):
            with httpx2.Client(base_url=url, timeout=60) as client:
                return post(client, LIVE, headers=headers).status_code

        assert [send({}), send({"Authorization": b"Bearer \xff"})] == [401, 401]
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(send, [bearer] * 24)) == [200] * 24
        assert httpx2.get(f"{url}/metrics").status_code == 401
        metrics = httpx2.get(f"{url}/metrics", headers=bearer).text
        assert 'unspoof_verdicts_total{reason="",verdict="live"} 24.0' in metrics
    assert process.returncode == 0


def test_limits_hold_mid_stream_and_sigterm_finishes_the_request_in_hand():
    body = OPENING + LIVE + b"\r\n--b--\r\n"
    with serving("--max-upload-mb", 0.2, "--max-requests", 1) as (url, process):
        endless = start_upload(url, "Transfer-Encoding: chunked")
        chunk = OPENING + bytes(250_000)
        endless.sendall(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        assert status(endless) == 413
        slow = start_upload(url, f"Content-Length: {len(body)}")
        slow.sendall(body[:1000])
        while "in_progress 1.0" not in httpx2.get(f"{url}/metrics").text:
            time.sleep(0.02)
        assert status(start_upload(url, "Content-Length: 10")) == 503
        process.terminate()
        time.sleep(0.5)
        slow.sendall(body[1000:])
        assert status(slow) == 200
        assert process.wait(60) == 0
