"""Every error that tide-edge raises on purpose, and the argument checks that raise them."""

import math
import numbers
from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")

MAX_CHARACTERS = 50_000  # of any one text; checked before tokenising, which is slow on long words


class TideError(Exception):
    """The base of our errors. The message names the cause and, where there is one, the fix."""


class InputError(TideError, ValueError):
    """A bad argument, file or call order. Nothing was changed."""


class NewerFormatError(InputError):
    """A later release wrote the file, so it must be left as it is."""


class DownloadError(TideError):
    """A model could not be fetched or stored."""


class StorageError(TideError):
    """A file could not be written. Any earlier one of that name is as it was."""


class DamageError(StorageError):
    """What is on the disk makes no sense."""


class ContextFullError(TideError):
    """The policy evicts nothing and its cells are used up. Questions can still be asked."""


class EngineError(TideError):
    """The native library failed."""


def pick(what: str, name: str, choices: Mapping[str, T]) -> T:
    """Return `choices[name]`, or raise an error that lists the choices."""
    if not isinstance(name, str) or name not in choices:
        raise InputError(f"unknown {what} {name!r}; choose from {', '.join(choices)}")
    return choices[name]


def check_text(what: str, text: object) -> str:
    """Return `text` as a plain string, which can never be read as markup."""
    if not isinstance(text, str):
        raise InputError(f"{what} must be a string, not {type(text).__name__}")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{what} has {len(text)} characters; the limit is {MAX_CHARACTERS}")
    return "".join(text)


def whole_number(what: str, value: object, least: int, most: int = 2**30) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{what} must be a whole number, not {value!r}")
    return int(real_number(what, value, least, most))


def real_number(what: str, value: object, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value != value:
        raise InputError(f"{what} must be a number, not {value!r}")
    if value < least:
        raise InputError(f"{what} must be at least {least:.10g}, not {value}")
    if not value <= most or math.isinf(value):
        raise InputError(f"{what} must be at most {most:.10g}, not {value}")
    return float(value)
