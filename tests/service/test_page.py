"""The page at / in Chromium."""

import re

import pytest
from browsers import SIDEWAYS, UPRIGHT, browsing, person, photograph, resize, still
from helpers import encoded, handheld, portrait, replay, write_video
from PIL import Image, ImageEnhance
from playwright.sync_api import expect

DROP = """(files) => {
    const dataTransfer = new DataTransfer();
    for (const [bytes, name] of files) {
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    }
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
# The share of the overlay that is drawn on.
COVERED = """overlay.getContext("2d").getImageData(0, 0, overlay.width, overlay.height).data
    .filter((value, at) => at % 4 == 3 && value).length / overlay.width / overlay.height"""
CHECK = "**/v1/check*"


def give_key(page, key="s3cret"):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def drop(page, content, name="photo.jpg"):
    page.evaluate(DROP, [[list(content), name]])


def start_camera(page):
    page.get_by_role("button", name="Quick check").press("Enter")
    page.get_by_role("button", name="Start camera").press("Enter")
    give_key(page)


@pytest.fixture
def page(browser, url):
    """With the key given, and a photo checked."""
    with browsing(browser, url) as page:
        drop(page, encoded(portrait()))
        give_key(page)
        expect(page.locator("#verdict")).to_have_text("Live")
        yield page


def test_a_session_comes_first_and_a_wrong_key_is_called_wrong(browser, url):
    with browsing(browser, url, person()) as page:
        photograph(page, "page-ready")
        page.get_by_role("button", name="Start", exact=True).click()
        give_key(page, "“s3cret”")
        expect(page.get_by_role("alert")).to_contain_text("key is wrong. It has quotation marks")
        photograph(page, "page-wrong-key")
        give_key(page)
        expect(page.locator(".arrow")).to_be_visible()
        photograph(page, "page-prompt")
        expect(page.locator("#outcome-title")).to_have_text("Live")
        expect(page.get_by_alt_text("Aligned face")).to_be_visible()
        photograph(page, "page-result")
        for size in (UPRIGHT, SIDEWAYS):
            resize(page, size)
            page.evaluate("scrollTo(0, 0)")
            photograph(page, f"page-session-{size[0]}")


def test_a_verdict_does_not_outlive_its_frame(browser, url):
    with browsing(browser, url, still(portrait())) as page:
        start_camera(page)
        expect(page.locator("#verdict")).to_have_text("Live")
        page.get_by_label("Heat map").press("Space")
        expect(page.get_by_text("Some orange is normal")).to_be_visible()
        page.wait_for_timeout(500)
        photograph(page, "page-camera")
        page.evaluate("actor.frozen = true")
        expect(page.locator("#verdict")).to_have_text("Checking…")
        page.evaluate("actor.frozen = false")
        expect(page.locator("#verdict")).to_have_text("Live")
        page.route(CHECK, lambda route: None)
        expect(page.locator("#verdict")).to_have_text("Checking…")
        expect(page.locator("#overlay")).to_be_hidden()


def test_hints_and_buttons_show_on_a_phone_held_either_way(browser, url):
    with browsing(browser, url, still(ImageEnhance.Brightness(portrait()).enhance(0.1))) as page:
        start_camera(page)
        expect(page.locator("#hint")).to_contain_text("more light")
        for size in (UPRIGHT, SIDEWAYS):
            resize(page, size)
            page.evaluate("scrollTo(0, 0)")
            for part in ("#stage", "#verdict", "#toggle", "#choose"):
                expect(page.locator(part)).to_be_in_viewport(ratio=1)
            photograph(page, f"page-check-{size[0]}")


def test_files_are_shown_as_they_were_judged(page, tmp_path):
    drop(page, encoded(replay(), "TIFF", compression="jpeg"), "<img src=x>.tif")
    expect(page.locator("#details")).to_contain_text("<img src=x>.tif · score")
    expect(page.locator("#verdict")).to_have_text("Attack")
    boxes_alone = page.evaluate(COVERED)
    page.get_by_label("Heat map").check()
    assert 0 < boxes_alone < 0.03 < 0.2 < page.evaluate(COVERED)
    photograph(page, "page-file")

    (exif := Image.Exif())[274] = 6
    drop(page, encoded(portrait().rotate(90, expand=True), "WEBP", exif=exif), "turned.webp")
    expect(page.locator("#details")).to_contain_text("turned.webp · score")
    expect(page.locator("#still")).to_have_js_property("naturalWidth", 640)
    assert page.evaluate("overlay.width / overlay.height") == pytest.approx(4 / 3)

    page.set_input_files("#file", write_video(tmp_path / "v.mp4", handheld(portrait(), 12)))
    expect(page.locator("#details")).to_contain_text(re.compile(r"(\d) of \1 frames live"))
    drop(page, b"123", "notes.txt")
    expect(page.locator("#hint")).to_contain_text("Not a photo")
    page.evaluate(DROP, [[[1], "a.jpg"], [[2], "b.jpg"]])
    expect(page.locator("#hint")).to_contain_text("none was checked")


def test_each_failure_is_named_and_a_wait_can_be_cancelled(page):
    photo = encoded(portrait())
    for status, words in ((500, "its log says why"), (413, "too large"), (502, "status 502")):
        page.route(
            CHECK, lambda route, _, s=status: route.fulfill(status=s, body="<html>"), times=1
        )
        drop(page, photo)
        expect(page.locator("#hint")).to_contain_text(words)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#verdict")).to_have_text("Live")

    page.route(CHECK, lambda route: route.fulfill(status=503), times=1)
    drop(page, photo, "again.jpg")
    expect(page.locator("#details")).to_contain_text("again.jpg · score")

    page.route(CHECK, lambda route: None)
    drop(page, photo)
    expect(page.locator("#progress")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#verdict")).to_have_text("Ready")


def test_a_denied_camera_says_how_to_allow_it(page):
    page.get_by_role("button", name="Start camera").click()
    expect(page.locator("#hint")).to_contain_text("allow the camera")


def test_the_api_reference_works_offline_and_shows_no_refusal_as_live(page):
    page.get_by_role("link", name="API reference").click()
    page.get_by_text("/v1/check").first.click()
    refusal = page.locator("tr.response[data-code='422']")
    expect(refusal).to_contain_text('"verdict": "error"')
    expect(page.locator(".errors-wrapper")).to_have_count(0)
    photograph(page, "reference")
