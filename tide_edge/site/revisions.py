"""Brings a stored stream into line with the config file and the flags of this start.

The page can change a stream too, so only what differs from the last start is applied. What is no
longer given ends, apart from a mask that a flag gave, so that nothing is uncovered by a slip.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from tide_edge.alerts.destinations import destinations_at
from tide_edge.site.config import LISTS, Choices, StreamSettings
from tide_edge.site.declarations import Values
from tide_edge.site.folder import Manifest
from tide_edge.support.zones import Zone


def revised(manifest: Manifest, declared: Values | None, common: Values) -> Manifest:
    """`common` is what the flags give to every stream.

    A stream that is no longer `declared` stays, but not the outputs that its declaration gave it.
    """
    if declared is None:
        declared = {"notify": []} if manifest.declared.get("notify") else {}
    declared = manifest.declared | declared
    settings = _applied(manifest.settings, manifest.declared, declared)
    given: Values = {}  # what the stream owes to the flags alone
    changes: Values = {}
    for key in LISTS:
        before, now, own = (one.get(key, []) for one in (manifest.common, common, declared))
        has = getattr(settings, key)
        gone = set() if key == "masks" else set(before) - {*now, *own}
        withdrawn = set(manifest.declared.get(key, ())) - set(own)  # which a flag may still give
        new = [
            item for item in now if item not in has and (item not in before or item in withdrawn)
        ]
        changes[key] = [item for item in has if item not in gone] + new
        given[key] = [item for item in now if item in before or item in new]
    if "cooldown" in common:
        given["cooldown"] = common["cooldown"]
    if (before := manifest.common.get("cooldown")) != given.get("cooldown") and (
        "cooldown" in given or settings.cooldown == before
    ):
        changes["cooldown"] = given.get("cooldown", declared.get("cooldown", Choices().cooldown))
    update = {"settings": settings.changed(changes), "declared": declared, "common": given}
    return manifest.model_copy(update=update)


def endings(before: Manifest, after: Manifest, common: Values) -> Iterator[str]:
    """Tell what a revision has ended, and of each mask that outlasts its flag."""
    old, new = before.settings, after.settings
    kept = {one.key for one in destinations_at(new.notify)}
    for one in (one for one in destinations_at(old.notify) if one.key not in kept):
        yield f"alerts no longer go to {one.name}, as that address is not given"
    for text in (text for text in old.alerts if text not in new.alerts):
        yield f'the alert "{text}" has ended, as it is not given'
    for text in (text for text in old.masks if text not in new.masks):
        yield f"the mask {text} has ended, as it is no longer in the config file"
    names = {Zone.of(text).name for text in new.zones}
    for name in (name for text in old.zones if (name := Zone.of(text).name) not in names):
        yield f"the zone {name} has ended, as it is not given"
    if "cooldown" in before.common.keys() - common.keys() and old.cooldown != new.cooldown:
        yield f"the cool-down is {new.cooldown:g} s again, as --cooldown is not given"
    for text in before.common.get("masks", ()):
        if text in new.masks and text not in common.get("masks", ()):
            yield f"the mask {text} stays until it is removed on the page"


def _applied(
    settings: StreamSettings, before: Mapping[str, Any], now: Mapping[str, Any]
) -> StreamSettings:
    changes = {key: value for key, value in now.items() if value != before.get(key)}
    for key in changes.keys() & LISTS:
        gone = set(before.get(key, ())) - set(now[key])
        kept = [item for item in getattr(settings, key) if item not in gone]
        changes[key] = kept + [item for item in now[key] if item not in before.get(key, ())]
    return settings.changed(changes)
