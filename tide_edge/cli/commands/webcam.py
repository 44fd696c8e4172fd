"""tide-edge webcam"""

import contextlib

from tide_edge.cli.app import NO_VALUE
from tide_edge.cli.conversation import watch_live
from tide_edge.cli.options import Webcam
from tide_edge.cli.progress import Bar
from tide_edge.cli.sessions import open_session
from tide_edge.cli.terminal import note, print_json, print_table
from tide_edge.cli.view import Lines
from tide_edge.cli.watcher import Plan, Watcher
from tide_edge.errors import InputError
from tide_edge.sources.live.camera import Camera, cameras
from tide_edge.sources.live.microphone import microphones


def main(options: Webcam) -> None:
    if options.lists:
        _list_devices(options.json)
        return
    plan = Plan.of(options, "webcam")
    microphone = True if options.mic == NO_VALUE else options.mic or False
    camera = Camera(options.camera, microphone=not options.no_audio and microphone)
    with contextlib.closing(camera):
        session = open_session(options)
        with session.model, Bar(quiet=options.json) as bar:
            watcher = Watcher(session, plan, Lines(session, bar, options.json), camera.name)
            with watcher.keeping_files():
                watch_live(watcher, camera, options.json)
                watcher.ask_at_the_end()


def _list_devices(as_json: bool) -> None:
    rows = [("camera", *camera) for camera in cameras()]
    if not rows:
        note("No camera was found; connect one, or give a video file as --camera")
    try:
        rows += [("microphone", *microphone) for microphone in microphones()]
    except InputError as error:
        note(f"No microphone is listed: {error}")
    if as_json:
        for kind, index, name in rows:
            print_json({"kind": kind, "index": index, "name": name})
    elif rows:
        print_table(rows, ("kind", "index", "name"))
