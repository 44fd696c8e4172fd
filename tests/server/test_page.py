"""Each thing that the page does, in Chromium. Any error in its console fails the test."""

import contextlib
import os
import re
import threading

import av
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import required
from tests.footage import wait_until
from tests.outputs.test_report import QUIET
from tests.receivers import Hook
from tests.server.conftest import MARKUP, Client
from tests.site.processes import StandIn
from tests.sources.test_rtsp import camera_at, free_port
from tide_edge.hub import store
from tide_edge.runtime.pipeline import Pipeline
from tide_edge.site.browser_camera import BrowserCamera

FAKE_DEVICES = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "color_scheme": "dark"}

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=required("chromium"),
            args=QUIET + FAKE_DEVICES,
            chromium_sandbox=os.geteuid() != 0,
        )


@pytest.fixture
def visit(browser):
    """Chromium logs each request that fails, so a test that provokes some names them in `fails`."""

    @contextlib.contextmanager
    def open_page(client, stream=None, *, path="/", fails="^$", is_known=True, **options):
        with browser.new_context(**options) as context:
            if is_known:
                reply = context.request.post(
                    f"{client.url}/api/sign-in", data={"token": client.token}
                )
                context.add_init_script(f"localStorage.setItem('key', '{reply.json()['key']}')")
            page, trouble = context.new_page(), []
            own = (client.url, f"blob:{client.url}")
            page.on(
                "console", lambda line: re.search(fails, line.text) or trouble.append(line.text)
            )
            page.on("request", lambda one: one.url.startswith(own) or trouble.append(one.url))
            for event in ("pageerror", "dialog"):
                page.on(event, lambda what: trouble.append(what))
            page.set_default_timeout(60_000)
            page.goto(
                client.url + path + (f"#/streams/{client.view(stream)['id']}" if stream else "")
            )
            yield page
            assert page.locator("img[src=x]").count() == 0
            assert trouble == []

    return open_page


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def shows(page, source):
    """Wait until the large picture has been loaded from a URL that matches."""
    image = page.locator(".viewer .screen > img")
    expect(image).to_have_attribute("src", re.compile(source))
    expect(image).to_have_js_property("complete", True)
    expect(image).to_be_visible()


def test_a_gap_is_on_the_timeline_and_shows_no_old_picture(serving, visit):
    with StandIn() as camera, serving(camera.url, fps=2) as client:
        wait_until(lambda: client.view("door")["time"] > 2)
        with visit(client, "door", fails="404") as page:  # a picture may be on its way as it fails
            picture, cover = page.locator(".viewer .screen > img"), page.locator(".viewer .cover")
            expect(picture).to_be_visible()
            camera.fault = "down"
            expect(page.locator(".heading .pill")).to_have_text("Camera lost")
            expect(picture).to_be_hidden()
            wait_until(lambda: (gap := client.view("door")["outage"]) and gap["t1"] > gap["t0"] + 3)
            camera.fault, lost = None, client.view("door")["outage"]["t0"]
            expect(picture).to_be_visible()
            expect(page.locator(".lane.gaps i")).to_have_count(1)
            slider = page.get_by_label("Time", exact=True)
            wait_until(lambda: float(slider.get_attribute("max")) > lost + 3)
            slider.fill(str(int(lost) + 2))
            expect(cover).to_have_text(re.compile(r"No picture from .* to .*: camera lost\."))
            expect(picture).to_be_hidden()
            slider.fill("1")
            shows(page, "t=1")
            expect(cover).to_be_hidden()


def test_the_pages_times_follow_a_change_of_the_clocks(serving, visit):
    timeline = {"clocks": [[0, 3600], [7200, 7200]], "zones": ["CEST", "CET"], "end": 9000}
    script = """async (timeline) => {
        const { timeLabel } = await import("/static/wording.js");
        return [6600, 7800].map((time) => timeLabel(time, timeline));
    }"""
    with serving() as client, visit(client) as page:
        assert page.evaluate(script, timeline) == ["02:50:00 CEST", "02:10:00 CET"]


def test_a_video_is_uploaded_watched_renamed_and_deleted(serving, visit, talk, monkeypatch):
    goes_on, step = threading.Event(), Pipeline.step
    monkeypatch.setattr(
        Pipeline, "step", lambda p, *a: (p.time < 5 or goes_on.wait(60), step(p, *a))
    )
    with serving() as client, visit(client, fails="status of 40[49]") as page:
        refused = []
        page.on("response", lambda one: one.status >= 400 and refused.append(one.request.method))
        expect(page.get_by_text("Nothing is being watched yet")).to_be_visible()
        press(page, "Add your first stream")
        press(page, "Video file", "tab")
        page.get_by_label("File", exact=True).set_input_files(talk)
        press(page, "Upload")
        expect(page.locator(".heading")).to_contain_text("0:05 of 0:12")
        assert 0.3 < page.get_by_label("Watched").evaluate("bar => bar.value") < 0.5
        goes_on.set()
        expect(page.locator(".heading .pill")).to_have_text("Watched")
        press(page, "Edit")
        enter(page, "Name", MARKUP)
        expect(page.locator("h1")).to_have_text(MARKUP)
        press(page, "All streams", "link")
        expect(page.locator(".tile h2")).to_have_text(MARKUP)
        expect(page.locator(".tile img")).to_have_js_property("naturalWidth", 128)
        page.locator(".tile a").click()
        press(page, "Delete")
        assert refused == []
        press(page, "Delete for good")
        expect(page.get_by_text("Nothing is being watched yet")).to_be_visible()
        wait_until(lambda: client.api("GET", "streams") == [])
        assert set(refused) <= {"GET"}  # the deletion may overtake pictures that were on their way


def test_a_camera_is_added_shown_live_and_lost(serving, visit, tmp_path):
    url = f"rtsp://keeper:s3cret@127.0.0.1:{(port := free_port())}/door"
    with serving(alert=["a cat"]) as client, visit(client, fails="status of 400") as page:
        press(page, "Add stream")
        enter(page, "URL", "/etc/passwd")
        expect(page.get_by_role("alert").first).to_contain_text("must be a URL")
        with camera_at(url, port, tmp_path):
            enter(page, "URL", url)
            expect(page.locator(".heading")).to_contain_text(re.compile(r"doorLiveLag \d"))
            shows(page, "now=")
            first = page.locator(".screen > img").get_attribute("src")
            expect(page.locator(".screen > img")).not_to_have_attribute("src", first)
            expect(page.locator(".times span").first).to_have_text(re.compile(r"\d\d:\d\d:\d\d"))
            expect(page.locator("#toasts")).to_contain_text("door: a cat")
            press(page, "All streams", "link")
            expect(page.locator(".tile")).to_contain_text(re.compile(r"doorLiveLag \d"))
            expect(page.locator(".tile .firing")).to_have_text("a cat")
        expect(page.locator(".tile .pill")).to_have_text("Camera lost")
        expect(page.locator(".cover")).to_contain_text("Trying again")
        assert "s3cret" not in page.content()


def test_the_browsers_own_camera_and_microphone(serving, visit, monkeypatch):
    heard = []
    monkeypatch.setattr(
        BrowserCamera, "add_sound", lambda _, data: heard.append(np.frombuffer(data, "<i2"))
    )
    monkeypatch.setattr("tide_edge.site.browser_camera._SILENCE", 2)
    with serving() as client, visit(client) as page:
        press(page, "Add stream")
        press(page, "This device", "tab")
        page.get_by_label("Use the microphone too").check()
        press(page, "Start camera")
        expect(page.locator(".heading .pill")).to_have_text("Live")
        shows(page, "now=")
        wait_until(lambda: page.wait_for_timeout(50) or any(one.max() > 300 for one in heard))
        assert {len(samples) for samples in heard} == {8000}
        assert client.session("camera").summary().units
        press(page, "Stop camera")
        expect(page.locator(".cover")).to_contain_text("No browser is sending")
        page.reload()
        press(page, "Start this device's camera")
        expect(page.locator(".heading .pill")).to_have_text("Live")


def test_an_answer_has_evidence_that_opens_its_moment_and_stays(server, visit):
    server.session("talk").max_tokens = 256
    server.session("talk").push(text=MARKUP, time=11)
    with visit(server, "talk") as page:
        expect(page.get_by_role("button", name="Ask", exact=True)).to_be_enabled()
        enter(page, "Question", "Transcribe it.")
        expect(page.locator(".answer")).to_contain_text(MARKUP)
        expect(page.locator(".exchange")).to_contain_text(re.compile("Understood as.* transcript"))
        page.locator(".exchange .moment").first.click()
        expect(page.locator(".badges")).to_have_text("0:01")
        shows(page, r"t=1\b")
        page.reload()
        expect(page.locator(".exchange .moment img").first).to_have_js_property("naturalWidth", 128)
        press(page, "Clear chat")
        expect(page.locator(".exchange")).to_have_count(0)
        assert server.api("GET", "streams/talk/chat") == []


def test_an_answer_streams_in_and_can_be_stopped(server, visit, slow_words):
    with visit(server, "talk") as page:
        press(page, "What is happening now?")
        expect(page.locator(".answer")).to_contain_text("word word word")
        press(page, "Stop")
        expect(page.locator(".exchange")).to_contain_text("Stopped.")
        wait_until(lambda: server.service.waiting.cancelled)


def test_search_the_transcript_and_the_timeline_open_moments(server, visit):
    server.session("talk").push(text=MARKUP, time=11)
    with visit(server, "talk") as page:
        counts = {"alerts": 3, "words": 3, "kept": len(server.session("talk").summary().kept)}
        for lane, count in counts.items():
            expect(page.locator(f".lane.{lane} i")).to_have_count(count)
        press(page, "Search", "tab")
        enter(page, "Search for", "tide")
        page.locator(".line:visible", has_text="Low tide.").click()
        shows(page, r"t=9\b")
        press(page, "Transcript", "tab")
        page.locator(".line:visible", has_text=MARKUP).click()
        shows(page, r"t=11\b")
        slider = page.get_by_role("slider", name="Time")
        slider.click()
        shows(page, r"t=7\b")  # the middle, as the pushed words make the stream 14 s long
        slider.press("ArrowLeft")
        shows(page, r"t=6\b")
        page.locator(".strip .moment").first.click()
        expect(page.locator(".badges")).not_to_have_text("0:06")
        press(page, "Latest")
        shows(page, "now=")
        with page.expect_request(re.compile("last=600")):
            page.get_by_label("Period").select_option("Last 10 minutes")


def test_downloads(server, visit):
    with visit(server, "talk") as page:
        page.get_by_role("slider", name="Time").click()
        press(page, "Download")
        files = {}
        for label in ("Frame at 0:06", "Clip from 0:01 to 0:11", "Transcript as SRT subtitles"):
            with page.expect_download() as download:
                press(page, label)
            files[download.value.suggested_filename] = download.value.path()
        assert (
            files["talk 0-06.jpg"].read_bytes()
            == server.get("/api/streams/talk/export.jpg?start=6").content
        )
        with av.open(files["talk 0-01.mp4"]) as clip:
            assert clip.duration / av.time_base == pytest.approx(10, abs=1.1)
        assert "Low tide." in files["talk.srt"].read_text()


def test_alerts_are_added_tried_sent_and_removed(server, visit):
    with Hook() as hook, visit(server, "talk") as page:
        press(page, "Alerts", "tab")
        expect(page.locator(".history .line")).to_have_count(3)
        page.get_by_label("Alert", exact=True).fill(MARKUP)
        press(page, "Try")
        expect(
            page.get_by_text(f"“{MARKUP}” would fire now: the confidence is 90%")
        ).to_be_visible()
        press(page, "Add")
        page.get_by_role("slider", name="Time").fill("1")
        press(page, f"Try {MARKUP}")
        expect(page.get_by_text("would not fire at 0:01: the confidence is 10%")).to_be_visible()
        press(page, "Remove a cat")
        expect(page.get_by_label("Conditions").locator("p")).to_have_text([MARKUP])
        assert server.session("talk").alerts == (MARKUP,)
        page.locator(".history .line").last.click()
        shows(page, r"t=2\b")

        enter(page, "Address", hook.url)
        name = hook.url.removesuffix("/secret-path")
        press(page, f"Test {name}")
        expect(page.locator("#toasts")).to_contain_text("A test was sent")
        assert hook.posts[0]["picture"]
        enter(page, "Cool-down in seconds", "5")
        press(page, f"Remove {name}")
        expect(page.get_by_label("Outputs").locator("li")).to_have_count(0)
        assert server.view("talk")["cooldown"] == 5


def test_what_was_not_delivered_is_listed_and_a_private_topic_is_offered(serving, visit, talk):
    with Hook() as hook:
        hook.statuses[:] = [422, 422, *[503] * 99]
        flags = {"alert": [MARKUP], "notify": [hook.url], "cooldown": "0"}
        with serving(talk, **flags) as client, visit(client, "talk", fails="status of 400") as page:
            press(page, "Alerts", "tab")
            outputs = page.get_by_label("Outputs")
            expect(outputs).to_contain_text("0 sent, 4 waiting, 1 given up")
            expect(outputs).to_contain_text("Failing: it answered with status 503")
            expect(page.locator(".missed li").first).to_have_text(f"0:10 {MARKUP}: waiting")
            expect(page.locator(".missed li").last).to_contain_text(
                "given up, as it answered with status 422"
            )
            enter(page, "Address", "ntfy://my-topic")
            expect(page.get_by_text("it is easy to guess")).to_be_visible()
            press(page, "Make a private topic")
            expect(page.get_by_label("Address", exact=True)).to_have_value(
                re.compile(r"ntfy://tide-\w{24}")
            )


def test_masks_are_drawn_typed_and_removed(server, visit):
    with visit(server, "talk") as page:
        shows(page, "now=")
        press(page, "Masks", "tab")
        box = page.locator(".areas:visible").bounding_box()
        assert box["width"] / box["height"] == pytest.approx(4 / 3, abs=0.01)
        for share, act in ((0.75, page.mouse.down), (0.25, page.mouse.up)):
            page.mouse.move(box["x"] + share * box["width"], box["y"] + share * box["height"])
            act()
        expect(page.locator(".areas span div")).to_have_count(1)
        enter(page, "Mask", "0,0,32,48")
        expect(page.locator(".areas span div")).to_have_count(2)
        areas = server.view("talk")["mask_areas"]
        assert np.allclose(areas, [[0.25, 0.25, 0.5, 0.5], [0, 0, 0.25, 0.5]], atol=0.01)
        press(page, "Remove 0,0,32,48")
        expect(page.locator(".areas span div")).to_have_count(1)
        assert len(server.session("talk").settings.masks) == 1


def test_objects_are_listed_as_crops_and_open_with_their_paths(yard, visit):
    with visit(yard, "yard") as page:
        shows(page, "boxes=true")
        press(page, "Objects", "tab")
        cards = page.locator(".crops .moment")
        expect(cards).to_have_text([re.compile("person 2.*went right, gate"), re.compile("car 1")])
        expect(cards.first.locator("img")).not_to_have_js_property("naturalWidth", 0)
        cards.first.click()
        shows(page, r"t=\d.*path=2")
        page.get_by_label("Boxes").uncheck()
        shows(page, r"^(?!.*boxes)")
        page.get_by_label("Class").select_option("Animals")
        expect(page.get_by_text("None has been seen yet.")).to_be_visible()


def test_zones_are_drawn_and_removed(yard, visit):
    with visit(yard, "yard") as page:
        shows(page, "now=")
        press(page, "Zones", "tab")
        box, corners = (
            page.locator(".areas:visible").bounding_box(),
            [[0.6, 0.2], [0.9, 0.2], [0.9, 0.8]],
        )
        for x, y in [*corners, (0.1, 0.1)]:
            page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
        press(page, "Undo")
        enter(page, "Zone's name", "front lawn")
        expect(page.locator(".zone b")).to_have_text(["gate", "front lawn"])
        assert np.allclose(yard.view("yard")["zone_corners"]["front lawn"], corners, atol=0.01)
        press(page, "Remove gate")
        expect(page.locator(".zone b")).to_have_text(["front lawn"])


def test_loading_downloading_and_a_server_that_is_gone(serving, visit, talk):
    port = free_port()
    with contextlib.ExitStack() as later:
        with serving(talk, loaded=False, port=port) as client:
            page = later.enter_context(visit(client, "talk", fails="net::ERR_"))
            expect(page.locator("#banner")).to_contain_text("Loading the model")
            expect(page.locator(".cover")).to_contain_text("Waiting for the model")
            (work := store.folder(client.service.site.loader.name, ".Q8_0.partial")).mkdir(
                parents=True
            )
            (work / "part").write_bytes(bytes(12_000_000))
            expect(page.locator("#banner")).to_contain_text(
                re.compile("Downloading .* 12 MB so far")
            )
        expect(page.locator("#banner")).to_contain_text("The server cannot be reached")
        with serving(port=port) as client:
            expect(page.locator(".heading .pill")).to_have_text("Watched")
            expect(page.locator("#banner")).to_be_empty()
            page.goto(f"{client.url}/#/streams/nosuch")
            expect(page.locator("h1")).to_have_text("This stream is gone")
            later.close()


def test_signing_in_by_the_form_and_by_the_link(serving, visit, talk):
    with serving(talk) as client:
        token = client.service.site.data.token()
        with visit(client, fails="status of 401", is_known=False) as page:
            enter(page, "Token", "wrong")
            expect(page.get_by_role("alert")).to_contain_text("not this server's token")
            enter(page, "Token", token)
            expect(page.locator(".tile img")).to_have_js_property("naturalWidth", 128)
        with visit(client, path=f"/#token={token}", fails="status of 401", is_known=False) as page:
            expect(page.locator(".tile")).to_be_visible()
            assert token not in page.url
        with visit(client, fails="status of 401", is_known=False) as page:
            expect(page.locator("h1")).to_have_text("Sign in")
            page.goto(f"{client.url}/#token={token}")
            expect(page.locator(".tile")).to_be_visible()


def test_another_port_of_the_host_learns_nothing_that_admits_it(serving, visit, talk):
    with serving(talk) as client, Hook() as other, Client(client.url) as thief:
        with visit(client, path=f"/#token={client.token}", fails="401", is_known=False) as page:
            expect(page.locator(".tile")).to_be_visible()
            page.context.new_page().goto(other.url)
        cookie = other.requests[0][1]["Cookie"]
        assert client.token not in cookie
        for path in ("/api/status", "/api/streams/talk/frame.jpg"):
            assert thief.get(path, headers={"Cookie": cookie}).status_code == 401


def test_the_keyboard_alone_is_enough(server, visit):
    def tab_to(locator):
        expect(locator).to_be_enabled()
        for _ in range(40):
            page.keyboard.press("Tab")
            if locator.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"{locator} cannot be reached")

    with visit(server) as page:
        tab_to(page.locator(".tile a"))
        page.keyboard.press("Enter")
        expect(page.locator("h1", has_text="talk")).to_be_focused()
        tab_to(page.get_by_role("slider", name="Time"))
        page.keyboard.press("Home")
        shows(page, r"t=0\b")
        tab_to(page.get_by_role("tab", name="Chat"))
        page.keyboard.press("ArrowLeft")
        tab_to(page.get_by_label("Mask", exact=True))
        page.keyboard.type("0,0,9,9\n")
        expect(page.get_by_label("Remove 0,0,9,9")).to_be_visible()
        tab_to(add := page.get_by_role("button", name="Add stream"))
        page.keyboard.press("Enter")
        expect(page.get_by_label("URL", exact=True)).to_be_focused()
        page.keyboard.press("Escape")
        expect(add).to_be_focused()


def test_nothing_is_wider_than_a_phone(server, visit):
    def fits():
        return page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]

    server.api("PATCH", "streams/talk", {"name": "W" * 64, "alerts": ["W" * 160]})
    with visit(server, **PHONE) as page:
        expect(page.locator(".tile")).to_be_visible()
        assert fits()
        page.locator(".tile a").tap()
        expect(page.locator(".strip .moment").first).to_be_visible()
        for name in ("Chat", "Search", "Alerts", "Transcript", "Masks"):
            page.get_by_role("tab", name=name).tap()
            assert fits(), name
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 20, 25)"


def test_the_reference_lists_every_route(server, visit):
    paths = server.get("/openapi.json").json()["paths"]
    with visit(server, path="/docs") as page:
        expect(page.locator("details")).to_have_count(sum(map(len, paths.values())))
        page.get_by_text("/v1/chat/completions").click()
        expect(page.get_by_text("response_format")).to_be_visible()
