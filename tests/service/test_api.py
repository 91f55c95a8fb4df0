import base64
import os
import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from fastapi.testclient import TestClient
from helpers import encoded, handheld, portrait, replay, run, side_by_side, write_video
from servers import serving

from unspoof import EXAMPLE
from unspoof.media.images import load_photo
from unspoof.service.app import create_app
from unspoof.service.schema import Answer
from unspoof.service.settings import Settings

LIVE = encoded(portrait())
OPENING = b'--b\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\n'


@pytest.fixture(scope="module")
def client():
    with TestClient(create_app(Settings(max_upload_bytes=5_000_000))) as client:
        yield client


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    file = tmp_path_factory.mktemp("clip") / "v.mp4"
    return write_video(file, handheld(portrait(), 12)).read_bytes()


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
    assert client.get("/healthz").json()["model"] == checker.model
    assert post(client, b"").json()["model"] == checker.model


def test_a_raw_body_and_json_give_the_forms_answer(client, clip):
    for content in (LIVE, clip):
        text, expected = base64.b64encode(content).decode(), post(client, content).json()
        for options in (
            {"content": content},
            {"content": content, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
            {"json": {"image": text}},
            {"json": {"image": f"data:video/mp4;codecs=avc1,mp4a;base64,{text}"}},
        ):
            assert client.post("/v1/check", **options).json() == expected | {"source": None}


def test_pictures_come_when_asked_for_and_faces_only_when_live(client, clip):
    names = "aligned_face", "best_frame", "explain", "evidence", "preview"
    photo, video, attack = (
        Answer(**post(client, content, params=dict.fromkeys(names, "True")).json())
        for content in (encoded(portrait().resize((2560, 1920))), clip, encoded(replay()))
    )
    for answer in (photo, video):
        assert load_photo(answer.aligned_face).image.size == (112, 112)
        assert answer.heat_map.startswith("data:image/jpeg") and answer.faces[0].evidence.patches
    assert (photo.preview.size, load_photo(photo.preview.image).image.width) == ((2560, 1920), 640)
    assert load_photo(video.best_frame).image.size == (640, 480)
    assert photo.best_frame is attack.best_frame is attack.aligned_face is None


def test_a_box_or_the_largest_face_leaves_out_a_screen_behind(client, checker, tmp_path):
    scene = side_by_side(portrait(), replay())
    x, y, w, h = checker.check(portrait()).faces[0].box
    video = write_video(tmp_path / "v.mp4", handheld(scene, 12)).read_bytes()
    for content in (encoded(scene), video):
        assert post(client, content).json()["verdict"] == "attack"
        area = {"x": x, "y": y, "w": w, "h": h, "left_eye": None}
        for response in (
            post(client, content, params={"faces": "largest"}),
            post(client, content, params={"box": f"{x},{y},{w},{h}"}),
            post(client, content, data={"faces": "largest"}),
            client.post(
                "/v1/check", json={"image": base64.b64encode(content).decode(), "box": area}
            ),
        ):
            assert response.json()["verdict"] == "live"


def test_a_request_can_raise_the_services_threshold_but_not_lower_it(clip):
    with TestClient(create_app(Settings(faces="largest", threshold=0.6))) as client:
        assert post(client, encoded(side_by_side(portrait(), replay()))).json()["verdict"] == "live"
        for content in (LIVE, clip):
            answers = [
                post(client, content, params={"threshold": t}) for t in (0.6, 1, 0.59, "nan")
            ]
            verdicts = [answer.json()["verdict"] for answer in answers]
            assert verdicts == ["live", "undecided", "error", "error"]


def test_bad_requests_get_a_4xx_with_the_cause(client):
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    as_json = {"Content-Type": "application/json; charset=utf-8"}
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
        (post(client, LIVE, params={"treshold": 1}), 422, "unknown parameter 'treshold'"),
        (post(client, LIVE, data={"user": "7"}), 422, "unknown parameter 'user'"),
        (post(client, LIVE, params={"box": "1,2,3"}), 422, "four numbers"),
        (post(client, LIVE, params={"faces": "first"}), 422, "faces"),
        (post(client, LIVE, params={"faces": "all"}, data={"faces": "all"}), 422, "twice"),
        (client.post("/v1/check"), 422, "empty"),
        (client.post("/v1/check", json={}), 422, "image"),
        (client.post("/v1/check", json=[1]), 422, "object"),
        (client.post("/v1/check", json={"image": "", "x" * 9999: 1}), 422, "unknown parameter"),
        (client.post("/v1/check", json={"image": "é" * 9999}), 422, "base64"),
        (client.post("/v1/check", json={"image": str(EXAMPLE)}), 422, "base64"),
        (client.post("/v1/check", json={"image": "https://example.invalid/a.jpg"}), 422, "URL"),
        (client.post("/v1/check", content=b'{"image": ""}'), 415, "Content-Type"),
        (client.post("/v1/check", content=b'{"image": "\xff', headers=as_json), 400, "JSON"),
        (client.post("/v1/check", content=b"nonsense", headers=form), 400, "multipart"),
        (client.post("/v1/check", content=OPENING + LIVE, headers=form), 422, "field 'file'"),
    ):
        assert (response.status_code, response.json()["verdict"]) == (code, "error")
        assert cause in response.json()["reason"] and len(response.content) < 500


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
        while "in_progress 1.0" not in httpx2.get(f"{url}/metrics", timeout=60).text:
            time.sleep(0.02)
        assert status(start_upload(url, "Content-Length: 10")) == 503
        process.terminate()
        time.sleep(0.5)
        slow.sendall(body[1000:])
        assert status(slow) == 200
        assert process.wait(60) == 0
