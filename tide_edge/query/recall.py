"""Builds the prompts from which the model answers in its own words, with what it needs recalled."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tide_edge.archive.reader import Still
from tide_edge.events import Evidence, GapEvent, Result
from tide_edge.memory.budget import MAX_WORD_TOKENS
from tide_edge.memory.working_memory import WorkingMemory
from tide_edge.query import small_text
from tide_edge.units import Kind, Present, Segment, Span, Words
from tide_edge.vlm.prompt import Prompt, build_prompt, spare_cells
from tide_edge.vlm.verifier import Shown, Thinking, Verifier

_MOST_WORD_TOKENS = 3 * MAX_WORD_TOKENS  # in a prompt that has no working memory


@dataclass
class Account:
    """All that goes with an answer's text. It is filled in as the answer is found."""

    evidence: list[Evidence] = field(default_factory=list)
    gaps: list[GapEvent] = field(default_factory=list)
    understood: str = ""
    result: Result = field(default_factory=Result)


@dataclass
class Recall:
    """The answer is made to begin with `reply`. What a prompt shows is noted as evidence."""

    verifier: Verifier
    memory: WorkingMemory
    present: Present
    system: str | None
    max_tokens: int
    reply: str = ""
    account: Account = field(default_factory=Account)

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
        self.account.evidence += [] if recalled else remembered(self.memory)
        unit = build_prompt(model, self.memory, self.present, question, self.reply, recalled[::-1])
        return Prompt.after(self.memory, unit)

    def one_picture(
        self, question: str, shown: Shown, said: Sequence[Words] = (), *, closely: bool = False
    ) -> Thinking[Prompt]:
        spans = yield from small_text.laid_out(self.verifier, shown, closely=closely)
        if isinstance(shown, Still):
            self.note(shown)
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

    def note(self, still: Still) -> None:
        self.account.evidence.append(Evidence(still.t0, still.t1, "picture"))

    def note_words(self, said: Sequence[Words]) -> None:
        self.account.evidence += (
            Evidence(w.time, self.verifier.reader.end_of(w), "words") for w in said
        )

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
