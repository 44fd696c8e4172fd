"""What the parts of the executor share: the plan, the record, and the means of finding out."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace

from tide_edge.archive.objects import Objects
from tide_edge.archive.reader import Reader, Still
from tide_edge.events import ProgressEvent
from tide_edge.perception.embedder import Index
from tide_edge.perception.extractor import Extractor
from tide_edge.perception.meanings import Meanings
from tide_edge.perception.objects.detector import Detector
from tide_edge.perception.pages import is_page
from tide_edge.query.findings import Finding
from tide_edge.query.plan import Plan
from tide_edge.query.recall import Recall
from tide_edge.support.zones import Zone
from tide_edge.units import Words
from tide_edge.vlm.prompt import Prompt
from tide_edge.vlm.verifier import BUDGET, Verifier

# An answer is findings, or a prompt for the model to go on from. The rest is for waiting, and one
# of those comes before any use of the language model.
Answer = Generator[ProgressEvent | Finding | Prompt | None, None, None]


@dataclass(frozen=True)
class Means:
    """The side models. Few questions need any but the index, so a call loads those."""

    index: Index | None
    meanings: Callable[[], Meanings | None] = lambda: None
    extractor: Callable[[], Extractor | None] = lambda: None
    detector: Callable[[], Detector | None] = lambda: None
    zones: Sequence[Zone] = ()


@dataclass(frozen=True)
class Inquiry:
    """If it `is_narrowed` to a period, the reader sees only that, and the memory is not used.

    In a stream that `is_ongoing`, the present tense means the newest frame.
    """

    asked: str  # as it was typed
    plan: Plan
    reader: Reader
    recall: Recall
    means: Means
    is_narrowed: bool
    is_ongoing: bool
    moment: float | None = None  # if it is about one

    @property
    def verifier(self) -> Verifier:
        return self.recall.verifier

    @property
    def objects(self) -> Objects:
        return Objects(self.reader)

    @property
    def index(self) -> Index | None:
        """The index model, if it has seen the period's pictures."""
        return self.means.index if self.means.index and self.reader.is_indexed() else None

    @property
    def is_spent(self) -> bool:
        return self.verifier.spent >= BUDGET

    @property
    def model_hears(self) -> bool:
        """Such a model has sound in its working memory, and no transcript in the archive."""
        return bool(self.verifier.model.family.unit_seconds)

    @property
    def pending(self) -> list[Words]:
        """Words that have been heard, and are not in the archive yet."""
        start, end = self.reader.start, self.reader.end
        return [words for words in self.recall.present.waiting.words if start <= words.time < end]

    def words(self) -> Iterator[Words]:
        yield from self.reader.words()
        yield from self.pending

    def is_page(self, still: Still) -> bool:
        index = self.index
        return index is not None and is_page(index, self.reader.vectors([still.id])[0])

    def spread(self, count: int) -> list[Still]:
        """Return up to so many pictures, evenly spread over the time."""
        first, last = self.reader.first(), self.reader.last()
        if not (first and last):
            return []
        times = (first.t0 + (last.t0 - first.t0) * n / max(1, count - 1) for n in range(count))
        return list(dict.fromkeys(filter(None, map(self.reader.at, times))))

    def within(self, start: float, end: float) -> "Inquiry":
        return replace(self, reader=self.reader.within(start, end), is_narrowed=True)

    def asking(self, plan: Plan) -> "Inquiry":
        return replace(self, plan=plan)
