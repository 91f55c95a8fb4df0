"""The page in Chromium, whose camera plays a file. UNSPOOF_SCREENSHOTS names a folder."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import encoded, handheld, portrait, replay, write_video
from PIL import ImageEnhance
from playwright.sync_api import expect, sync_playwright
from servers import serving

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(
    not BROWSER and not os.getenv("CI"), reason="needs Chromium on PATH"
)
expect.set_options(timeout=60_000)

DROP = """([bytes, name]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def url():
    with serving(key="s3cret") as (address, _):
        yield address


@contextmanager
def browsing(url, folder, scene, size):
    camera = folder / "camera.mjpeg"
    camera.write_bytes(encoded(scene) * 5)
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        "--disable-quic",
    ]
    flags += [
        f"--use-file-for-fake-video-capture={camera}",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=flags)
        page = browser.new_page(viewport={"width": size[0], "height": size[1]})
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
        assert errors == []
        assert all(address.startswith((url, "blob:", "data:")) for address in requests)


def photograph(page, name):
    if folder := os.getenv("UNSPOOF_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def give_key(page):
    page.get_by_label("API key").fill("s3cret")
    page.keyboard.press("Enter")


def test_the_camera_by_keyboard(url, tmp_path):
    with browsing(url, tmp_path, portrait(), (720, 800)) as page:
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        give_key(page)
        expect(page.locator("#verdict")).to_have_text("Live")
        assert page.evaluate(
            "boxes.getContext('2d').getImageData(0, 0, 640, 480).data.some(Boolean)"
        )
        photograph(page, "camera")
        page.get_by_label("Heat map").press("Space")
        expect(page.locator("#still")).to_be_visible()
        photograph(page, "heat-map")
        page.get_by_role("button", name="Stop camera").press("Enter")
        expect(page.locator("#verdict")).to_have_text("Ready")


def test_hints_drops_and_files_on_a_phone(url, tmp_path):
    dark = ImageEnhance.Brightness(portrait()).enhance(0.1)
    with browsing(url, tmp_path, dark, (360, 700)) as page:
        page.get_by_role("button", name="Start camera").click()
        give_key(page)
        expect(page.locator("#hint")).to_contain_text("more light")
        page.evaluate(DROP, [list(encoded(replay())), "<img src=x>.jpg"])
        expect(page.locator("#verdict")).to_have_text("Attack")
        expect(page.locator("#details")).to_contain_text("<img src=x>.jpg")
        photograph(page, "phone")
        page.set_input_files("#file", write_video(tmp_path / "v.mp4", handheld(portrait(), 12)))
        expect(page.locator("#details")).to_contain_text(re.compile(r"(\d) of \1 frames live"))
        page.evaluate(DROP, [[1, 2, 3], "notes.txt"])
        expect(page.locator("#hint")).to_contain_text("not a photo")


def test_a_verdict_does_not_outlive_its_frame(url, tmp_path):
    with browsing(url, tmp_path, portrait(), (720, 800)) as page:
        page.get_by_role("button", name="Start camera").click()
        give_key(page)
        expect(page.locator("#verdict")).to_have_text("Live")
        page.evaluate("camera.pause()")
        expect(page.locator("#verdict")).to_have_text("Checking…")
        page.evaluate("camera.play()")
        expect(page.locator("#verdict")).to_have_text("Live")
        page.route("**/v1/check*", lambda route: None)
        expect(page.locator("#verdict")).to_have_text("Checking…")


def test_the_api_reference_works_offline(url, tmp_path):
    with browsing(url, tmp_path, portrait(), (1000, 800)) as page:
        page.get_by_role("link", name="API reference").click()
        expect(page.get_by_text("/v1/check").first).to_be_visible()
