"""tide-edge models"""

import argparse
from dataclasses import asdict

from tide_edge import defaults
from tide_edge.cli.terminal import note, print_json, print_table
from tide_edge.errors import InputError
from tide_edge.hub import catalogue, store
from tide_edge.hub.resolve import quant_name, resolve


def main(options: argparse.Namespace) -> None:
    if options.action == "pull":
        name, files = resolve(catalogue.find(options.name).name, None, options.quant)
        note(f"{name} is ready in {files.model.parent}")
    elif options.action == "rm":
        name = catalogue.find(options.name).name
        quant = quant_name(options.quant) if options.quant else ""
        label = f"{name} {quant}".strip()
        if not store.remove(name, quant):
            raise InputError(f"{label} is not stored; see tide-edge models list")
        note(f"Deleted {label}")
    elif options.json:
        for name, entry in catalogue.entries().items():
            print_json({**asdict(entry), "stored": store.stored(name)})
    else:
        rows = [
            (name + " (default)" * (name == defaults.MODEL), entry.summary, describe_stored(name))
            for name, entry in catalogue.entries().items()
        ]
        print_table(rows, header=("name", "model", "stored"))


def describe_stored(name: str) -> str:
    return ", ".join(
        f"{quant} {size / 2**20:.0f} MiB" for quant, size in store.stored(name).items()
    )
