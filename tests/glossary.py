"""A sentence model that knows a few synonyms.

So the code that finds and quotes passages can be tested apart from how well any model knows words.
"""

import zlib

import numpy as np

from tide_edge.archive.keywords import keywords
from tide_edge.perception.meanings import SharedMeanings

SAME = {"sailboat": "boat", "hornets": "wasps", "examen": "exam", "cheap": "inexpensive"}


class Glossary:
    def of_word(self, word):
        seed = zlib.crc32(SAME.get(word, word).encode())
        vector = np.random.default_rng(seed).standard_normal(512, np.float32)
        return vector / np.linalg.norm(vector)

    def of(self, text):
        vector = np.sum([self.of_word(word) for word in keywords(text) or [""]], axis=0)
        return vector / np.linalg.norm(vector)


def know_synonyms(monkeypatch):
    monkeypatch.setattr(SharedMeanings, "get", lambda *_: Glossary())
