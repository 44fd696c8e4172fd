"""What the routes to an answer share: the question, and the means of finding out."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass

from tide_edge.archive.reader import Reader, Still
from tide_edge.archive.scenes import Scene
from tide_edge.events import Evidence, ProgressEvent
from tide_edge.perception.embedder import Index
from tide_edge.query.clues import Clues
from tide_edge.query.finder import Appearance, Finder
from tide_edge.query.parser import Reading, Thing
from tide_edge.query.recall import Recall
from tide_edge.vlm.prompt import Prompt
from tide_edge.vlm.verifier import BUDGET, GLANCE, Verifier

# An answer is text from code, or a prompt for the model to go on from. The rest is for waiting.
Answer = Generator[ProgressEvent | str | Prompt | None, None, None]


@dataclass
class Inquiry:
    """If it `is_narrowed` to a period, the reader sees only that, and the memory is not used."""

    asked: str
    question: str  # the same, without the words that name a period
    reading: Reading
    recall: Recall
    index: Index | None
    is_narrowed: bool

    @property
    def verifier(self) -> Verifier:
        return self.recall.verifier

    @property
    def reader(self) -> Reader:
        return self.verifier.reader

    @property
    def clues(self) -> Clues:
        return Clues(self.verifier, self.index, self.recall.present.waiting.words)

    @property
    def can_search(self) -> bool:
        return self.index is not None and self.reader.is_indexed()

    @property
    def model_hears(self) -> bool:
        """Such a model has sound in its working memory, and no transcript in the archive."""
        return bool(self.verifier.model.family.unit_seconds)

    def narrow(self, start: float, end: float) -> None:
        self.verifier.reader, self.is_narrowed = self.reader.within(start, end), True

    def finder(self, thing: Thing, share: float = 1.0) -> Finder:
        """Return one that may use this share of the time that is left."""
        assert self.index is not None
        spent = self.verifier.spent
        budget = spent + share * max(GLANCE, BUDGET - spent)
        return Finder(self.verifier, self.index, thing.phrase, budget)

    def cite(self, seen: Iterable[Appearance | Scene | Still]) -> None:
        self.recall.evidence += (Evidence(one.t0, one.t1, "picture") for one in seen)
