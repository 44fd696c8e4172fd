"""tide-edge models"""

from dataclasses import asdict

from tide_edge import config
from tide_edge.cli.options import List, Pull, Rm
from tide_edge.cli.terminal import note, print_json, print_table
from tide_edge.errors import InputError
from tide_edge.hub import catalogue, store
from tide_edge.hub.resolve import fetch, quant_name


def main(options: List | Pull | Rm) -> None:
    if isinstance(options, Pull):
        entry = catalogue.find(options.name)
        note(f"{entry.name} is ready in {fetch(entry, quant_name(options.quant or entry.quant))}")
    elif isinstance(options, Rm):
        entry = catalogue.find(options.name)
        if entry.bundled:
            raise InputError(f"{entry.name} comes with tide-edge, and cannot be deleted")
        quant = quant_name(options.quant) if options.quant else ""
        label = f"{entry.name} {quant}".strip()
        if not store.remove(entry.name, quant):
            raise InputError(f"{label} is not stored; see tide-edge models list")
        note(f"Deleted {label}")
    elif options.json:
        for entry in catalogue.entries().values():
            print_json({**asdict(entry), "stored": store.stored(entry)})
    else:
        rows = [
            (name + " (default)" * (name == config.MODEL), entry.summary, describe_stored(entry))
            for name, entry in catalogue.entries().items()
        ]
        print_table(rows, header=("name", "model", "stored"))


def describe_stored(entry: catalogue.Entry) -> str:
    return ", ".join(
        f"{quant} {size / 2**20:.0f} MiB" for quant, size in store.stored(entry).items()
    )
