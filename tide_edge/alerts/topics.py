"""Topics on a public ntfy server, where a topic's name is all that keeps strangers out."""

import re
import secrets
import string
from collections.abc import Iterable

from tide_edge.errors import InputError

PUBLIC_HOST = "ntfy.sh"

_LEAST_GUESSES = 1e14  # by zxcvbn, which gives ten for each character that follows no pattern
_MANY_GUESSES = 1e22  # from which even a name made of words will do


def random_address() -> str:
    letters = (secrets.choice(string.ascii_lowercase + string.digits) for _ in range(24))
    return f"ntfy://tide-{''.join(letters)}"


def is_guessable(topic: str) -> bool:
    from zxcvbn import zxcvbn  # which loads its word lists

    if not (plain := re.sub(r"[-_]", "", topic)[:64]):
        return True
    found = zxcvbn(plain, ["tide", "edge", "ntfy", "cam"])
    random = sum(
        len(part["token"]) for part in found["sequence"] if part["pattern"] == "bruteforce"
    )
    return bool(
        found["guesses"] < (_LEAST_GUESSES if random > 0.55 * len(plain) else _MANY_GUESSES)
    )


def refuse_guessable(topics: Iterable[str]) -> None:
    if any(map(is_guessable, topics)):
        raise InputError(
            f"anyone who guesses that topic on {PUBLIC_HOST} would see your pictures, and it is "
            "easy to guess"
        )
