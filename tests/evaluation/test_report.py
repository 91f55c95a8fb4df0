"""The report, also in Chromium. UNSPOOF_SCREENSHOTS names a folder for its pictures and print."""

import base64
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import portrait
from playwright.sync_api import sync_playwright

import unspoof
from unspoof.evaluation.criteria import Classes
from unspoof.evaluation.plots import det_points
from unspoof.evaluation.report import write_report
from unspoof.evaluation.thresholds import threshold_range

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
SOURCE, LONG = "<script>$\\frac$", "a_model_with_a_very_long_name_" * 3
A4_WIDTH = round((210 - 2 * 14) / 25.4 * 96)
FITS = """() => [...document.querySelectorAll('td, th, img, p')].every(
    e => e.getBoundingClientRect().right <= innerWidth && e.scrollWidth <= e.clientWidth + 1)"""
SHRINKAGE = """() => Math.min(...[...document.querySelectorAll('.plots img')].map(
    image => image.width / image.naturalWidth))"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("scores"), np.random.default_rng(0)
    portrait().resize((80, 60)).save(folder / "photo.jpg")
    for number in range(200):
        os.link(folder / "photo.jpg", folder / f"{number}.jpg")
    for name, skill in ((LONG, 0.8), ("good", 4)):
        lines = ["path,label,source,score,verdict,reason,degradation,severity"]
        lines.append("photo.jpg,,,0.5,live,,,")
        for number in range(200):
            for condition in (",", "light,0.6", "light,0.2"):
                score = 9 if number == 7 else rng.normal(skill / 2 * (-1) ** number)
                answer = (
                    "undecided,too_dark"
                    if "0.2" in condition
                    else "live,"
                    if score > 0
                    else "attack,"
                )
                label = ("live", "attack")[number % 2]
                lines.append(f"{number}.jpg,{label},{SOURCE},{score},{answer},{condition}")
        (folder / f"{name}.csv").write_text("\n".join(lines))
    return unspoof.compare([folder / f"{LONG}.csv", folder / "good.csv"])


@pytest.fixture(scope="module")
def report(models):
    write_report(models, file := models[0].path.with_name("report.html"), samples=True)
    return file


def test_it_is_self_contained_and_shows_faces_only_on_request(models, report, tmp_path):
    write_report(models, file := tmp_path / "plain.html")
    page = file.read_text()
    for title in ("Table I:", "Table II:", "Table III", "Table IV", "Figure 7", "DET"):
        assert title in page
    assert "<script" not in page and "&lt;script&gt;" in page and "image/jpeg" not in page
    for url in re.findall(r'src="([^"]*)"', page):
        svg = base64.b64decode(url.removeprefix("data:image/svg+xml;base64,"), validate=True)
        assert b"<script" not in svg
    assert ">7.jpg<" in page and "image/jpeg" in report.read_text()


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_it_opens_with_the_answer_and_fits_a_phone_and_a4(report, tmp_path):
    shots = Path(os.getenv("UNSPOOF_SCREENSHOTS") or tmp_path)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        page.goto(report.as_uri())
        assert page.locator("h1 + div p").first.inner_text().startswith("good.csv is better than")
        worst = page.locator(".photos figure").first.inner_text()
        assert worst.split("\n") == ["attack, called live", "score 9", "7.jpg"]
        robustness = page.locator("table", has_text="Undecided").first.inner_text()
        assert re.search(
            r"clean.*\n.*0.6 times the brightness.*\n.*\t200\ttoo dark 200", robustness
        )
        assert "100\t100\t1" in page.locator("table", has_text="Unlabelled").inner_text()
        for media, width in (("screen", 1280), ("screen", 360), ("print", A4_WIDTH)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(FITS) and page.evaluate(SHRINKAGE) > 0.9
            assert page.get_by_text(f"Every figure of {LONG}").is_visible()
            page.screenshot(path=shots / f"report-{media}-{width}.png")
        assert page.pdf(path=shots / "report.pdf", prefer_css_page_size=True).startswith(b"%PDF")


def test_the_det_curve_reaches_both_axes():
    apcer, bpcer = det_points(Classes(np.array([1.0, 3, 4, 5]), np.array([0.0, 0, 2, 2]), []))
    assert {(0.5, 0), (0, 0.25)} <= set(zip(apcer, bpcer, strict=True))
    assert det_points(Classes(np.array([1.0]), np.array([2.0]), []))[0].min() == 0


def test_figure_7_has_the_models_own_threshold_or_the_range_that_it_lies_in(tmp_path):
    portrait().save(tmp_path / "p.jpg")
    (tmp_path / "data.csv").write_text("path,label\np.jpg,live")
    unspoof.score(tmp_path / "data.csv", file := tmp_path / "s.csv")
    own = unspoof.Checker().operating_point.threshold
    assert threshold_range(unspoof.evaluate(file)) == (own, own)
    file.write_text("label,score,verdict\nlive,0.9,live\nlive,0.95,undecided\nattack,0.2,attack")
    assert threshold_range(unspoof.evaluate(file)) == (0.2, 0.9)
