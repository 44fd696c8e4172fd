"""JSON from the archive, which a dataclass can leave unparsed until its field is read."""

import json
from typing import Any, Generic, TypeVar

from tide_edge.errors import DamageError

T = TypeVar("T")


def parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, TypeError):
        raise DamageError("a row of the archive is damaged") from None


class LazyJson(Generic[T]):
    """A field that takes its value, or that value's JSON."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, record: object, value: T | str) -> None:
        record.__dict__[self._name] = value

    def __get__(self, record: object, owner: type | None = None) -> T:
        if record is None:
            raise AttributeError(self._name)  # which tells `dataclass` that there is no default
        if isinstance(record.__dict__[self._name], str | bytes):
            record.__dict__[self._name] = parsed(record.__dict__[self._name])
        value: T = record.__dict__[self._name]
        return value
