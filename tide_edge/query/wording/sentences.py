"""The sentences for each kind of finding."""

import itertools
import json
from collections.abc import Sequence

from tide_edge.events import GapEvent
from tide_edge.query import findings as f
from tide_edge.query import grammar as g
from tide_edge.query.findings import Why
from tide_edge.query.inquiry import Inquiry
from tide_edge.query.plan import Asks, Event, Plan
from tide_edge.query.wording.context import Context, objective
from tide_edge.query.wording.phrases import WAYS, capitalised, counted, length, listed
from tide_edge.query.wording.tallies import tallied

UNKNOWN = "I do not know. "

_REASONS = {
    Why.UNREAD: 'I did not understand "{what}". Try asking it in other words.',
    Why.UNTRANSLATED: "I could not put the question into English with enough certainty.",
    Why.UNSEEABLE: "That is not something that the pictures can show ({what}).",
    Why.NO_CLOCK: "This recording has no time of day. Ask by its own time, such as 1:30.",
    Why.NOT_WATCHED: "A part of that time was not watched.",
    Why.NO_RECORD: "I have nothing from that time.",
    Why.NO_PICTURE: "I have no picture of the present.",
    Why.NOTHING_YET: "Nothing has come from the source yet.",
    Why.UNREADABLE: "The archive cannot be read.",
    Why.NOT_FOLLOWED: "That takes an object that was followed, and there is none for {subject}.",
    Why.TOO_FEW: "I found only {what}.",
    Why.DOUBTFUL: "I could not tell for sure.",
    Why.LOST_SIGHT: "Still in view when the record breaks off.",
    Why.ALREADY_THERE: "Already in view when the record begins.",
    Why.TOO_SMALL: "It is too small in the picture to be read.",
}


def reason(why: Why, what: str = "", subject: str = "") -> str:
    return UNKNOWN + _REASONS[why].format(what=what, subject=subject)


def hedge(plan: Plan, gaps: Sequence[GapEvent]) -> str:
    """The model knows nothing of gaps, so what it writes must not stand for the whole period."""
    if not gaps or plan.letters:
        return ""
    is_yes_or_no = g.has(f"^(?:{g.AUX}|{g.MODAL})", plan.text) and not g.has("or", plan.text)
    return f"{'I do not know for sure. ' * is_yes_or_no}From what I saw: "


def worded(finding: f.Finding, inquiry: Inquiry) -> str:
    words = _Words(inquiry)
    bullet = "- " * bool(inquiry.plan.form.lines and g.has(r"bullets?|points?", inquiry.plan.text))
    return bullet + words.of(finding)


class _Words(Context):
    def of(self, one: f.Finding) -> str:
        match one:
            case f.Unknown():
                return self._unknown(one)
            case f.Tally():
                return tallied(one, self)
            case f.Ways():
                return self._ways(one)
            case f.Comparison():
                return self._comparison(one)
            case f.Chosen():
                lead = f"{one.letter}. " * bool(one.letter)
                return f"{capitalised(lead + one.subject.words)}, at {self.starts(one)}."
            case f.Quotation():
                more = "\nThere is more, which `tide-edge export` writes to a file." * one.is_cut
                return "Yes. " * (one.result.verdict == "yes") + self._quoted(one.passages) + more
            case f.Falls():
                return self._falls(one)
            case f.Alarms():
                return self._alarms(one)
            case f.Visit():
                return self._visit(one)
            case f.Records():
                return json.dumps([self._record(visit) for visit in one.visits])
            case f.Census():
                return self._census(one)
            case f.Chapter():
                return self._chapter(one)
            case f.Tasks() if self.plan.asks is Asks.SUMMARY:
                return "To note: " + " ".join(f'"{line.text}"' for line in one.passages)
            case f.Tasks():
                return self._quoted(one.passages)
            case f.More():
                return f"{one.count} more follow, which `tide-edge timeline` and `objects` list."
            case f.Offer():
                return (
                    f'I can watch for that. To set the alert "{one.condition}", type /alert '
                    f"{one.condition} in the terminal, add it under Alerts on the page, or call "
                    "add_alert. It is not set yet."
                )
        raise TypeError(one)

    def _quoted(self, passages: Sequence[f.Passage]) -> str:
        lines = []
        for (t0, title), group in itertools.groupby(passages, lambda one: (one.t0, one.title)):
            texts, label = [one.text for one in group], self.label(t0)
            where = f"At {label}" if title is None else f"On the slide at {label}"
            where += f" ({title})" if title and title not in texts else ""
            lines.append(f"{where}: " + "; ".join(f'"{text}"' for text in texts))
        return "\n".join(lines)

    def _unknown(self, one: f.Unknown) -> str:
        text = self._reason(one)
        if one.passages:
            return f"{text} The nearest is:\n{self._quoted(one.passages)}"
        lead = "The closest is" if one.why in (Why.NOT_FOUND, Why.DOUBTFUL) else "Seen"
        return f"{text} {lead} at {self.spans(one.spans)}." if one.spans else text

    def _reason(self, one: f.Unknown) -> str:
        said = f"anything said about {one.what}" if one.what else "that in what was said or written"
        missing = {Why.NOT_FOUND: f"{objective(one.what)} {self.when}".strip(), Why.NOT_SAID: said}
        if not (one.spans or self.plan.event is Event.ABSENT):
            missing[Why.NOT_WATCHED] = self.sought
        if one.why in missing and self.inquiry.recall.account.gaps:
            return (
                f"{UNKNOWN}I did not find {missing[one.why]} in the time that I have a record of."
            )
        if one.why in missing:
            return f"{'No. ' * (one.result.verdict == 'no')}I did not find {missing[one.why]}."
        if one.why is Why.NO_PICTURE and self.plan.period:
            return f"{UNKNOWN}I have no picture from {self.when.removeprefix('at ')}."
        return reason(one.why, one.what, self.sought)

    def _ways(self, one: f.Ways) -> str:
        if not one.counts:
            return f"{UNKNOWN}I saw no clear direction, at {self.spans(one.spans)}."
        if len(one.counts) == 1:
            (way, count), at = one.counts[0], self.spans(one.spans)
            return f"{capitalised(WAYS[way])}, {f'all {count}, ' * (count > 1)}at {at}."
        return f"{listed([f'{count} went {WAYS[way]}' for way, count in one.counts])}."

    def _comparison(self, one: f.Comparison) -> str:
        named = zip(one.subjects, one.values, strict=True)
        first, second = (f"{subject.words} ({value})" for subject, value in named)
        by = self.plan.state
        if one.is_tied:
            text = f"Neither: {first} and {second} are level."
        elif g.has("first|earlier|later|last", by):
            text = (
                f"{capitalised(first)} came {'after' if self.plan.is_after else 'before'} {second}."
            )
        else:
            text = f"{capitalised(first)}: {by} than {second}."
        return "\n".join(filter(None, [text, self._quoted(one.passages)]))

    def _falls(self, one: f.Falls) -> str:
        opening = {"yes": "Yes. ", "no": "No. ", "unknown": UNKNOWN}.get(
            one.result.verdict or "", ""
        )
        count, parts = len(one.spans), []
        if count:
            parts.append(f"Somebody fell{f' {count} times,' * (count > 1)} at {self.starts(one)}.")
        elif not one.is_down:
            parts.append("Pictures cannot show that all is well, but I did not find a fall.")
        if one.is_down or one.posture:
            parts.append(f"In the last picture the person is {one.posture or 'still lying down'}.")
        if one.alerts:
            parts.append(f"{counted(one.alerts, 'alert')} went off.")
        return opening + " ".join(parts)

    def _alarms(self, one: f.Alarms) -> str:
        if not one.fired:
            such = "such " if self.plan.subject.words else ""
            return f"{'No. ' * (self.plan.asks is Asks.WHETHER)}No {such}alert went off."
        times: dict[str, list[float]] = {}
        for alert in one.fired:
            times.setdefault(alert.condition, []).append(alert.t)
        parts = [f'"{text}" at {self.times(when)}' for text, when in times.items()]
        lead = "Yes. " * (one.result.verdict == "yes")
        return f"{lead}{counted(len(one.fired), 'alert')} went off: {'; '.join(parts)}."

    def _visit(self, one: f.Visit) -> str:
        is_person = one.label == "person"
        what = (
            f"person in {one.colour}"
            if is_person and one.colour
            else f"{one.colour} {one.label}".strip()
        )
        is_passing = not (one.posture or (is_person and one.rest))
        is_resting = bool(one.rest) and not (one.posture or self.plan.aggregate)
        parts = [
            f"{'An' if what[0] in 'aeiou' else 'A'} {what}",
            one.posture,
            f"going {WAYS[one.direction].partition(' (')[0]}"
            if one.direction and is_passing
            else "",
            f"{'keeping still' if is_person else 'stopping'} for {length(one.rest)}" * is_resting,
            length(one.spans[0][1] - one.spans[0][0]) + " in view" if self.plan.aggregate else "",
        ]
        return f"{self.spans(one.spans)} {', '.join(filter(None, parts))}."

    def _record(self, one: f.Visit) -> dict[str, object]:
        start, end = (round(time, 1) for time in one.spans[0])
        values = {"start": start, "end": end, "seconds": round(end - start, 1), "id": one.id}
        values |= {"label": one.label, "direction": one.direction or None}  # type: ignore[dict-item]
        return {name: values[field] for name, field in self.plan.form.keys}

    def _census(self, one: f.Census) -> str:
        found = listed([counted(count, label) for label, count in one.counts])
        if self.inquiry.moment is not None:
            return f"In view {self.when}: {found or 'no person, vehicle or animal'}."
        if not (one.most or one.still):
            return f"{self.spans(one.spans)} {capitalised(found or 'nothing came')}."
        total = sum(count for _, count in one.counts)
        crowd = "one at a time" if one.most == 1 else f"up to {one.most} at once"
        seen = f"I saw {'about ' * (one.most > 2)}{found}{f', {crowd}' * (total > 1)}." * bool(
            found
        )
        still = listed([counted(count, label) for label, count in one.still])
        return " ".join(filter(None, [seen, f"{still} did not move." * bool(still)]))

    def _chapter(self, one: f.Chapter) -> str:
        if not one.spans:
            return self._quoted(one.passages)
        titles, quotes = ", ".join(one.titles), "; ".join(f'"{line.text}"' for line in one.passages)
        if one.shown_at is not None:
            titles = f"At {self.label(one.shown_at)}: {titles}"
        text = f"{titles.rstrip('.')}: {quotes}" if quotes else titles
        return f"{self.spans(one.spans)} {text}"
