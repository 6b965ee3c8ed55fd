"""The report, in a real browser."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import frame

HOSTILE = "<img src=x onerror=alert(1)></script> $x^$"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium was not found, so the report was not tried in a browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--enable-unsafe-swiftshader"])


@pytest.fixture(scope="module")
def report(chest_result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    chest_result.save(folder)
    return folder / "report.html"


def opened(browser, path):
    page, trouble = browser.new_page(offline=True), []
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.goto(path.as_uri())
    page.wait_for_selector(".view canvas", timeout=90_000)
    return page, trouble


def test_it_is_small_and_starts_with_the_status_and_key_figures(report):
    text = report.read_text()
    titles = ("Status: ok", "annulus area", "Annular plane", "Cross-sections", "3D view", "S-curve", "Provenance")
    assert sorted(titles, key=text.index) == list(titles)
    assert report.stat().st_size < 8e6
    assert not re.search(r'(src|href)="(?!data:)', text)


def test_the_slider_steps_the_view_turns_and_it_prints(browser, report):
    page, trouble = opened(browser, report)
    shown = page.locator("figure:has(input) .plane:visible")
    assert "+10 mm" in shown.text_content()
    page.locator("input[type=range]").press("ArrowRight")
    assert "+11 mm" in shown.text_content()

    view, eye = page.locator(".view"), "view => view.layout.scene.camera.eye.x"
    view.hover()
    box = view.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 0.5 * box["height"], steps=3)
    page.wait_for_timeout(300)
    page.mouse.up()
    page.wait_for_function(f"Math.abs(({eye})(document.querySelector('.view'))) > 0.05")

    page.emulate_media(media="print")
    assert not view.is_visible() and page.locator(".scene img").is_visible()
    assert 2 <= len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 4
    assert trouble == []


def test_text_stays_text_in_every_kind_of_figure(chest_result, tmp_path):
    centre, line = chest_result.model.pose[:3, 3], np.arange(3.0)
    plane = frame.PlaneFigure(HOSTILE, np.eye(4), 50, (0, 1), {HOSTILE: centre}, rulers=[(centre, centre, HOSTILE)])
    figures = [
        frame.StackFigure(HOSTILE, [plane, plane], caption=HOSTILE),
        frame.PlotFigure(HOSTILE, HOSTILE, HOSTILE, [frame.Curve(HOSTILE, line, line)] * 2, {HOSTILE: (1, 1)}),
        frame.SceneFigure(HOSTILE, (), {HOSTILE: frame.Mesh(np.eye(3), lines=[np.arange(3)])}, {HOSTILE: centre}),
        frame.TableFigure(HOSTILE, [{HOSTILE: HOSTILE}]),
    ]
    replace(chest_result, findings=frame.Findings(figures=figures, notes=[HOSTILE]), flags=[HOSTILE]).save(tmp_path)
    text = (tmp_path / "report.html").read_text()
    assert "<img src=x" not in text
    assert text.count("</script>") == text.count("<script")
