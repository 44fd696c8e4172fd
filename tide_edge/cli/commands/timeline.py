"""tide-edge timeline"""

from pathlib import Path

from tide_edge.archive.saved import archive_of
from tide_edge.cli.options import Timeline
from tide_edge.cli.sessions import open_session
from tide_edge.cli.terminal import note, print_json
from tide_edge.cli.word_wrap import WordWrap
from tide_edge.events import Event, GapEvent, SceneEvent, WarningEvent
from tide_edge.query.periods import between

_FORMS = {"alert": "alert: {}", "words": '"{}"', "gap": "gap: {}"}


def main(options: Timeline) -> None:
    out = WordWrap()

    def show(event: Event) -> None:
        if isinstance(event, WarningEvent):
            note(f"warning: {event.message}")
        elif isinstance(event, SceneEvent) and options.json:
            gap = {"event": GapEvent.event, "t0": event.t0, "t1": event.t1, "cause": event.text}
            print_json(gap if event.kind == "gap" else event.to_dict())
        elif isinstance(event, SceneEvent):
            text = _FORMS.get(event.kind, "{}").format(event.text)
            out.write(f"{reader.label_span(event.t0, event.t1)}  {text}\n")

    with archive_of(Path(options.resume)) as reader:
        between(reader, options.start, options.end)  # refused before the model is loaded
        session = open_session(options)
        with session.model:
            session.subscribe(show)
            if not session.timeline(start=options.start, end=options.end):
                note("The archive has nothing from that time")
