"""tide-edge doctor"""

import platform
from dataclasses import asdict
from importlib.metadata import version

from tide_edge.cli.commands.models import describe_stored
from tide_edge.cli.options import Doctor
from tide_edge.cli.terminal import print_json, print_table
from tide_edge.engine import system
from tide_edge.hub import catalogue, store
from tide_edge.support.cgroups import free_memory
from tide_edge.support.homes import cache_home


def main(options: Doctor) -> None:
    devices = system.devices()
    stored = [entry for entry in store.entries() if not entry.bundled and store.stored(entry)]
    # Every layer goes to the first GPU, unless the user says otherwise.
    gpu = next((device for device in devices if device.is_gpu), None)
    room = gpu.memory_bytes if gpu else free_memory()[0]
    needs = {name: one.memory_bytes for name, one in catalogue.entries().items() if one.answers}
    facts = {
        "version": version("tide-edge"),
        "python": f"{platform.python_version()} on {platform.platform()}",
        "build": system.build_info().strip(" |"),
        "backend": gpu.name if gpu else "CPU",
        "cpu_kernels": "tide-edge" if system.has_cpu_kernels() else "upstream",
        "threads": system.default_threads(),
        "home": str(cache_home()),
    }
    if options.json:
        models = {entry.name: store.stored(entry) for entry in stored}
        fit = {name: {"needs_bytes": n, "fits": n <= room} for name, n in needs.items()}
        more = {"models": models, "room_bytes": room, "fit": fit}
        print_json({**facts, "devices": list(map(asdict, devices)), **more})
        return
    rows = [(name.replace("_", " "), str(value)) for name, value in facts.items()]
    for device in devices:
        size = f"{device.memory_bytes / 2**30:.1f} GiB"
        about = f"{device.name}: {device.description}, {size}; cell edits: {device.kernels}"
        rows.append(("device", about))
    rows += [("model", f"{entry.name}: {describe_stored(entry)}") for entry in stored]
    rows += [("model", "none stored; the first run downloads one")] * (not stored)
    rows.append(("memory", f"{room / 2**30:.1f} GiB {'on the GPU' if gpu else 'free'}"))
    for name in sorted(needs, key=needs.__getitem__):
        verdict = "fits" if needs[name] <= room else "too large"
        rows.append((verdict, f"{name}: needs about {needs[name] / 2**30:.1f} GiB"))
    print_table(rows)
