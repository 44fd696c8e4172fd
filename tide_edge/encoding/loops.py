"""Removes the loops that Whisper falls into, where it writes one phrase again and again."""

import re

_REPEATS = re.compile(r"(?<![a-z])(\w.*?)\1{2,}", re.IGNORECASE)
_FASTEST = 25.0  # characters a second; quick talkers reach about 20
_LEAST_RUN = 20  # characters
_PHRASE, _MOST_SAID = 8, 5  # so many characters are said so often in a row at most


def without_loops(text: str, seconds: float, *, is_cut: bool) -> str:
    """Keep a phrase that loops once, and nothing of a text that is all loop.

    People repeat themselves too, so a few repeats count only in more text than the time can hold.
    """
    is_too_much = is_cut or len(text) > _FASTEST * seconds
    for run in _REPEATS.finditer(text + " "):
        phrase = run[1]
        is_endless = len(phrase) >= _PHRASE and len(run[0]) > _MOST_SAID * len(phrase)
        if len(run[0]) >= _LEAST_RUN and (is_too_much or is_endless):
            before, after = text[: run.start()], text[run.end() :]
            after = "" if _letters(phrase).startswith(_letters(after)) else after
            if is_too_much and not _letters(before + after):
                return ""
            return without_loops((before + phrase + after).strip(), seconds, is_cut=False)
    return text


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text).lower()
