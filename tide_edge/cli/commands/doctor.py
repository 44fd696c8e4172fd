"""tide-edge doctor"""

import platform
from dataclasses import asdict
from importlib.metadata import version

from tide_edge.cli.commands.models import describe_stored
from tide_edge.cli.options import Doctor
from tide_edge.cli.terminal import print_json, print_table
from tide_edge.engine import system
from tide_edge.hub import catalogue, store


def main(options: Doctor) -> None:
    devices = system.devices()
    entries = catalogue.entries().values()
    stored = [entry for entry in entries if not entry.bundled and store.stored(entry)]
    facts = {
        "version": version("tide-edge"),
        "python": f"{platform.python_version()} on {platform.platform()}",
        "build": system.build_info().strip(" |"),
        "backend": next((device.name for device in devices if device.is_gpu), "CPU"),
        "cpu_kernels": "tide-edge" if system.has_cpu_kernels() else "upstream",
        "threads": system.default_threads(),
        "home": str(store.home()),
    }
    if options.json:
        models = {entry.name: store.stored(entry) for entry in stored}
        print_json({**facts, "devices": list(map(asdict, devices)), "models": models})
        return
    rows = [(name.replace("_", " "), str(value)) for name, value in facts.items()]
    for device in devices:
        size = f"{device.memory_bytes / 2**30:.1f} GiB"
        about = f"{device.name}: {device.description}, {size}; cell edits: {device.kernels}"
        rows.append(("device", about))
    rows += [("model", f"{entry.name}: {describe_stored(entry)}") for entry in stored]
    print_table(rows + [("model", "none stored; the first run downloads one")] * (not stored))
