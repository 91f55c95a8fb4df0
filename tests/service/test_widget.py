"""The widget in Chromium: in the login example, on its capture page and in a frame."""

import os
import re
import sys
from pathlib import Path

import httpx2
import pytest
from browsers import SIDEWAYS, UPRIGHT, browsing, person, photograph, resize, still
from helpers import portrait
from PIL import ImageEnhance
from playwright.sync_api import expect
from servers import listening

EXAMPLE = Path(__file__).parents[2] / "examples" / "login"
KEY = {"Authorization": "Bearer s3cret"}
OPPOSITE = """actor.obey = (prompt) => ({
    turn_left: "turn_right", turn_right: "turn_left", look_up: "look_down", look_down: "look_up",
})[prompt]"""
RECORD = """window.events = [];
for (const type of ["done", "failed"]) {
    addEventListener(`unspoof-${type}`, ({ detail }) => events.push(detail.reason ?? type));
}"""
CAMERA_OFF = "actor.streams.length > 0 && actor.streams.every((stream) => !stream.active)"
FRAMES = "**/frames"


@pytest.fixture(scope="module")
def site(url, site_port):
    command = [sys.executable, "-B", "-m", "uvicorn", "--port", str(site_port), "app:app"]
    environment = os.environ | {"UNSPOOF_URL": url, "UNSPOOF_API_KEY": "s3cret"}
    with listening(command, site_port, cwd=EXAMPLE, env=environment):
        yield f"http://127.0.0.1:{site_port}"


def new_session(url, **options):
    return httpx2.post(f"{url}/v1/sessions", json=options, headers=KEY).json()


def title(page):
    return page.locator("unspoof-session h2")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def answering(prompt, **fields):
    step = {"prompt": prompt, "hint": None, "reason": None, "progress": 0.4, "done": False}
    return lambda route: route.fulfill(json=step | fields)


def test_the_example_lets_in_a_willing_person_once(browser, site):
    with browsing(browser, site, person()) as page:
        photograph(page, "login-ready")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#outcome")).to_have_text("You are live")
        expect(page.locator("#face")).to_have_js_property("naturalWidth", 112)
        photograph(page, "login-passed")
        assert page.evaluate(CAMERA_OFF)
        assert page.request.post(f"{site}/login/finish").status == 403


def test_the_example_keeps_out_a_wrong_move(browser, site):
    with browsing(browser, site, person(), UPRIGHT) as page:
        page.evaluate(OPPOSITE)
        with page.expect_response("**/login/finish", timeout=60_000) as finish:
            press(page, "Start")
        assert finish.value.status == 403
        expect(title(page)).to_contain_text("could not confirm")
        photograph(page, "login-failed")


def test_an_allowed_site_frames_the_capture_page_over_a_slow_link(browser, site, url):
    session = new_session(url, prompts=1)
    with browsing(browser, site, person()) as page:
        page.evaluate(
            """(src) => {
                onmessage = ({ data }) => (outcome.textContent = Object.values(data));
                const frame = document.createElement("iframe");
                document.body.append(Object.assign(frame, { src, allow: "camera", height: 600 }));
            }""",
            session["url"],
        )
        slow = {"latency": 300, "downloadThroughput": -1, "uploadThroughput": -1, "offline": False}
        (tools := page.context.new_cdp_session(page)).send("Network.enable")
        tools.send("Network.emulateNetworkConditions", slow)
        press(page.frame_locator("iframe"), "Start")
        expect(page.locator("#outcome")).to_have_text(f"unspoof-done,{session['id']}")
    result = httpx2.get(f"{url}/v1/sessions/{session['id']}", headers=KEY).json()
    assert (result["verdict"], result["reason"]) == ("live", None)
    with browsing(browser, session["url"], person()) as page:
        press(page, "Start")
        expect(title(page)).to_have_text("This check is already finished")


def test_each_prompt_has_words_and_an_arrow_on_a_phone_held_either_way(browser, url):
    with browsing(browser, new_session(url)["url"], person(), UPRIGHT) as page:
        photograph(page, "upright-ready")
        page.route(FRAMES, answering("look_ahead"))
        press(page, "Start")
        # The view is a mirror, so the person's left is the screen's.
        for prompt, words, axis, sign, size in (
            ("turn_left", "Turn your head left", "x", -1, UPRIGHT),
            ("look_down", "Tilt your head down", "y", 1, UPRIGHT),
            ("turn_right", "Turn your head right", "x", 1, SIDEWAYS),
            ("look_up", "Tilt your head up", "y", -1, SIDEWAYS),
        ):
            resize(page, size)
            page.route(FRAMES, answering(prompt))
            expect(page.locator("[aria-live=assertive]")).to_have_text(words)
            view, arrow = (page.locator(part).bounding_box() for part in (".view", ".arrow"))
            offset = arrow[axis] + arrow["width"] / 2 - view[axis] - view["width"] / 2
            assert sign * offset > view["width"] / 4
            expect(page.locator("section")).to_be_in_viewport(ratio=1)
            photograph(page, f"phone-{prompt}")
        expect(page.get_by_role("progressbar")).to_have_attribute("aria-valuenow", "40")
        page.route(FRAMES, answering(None, done=True))
        expect(title(page)).to_have_text("Check complete")
        expect(title(page)).to_be_focused()
        photograph(page, "sideways-done")


def test_texts_and_colours_can_be_replaced(browser, url):
    dark = still(ImageEnhance.Brightness(portrait()).enhance(0.1))
    with browsing(browser, new_session(url)["url"], dark, UPRIGHT) as page:
        press(page, "Start")
        expect(page.get_by_role("status")).to_contain_text("more light")
        photograph(page, "upright-hint")
        page.locator("unspoof-session").evaluate("""(widget) => {
            widget.texts = { too_dark: "<b>Mehr Licht</b>", cancelled: "Abgebrochen" };
            widget.style.setProperty("--unspoof-accent", "rgb(1, 2, 3)");
        }""")
        expect(page.get_by_role("status")).to_have_text("<b>Mehr Licht</b>")
        page.keyboard.press("Escape")
        expect(title(page)).to_have_text("Abgebrochen")
        expect(page.get_by_role("button")).to_have_css("background-color", "rgb(1, 2, 3)")
        assert page.evaluate(CAMERA_OFF)


def test_a_denied_camera_says_how_to_allow_it(browser, url):
    with browsing(browser, new_session(url)["url"], size=UPRIGHT) as page:
        press(page, "Start")
        expect(page.get_by_role("status")).to_contain_text("allow the camera")
        photograph(page, "upright-denied")
        page.context.grant_permissions(["camera"])
        press(page, "Try again")
        expect(page.get_by_role("status")).to_contain_text("Face the camera")


def test_each_failure_says_what_happened_and_offers_a_way_on(browser, site, url):
    def recovers(words, button="Try again"):
        expect(title(page)).to_have_text(words)
        assert page.evaluate(CAMERA_OFF)
        page.unroute_all()
        page.evaluate("actor.frozen = false")
        press(page, button)
        expect(title(page)).to_have_text("Look straight ahead")

    def wait(seconds):
        for _ in range(seconds):
            page.clock.fast_forward(1000)
            page.wait_for_timeout(150)

    dark = still(ImageEnhance.Brightness(portrait()).enhance(0.1))
    with browsing(browser, site, dark) as page:
        page.clock.install()
        page.evaluate(RECORD)
        page.route("**/login/start", lambda route: route.fulfill(status=500))
        press(page, "Start")
        recovers("The check could not start")
        page.evaluate("actor.streams.at(-1).getTracks()[0].stop()")
        recovers("The camera stopped")
        page.evaluate("actor.frozen = true")
        wait(7)
        recovers("The camera stopped")
        page.route(FRAMES, lambda route: None)
        wait(4)
        expect(page.get_by_role("status")).to_contain_text(re.compile("slow|could not reach"))
        wait(8)
        recovers("No connection")
        name = page.context.cookies()[0]["value"]
        httpx2.delete(f"{url}/v1/sessions/{name}", headers=KEY).raise_for_status()
        recovers("This check has expired", "Start again")
        expected = ["no_session", "camera_lost", "camera_lost", "unreachable", "expired"]
        assert page.evaluate("events") == expected
