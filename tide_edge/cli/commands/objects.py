"""tide-edge objects"""

import sys
from pathlib import Path

from tide_edge.archive import objects
from tide_edge.archive.reader import Reader
from tide_edge.archive.saved import archive_of
from tide_edge.cli.options import Objects
from tide_edge.cli.terminal import note, print_table
from tide_edge.events import ObjectEvent
from tide_edge.query.periods import between
from tide_edge.query.wording.phrases import course, gaps_named

_SHOWN = 500


def main(options: Objects) -> None:
    labels = () if options.label is None else objects.labels_named(options.label)
    with archive_of(Path(options.file)) as whole:
        reader = between(whole, options.start, options.end)
        seen = objects.Objects(reader)
        ids = seen.ids(labels)
        if options.json:
            sys.stdout.writelines(seen.as_json(ids))
            sys.stdout.flush()
        elif ids:
            rows = (_row(one, reader) for one in seen.with_ids(ids[-_SHOWN:]))
            print_table(rows, ("id", "time", "class", "course", "zones"))
            if len(ids) > _SHOWN:
                note(f"These are the last {_SHOWN} of {len(ids)}; give a period, or --json for all")
        else:
            note("No object was found")
        if reader.last() and not seen.were_followed():
            note("Objects were not followed through all of that time")
        if missing := reader.gaps():
            note(gaps_named(missing, reader.label_span))


def _row(one: ObjectEvent, reader: Reader) -> tuple[str, ...]:
    return (
        str(one.id),
        reader.label_span(one.t0, one.t1),
        one.label,
        course(one),
        ", ".join(one.zones),
    )
