"""How late an alert on a plain class reaches a webhook, while long answers are being written.

VIDEO is played at its own speed. A delay counts from the moment that the frame was due in which
the object was first sure, so it includes decoding, the detector and the outbox.
"""

import argparse
import json
import statistics
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from tide_edge import Session, Source
from tide_edge.alerts.destinations import destinations_at
from tide_edge.alerts.outbox import Outbox
from tide_edge.site.notifier import Notifier

_QUESTION = "Write a long and detailed story about this place."


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("video", type=Path)
    parser.add_argument("--alert", default="a person")
    options, delays, answers = parser.parse_args(), list[float](), list[float]()
    session = Session(alerts=[options.alert])

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            notice = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if notice["event"] == "alert" and (feed := session.feed):
                delays.append(feed.now() - notice["t"])
            self.send_response_only(204)
            self.end_headers()

    def ask() -> None:
        while session.feed:
            answers.append(session.ask(_QUESTION).total_ms / 1e3)

    with session, HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        assert session.record.recorder
        notifier = Notifier(session, Outbox(session.record.recorder.store), "test", 0, print)
        notifier.send_to(destinations_at([f"http://127.0.0.1:{hook.server_port}"]))
        asker, began = threading.Thread(target=ask), time.monotonic()
        for _ in session.stream(Source(options.video, audio=False), realtime=True):
            if asker.ident is None:
                asker.start()
        took = time.monotonic() - began
        session.cancel()
        asker.join()
        notifier.close(1)
    print(f"{len(answers)} answers took {sum(answers):.0f} of {took:.0f} s")
    middle, most = statistics.median(delays), max(delays)
    print(f"{len(delays)} alerts came after {middle:.2f} s at the median, and {most:.2f} s at most")


if __name__ == "__main__":
    main()
