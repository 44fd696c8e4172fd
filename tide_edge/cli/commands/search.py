"""tide-edge search"""

from pathlib import Path

from tide_edge.archive.saved import archive_of
from tide_edge.archive.search import check_search, search
from tide_edge.cli.options import Search
from tide_edge.cli.terminal import note, print_json, print_table
from tide_edge.engine.library import ModelOptions
from tide_edge.engine.system import default_threads
from tide_edge.events import MatchEvent
from tide_edge.perception.embedder import SharedIndex
from tide_edge.perception.meanings import SharedMeanings
from tide_edge.query.periods import between
from tide_edge.query.wording.phrases import gaps_named


def main(options: Search) -> None:
    check_search(options.text, options.limit)
    on = ModelOptions(None, -1, default_threads(), True)
    with archive_of(Path(options.file)) as whole:
        reader = between(whole, options.start, options.end)
        index = SharedIndex(on).get(_warn) if reader.last() else None
        meanings = SharedMeanings(on).get(_warn) if reader.count_saying() else None
        matches = search(reader, index, meanings, options.text, options.limit)
        rows = [
            (reader.label_span(m.t0, m.t1), m.kind, f"{m.score:.2f}", _what(m)) for m in matches
        ]
        unwatched = (missing := reader.gaps()) and gaps_named(missing, reader.label_span)
    if options.json:
        for match in matches:
            print_json(match.to_dict())
    elif rows:
        print_table(rows, ("time", "kind", "score", ""))
    else:
        note("Nothing was found")
    if unwatched:
        note(unwatched)


def _warn(message: str) -> None:
    note(f"warning: {message}")


def _what(match: MatchEvent) -> str:
    return f"object {match.object}" if match.object else match.text
