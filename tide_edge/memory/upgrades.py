"""Brings a saved memory's state up to today's format, so that no other code knows an old one."""

import functools
import json
import re
from collections.abc import Callable

from tide_edge import config
from tide_edge.units import Floats, State

_HEADER_BYTES = 2**18  # by whose hash the first release knew a recording
_SHADOW_VALUES = 32


def upgraded(state: State, version: int) -> State:
    """The state is changed in place."""
    for step in _STEPS[version - 1 :]:
        step(state)
    return state


def _to_2(state: State) -> None:
    """Format 1 gained keys from one release to the next, so each may be there or not."""
    watch, place = state["watch"], state["place"]
    archive = state.setdefault("archive", {"size": config.archive_bytes(config.ARCHIVE_SIZE)}) or {}
    archive.pop("checkpoint", None)
    if gate := archive.pop("gate", None):
        gate.setdefault("holds_news", False)
    watch |= {"detector": _detector(archive.pop("detector", None)), "gate": gate}
    watch |= {"keeps_time": place is None, "follows_gap": False}
    state["settings"].setdefault("masks", [])
    watch["alerts"].setdefault("doubted", [])
    sight, mind = watch["senses"]["sight"], watch["mind"]
    sight |= {"detector": _detector(sight["detector"]), "held": sight.get("held")}
    pictures = [sight["last"], mind["still"]]
    for segment in (*watch.setdefault("unstored", []), *watch.setdefault("unjudged", [])):
        segment["follows_gap"] = False
        pictures += segment["pictures"]
    for picture in filter(None, pictures):
        picture.setdefault("is_repeat", False)
    if state["signal"] in ("drift", "shadow"):
        for shadow in mind["context"]["signal"].values():
            shadow["state"] = functools.partial(narrowed, shadow["state"])
    if place and re.fullmatch("[0-9a-f]{64}", digest := place["source"]):
        place["source"] = json.dumps(["", 0.0, _HEADER_BYTES, digest, True])
    elif place and place["source"].startswith("["):
        place["source"] = json.dumps([*json.loads(place["source"]), False])


def _detector(state: State | None) -> State | None:
    """One that lacks the fine picture starts afresh, which makes one frame count as new."""
    return state if state and state.get("stirs") and state.get("seen_fine") else None


def narrowed(read: Callable[[], Floats]) -> Floats:
    """A shadow memory had eight wider heads. They do not affect each other, so a part will do."""
    return saved[0, :, :_SHADOW_VALUES] if (saved := read()).ndim == 3 else saved


def _to_3(state: State) -> None:
    state["settings"] |= {"objects": True, "zones": []}
    state["watch"]["alerts"]["waiting"] = []


_STEPS = (_to_2, _to_3)
