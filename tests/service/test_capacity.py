import asyncio
import socket
import struct
import sys
import threading
import time

import httpx2
import psutil
import pytest
from helpers import encoded, portrait, replay, write_video
from PIL import Image
from servers import FORM, connect, form_body, serving

from unspoof import Box, LimitError, UnspoofError
from unspoof.parallel import usable_cores
from unspoof.service.capacity import Capacity
from unspoof.service.settings import Settings

LIVE = encoded(portrait())


def claiming(side, progressive=True):
    """A JPEG whose header states this size."""
    content = bytearray(encoded(Image.new("RGB", (8, 8)), progressive=progressive))
    marker = b"\xff\xc2" if progressive else b"\xff\xc0"
    struct.pack_into(">HH", content, content.index(marker) + 5, side, side)
    return bytes(content)


def test_huge_photos_take_turns_and_leave_room_for_ordinary_ones():
    async def main():
        capacity, release, started = Capacity(Settings(), 480), threading.Event(), []

        def hold(cancel):
            started.append(1)
            release.wait(60)

        huge = [asyncio.create_task(capacity.run(claiming(8500), hold)) for _ in range(2)]
        while not started:
            await asyncio.sleep(0.01)
        assert await capacity.run(LIVE, lambda cancel: "answered") == "answered"
        assert len(started) == 1
        release.set()
        await asyncio.gather(*huge)
        with pytest.raises(LimitError, match="lower resolution"):
            await capacity.run(claiming(14_000), hold)
        assert len(started) == 2

    asyncio.run(main())


def test_a_small_box_counts_for_the_larger_decode_that_it_takes():
    async def main():
        capacity, photo = Capacity(Settings(), 480), claiming(9000, progressive=False)
        assert await capacity.run(photo, lambda cancel: "answered", Box(0, 0, 3000, 3000))
        with pytest.raises(LimitError, match="lower resolution"):
            await capacity.run(photo, lambda cancel: "answered", Box(0, 0, 50, 50))

    asyncio.run(main())


def test_queued_frames_show_as_a_wait():
    async def main():
        capacity, release = Capacity(Settings(workers=usable_cores()), 480), threading.Event()
        jobs = asyncio.gather(*(capacity.run_light(release.wait, LIVE) for _ in range(10)))
        await asyncio.sleep(0)
        wait = capacity.frame_wait
        release.set()
        await jobs
        assert wait > 0.1 > capacity.frame_wait == 0

    asyncio.run(main())


def test_closing_stops_the_work_in_hand():
    async def main():
        capacity, started = Capacity(Settings(), 480), threading.Event()
        job = asyncio.create_task(
            capacity.run(LIVE, lambda cancel: started.set() or cancel.wait(60))
        )
        await asyncio.to_thread(started.wait)
        capacity.close()
        assert await job

    asyncio.run(main())


def test_a_bound_that_cannot_hold_an_upload_is_refused():
    with pytest.raises(UnspoofError, match="raise --max-memory-mb"):
        Capacity(Settings(max_upload_bytes=10**9), 480)


def until(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


def test_photos_pass_long_videos_whose_work_stops_when_their_clients_leave(tmp_path):
    frames = [portrait().reduce(4), replay().reduce(4)] * 1000  # Every frame needs a check.
    video = form_body(write_video(tmp_path / "v.mp4", frames, 30).read_bytes())
    with serving() as (url, _):
        clients = [connect(url) for _ in range(3)]
        for client in clients:
            client.request("POST", "/v1/check", video, FORM)
        assert until(lambda: "in_progress 3.0" in httpx2.get(f"{url}/metrics", timeout=60).text)
        answer = httpx2.post(f"{url}/v1/check", files={"file": LIVE}, timeout=60)
        assert answer.json()["verdict"] == "live"
        for client in clients:
            client.close()
        assert until(lambda: 'status="499"} 3.0' in httpx2.get(f"{url}/metrics", timeout=60).text)


@pytest.mark.skipif(sys.platform == "win32", reason="sets a limit on file descriptors")
def test_idle_connections_make_way_and_time_out():
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    with serving("--model", "fast", preexec_fn=limit) as (url, _):
        address = "127.0.0.1", int(url.rpartition(":")[2])
        idle = [socket.create_connection(address, timeout=60) for _ in range(270)]
        idle[-1].sendall(b"POST /v1/check HT")
        assert httpx2.post(f"{url}/v1/check", files={"file": LIVE}, timeout=60).is_success
        assert idle[0].recv(1) == idle[-1].recv(1) == b""
        for connection in idle:
            connection.close()


def test_a_dead_workers_requests_leave_the_gauge():
    def gauge():
        try:
            return httpx2.get(f"{url}/metrics", timeout=60).text
        except httpx2.TransportError:
            return ""

    with serving("--workers", 2, "--model", "fast") as (url, process):
        client = connect(url)
        client.request("POST", "/v1/check", None, FORM | {"Content-Length": "1000"})
        assert until(lambda: "in_progress 1.0" in gauge())
        for worker in psutil.Process(process.pid).children():
            if any(own.raddr == client.sock.getsockname() for own in worker.net_connections()):
                worker.kill()
        assert until(lambda: "in_progress 0.0" in gauge())
