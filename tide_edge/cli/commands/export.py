"""tide-edge export"""

from pathlib import Path

from tide_edge.archive.exports import check_export, export
from tide_edge.archive.saved import archive_of
from tide_edge.cli.options import Export
from tide_edge.cli.terminal import note
from tide_edge.query.periods import between


def main(options: Export) -> None:
    check_export(target := Path(options.target))
    with archive_of(Path(options.file)) as reader:
        export(between(reader, options.start, options.end), target)
    note(f"Wrote {target}")
