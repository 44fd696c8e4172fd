"""The words of a text that are worth searching for."""

import itertools
import unicodedata

from tide_edge.archive.blobs import indexable

_COMMON = """a about after again all also am an and any anything are as at be been before being
but by can could d did do does doing done down during each ever every for from get got had has
have he her here him his how i if in into is it its just ll m many may me might much must my no not
of off on one or our out over please re s shall she should so some something t than that the their
them then there these they this those to up us ve very was we were what when where which while who
whom whose why will with would you your"""
COMMON = frozenset(_COMMON.split())


def words_of(text: str) -> list[str]:
    """Cut a text up as the full-text index does: a word is letters, digits and their marks."""
    runs = itertools.groupby(text, lambda sign: unicodedata.category(sign)[0] in "LNM")
    return ["".join(signs) for is_word, signs in runs if is_word]


def keywords(text: str) -> list[str]:
    """Leave out common English words. In a script without spaces, take each pair of characters."""
    found = []
    for word in words_of(unicodedata.normalize("NFKC", text).lower()):
        parts = indexable(word).split()
        found += [a + b for a, b in itertools.pairwise(parts)] or [word]
    return [word for word in dict.fromkeys(found) if word not in COMMON]
