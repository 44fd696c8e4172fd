"""Builds the prompts from which the model answers in its own words, with what it needs recalled."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tide_edge.archive.reader import Still
from tide_edge.events import Evidence, GapEvent
from tide_edge.memory.budget import MAX_WORD_TOKENS
from tide_edge.memory.working_memory import WorkingMemory
from tide_edge.query import small_text
from tide_edge.units import Kind, Pixels, Present, Segment, Span, Words
from tide_edge.vlm.prompt import Prompt, build_prompt, spare_cells
from tide_edge.vlm.verifier import Thinking, Verifier

_MOST_WORD_TOKENS = 3 * MAX_WORD_TOKENS  # in a prompt that has no working memory


@dataclass
class Recall:
    """The answer is made to begin with `reply`.

    `evidence` gathers what the prompts have shown, and `gaps` what the period lacks.
    """

    verifier: Verifier
    memory: WorkingMemory
    present: Present
    system: str | None
    max_tokens: int
    horizon: float  # what the archive has from this time on came after the question
    reply: str = ""
    evidence: list[Evidence] = field(default_factory=list)
    gaps: list[GapEvent] = field(default_factory=list)

    def with_memory(
        self, question: str, stills: Sequence[Still] = (), said: Sequence[Words] = ()
    ) -> Thinking[Prompt]:
        """Recall, best first, what fits beside the working memory. The best ends up last."""
        model, recalled = self.verifier.model, []
        bare = build_prompt(model, self.memory, self.present, question, self.reply)
        room = spare_cells(self.memory, bare) - self.max_tokens
        for words in said:
            if (size := sum(map(len, model.family.words([words], MAX_WORD_TOKENS)))) <= room:
                recalled.append(Segment(words.time, words.time, words=(words,)))
                self.note_words([words])
                room -= size
        for still in stills:
            segment = Segment(still.t0, still.t1, ((yield from self.verifier.picture(still)),))
            if (size := sum(map(len, model.family.lay_out(segment)))) <= room:
                recalled.append(segment)
                self.note(still)
                room -= size
        self.evidence += [] if recalled else remembered(self.memory)
        unit = build_prompt(model, self.memory, self.present, question, self.reply, recalled[::-1])
        return Prompt.after(self.memory, unit)

    def one_picture(
        self, question: str, still: Still, said: Sequence[Words] = (), *, closely: bool = False
    ) -> Thinking[Prompt]:
        """To read small text `closely`, the model gets that part, and if need be its quarters."""
        verifier, family = self.verifier, self.verifier.model.family
        if not closely or (part := self.small_writing(still)) is None:
            spans = family.photograph((yield from verifier.picture(still)))
        else:
            whole, tiles = (yield from verifier.encode(part, still.t0)), []
            if max(part.shape) > max(family.picture_size(*part.shape[:2])):
                for pixels in small_text.quarters(part):
                    tiles.append((yield from verifier.encode(pixels, still.t0)))
            spans = family.close_up(whole, tiles) if tiles else family.photograph(whole)
        self.note(still)
        return self._alone(spans, said, question, as_video=False)

    def pictures(
        self, question: str, stills: Sequence[Still], said: Sequence[Words]
    ) -> Thinking[Prompt]:
        spans: list[Span] = []
        for still in stills:
            segment = Segment(still.t0, still.t1, ((yield from self.verifier.picture(still)),))
            spans += self.verifier.model.family.lay_out(segment)
            self.note(still)
        return self._alone(spans, said, question, as_video=bool(stills))

    def small_writing(self, still: Still) -> Pixels | None:
        pixels = self.verifier.pixels(still)
        return small_text.small_writing(
            pixels, self.verifier.model.family.picture_size(*pixels.shape[:2])[0]
        )

    def words_held_since(self) -> float:
        """Return the time of the oldest words in the working memory, or else the present."""
        cells = self.memory.cache.ledger.cells
        return float(cells["time"][cells["kind"] == Kind.TEXT].min(initial=self.present.time))

    def note(self, still: Still) -> None:
        self.evidence.append(Evidence(still.t0, still.t1, "picture"))

    def note_words(self, said: Sequence[Words]) -> None:
        self.evidence += (Evidence(w.time, self.verifier.reader.end_of(w), "words") for w in said)

    def _alone(
        self, spans: list[Span], said: Sequence[Words], question: str, *, as_video: bool
    ) -> Prompt:
        family = self.verifier.model.family
        self.note_words(said)
        spans += family.words(said, _MOST_WORD_TOKENS) + family.question(question, None, self.reply)
        return self.verifier.prompt(spans, self.max_tokens, self.system, as_video=as_video)


def remembered(memory: WorkingMemory) -> list[Evidence]:
    """Return what the working memory holds, for an answer that rests on all of it."""
    ledger = memory.cache.ledger
    units, kind = ledger.units(), ledger.cells["kind"]
    seen = units.count((kind == Kind.IMAGE) | (kind == Kind.SLICE))
    heard = units.count((kind == Kind.TEXT) | (kind == Kind.AUDIO))
    return [
        Evidence(unit.t0, unit.t1, name)
        for name, counts in (("picture", seen), ("words", heard))
        for unit, count in zip(ledger.kept(), counts, strict=True)
        if count
    ]


def tidied(evidence: Sequence[Evidence]) -> list[Evidence]:
    """Return the evidence in order of time, with stretches of one kind that touch joined."""
    joined: list[Evidence] = []
    for one in sorted(evidence, key=lambda one: (one.kind, one.t0)):
        if joined and joined[-1].kind == one.kind and one.t0 <= joined[-1].t1:
            joined[-1] = Evidence(joined[-1].t0, max(joined[-1].t1, one.t1), one.kind)
        else:
            joined.append(one)
    rounded = (Evidence(round(one.t0, 2), round(one.t1, 2), one.kind) for one in joined)
    return sorted(rounded, key=lambda one: one.t0)
