"""Summaries from the record: falls and alerts first, and then objects, scenes and words."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tide_edge.archive import blobs
from tide_edge.archive.objects import LABELS, Objects, Table
from tide_edge.archive.reader import Still
from tide_edge.archive.scenes import CUT, Scene, scenes
from tide_edge.events import Evidence, ProgressEvent, Result
from tide_edge.perception.objects.classes import ANIMALS
from tide_edge.query import alarms, care, facts, geometry, lookout, looks, slides, tally
from tide_edge.query.finder import DOUBTFUL
from tide_edge.query.findings import (
    Alarms,
    Census,
    Chapter,
    Falls,
    More,
    Passage,
    Tally,
    Tasks,
    Unknown,
    Why,
)
from tide_edge.query.grammar import has
from tide_edge.query.inquiry import Answer, Inquiry
from tide_edge.query.passages import Search, passage_of
from tide_edge.query.states import LYING, Judge
from tide_edge.query.timeline import CAPTION, described, line_of, outline
from tide_edge.vlm.verifier import Thinking

_BRIEFEST = 5.0  # seconds, of a part of the period that gets a line
_FINDING = ProgressEvent("finding the scenes")
_LINES = 100
_CHAPTER_TOKENS, _VISIT_TOKENS = 40, 20  # that a line takes
_TITLES = 5  # in a line
_MOST_PICTURES = 5000  # that are cut into scenes; more are divided evenly
_EDITED = 0.06  # the share of pictures that follow a cut, from which it is not one camera's view
_PARTS = 4  # into which a view that stays the same is divided
_ALIVE = [LABELS.index(label) for label in ("person", *ANIMALS)]
_LONG = 15.0  # seconds, from which one picture does not stand for a stretch
_AROUND = 3.0  # seconds on each side of a moment
_CONTEXT = 3600.0  # and of a scene whose neighbour is looked for


def summary(inquiry: Inquiry) -> Answer:
    yield _FINDING
    if inquiry.moment is not None:
        yield from _of_a_moment(inquiry, inquiry.moment)
        return
    form, rows = inquiry.plan.form, inquiry.objects.table(LABELS)
    # Objects tell little of a film with cuts, or of a room in which the tracker kept losing people.
    is_edited = inquiry.reader.share_as_novel_as(CUT) > _EDITED or (
        len(rows) <= lookout.FEW_VISITS and len(geometry.pieced(inquiry.objects, rows)) < len(rows)
    )
    is_told = any(map(inquiry.is_page, inquiry.spread(3))) or any(inquiry.words())
    lead: list[Falls | Alarms] = []
    lead += [falls] if (falls := (yield from care.falls(inquiry))).spans else []
    lead += [Alarms(fired)] if (fired := alarms.fired(inquiry)) else []
    yield from (replace(one, result=Result()) for one in lead[: form.lines])

    def room(tokens: int, taken: int) -> int:
        most = _LINES if form.is_detailed else max(1, inquiry.recall.max_tokens // tokens)
        return max(int(not form.lines), (form.lines or most) - taken)

    is_busy = rows["moved"].any() or (rows["t1"] - rows["t0"] > tally.STOP).any()
    is_busy &= len(rows) > 1 or not np.isin(rows["label"], _ALIVE[1:]).any()  # a caption says more
    if of_objects := bool(is_busy and not is_edited and room(1, len(lead))):
        yield from _of_objects(inquiry, rows, lead, room(_VISIT_TOKENS, len(lead)) - is_told)
    if of_objects and not any(inquiry.words()):
        return
    count = room(_CHAPTER_TOKENS, len(lead)) if not (of_objects and form.lines) else 1
    keeps_tasks = is_told and count > 2 and not inquiry.is_narrowed
    said: set[tuple[str, ...]] = set()
    for group in _grouped(_scenes(inquiry, count, by_time=of_objects), count - keeps_tasks):
        chapter = yield from _chapter(inquiry, group, has_titles=not of_objects)
        if chapter.passages or (chapter.titles and tuple(chapter.titles) not in said):
            said.add(tuple(chapter.titles))
            yield chapter
    if not (said or lead or of_objects):
        yield Unknown(
            Why.NOT_FOUND, "anything to tell", spans=[(one.t0, one.t1) for one in inquiry.spread(2)]
        )
    if keeps_tasks and isinstance(tasks := (yield from facts.tasks(inquiry)), Tasks):
        yield tasks


def chapters(inquiry: Inquiry) -> Answer:
    yield _FINDING
    # The answer ends by naming the gaps.
    entries = [
        one for one in outline(inquiry.reader) if isinstance(one, Scene) or one.kind != "gap"
    ]
    result = Result(count=len(entries), times=[one.t0 for one in entries[:_LINES]])
    for entry in entries[:_LINES]:
        line = yield from described(inquiry.verifier, inquiry.means.index, entry)
        if line.kind == "words":
            yield Chapter([], result=result, passages=[Passage(line.t0, line.t1, line.text)])
        else:
            title = f"{'Alert: ' * (line.kind == 'alert')}{line.text}"
            yield Chapter([title], result=result, spans=[(line.t0, line.t1)])
    if len(entries) > _LINES or not entries:
        yield More(len(entries) - _LINES) if entries else Unknown(Why.NOT_FOUND, "any scenes")


def chapter_count(inquiry: Inquiry) -> Answer:
    yield _FINDING
    seen = list(scenes(inquiry.reader))
    seen = [scene for scene in seen if scene.is_event] or seen
    result = Result(count=len(seen), times=[one.t0 for one in seen])
    yield Tally(result=result, spans=[(one.t0, one.t1) for one in seen])


def neighbour(inquiry: Inquiry) -> Answer:
    """The scene after or before a slide, or anything else that was seen."""
    yield _FINDING
    plan, index, span = inquiry.plan, inquiry.index, None
    looking = Search(inquiry, plan.topic)
    for still in looking.slides(1):
        lines = yield from looking.on_slide(still)
        span = (
            (still.t0, still.t1)
            if any(one.own > 0.5 and one.passage.title for one in lines)
            else None
        )
    if not span and (
        seen := (yield from lookout.look_for(part := lookout.sighting_of(inquiry, plan.subject)))
    ):
        span = next(((one["t0"], one["t1"]) for one in lookout.the_one(part, seen)), None)
    if not (span and index):
        yield Unknown(Why.NOT_FOUND, plan.subject.words)
        return
    middle, near = (
        sum(span) / 2,
        list(scenes(inquiry.reader.within(span[0] - _CONTEXT, span[1] + _CONTEXT))),
    )
    later, earlier = (
        [one for one in near if one.t0 > middle],
        [one for one in near if one.t1 <= middle],
    )
    for scene in later[:1] if plan.is_after else earlier[-1:]:
        chapter = yield from _chapter(inquiry, [scene], has_titles=True)
        inquiry.recall.account.evidence.append(Evidence(float(span[0]), float(span[1]), "picture"))
        yield replace(chapter, passages=(), result=Result(times=[scene.t0]))
        return
    yield Unknown(
        Why.NOT_FOUND, f"a scene {'after' if plan.is_after else 'before'} it", spans=[span]
    )


def _of_a_moment(inquiry: Inquiry, time: float) -> Answer:
    still, whole = (
        inquiry.reader.first(),
        replace(inquiry, reader=inquiry.verifier.reader, moment=None),
    )
    around = whole.within(time - _AROUND, time + _AROUND)
    if still and not inquiry.is_page(still) and (falls := (yield from care.falls(around))).spans:
        yield replace(falls, is_down=False)
    elif still and inquiry.is_page(still):
        lines = yield from slides.lines_of(inquiry.verifier, still)
        yield Chapter([], passages=lines)
    elif still:
        yield from _in_view(inquiry, still, time)
    said = [passage_of(inquiry, one) for one in whole.within(time - 5 * _AROUND, time + 1).words()]
    if said:
        yield Chapter([], passages=said[-1:])
    elif not still:
        yield Unknown(Why.NO_RECORD)


def _in_view(inquiry: Inquiry, still: Still, time: float) -> Answer:
    """Vehicles are described by their objects, and all else by a caption."""
    rows = inquiry.objects.table_at(time, LABELS)
    if len(rows) and not np.isin(rows["label"], _ALIVE).any():
        yield Census(_classes(rows))
        yield from looks.visits(inquiry, rows[:_TITLES])
        return
    if len(rows) > 1 or (
        not len(rows)
        and inquiry.objects.were_followed()
        and (yield from inquiry.verifier.chance_of("a person", still)) < DOUBTFUL
    ):
        yield Census(_classes(rows))
    yield (yield from inquiry.recall.one_picture(CAPTION, still))


def _of_objects(
    inquiry: Inquiry, rows: Table, lead: Sequence[Falls | Alarms], lines: int
) -> Answer:
    """First the counts. Then each object if there is room, and else the counts of equal parts."""
    watched, is_active = lookout.watched(inquiry), rows["moved"] | (rows["label"] == 0)
    active, still = rows[is_active], rows[~is_active]
    spans = [(t0, t1) for t0, t1 in watched.spells(rows)[:_LINES].tolist()]
    most = int(tally.levels(active, watched)[1].max(initial=0))
    yield Census(_classes(active), most, _classes(still), spans=spans)
    if len(active) >= lines > 1:
        count = min(lines - 1, 1 + len(active) // 3, (watched.end - watched.start) // _BRIEFEST)
        edges = np.linspace(watched.start, watched.end, max(1, int(count)) + 1)
        parts = np.split(active, np.searchsorted(active["t0"], edges[1:-1]))
        for span, part in zip(itertools.pairwise(edges.tolist()), parts, strict=True):
            yield Census(_classes(part), spans=[span])
    elif lines > 1:
        fallen = [t0 for one in lead if isinstance(one, Falls) for t0, _ in one.spans]
        for visit, row in zip(looks.visits(inquiry, active), active, strict=True):
            upto = min([t0 for t0 in fallen if t0 > row["t0"]], default=np.inf)
            yield replace(
                visit, posture=(yield from _posture(inquiry.within(-np.inf, upto), row[None]))
            )


def _classes(rows: Table) -> list[tuple[str, int]]:
    counts = np.bincount(rows["label"], minlength=len(LABELS)).tolist()
    return [
        pair for pair in Counter(dict(zip(LABELS, counts, strict=True))).most_common() if pair[1]
    ]


def _posture(inquiry: Inquiry, row: Table) -> Thinking[str]:
    """Of a person who is near, and stays a while."""
    for figure in geometry.figures(inquiry.objects, row):
        one, still = figure.event, geometry.still_of(inquiry.objects, figure)
        is_staying = one.label == "person" and one.t1 - one.t0 > tally.STOP
        if still and inquiry.index and is_staying and figure.height_at(still.t0) >= geometry.NEAR:
            return (yield from Judge(inquiry, inquiry.index, LYING).posture(still))
    return ""


def _scenes(inquiry: Inquiry, count: int, *, by_time: bool) -> list[Scene]:
    """If there are too many pictures, or all are one scene, return equal parts of the time."""
    first, last = inquiry.reader.first(), inquiry.reader.last()
    is_few = bool(inquiry.index and first and last and last.id - first.id < _MOST_PICTURES)
    if is_few and not by_time and len(found := list(scenes(inquiry.reader))) > 1:
        return found
    watched = lookout.watched(inquiry)
    end = max([watched.end, *(words.time + 1 for words in inquiry.pending)])
    count = count if any(inquiry.words()) or not is_few else min(count, _PARTS)
    edges = np.linspace(watched.start, end, 1 + min(count, 1 + int(end - watched.start) // 5))
    parts = itertools.pairwise(edges.tolist())
    return [Scene(t0, t1, _unusual(inquiry.within(t0, t1), first), False) for t0, t1 in parts]


def _unusual(inquiry: Inquiry, usual: Still | None) -> float:
    """Return the time of the picture that is least like another."""
    if usual and inquiry.index and (entries := next(inquiry.reader.entries(), None)) is not None:
        likeness = blobs.cosines(entries, inquiry.reader.vectors([usual.id])[0])
        return max(inquiry.reader.start, float(entries["t0"][likeness.argmin()]))
    return inquiry.reader.start


def _grouped(found: Sequence[Scene], count: int) -> list[Sequence[Scene]]:
    edges = np.linspace(0, len(found), min(count, len(found)) + 1).round().astype(int).tolist()
    return [found[first:end] for first, end in itertools.pairwise(edges)]


def _chapter(inquiry: Inquiry, group: Sequence[Scene], *, has_titles: bool) -> Thinking[Chapter]:
    """Slides are named by their titles, and other scenes by a caption of the longest."""
    t0, t1, verifier = group[0].t0, group[-1].t1, inquiry.verifier
    stills = [inquiry.reader.at(one.shown_at) for one in group[:: -(-len(group) // _TITLES)]]
    pages = [still for still in stills if still and has_titles and inquiry.is_page(still)]
    longest = inquiry.reader.at(max(group, key=lambda one: one.t1 - one.t0).shown_at)
    titles: list[str] = []
    passages = _telling(inquiry.within(t0, t1))
    for still in pages or filter(None, [longest] * has_titles):
        if inquiry.plan.form.is_detailed and pages:
            lines = yield from slides.lines_of(verifier, still)
            titles, passages = [*titles, *(one.text for one in lines[:1])], [*lines[1:], *passages]
        else:
            titles.append((yield from _title(inquiry, still)))
    titles = list(dict.fromkeys(filter(None, titles)))
    shown_at = longest.t0 if longest and not pages and t1 - t0 > _LONG else None
    return Chapter(titles, shown_at, spans=[(t0, t1)] * bool(titles), passages=passages)


def _title(inquiry: Inquiry, still: Still) -> Thinking[str]:
    """A caption loses what follows its first clause, and is left out if the objects belie it."""
    line = (yield from line_of(inquiry.verifier, index, still)) if (index := inquiry.index) else ""
    if inquiry.is_page(still):
        return line
    near = Objects(inquiry.verifier.reader.within(still.t0 - _AROUND, still.t1 + _AROUND))
    named = [label for label in ANIMALS if has(f"{label}s?", line)]
    if named and near.were_followed() and not len(near.table(named)):
        return ""
    return re.sub(r", (?:\w+ing|with) .*", ".", line)


def _telling(inquiry: Inquiry) -> list[Passage]:
    """Return the sentence that is nearest in meaning to all of them, or else the first."""
    entries = next(inquiry.reader.word_entries(), None)
    if entries is None or not len(entries):
        return [passage_of(inquiry, words) for words in itertools.islice(inquiry.words(), 1)]
    # The first mostly announces the subject, which the title gives.
    entries = entries[len(entries) > 2 :]
    vectors = blobs.vectors_of(entries)
    best = int(entries["id"][(vectors @ vectors.mean(axis=0)).argmax()])
    return [passage_of(inquiry, words) for _, words in inquiry.reader.words_with_ids([best])]
