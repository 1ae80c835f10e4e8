"""Runs the named check on the review pages that review.rs left in the current folder."""

import base64
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright

HOSTILE = "<!--<script></script><img src=x onerror=alert(1)>/'a\" & #1? 50%: \ufffd.png"
CANVAS = """canvas => canvas.toDataURL().split(",")[1]"""


def decode(name, width, height):
    command = f"ffmpeg -v error -i {name} -fps_mode passthrough -pix_fmt gray -f rawvideo -"
    pixels = subprocess.run(command.split(), capture_output=True, check=True).stdout
    return np.frombuffer(pixels, np.uint8).reshape(-1, height, width).astype(int)


def visit(page, name, width, height):
    """Opens a page with a stage of this size, so that a frame which is as large fills it 1:1."""
    page.goto(Path(name).absolute().as_uri())
    page.add_style_tag(content=f"#stage {{ width: {width}px !important; height: {height}px !important }}")
    page.wait_for_function("() => document.onkeydown")
    expect(page.locator("canvas")).to_have_js_property("height", height)


def drawn(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    png = base64.b64decode(page.locator("canvas").evaluate(CANVAS))
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB")).astype(int)


def grey(page, *keys):
    return drawn(page, *keys)[..., 0]


def expect_frame(page, frame):
    expect(page.locator("#place")).to_contain_text(f"frame {frame} ·")


def a_clip_is_shown_exactly_and_in_step(page):
    before, after = decode("in.mkv", 160, 120), decode("out.mkv", 160, 120)
    assert not np.array_equal(before, after)
    page.clock.install()
    visit(page, "elsewhere/moved.html", 160, 120)
    for key, frame in [("End", 11), ("Shift+ArrowLeft", 1), ("ArrowRight", 2), ("Home", 0), ("ArrowLeft", 0)]:
        page.keyboard.press(key)
        expect_frame(page, frame)
        assert np.array_equal(grey(page), np.hstack([before[frame, :, :80], after[frame, :, 80:]]))

    # Frame N is due at N² / 10 seconds.
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 60"))
    page.keyboard.press("Space")
    for milliseconds, frame in [(1200, 3), (4400, 7)]:
        page.clock.fast_forward(milliseconds)
        expect_frame(page, frame)
    page.locator(".chart").first.click(
        position={"x": 0.25 * page.locator(".chart").first.bounding_box()["width"], "y": 9}
    )
    expect_frame(page, 5)
    expect(page.locator("#play")).to_have_text("Play")
    before, after = before[5], after[5]

    page.locator("#stage").click(position={"x": 120, "y": 9})
    assert np.array_equal(grey(page), np.hstack([before[:, :120], after[:, 120:]]))
    assert np.array_equal(grey(page, "r"), np.clip(128 + 4 * (before - after), 0, 255))
    assert np.array_equal(grey(page, "b", "+", "+"), before[45:75, 60:100].repeat(4, 0).repeat(4, 1))
    box = page.locator("#stage").bounding_box()
    page.mouse.move(box["x"] + 50, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 90, box["y"] + 30)
    page.mouse.up()
    assert np.array_equal(grey(page)[::4, ::4], before[50:80, 50:90])
    assert np.array_equal(grey(page, "a", "0"), after)

    def plotted(title):
        text = page.locator("figure", has_text=title).locator("output").text_content()
        return [float(number) for number in text.split("→")]

    found = json.loads(Path("found.jsonl").read_text().splitlines()[5])
    for title, values in {
        "Noise σ": [found["noise"]["sigma"]],
        "Removed": [np.sqrt(np.mean((before - after) ** 2))],
        "Brightness": [before.mean(), after.mean()],
        "Roughness": [np.abs(np.diff(side)).sum() / side.size for side in (before, after)],
        "features: variance": [found["features"]["variance"]],
    }.items():
        assert np.allclose(plotted(title), values, atol=0.006, rtol=0), title
    expect(page.locator("#findings")).to_contain_text("kurtosis")
    expect(page.locator("#settings")).to_contain_text("40,20,100,80")
    expect(page.locator("#holds .notice")).to_have_count(0)


def a_long_clip_is_thinned_evenly_and_says_so(page):
    before, after = decode("in.y4m", 1280, 720)[44], decode("out.y4m", 1280, 720)[44]
    visit(page, "page.html", 1280, 720)
    expect(page.locator("#holds")).to_contain_text(re.compile("one frame in 2 has pictures: 23 of 45.*JPEG"))
    assert page.locator("path").first.get_attribute("d").count("L") == 44
    page.keyboard.press("ArrowRight")
    expect_frame(page, 2)
    page.keyboard.press("End")
    expect_frame(page, 44)
    expect(page.locator("#measures")).to_contain_text("JPEG")
    assert 0 < np.abs(grey(page, "b") - before).mean() < 6
    assert 0 < np.abs(grey(page, "a") - after).mean() < 6
    page.keyboard.press("r")
    page.locator("#gain").select_option("1")
    assert np.array_equal(grey(page), np.clip(128 + before - after, 0, 255))


def every_kind_of_picture_is_shown_as_it_is(page):
    still = np.asarray(Image.open("still.png")).astype(int)
    visit(page, "hostile.html", 160, 120)
    expect(page.locator("#settings")).to_contain_text(HOSTILE)
    expect(page.locator("h1")).to_have_text(HOSTILE.split("/")[-1])
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator("#play")).to_be_hidden()
    assert np.array_equal(drawn(page, "b"), still)
    assert np.array_equal(drawn(page, "a"), Image.open("out.png"))

    visit(page, "deep.html", 160, 120)
    deep = np.asarray(Image.open("deep.png")).astype(float)
    assert np.abs(grey(page, "b") - 255 * (deep - deep.min()) / np.ptp(deep)).max() < 0.51
    visit(page, "deep-colour.html", 160, 120)
    assert np.abs(drawn(page, "b") - still).mean() < 8

    visit(page, "wide.html", 320, 120)
    assert np.abs(drawn(page, "b")[:, ::2] - still).mean() < 15

    visit(page, "sizes.html", 80, 100)
    page.keyboard.press("End")
    expect_frame(page, 1)
    assert np.array_equal(drawn(page, "b"), Image.open("size-2.png"))

    visit(page, "disc.html", 160, 120)
    expect(page.locator("#findings")).to_contain_text("circles")
    y, x = np.nonzero((drawn(page) != drawn(page, "f")).any(axis=2))
    assert len(x) > 180 and np.abs(np.hypot(x - 60, y - 50) - 30).max() < 2.5


def the_index_links_every_page_and_lists_the_rest(page):
    page.goto(Path("moved/index.html").absolute().as_uri())
    expect(page.locator("#facts")).to_have_text("128 files: 126 reviewed, 1 failed, 1 skipped")
    expect(page.locator("#failed b")).to_contain_text("<b>cut.png")
    expect(page.locator("#failed .quiet")).not_to_be_empty()
    expect(page.locator("#skipped b")).to_contain_text("notes.txt")
    expect(page.locator("a")).to_have_count(120)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("img")).to_have_count(126)
    page.locator("input").fill("ONERROR")
    expect(page.locator("a b")).to_contain_text(HOSTILE)
    expect(page.locator("img")).to_have_js_property("naturalWidth", 32)
    page.locator("a").click()
    expect(page.locator("#settings")).to_contain_text(HOSTILE)


expect.set_options(timeout=60_000)
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1800, "height": 1100}, offline=True)
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
    globals()[sys.argv[1]](page)
    assert not problems, problems
