"""The console in headless Chromium. It leaves screenshots in the folder that it is given."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import expect, sync_playwright
from serving import Daemon, running, serve, wait_until

BINARY, SCREENSHOTS = sys.argv[1:]
SIZES = {"desktop": (1280, 800), "landscape": (1180, 820), "portrait": (820, 1180)}
NAME = "<img src=x> bay 2/3 #?"
PATTERN = "gst:videotestsrc is-live=true pattern=ball ! video/x-raw,format=GRAY8,width=320,height=240"
CONFIG = f"""
    [[stream]]
    name = "{NAME}"
    source = "sim://?fps=10"
    timeout = 600
    sinks = [{{ uri = "rec/scan.mkv", start = "manual" }}]
    [[stream]]
    name = "wide"
    source = "{PATTERN},framerate=5/1,pixel-aspect-ratio=2/1"
    region = "20,20,280,200"
    blank_outside = true
    timeout = 600
    [[stream]]
    name = "silent"
    source = "{PATTERN},framerate=1/600 ! capssetter caps=video/x-raw,framerate=5/1"
    timeout = 600
""" + "".join(f'[[stream]]\nname = "unplugged {n}"\nsource = "missing.mp4"\nfps = 1\n' for n in range(5))
# The mean step between neighbours, in a strip of the canvas that starts at a share of its width.
ROUGHNESS = """(canvas, at) => {
    const { data } = canvas.getContext("2d").getImageData(at * canvas.width, 120, 1, 200);
    return data.reduce((sum, v, i) => sum + (i % 4 || !i ? 0 : Math.abs(v - data[i - 4])), 0) / 200;
}"""
IS_LIT = """canvas => !canvas.matches(".stale")
    && canvas.getContext("2d").getImageData(0, 0, 200, 150).data.some((v, i) => i % 4 < 3 && v > 100)"""
BOUNDS = "path => (({ x, y, width, height }) => [x, y, width, height])(path.getBBox())"


class Console:
    """A page on a daemon, as someone with a mouse, a finger and a keyboard uses it."""

    def __init__(self, browser, daemon):
        self.daemon, self.problems, self.requests, self.index = daemon, [], [], 0
        self.page = browser.new_page(has_touch=True)
        self.page.on("pageerror", lambda error: self.problems.append(error))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.devtools = self.page.context.new_cdp_session(self.page)
        self.resize("desktop")
        self.page.goto(daemon.url)

    def __getitem__(self, selector):
        return self.page.locator(f".stream {selector}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def slider(self, name):
        return self.page.get_by_role("slider", name=name, exact=True)

    def resize(self, size):
        self.page.set_viewport_size(dict(zip(["width", "height"], SIZES[size], strict=True)))

    def screenshot(self, name):
        self.page.screenshot(path=f"{SCREENSHOTS}/console-{name}.png")

    def open(self, index):
        self.index = index
        self.page.locator(".tile").nth(index).click()
        expect(self["h2"]).to_have_text(self.status("name"))

    def status(self, field):
        return self.daemon.streams()[self.index][field]

    def parameter(self, name):
        return dict(pair.split("=") for pair in self.status("chain").split(",")[0].split(":")[1:])[name]

    def wait_for(self, field, value):
        wait_until(f"{field} is {value}", lambda: self.status(field) == value)

    def chain_with(self, part):
        """The chain, once it has this in it."""
        wait_until(f"the chain has {part}", lambda: part in self.status("chain"))
        return self.status("chain")

    def choose(self, preset):
        self.button(preset).click()
        expect(self.button(preset)).to_have_attribute("aria-pressed", "true")

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()

    def swipe(self, start, end):
        def send(kind, *points):
            touches = [{"x": x, "y": y} for x, y in points]
            self.devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})

        send("touchStart", start)
        for step in range(1, 7):
            send("touchMove", [a + (b - a) * step / 6 for a, b in zip(start, end, strict=True)])
        send("touchEnd")

    def download(self, link):
        with self.page.expect_download() as download:
            self.page.get_by_role("link", name=link, exact=True).click()
        return download.value.suggested_filename, download.value.path().read_bytes()

    def close(self):
        assert not self.problems and all(url.startswith(self.daemon.url) for url in self.requests), (
            self.problems
        )
        self.page.close()


def point(locator, x=0.5, y=0.5):
    """On the screen, from shares of the element's width and height."""
    box = locator.bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def config_file(console):
    return Path(console.daemon.process.args[-1])


def every_stream_is_in_view(console):
    page, tiles = console.page, console.page.locator(".tile")
    expect(tiles.locator(".state")).to_have_text(["live", "live", "waiting", *["lost"] * 5])
    expect(tiles.first.locator("b")).to_have_text(NAME)
    expect(console["h2"]).to_have_text(NAME)
    assert page.locator("img").count() == 0
    expect(page.locator(".device")).to_have_text(page.request.get(f"{page.url}api/daemon").json()["device"])
    assert page.title().startswith("⚠") and "unplugged 4: lost" in page.title()
    wait_until("the thumbnail shows", lambda: tiles.first.locator("canvas").evaluate(IS_LIT))
    for size in reversed(SIZES):
        console.resize(size)
        for part in [page.locator(".overview"), tiles.last, console[".viewer"], console[".actions"]]:
            expect(part).to_be_in_viewport(ratio=1)
        console.screenshot(size)

    console.open(2)
    expect(console[".curtain"]).to_have_text("Waiting for the next frame")
    expect(console[".curtain"]).to_be_visible()
    console.open(3)
    assert page.url.endswith("#unplugged%200")
    expect(console[".notices"]).to_contain_text("missing.mp4")
    expect(console["figcaption b"]).to_have_text(["–"] * 3)
    expect(console[".facts"]).not_to_contain_text("fps")
    page.reload()
    expect(console["h2"]).to_have_text("unplugged 0")
    console.open(0)
    assert page.url.endswith("#" + quote(NAME, safe=""))


def the_viewer_compares(console):
    canvas = console[".viewer canvas"]

    def is_smooth(at):
        return canvas.evaluate(ROUGHNESS, at) < 12

    expect(console[".curtain"]).to_be_hidden()
    wait_until("both pictures show", lambda: not is_smooth(0.37) and is_smooth(0.66))
    console.drag(point(canvas), point(canvas, 0.2))
    assert is_smooth(0.37) and not is_smooth(0.08)
    for link, holds in [("Snapshot", "-filtered-standard-"), ("Unfiltered snapshot", "-unfiltered-")]:
        name, content = console.download(link)
        assert holds in name and content.startswith(b"\x89PNG"), name
    console.button("Bypass").click()
    wait_until("the bypass shows", lambda: not is_smooth(0.66))
    expect(console.page.locator(".flags").first).to_contain_text("bypass")
    expect(console["figure path[d*=L]"]).to_have_count(3)
    # The second and third click both wait behind the first one's request.
    buttons = [console.button(name).element_handle() for name in ["edges", "gentle", "Bypass"]]
    expect(console.button("Bypass")).to_have_attribute("aria-pressed", "true")
    console.page.evaluate("all => all.forEach((one) => one.click())", buttons)
    console.wait_for("bypass", False)
    assert console.status("preset") == "gentle"


def the_controls_tune(console):
    console.choose("standard")
    strength = console.slider("Strength")
    expect(console[".plain .label span"]).to_have_text(["Strength", "Texture", "Sharpness", "Calm"])
    expect(console[".plain .help"].first).to_be_visible()
    expect(console.slider("tv sigma")).to_be_hidden()
    strength.press("ArrowRight")
    expect(console["textarea"]).to_have_value(console.chain_with("iterations=16:sigma=auto:grain=auto"))
    console.drag(point(strength), point(strength, 1.02))
    expect(console[".plain output"].first).to_have_text("127, at the cost limit")
    console.chain_with("iterations=127")
    expect(console[".notices"]).not_to_contain_text("Refused")

    console.choose("standard")
    console["summary"].click()
    estimate = console.status("estimates")["grain"]
    console.button("Auto tv grain").click()
    wait_until("grain is fixed", lambda: console.parameter("grain") != "auto")
    assert estimate > 1.2 and abs(float(console.parameter("grain")) - estimate) < 0.1
    console.page.get_by_role("switch", name="tv approximate").click()
    chain = console.chain_with("approximate=0")
    expect(console["textarea"]).to_have_value(chain)
    console.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    console.button("Copy").click()
    wait_until("it is copied", lambda: console.page.evaluate("navigator.clipboard.readText()") == chain)

    console.choose("edges")
    expect(console[".findings"]).to_contain_text("pixels")
    console.page.get_by_label("canny draw").select_option("mask")
    console.chain_with("draw=mask")
    console["textarea"].scroll_into_view_if_needed()
    console.screenshot("advanced")
    console.choose("video")
    expect(console[".plain .label span"]).to_have_text(["Strength", "Calm"])
    strength.press("Home")
    console.chain_with("dct:strength=0:")


def a_finger_scrolls_past_a_slider(console):
    console.choose("standard")
    console.resize("portrait")
    texture, before = console.slider("Texture"), console.status("chain")
    texture.scroll_into_view_if_needed()
    x, y = point(texture, 0.8)
    console.swipe((x, y), (x + 90, y + 4))
    wait_until("a sideways drag tunes", lambda: 0.5 < float(console.parameter("texture")) < 0.7)
    console.choose("standard")

    x, y = point(texture, 0.8)
    console.page.touchscreen.tap(x, y)
    console.swipe((x, y), (x + 20, y - 120))
    wait_until("the panel scrolls", lambda: point(texture)[1] < y - 50)
    # Changes go in order, so any that the finger made would arrive before this one.
    console.button("Bypass").click()
    console.wait_for("bypass", True)
    assert (console.status("preset"), console.status("chain")) == ("standard", before)
    console.resize("desktop")


def the_tuning_is_kept(console):
    expect(console[".unsaved"]).to_have_text("Unsaved: bypass")
    console.button("Revert").click()
    console.wait_for("bypass", False)
    expect(console.button("Save")).to_be_disabled()
    console.choose("gentle")
    console.button("Filter").click()
    expect(console[".unsaved"]).to_have_text("Unsaved: chain, marks")
    console.button("Save").click()
    expect(console[".unsaved"]).to_have_text("Settings are saved")
    assert 'preset = "gentle"' in config_file(console).read_text()


def it_records_on_demand(console):
    expect(console[".recording b"]).to_have_text("Not recording")
    expect(console[".recording span"]).to_contain_text("B free")
    console.button("Record").click()
    expect(console[".recording b"]).to_have_text("Recording")
    wait_until("a segment begins", lambda: list(config_file(console).parent.glob("rec/*.mkv")))
    console.button("Record").click()
    expect(console[".recording b"]).to_have_text("Not recording")


def the_region_is_edited(console):
    console.open(1)
    picture, corners = console[".picture"], console[".corners button"]

    def at(x, y):
        return point(picture, x / 320, y / 240)

    def wait_for_region(setting, bounds):
        console.wait_for("region_setting", setting)
        wait_until("the outline follows", lambda: console[".outline path"].evaluate(BOUNDS) == bounds)

    wait_for_region("20,20,280,200", [20, 20, 280, 200])
    box = picture.bounding_box()
    assert abs(box["width"] / box["height"] - 2 * 320 / 240) < 0.01
    assert console[".outline"].bounding_box() == box and not console.status("draw_region")
    expect(console.button("Record")).to_be_hidden()

    console.button("Edit").click()
    console.drag(at(240, 180), at(80, 60))
    wait_for_region("80,60,160,120", [80, 60, 160, 120])
    console.swipe(at(50, 100), at(200, 200))
    wait_for_region("50,100,150,100", [50, 100, 150, 100])
    console.swipe(at(50, 100), at(90, 100))
    console.wait_for("region_setting", "90,100 200,100 200,200 50,200")
    console.drag(at(145, 100), at(145, 40))
    console.wait_for("region_setting", "90,100 145,40 200,100 200,200 50,200")
    console.screenshot("region")
    corners.first.press("Shift+ArrowLeft")
    console.wait_for("region_setting", "80,100 145,40 200,100 200,200 50,200")
    console.page.mouse.dblclick(*at(145, 40))
    wait_for_region("80,100 200,100 200,200 50,200", [50, 100, 150, 100])

    # This stream blanks, so the first of these is refused. That loses no other change, and moves nothing.
    controls = [console.slider("Strength"), console.button("Bypass"), picture]
    places = [control.bounding_box() for control in controls]
    buttons = [console.button(name).element_handle() for name in ["Full", "Bypass"]]
    console.page.evaluate("all => all.forEach((one) => one.click())", buttons)
    expect(console[".notices"]).to_contain_text("this stream blanks")
    console.wait_for("bypass", True)
    assert [control.bounding_box() for control in controls] == places

    console.open(0)
    for name in ["Full", "Auto"]:
        console.button(name).click()
        console.wait_for("region_setting", name.lower())


def outages_are_told_apart(console):
    page, state = console.page, console[".state"]
    console.button("Bypass").evaluate("button => addEventListener('offline', () => button.click())")
    page.context.set_offline(True)
    expect(state).to_have_text("offline")
    page.context.set_offline(False)
    expect(state).to_have_text("live")
    assert console[".notices .fault"].count() == 0

    # A prompt that is cancelled lets the 401 through.
    page.route("**/api/daemon", lambda route: route.fulfill(status=401), times=1)
    console.button("Sign in").click()
    expect(state).to_have_text("live")

    # A prompt that is open holds it back.
    config_file(console).write_text('secret = "a new secret"\n' + config_file(console).read_text())
    console.daemon.process.send_signal(signal.SIGHUP)
    expect(page.locator(".device")).to_have_text("The secret has changed.")
    expect(state).to_have_text("locked")
    page.set_extra_http_headers({"Authorization": "Bearer a new secret"})
    page.reload()
    expect(state).to_have_text("live")
    expect(console[".curtain"]).to_be_hidden()

    console.daemon.process.kill()
    expect(page.locator(".state")).to_have_text(["offline"] * 9)
    expect(page).to_have_title("⚠ offline · despeckle")
    expect(console[".curtain"]).to_be_visible()
    expect(console.button("Bypass")).to_be_disabled()


def flags_become_a_file(console):
    console.choose("gentle")
    expect(console.page).to_have_title("despeckle")
    expect(console.button("Save")).to_be_hidden()
    name, content = console.download("Download")
    assert name == "despeckle.toml" and b'preset = "gentle"' in content


expect.set_options(timeout=60_000)
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    with serve(BINARY, CONFIG) as daemon:
        console = Console(browser, daemon)
        every_stream_is_in_view(console)
        the_viewer_compares(console)
        the_controls_tune(console)
        a_finger_scrolls_past_a_slider(console)
        the_tuning_is_kept(console)
        it_records_on_demand(console)
        the_region_is_edited(console)
        outages_are_told_apart(console)
        console.close()
    flags = ["--listen", "127.0.0.1:0", "--source", f"{PATTERN},framerate=5/1"]
    with running(BINARY, "serve", *flags, stdout=subprocess.PIPE) as process:
        console = Console(browser, Daemon(process, process.stdout.readline().split()[-1]))
        flags_become_a_file(console)
        console.close()
