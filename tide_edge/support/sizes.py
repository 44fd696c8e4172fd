"""Sizes on disk as people write them."""

import re

from tide_edge.errors import InputError, real_number

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) ?(?:([kmgt])(i?))?b?")
_LARGEST = 2.0**50


def byte_count(value: float | str, what: str, least: int) -> int:
    """Read `500MB`, `4G` or `1.5 GiB`. A bare number counts bytes."""
    if isinstance(value, str):
        if not (match := _SIZE.fullmatch(value.strip().lower())):
            raise InputError(f"{what} must look like 500MB, 4GB or 1.5GiB, not {value!r}")
        number, prefix, binary = match.groups()
        value = float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " ")
    return int(real_number(f"{what}, in bytes,", value, least, _LARGEST))
