"""Chooses how to answer a question, and answers it. See docs/answers.md.

Code does the searching, timing and counting, and writes those answers itself. The model confirms
what the index proposes, and writes the other answers from a few pictures or its working memory.
"""

import dataclasses
import itertools
import re
from collections.abc import Callable, Generator, Sequence

import numpy as np

from tide_edge.answering import timeline, wording
from tide_edge.answering.finding import Appearance, Finder
from tide_edge.answering.looking import GLANCE, Thinking
from tide_edge.answering.periods import period_in
from tide_edge.answering.prompt import Prompt
from tide_edge.answering.reading import Asks, Reading, Thing, read
from tide_edge.answering.recalling import Recall
from tide_edge.answering.sources import Sources
from tide_edge.archive.index import Index
from tide_edge.archive.reader import Reader, Still
from tide_edge.archive.scenes import Scene, scenes
from tide_edge.events import Evidence, ProgressEvent, SceneEvent

# An answer is text from code, or a prompt for the model to go on from. The rest is for waiting.
Answer = Generator[ProgressEvent | str | Prompt | None, None, None]

_BUDGET = 4.0  # units' worth of checks, which leaves two of the six for the answer's own prompt
_DOUBTFUL = 0.3  # the confidence from which a near miss is mentioned, or taken for granted
_AROUND = 15.0  # seconds of words on each side of a moment
_MOST_LINES, _MOST_EVENTS, _MOST_FRAMES = 100, 12, 4
_HOW_MANY = "How many {} are in the image? Answer with a number."


class Answerer:
    """For one question. A stream `is_ongoing` if the present tense would mean its newest frame."""

    def __init__(self, recall: Recall, index: Index | None, *, is_ongoing: bool) -> None:
        self._recall, self._looker, self._index = recall, recall.looker, index
        self._is_ongoing = is_ongoing

    def answer(self, question: str, *, is_narrowed: bool = False) -> Answer:
        """If the looker's reader `is_narrowed` to a period, the working memory is left out."""
        period, self._question = period_in(question, self._reader)
        self._reading = reading = read(self._question)
        self._is_narrowed = is_narrowed or period is not None
        extent = self._reader.extent()
        if extent is None and not is_narrowed:
            yield (yield from self._recall.with_memory(question))
        elif period and period.is_moment:
            yield from self._moment(period.start)
        elif extent and not period and self._is_about_present(reading):
            yield from self._present(extent[1])
        else:
            if period:
                self._looker.reader = self._reader.within(period.start, period.end)
            yield from self._route() if self._reader.extent() else self._nothing()

    @property
    def _reader(self) -> Reader:
        return self._looker.reader

    @property
    def _sources(self) -> Sources:
        return Sources(self._looker, self._index, self._recall.present.waiting.words)

    def _is_about_present(self, reading: Reading) -> bool:
        if reading.asks not in (
            Asks.GIST,
            Asks.WHICH,
            Asks.COUNT,
            Asks.WHETHER,
            Asks.DETAIL,
            Asks.OTHER,
        ):
            return False
        is_visual = reading.asks in (Asks.GIST, Asks.COUNT, Asks.WHETHER) or bool(
            re.search(
                r"\w+ing\b|\bsee\b|\bthere\b|\bwhere\b|colou?r", self._question, re.IGNORECASE
            )
        )
        is_implied = self._is_ongoing and reading.is_present_tense and is_visual
        return reading.is_now or (is_implied and not self._sources.speak_of(self._question))

    def _route(self) -> Answer:
        reading = self._reading
        of_words: dict[Asks, Callable[[], Answer]] = {
            Asks.TRANSCRIPT: self._transcript,
            Asks.TIMELINE: self._timeline,
            Asks.GIST: self._gist,
            Asks.SAID: self._said,
        }
        of_pictures: dict[Asks, Callable[[], Answer]] = {
            Asks.SCENE_COUNT: self._scene_count,
            Asks.ORDER: self._order,
            Asks.NEIGHBOUR: self._neighbour,
            Asks.WHICH: self._which,
            Asks.WHEN: self._appearances,
            Asks.DURATION: self._appearances,
            Asks.TIMES: self._appearances,
            Asks.COUNT: self._appearances,
            Asks.WHETHER: self._appearances,
            Asks.DETAIL: self._detail,
        }
        if reading.asks is Asks.WHEN and reading.is_about_sound:
            return self._said()
        can_search = self._index is not None and self._reader.is_indexed()
        return (of_words | (of_pictures if can_search else {})).get(reading.asks, self._look_up)()

    # A moment.

    def _present(self, now: float) -> Answer:
        if self._reading.is_about_sound or self._reader.last() is None:
            yield (yield from self._recall.with_memory(self._question))
        else:
            yield from self._moment(now, is_now=True)

    def _moment(self, time: float, *, is_now: bool = False) -> Answer:
        reading, reader = self._reading, self._reader
        still = reader.last() if is_now else reader.within(time, time + 1).first()
        near = reader.within(time - _AROUND, time + _AROUND)
        said = [] if is_now else list(itertools.islice(near.words(), 12))
        if said and (reading.is_about_sound or not still):
            self._looker.reader = near
            yield from self._look_up()
        elif still is None:
            yield from self._nothing()
        else:
            for thing in reading.things if reading.asks is Asks.DETAIL else ():
                if (yield from self._looker.chance_of(thing.phrase, still)) < _DOUBTFUL / 2:
                    if not self._sources.is_page(still):
                        self._recall.note(still)
                        when = "now" if is_now else f"at {reader.label(time)}"
                        yield f"I do not see {thing.name} {when}."
                        return
            question = (
                wording.DESCRIBE
                if reading.asks is Asks.GIST or _asks_what_happens(self._question)
                else self._question
            )
            said = said if self._sources.speak_of(self._question) else []
            reads = self._sources.wants_reading(self._question, still)
            yield (yield from self._recall.one_picture(question, still, said, reads=reads))

    # Words.

    def _transcript(self) -> Answer:
        said = list(itertools.islice(self._sources.words(), 10 * _MOST_LINES + 1))
        if not said:
            yield from self._nothing_said("any speech")
            return
        self._recall.note_words(said[: 10 * _MOST_LINES])
        yield "\n".join(wording.quoted(self._reader, words) for words in said[: 10 * _MOST_LINES])
        if len(said) > 10 * _MOST_LINES:
            yield "\nThere is more, which `tide-edge export` writes to a file."

    def _said(self) -> Answer:
        (topic,), asks = self._reading.things, self._reading.asks
        if not (said := self._sources.about(topic.name)):
            if self._index and (yield from self._sources.page_about(topic.name)):
                yield from self._appearances() if asks is Asks.WHEN else self._look_up()
            else:
                yield from self._nothing_said(f"anything said about {topic.name}")
            return
        said = said[-1:] if topic.nth == -1 else said[:5]
        self._recall.note_words(said)
        if asks is Asks.SAID and not re.match(
            r"\W*(?:\w+ ){0,4}what\b", self._question, re.IGNORECASE
        ):
            yield "Yes. "
        yield "\n".join(wording.quoted(self._reader, words) for words in said)

    def _nothing_said(self, what: str) -> Answer:
        hears = bool(self._looker.model.family.unit_seconds)  # and so has no transcript
        yield from self._look_up() if hears else self._not_found(what)

    # Scenes.

    def _timeline(self) -> Answer:
        yield ProgressEvent("finding the scenes")
        if entries := timeline.outline(self._reader):
            yield from self._lines(entries, _MOST_LINES)
        else:
            yield from self._look_up()

    def _lines(self, entries: Sequence[Scene | SceneEvent], most: int) -> Answer:
        for number, entry in enumerate(entries[:most]):
            yield "\n" * bool(number) + f"{self._reader.label_span(entry.t0, entry.t1)}"
            line = yield from timeline.described(self._looker, self._index, entry)
            kind = "words" if line.kind == "words" else "picture"
            self._recall.evidence.append(Evidence(line.t0, line.t1, kind))
            yield f" {'Alert: ' * (line.kind == 'alert')}{line.text}"
        if len(entries) > most:
            yield f"\n{len(entries) - most} more follow, which `tide-edge timeline` lists."

    def _scene_count(self) -> Answer:
        yield ProgressEvent("finding the scenes")
        seen = list(scenes(self._reader))
        seen = [scene for scene in seen if scene.is_event] or seen
        self._recall.evidence += (Evidence(one.t0, one.t1, "picture") for one in seen)
        yield f"I counted {len(seen)}, at {wording.times(self._reader, [one.t0 for one in seen])}."

    def _gist(self) -> Answer:
        """The working memory loses count of the events in a view that stays, so those are listed."""
        yield ProgressEvent("finding the scenes")
        has_speech = next(self._reader.words(), None) is not None
        whole = dataclasses.replace(self._reader, start=max(0.0, self._reader.start - 600))
        seen = [] if has_speech else list(scenes(whole.within(0, self._reader.end + 600)))
        seen = [one for one in seen if one.t1 > self._reader.start]
        events = [one for one in seen if one.is_event]
        if len(events) > (not self._is_narrowed) and len(seen) - len(events) <= len(events):
            yield f"{wording.counted(len(events), 'event')} in a view that otherwise stays the same:\n"
            start = self._reader.start
            clipped = [
                dataclasses.replace(one, t0=max(one.t0, start), shown_at=max(one.shown_at, start))
                for one in events
            ]
            yield from self._lines(clipped, _MOST_EVENTS)
        else:
            yield from self._look_up(whole=True)

    def _neighbour(self) -> Answer:
        (thing,), is_after = self._reading.things, self._reading.is_about_end
        if (anchor := (yield from self._locate(thing))) is None:
            yield from self._look_up()
            return
        seen, middle = list(scenes(self._reader)), (anchor.t0 + anchor.t1) / 2
        later = [one for one in seen if one.t0 > middle and one.t0 >= anchor.t1 - 1]
        earlier = [one for one in seen if one.t1 <= middle and one.t1 <= anchor.t0 + 1]
        if chosen := later[:1] if is_after else earlier[-1:]:
            self._recall.evidence.append(Evidence(anchor.t0, anchor.t1, "picture"))
            yield from self._lines(chosen, 1)
        else:
            yield from self._look_up()

    # Things in view.

    def _finder(self, thing: Thing, share: float = 1.0) -> Finder:
        assert self._index is not None
        left = max(GLANCE, _BUDGET - self._looker.spent)
        return Finder(self._looker, self._index, thing.phrase, self._looker.spent + share * left)

    def _locate(self, thing: Thing, share: float = 1.0) -> Thinking[Appearance | None]:
        """Return the thing's `nth` appearance, or else its likeliest, or the slide about it."""
        if page := (yield from self._sources.page_about(thing.name)):
            return Appearance(page.t0, page.t1, page, 1.0)
        finder = self._finder(thing, share)
        if thing.nth is None:
            return (yield from finder.best())
        return (yield from finder.nth((yield from finder.all()), thing.nth))

    def _appearances(self) -> Answer:
        (thing,), reading = self._reading.things, self._reading
        if (
            not reading.is_about_sight
            and not reading.is_about_sound
            and self._sources.tell_of(thing.name)
        ):
            yield from self._look_up()
            return
        if reading.asks is Asks.WHEN and (
            page := (yield from self._sources.page_about(thing.name))
        ):
            self._recall.note(page)
            yield f"At {self._reader.label_span(page.t0, page.t1)}."
            return
        finder = self._finder(thing, 0.7 if reading.asks is Asks.COUNT else 1.0)
        found = yield from finder.all()
        if not found:
            yield from self._absent(thing, finder.closest)
            return
        if thing.nth is not None and reading.asks is not Asks.COUNT:
            if (one := (yield from finder.nth(found, thing.nth))) is None:
                yield f"I found only {wording.appearances(self._reader, found)}."
                return
            found = [one]
        self._recall.evidence += (Evidence(one.t0, one.t1, "picture") for one in found)
        counts = []
        for one in found if reading.asks is Asks.COUNT else ():
            counts.append((yield from self._count(thing, one)))
        yield wording.about(self._reader, reading, found, counts)

    def _count(self, thing: Thing, found: Appearance) -> Thinking[int | None]:
        """Return how many there were at once, or None if there is no time left to look."""
        if self._looker.spent > _BUDGET + 1:
            return None
        name = re.sub(r"^visitors\b", "people", thing.name)
        middle = self._reader.at((found.t0 + found.t1 - 1) / 2) or found.best
        return wording.number_in((yield from self._looker.ask(_HOW_MANY.format(name), middle, 4)))

    def _order(self) -> Answer:
        found = []
        for thing, share in zip(self._reading.things, (0.5, 1.0), strict=True):
            first = dataclasses.replace(thing, nth=thing.nth or 1)
            if (one := (yield from self._locate(first, share))) is None:
                yield from self._absent(thing, None)
                return
            found.append(one)
        self._recall.evidence += (Evidence(one.t0, one.t1, "picture") for one in found)
        yield wording.order(self._reader, self._reading.things, found)

    def _which(self) -> Answer:
        things, closest = self._reading.things, []
        for place, thing in enumerate(things):
            finder = self._finder(thing, 1 / (len(things) - place))
            yield from finder.best(misses=2)
            closest.append(finder.closest)
        place = int(np.argmax([one.confidence or 0 if one else 0 for one in closest]))
        best, letters = closest[place], self._reading.letters
        if best and (letters or (best.confidence or 0) >= _DOUBTFUL):
            self._recall.note(best.best)
            name = f"{letters[place]}. {things[place].name}" if letters else things[place].name
            yield f"{name[:1].upper()}{name[1:]}, at {self._reader.label(best.t0)}."
        else:
            yield from self._not_found("any of them")

    def _detail(self) -> Answer:
        """What a question takes for granted is found first, and the answer is about that picture."""
        things, still = self._reading.things, None
        if not things or self._sources.tell_of(self._question):
            yield from self._look_up()
            return
        for place, thing in enumerate(things):
            finder = self._finder(thing, 1 / (len(things) - place))
            if thing.nth is None:
                yield from finder.best()
                found = (
                    finder.closest
                    if finder.closest and (finder.closest.confidence or 0) >= _DOUBTFUL
                    else None
                )
            else:
                found = yield from finder.nth((yield from finder.all()), thing.nth)
            if found is None:
                yield from self._absent(thing, None)
                return
            if still is None or thing.nth:
                still = self._reader.at((found.t0 + found.t1 - 1) / 2) if thing.nth else found.best
        if (
            still is None
            or re.search(
                r"\b(?:did|doing|do|why|then|next|happen\w*)\b", self._question, re.IGNORECASE
            )
            and not any(t.nth for t in things)
        ):
            yield from self._look_up(stills=[still] if still else [])
        else:
            question = wording.without_ordinals(self._question)
            reads = self._sources.wants_reading(question, still)
            yield (yield from self._recall.one_picture(question, still, reads=reads))

    # The rest.

    def _look_up(self, *, whole: bool = False, stills: Sequence[Still] | None = None) -> Answer:
        """Let the model answer from what a search finds, and from its working memory."""
        sources, question = self._sources, self._question
        said = [] if whole else sources.passages(question)
        if stills is None:
            yield ProgressEvent("searching")
            stills = [] if whole else sources.stills(question, said)
        if (
            stills
            and sources.wants_reading(question, stills[0])
            and self._recall.has_small_text(stills[0])
        ):
            yield (yield from self._recall.one_picture(question, stills[0], said, reads=True))
        elif self._is_narrowed:
            said = sorted(said, key=lambda words: words.time) or list(
                itertools.islice(sources.words(), 40)
            )
            spread = sources.spread(_MOST_FRAMES - len(stills))
            shown = sorted({*stills, *spread}, key=lambda still: still.t0)
            yield (yield from self._recall.pictures(question, shown, said))
        elif not (whole or said) and stills and (yield from self._is_unwritten(stills)):
            yield from self._not_found("anything about that")
        else:
            yield (yield from self._recall.with_memory(question, stills, said))

    def _is_unwritten(self, stills: Sequence[Still]) -> Thinking[bool]:
        """Whether a question about a fact shares no word with the slides that fit it best."""
        if self._reading.asks is Asks.OTHER or not all(map(self._sources.is_page, stills)):
            return False
        return not (yield from self._sources.pages_hold(stills, self._question))

    def _absent(self, thing: Thing, closest: Appearance | None) -> Answer:
        if self._sources.speak_of(thing.name) or (
            self._reading.is_about_sound and self._looker.model.family.unit_seconds
        ):
            yield from self._look_up()
            return
        hint = ""
        if closest and (closest.confidence or 0) >= _DOUBTFUL + 0.05:
            self._recall.note(closest.best)
            hint = f" The closest is at {self._reader.label(closest.t0)}."
        opening = {Asks.WHETHER: "No. ", Asks.COUNT: "None. "}.get(self._reading.asks, "")
        yield from self._not_found(wording.named(thing), opening, hint)

    def _not_found(self, what: str, opening: str = "", hint: str = "") -> Answer:
        """The working memory may know of what was typed, or came before the archive began."""
        extent, ledger = self._reader.extent(), self._recall.memory.cache.ledger
        began_late = (
            extent is not None and ledger.arrived > 0 and extent[0] > ledger.start + _AROUND
        )
        if not self._is_narrowed and (began_late or self._reading.is_personal):
            yield (yield from self._recall.with_memory(self._question))
        else:
            yield f"{opening}I did not find {what}.{hint}"

    def _nothing(self) -> Answer:
        yield "The archive has nothing from that time."


def _asks_what_happens(question: str) -> bool:
    return bool(re.match(r"\W*what(?:'s| is) (?:happening|going on)", question, re.IGNORECASE))
