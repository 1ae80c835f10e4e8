"""The console in headless Chromium. It leaves screenshots in the folder that it is given."""

import shutil
import sys

from playwright.sync_api import expect, sync_playwright
from serving import serve, wait_until

NAME = "<img src=x> bay 2/3 #?"
CONFIG = f"""
    [[stream]]
    name = "{NAME}"
    source = "sim://"
    [[stream]]
    name = "unplugged"
    source = "missing.mp4"
"""
# The mean step between neighbours, in a strip of the canvas that starts at a share of its width.
ROUGHNESS = """(canvas, at) => {
    const { data } = canvas.getContext("2d").getImageData(at * canvas.width, 120, 1, 200);
    return data.reduce((sum, v, i) => sum + (i % 4 || !i ? 0 : Math.abs(v - data[i - 4])), 0) / 200;
}"""

expect.set_options(timeout=60_000)
with serve(sys.argv[1], CONFIG) as daemon, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(daemon.url)
    card = page.locator(".stream").first
    expect(card.locator("h2")).to_have_text(NAME)
    expect(card.locator(".state")).to_have_text("live")
    expect(card.locator(".curtain")).to_be_hidden()
    expect(page.locator(".state").last).to_have_text("lost")
    assert page.locator("img").count() == 0

    def is_smooth(at):
        return card.locator("canvas").evaluate(ROUGHNESS, at) < 12

    def stream():
        return daemon.streams()[0]

    wait_until("both pictures show", lambda: not is_smooth(0.37) and is_smooth(0.66))
    box = card.locator(".viewer").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 200)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 5, box["y"] + 200, steps=3)
    page.mouse.up()
    assert is_smooth(0.37) and not is_smooth(0.08)

    card.locator("input").first.fill("0.3")
    wait_until("the slider applies", lambda: stream()["iterations"] == 27)
    card.get_by_role("button", name="Auto").first.click()
    wait_until("sigma is fixed", lambda: "sigma=auto" not in stream()["chain"])
    card.locator("input").first.fill("1")
    expect(card.locator(".notices")).to_contain_text("max_chain_cost")
    card.get_by_role("button", name="edges").click()
    expect(card.locator(".findings")).to_contain_text("pixels")
    card.get_by_label("canny draw").select_option("mask")
    wait_until("the choice applies", lambda: "draw=mask" in stream()["chain"])
    page.screenshot(path=f"{sys.argv[2]}/console-findings.png")
    card.get_by_role("button", name="standard").click()
    wait_until("the preset applies", lambda: stream()["preset"] == "standard")
    with page.expect_download() as download:
        card.get_by_text("Snapshot").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")
    assert len(card.locator("polyline").first.get_attribute("points").split()) > 1

    page.screenshot(path=f"{sys.argv[2]}/console-desktop.png")
    page.set_viewport_size({"width": 820, "height": 1180})
    assert page.evaluate("document.documentElement.scrollWidth") <= 820
    page.screenshot(path=f"{sys.argv[2]}/console-tablet.png")
    card.get_by_role("button", name="Bypass").click()
    card.locator(".viewer").scroll_into_view_if_needed()  # a picture that is out of sight is not fetched
    wait_until("the bypass shows", lambda: not is_smooth(0.66))
    # The second and third click both wait behind the first one's request.
    buttons = [card.get_by_role("button", name=name) for name in ["edges", "smooth", "Bypass"]]
    expect(buttons[2]).to_have_attribute("aria-pressed", "true")
    page.evaluate("all => all.forEach((one) => one.click())", [one.element_handle() for one in buttons])
    wait_until("no click is lost", lambda: (stream()["preset"], stream()["bypass"]) == ("smooth", False))

    daemon.process.kill()
    expect(card.locator(".state")).to_have_text("offline")
    expect(card.locator(".curtain")).to_be_visible()
    assert not problems and all(url.startswith(daemon.url) for url in requests), problems
