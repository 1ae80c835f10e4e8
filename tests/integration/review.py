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


def probe(page, x, y):
    page.locator("#stage").hover(position={"x": x + 0.5, "y": y + 0.5})
    return page.locator("#probe").text_content()


def block(name, kind):
    return re.search(f'class="{kind}">(.*?)</script>', Path(name).read_text(), re.DOTALL)[1]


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
    plot = page.locator(".chart svg").first
    for seconds, frame in [(11.5, 11), (3.2, 6), (2.9, 5)]:
        plot.click(position={"x": seconds / 12.1 * plot.bounding_box()["width"], "y": 9})
        expect_frame(page, frame)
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
    expect(page.locator("nav")).to_be_hidden()

    outline = page.locator("#outline path")
    stage, edge = (
        page.locator("#stage").bounding_box(),
        outline.evaluate("path => path.getBoundingClientRect()"),
    )
    place = [edge["x"] - stage["x"], edge["y"] - stage["y"], edge["width"], edge["height"]]
    assert np.allclose(place, [40, 20, 100, 80], atol=1), place
    page.keyboard.press("o")
    expect(outline).to_be_hidden()

    for width in [1200, 400]:
        page.set_viewport_size({"width": width, "height": 600})
        page.locator(".chart").last.scroll_into_view_if_needed()
        expect(page.locator("#stage")).to_be_in_viewport(ratio=0.99)


def a_long_clip_is_thinned_evenly_and_says_so(page):
    before, after = decode("in.y4m", 1280, 720)[44], decode("out.y4m", 1280, 720)[44]
    visit(page, "page.html", 1280, 720)
    expect(page.locator("#holds")).to_contain_text(re.compile("one frame in 2 has pictures: 23 of 45.*JPEG"))
    assert page.locator(".chart path").first.get_attribute("d").count("L") == 44
    page.keyboard.press("ArrowRight")
    expect_frame(page, 2)
    page.keyboard.press("End")
    expect_frame(page, 44)
    expect(page.locator("#measures")).to_contain_text("JPEG")
    assert 0 < np.abs(grey(page, "b") - before).mean() < 6
    assert 0 < np.abs(grey(page, "a") - after).mean() < 6
    assert re.fullmatch(
        rf"200, 99 · about \d+ → \d+ · removed {(before - after)[99, 200]}", probe(page, 200, 99)
    )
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
    expect(page.locator("#plots")).to_be_hidden()
    assert np.array_equal(drawn(page, "b"), still)
    assert np.array_equal(drawn(page, "a"), Image.open("out.png"))

    visit(page, "deep.html", 160, 120)
    deep = np.asarray(Image.open("deep.png")).astype(float)
    assert np.abs(grey(page, "b") - 255 * (deep - deep.min()) / np.ptp(deep)).max() < 0.51
    assert probe(page, 30, 40).startswith(f"30, 40 · {deep[40, 30]:.0f} → ")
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
    expect(page.locator("#traits")).to_contain_text("Filtered whole (126 clips)")
    page.locator("a").last.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    page.locator("a").last.click()
    expect(page.locator("h1")).to_have_text("still-124.png")
    page.go_back()
    expect(page.locator("img")).to_have_count(126)
    page.wait_for_function("top => scrollY === top", arg=scrolled)
    page.locator("input").fill("ONERROR")
    expect(page.locator("a b")).to_contain_text(HOSTILE)
    expect(page.locator("img")).to_have_js_property("naturalWidth", 32)
    page.locator("a").click()
    expect(page.locator("#settings")).to_contain_text(HOSTILE)
    page.get_by_role("link", name="Index").click()
    expect(page.locator("a")).to_be_focused()
    expect(page.locator("input")).to_have_value("ONERROR")


def the_index_puts_doubtful_clips_first_and_leads_through_them(page):
    # One entry gets the summary of version 0.1.0, and the error of a later run.
    entries = block("index.html", "entries")
    old = json.loads(entries.strip().splitlines()[0])
    keys = ["version", "frames", "width", "height", "seconds", "sigma", "step", "lossless", "thumbnail"]
    old |= {
        "name": "old",
        "link": "old.html",
        "why": "refused",
        "summary": {k: old["summary"][k] for k in keys},
    }
    Path("mixed.html").write_text(
        Path("index.html").read_text().replace(entries, f"{entries}{json.dumps(old)}\n")
    )
    page.goto(Path("mixed.html").absolute().as_uri())

    names, muller, zoe = page.locator("a b"), "Mu\u0308ller.png", "Zo\u00eb.png"
    expect(page.locator("#facts")).to_contain_text("7 reviewed (4 doubtful)")
    expect(names).to_have_text(["old", "short.y4m", "idle.png", "picture.png", "a.png", muller, zoe])
    reasons = ["earlier run: refused", "cut short", "Not filtered", "Filtered whole"]
    expect(page.locator(".doubtful")).to_contain_text(reasons)
    expect(page.locator(".doubtful").nth(1)).to_contain_text("The frames that could be read are 1")
    for name, has_outline in [("a.png", True), ("idle.png", False)]:
        url = page.locator("a", has_text=name).locator("img").get_attribute("src")
        thumbnail = np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1])))).astype(int)
        assert ((thumbnail[..., 1] - thumbnail[..., 0] > 80).sum() > 100) == has_outline, name

    for text, name in [("m\u00dcller", muller), ("zoe\u0308", zoe)]:
        page.locator("#find").fill(text)
        expect(names).to_have_text([name])
    page.locator("#find").fill(".")
    page.locator("#show").select_option("doubtful")
    page.locator("#sort").select_option("large")
    names.first.click()
    expect(page.locator("#audit")).to_contain_text("Filtered whole")
    page.go_back()
    expect(names).to_have_text(["picture.png", "short.y4m", "idle.png"])
    names.first.click()
    for link, name in [
        ("Next ›", "short.y4m"),
        ("‹ Previous", "picture.png"),
        ("‹ Previous", "Batch review"),
    ]:
        page.get_by_role("link", name=link).click()
        expect(page.locator("h1")).to_have_text(name)
    expect(page.locator("#end")).to_contain_text("the first clip")
    assert "/mixed.html#" in page.url

    # A scan that fills its frame stands out among screens, and not among other cropped scans.
    scan = json.loads(entries.strip().splitlines()[0])
    for shares, doubtful in [([0.4, 0.5, 1], 1), ([0.8, 0.9, 1], 0)]:
        lines = []
        for share in shares:
            scan["summary"]["region"]["share"] = share
            lines.append(json.dumps(scan))
        variant = Path(f"doubtful-{doubtful}.html").absolute()
        variant.write_text(Path("index.html").read_text().replace(entries, "\n".join(lines)))
        page.goto(variant.as_uri())
        expect(page.locator("a").filter(has_text="cropped scan")).to_have_count(1)
        expect(page.locator(".doubtful")).to_have_count(doubtful)


def values_are_the_files_own_and_drawings_are_not_removed(page):
    # These take a second to load, and no other check needs them.
    import nibabel
    import pydicom

    def luma(name):
        samples = Path(name).read_bytes().split(b"FRAME\n", 1)[1]
        return np.frombuffer(samples, np.uint8, 160 * 120).reshape(120, 160).astype(int)

    before, after, marked = luma("in.y4m"), luma("plain.y4m"), luma("drawn.y4m")
    visit(page, "plain.html", 160, 120)
    plain = grey(page, "a"), grey(page, "r")
    visit(page, "drawn.html", 160, 120)
    assert not np.array_equal(grey(page, "a"), plain[0]) and np.array_equal(grey(page, "r"), plain[1])
    lines = [block(name, "frames").strip().splitlines() for name in ["plain.html", "drawn.html"]]
    for without, with_drawing in zip(*lines, strict=True):
        assert json.loads(without).items() <= json.loads(with_drawing).items()
    y, x = np.argwhere((marked != after) & (before != after))[0]
    assert (
        probe(page, x, y) == f"{x}, {y} · {before[y, x]} → {after[y, x]} · removed {(before - after)[y, x]}"
    )
    assert probe(page, 5, 5).endswith("removed 0 · outside the region")

    visit(page, "lossy.html", 160, 120)
    page.keyboard.press("r")
    expect(page.locator("#holds")).to_contain_text("is lossy")
    assert not re.search("lossless|untouched", page.locator("body").inner_text(), re.IGNORECASE)

    def value(name):
        if name.endswith(".nii"):
            return nibabel.load(name).get_fdata()[20, 10, 0]
        data = pydicom.dcmread(name)
        return pydicom.pixels.apply_modality_lut(data.pixel_array, data)[10, 20]

    for name, form, tolerance in [
        ("ct.dcm", r"(\S+) → (\S+) HU", 0),
        ("inverted.dcm", r"(\S+) → (\S+) HU", 0),
        ("scaled.nii", r"(\S+) → (\S+)", 0),
        ("float.nii", r"about (\S+) → (\S+)", 1e-5),
    ]:
        visit(page, f"{name}.html", 64, 48)
        shown = [float(text) for text in re.match(f"20, 10 · {form} · ", probe(page, 20, 10)).groups()]
        assert np.allclose(shown, [value(name), value(f"out-{name}")], atol=tolerance, rtol=0), name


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
