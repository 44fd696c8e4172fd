"""A stream's settings, checked, wherever they come from."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic import BeforeValidator as Before

from tide_edge import config
from tide_edge.alerts.destinations import destinations_at
from tide_edge.alerts.rules import MAX_ALERTS
from tide_edge.errors import InputError
from tide_edge.site import limits
from tide_edge.sources.names import MAX_NAME
from tide_edge.support import areas
from tide_edge.support.times import seconds
from tide_edge.support.zones import checked_zones

Kind = Literal["url", "file", "camera", "upload", "browser"]
LISTS = ("alerts", "masks", "notify", "zones")


def _line(what: str, most: int) -> AfterValidator:
    def check(given: str) -> str:
        text = " ".join(given.split())
        if not text or len(text) > most:
            raise InputError(f"{what} must have from 1 to {most} characters")
        if any(ord(c) < 0x20 or 0x7F <= ord(c) < 0xA0 or 0xD800 <= ord(c) < 0xE000 for c in text):
            raise InputError(f"{what} cannot hold control characters")
        return text

    return AfterValidator(check)


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given


def _distinct(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(texts))


def _alerts(texts: list[str]) -> list[str]:
    if len(texts := _distinct(texts)) > MAX_ALERTS:
        raise InputError(f"there can be at most {MAX_ALERTS} alerts")
    return texts


def _masks(given: Any) -> list[str]:
    return _distinct(list(areas.checked(given)))


def _addresses(urls: list[str]) -> list[str]:
    """An address with another password replaces the earlier one."""
    urls = _distinct(urls)
    return list(dict(zip((one.key for one in destinations_at(urls)), urls, strict=True)).values())


Name = Annotated[str, _line("a name", MAX_NAME)]
Condition = Annotated[str, _line("an alert", limits.ALERT)]
Address = Annotated[str, Field(max_length=limits.ADDRESS), AfterValidator(str.strip)]
Alerts = Annotated[list[Condition], Before(_listed), AfterValidator(_alerts)]
Masks = Annotated[list[str], Before(_masks)]
Zones = Annotated[list[str], Before(lambda given: list(checked_zones(given)))]
Addresses = Annotated[list[Address], Before(_listed), AfterValidator(_addresses)]
Cooldown = Annotated[float, Before(lambda given: seconds(given, "the cool-down"))]


class Strict(BaseModel):
    """A misspelt key is refused, and not passed over."""

    model_config = ConfigDict(extra="forbid")


class Choices(Strict):
    """What may be chosen for any stream, with the defaults."""

    alerts: Alerts = []
    masks: Masks = []
    zones: Zones = []
    notify: Addresses = []
    cooldown: Cooldown = config.COOLDOWN
    realtime: bool = False
    audio: bool = True


class StreamSettings(Choices):
    """`source` and `notify` hold passwords, and are never shown."""

    name: Name
    kind: Kind
    source: str = ""

    @property
    def is_file(self) -> bool:
        return self.kind in ("file", "upload")

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "StreamSettings":
        with explained():
            return cls.model_validate(values)

    def changed(self, values: Mapping[str, Any]) -> "StreamSettings":
        return self.of(self.model_dump() | dict(values))


def causes(errors: Iterable[Mapping[str, Any]]) -> str:
    """Say what pydantic found, without quoting the values, which may hold passwords."""
    lines = []
    for error in list(errors)[:3]:
        place = ".".join(str(part)[:40] for part in error["loc"] if part != "body") or "the body"
        own = error.get("ctx", {}).get("error")
        cause = "no such key" if error["type"] == "extra_forbidden" else error["msg"]
        lines.append(str(own) if isinstance(own, InputError) else f"{place}: {cause}")
    return "; ".join(lines)


@contextlib.contextmanager
def explained(where: str = "") -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError(f"{where}{causes(error.errors())}") from None
