import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import cache

import httpx2
import pytest
import redis
from fastapi.testclient import TestClient
from heads import head, obey, toward
from helpers import encoded, replay
from PIL import Image
from servers import serving

from unspoof import UnspoofError
from unspoof.media.images import load_photo
from unspoof.service.app import create_app
from unspoof.service.capacity import Capacity
from unspoof.service.origins import origin_of
from unspoof.service.schema import SessionResult, Step
from unspoof.service.settings import Settings

KEY = {"Authorization": "Bearer s3cret"}


@cache
def frame(yaw=0, pitch=0, seed=0):
    return encoded(head(yaw, pitch, seed))


@pytest.fixture(scope="module")
def client(url):
    with httpx2.Client(base_url=url, headers=KEY, timeout=60) as client:
        yield client


@contextmanager
def in_process(**settings):
    with TestClient(create_app(Settings(**{"model": "fast"} | settings))) as client:
        yield client


def create(client, **options):
    return client.post("/v1/sessions", json=options or None).json()


def send(client, session, content=None, **headers):
    headers = {"Authorization": f"Bearer {session['token']}"} | headers
    path = f"/v1/sessions/{session['id']}/frames"
    return client.post(path, content=frame() if content is None else content, headers=headers)


def read(client, session):
    return client.get(f"/v1/sessions/{session['id']}")


def play(clients, session, act=obey):
    """Each step, with the clients taking turns to send a frame."""
    steps, pose = [{"prompt": None, "done": False}], (0, 0)
    while not steps[-1]["done"]:
        client, seed = clients[len(steps) % len(clients)], len(steps) % 4
        pose = toward(pose, act(steps[-1]["prompt"]))
        steps.append(send(client, session, frame(*pose, seed)).raise_for_status().json())
        time.sleep(0.03)
    return steps[1:]


def test_a_willing_person_passes_and_only_the_backend_learns_it(client, checker, url):
    session = create(client)
    assert session["url"] == f"{url}/capture#{session['id']}.{session['token']}"
    left = datetime.fromisoformat(session["expires_at"]) - datetime.now(UTC)
    assert 0 < left.total_seconds() <= 180
    assert read(client, session).json()["status"] == "created"
    send(client, session)
    waiting = read(client, session).json()
    assert (waiting["status"], waiting["verdict"]) == ("in_progress", None)

    steps = play([client], session)
    assert all(set(step) == {"prompt", "hint", "reason", "progress", "done"} for step in steps)
    assert len({Step(**step).prompt for step in steps}) > 3

    response = read(client, session)
    result = SessionResult(**response.json())
    assert (result.status, result.verdict, result.model) == ("done", "live", checker.model)
    assert response.headers["Cache-Control"] == "no-store"
    assert checker.check(result.reference_image) and 1 <= len(result.audit_images) <= 4
    assert load_photo(result.aligned_face).image.size == (112, 112)
    assert send(client, session).status_code == 409
    assert read(client, session).json() == response.json()
    assert 'unspoof_session_verdicts_total{reason="",verdict="live"}' in client.get("/metrics").text

    deleted = [client.delete(f"/v1/sessions/{session['id']}").status_code for _ in range(2)]
    assert deleted == [204, 404]
    assert read(client, session).status_code == send(client, session).status_code == 404


def test_a_wrong_move_gives_no_face(client):
    session = create(client)
    steps = play([client], session, lambda prompt: [-angle for angle in obey(prompt)])
    result = read(client, session).json()
    assert result["status"] == "done" and result["verdict"] != "live" and result["reason"]
    assert result["reference_image"] is result["aligned_face"] is None
    assert result["reason"] not in str(steps)


def test_a_token_opens_its_own_frames_and_nothing_else(client):
    mine, other = create(client), create(client)
    token = {"Authorization": f"Bearer {mine['token']}"}
    for response in (
        send(client, other | {"token": mine["token"]}),
        send(client, mine | {"token": "s3cret"}),
        client.post("/v1/sessions", headers=token),
        client.get(f"/v1/sessions/{mine['id']}", headers=token),
        client.delete(f"/v1/sessions/{mine['id']}", headers=token),
        client.post("/v1/check", content=frame(), headers=token),
    ):
        assert response.status_code == 401
    assert read(client, other).json()["status"] == "created"


def test_bad_requests_name_their_cause_and_spoil_no_session(client):
    session = create(client, prompts=0)
    for response, code, cause in (
        (client.post("/v1/sessions", json={"prompts": -1}), 422, "prompts"),
        (client.post("/v1/sessions", json={"prompts": 10**6}), 422, "prompts"),
        (client.post("/v1/sessions", json={"prompts": True}), 422, "prompts"),
        (client.post("/v1/sessions", json={"prompt": 2}), 422, "unknown parameter 'prompt'"),
        (client.post("/v1/sessions?prompts=0"), 422, "unknown parameter"),
        (client.post("/v1/sessions", content=b"prompts=0"), 400, "JSON"),
        (send(client, session, b""), 415, "JPEG"),
        (send(client, session, encoded(replay(), "PNG")), 415, "JPEG"),
        (send(client, session, frame()[:5000]), 422, "cut off"),
        (send(client, session, frame() + bytes(10**6)), 413, "1 MB"),
        (send(client, session, encoded(Image.new("RGB", (4000, 4000)))), 413, "too large"),
    ):
        assert response.status_code == code and cause in response.json()["reason"]
    assert {step["prompt"] for step in play([client], session)} == {"look_ahead", None}
    assert read(client, session).json()["verdict"] == "live"


def test_sessions_and_frames_are_capped():
    with in_process(max_sessions=1, max_frames=2, public_url="https://example.com/live/") as client:
        session, refused = create(client), client.post("/v1/sessions")
        assert session["url"].startswith("https://example.com/live/capture#")
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert [send(client, session).status_code for _ in range(3)] == [200, 200, 410]


def test_a_busy_service_serves_running_sessions_and_holds_back_new_ones(monkeypatch):
    with in_process() as client:
        running, new = create(client), create(client)
        send(client, running)
        monkeypatch.setattr(Capacity, "frame_wait", 1.0)
        assert [send(client, session).status_code for session in (running, new)] == [200, 503]
        monkeypatch.undo()
        assert send(client, new).status_code == 200


def test_a_session_expires():
    with in_process(session_seconds=0.05) as client:
        session = create(client)
        time.sleep(0.1)
        assert send(client, session).status_code == read(client, session).status_code == 404


def test_workers_with_no_store_check_photos_and_say_what_sessions_need():
    with in_process(workers=2) as client:
        assert client.post("/v1/check", content=frame()).status_code == 200
        refused = client.post("/v1/sessions")
        assert refused.status_code == 501 and "--store" in refused.json()["reason"]


def test_two_servers_take_alternate_frames(redis_url):
    (stored := redis.Redis.from_url(redis_url)).flushdb()
    with ExitStack() as stack:
        urls = [stack.enter_context(serving("--store", redis_url))[0] for _ in range(2)]
        clients = [stack.enter_context(httpx2.Client(base_url=url, timeout=60)) for url in urls]
        other_model = stack.enter_context(in_process(store=redis_url))
        session = create(clients[0], prompts=2)
        assert send(other_model, session).status_code == 503
        play(clients, session)
        first, second = (read(client, session).json() for client in clients)
        assert first == second and first["verdict"] == "live"
        assert [0 < stored.ttl(key) <= 180 for key in stored.scan_iter()] == [True, True]
        assert session["token"] not in str(stored.hgetall(f"unspoof:session:{session['id']}"))
        assert clients[1].delete(f"/v1/sessions/{session['id']}").status_code == 204
        assert read(clients[0], session).status_code == 404 and not stored.dbsize()


def test_only_named_sites_may_send_frames_or_frame_the_page(client, site_port):
    site, session = f"http://127.0.0.1:{site_port}", create(client)

    def allowed(response):
        return response.headers.get("Access-Control-Allow-Origin")

    assert allowed(send(client, session, Origin=site)) == site
    assert allowed(send(client, session | {"id": "gone"}, Origin=site)) == site
    assert allowed(send(client, session, Origin="https://example.com")) is None
    assert allowed(client.get(f"/v1/sessions/{session['id']}", headers={"Origin": site})) is None
    policies = [client.get(path).headers["Content-Security-Policy"] for path in ("/capture", "/")]
    assert [policy.partition("ancestors ")[2] for policy in policies] == [
        f"'self' {site}",
        "'none'",
    ]


def test_origins_are_read_as_browsers_write_them():
    assert origin_of("HTTPS://Example.com:443/") == "https://example.com"
    assert origin_of("http://[::1]:3000") == "http://[::1]:3000"
    for text in ("*", "null", "example.com", "https://a.com/login", "https://a.com; script-src *"):
        with pytest.raises(UnspoofError, match="one site with no path"):
            origin_of(text)
