"""The one place that puts a finding into words, and a plan into a line."""

import itertools
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from tide_edge.events import GapEvent
from tide_edge.query import findings as f
from tide_edge.query import grammar as g
from tide_edge.query.findings import Why
from tide_edge.query.inquiry import Inquiry
from tide_edge.query.phrases import MOST_LISTED, WAYS, capitalised, counted, length, listed
from tide_edge.query.plan import Aggregate, Asks, Event, Plan, Subject

UNKNOWN = "I do not know. "

_REASONS = {
    Why.UNREAD: 'I did not understand "{what}". Try asking it in other words.',
    Why.UNTRANSLATED: "I could not put the question into English with enough certainty.",
    Why.UNSEEABLE: "That is not something that the pictures can show ({what}).",
    Why.NO_CLOCK: "This recording has no time of day. Ask by its own time, such as 1:30.",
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
_PAST = {
    Event.ARRIVES: "come",
    Event.PASSES: "pass",
    Event.LEAVES: "leave",
    Event.MOVES: "move",
    Event.STOPS: "stop",
    Event.PARKS: "park",
    Event.PARKED: "stand parked",
    Event.FALLS: "fall",
    Event.RISES: "get up",
}
_OBJECTIVE = {"he": "him", "she": "her", "they": "them"}
_OF_TOPIC = (Asks.FACT, Asks.MENTION)


def reason(why: Why, what: str = "", subject: str = "") -> str:
    return UNKNOWN + _REASONS[why].format(what=what, subject=subject)


def hedge(plan: Plan, gaps: Sequence[GapEvent]) -> str:
    """The model knows nothing of gaps, so what it writes must not stand for the whole period."""
    if not gaps or plan.letters:
        return ""
    is_yes_or_no = g.has(f"^(?:{g.AUX}|{g.MODAL})", plan.text) and not g.has("or", plan.text)
    return f"{'I do not know for sure. ' * is_yes_or_no}From what I saw: "


def understood(inquiry: Inquiry) -> str:
    plan, reader = inquiry.plan, inquiry.reader
    parts: list[str] = []
    if plan.asks in _OF_TOPIC:
        parts += [" ".join(plan.topic.terms or plan.topic.foreign)]
        parts += [f"as to {' '.join(plan.topic.context)}"] * bool(plan.topic.context)
    elif plan.asks is Asks.DETAIL:
        parts += [f'"{plan.text}"', *(_named(one) for one in plan.subjects)]
    elif plan.asks not in (Asks.OPEN, Asks.WELFARE):
        parts += [" or ".join(map(_named, plan.subjects)), plan.state, _doing(plan)]
    if inquiry.moment is not None:
        parts.append(_when(inquiry))
    elif inquiry.is_narrowed:
        start, end = (None if math.isinf(one) else one for one in (reader.start, reader.end))
        end = None if reader.end >= inquiry.verifier.reader.end else end
        parts += [f"from {reader.label(start)}"] if start else []
        parts += [f"until {reader.label(end)}"] if end is not None else []
    asks = "a comparison" if plan.asks is Asks.ORDER else plan.asks.value
    return ": ".join(filter(None, [asks, ", ".join(filter(None, parts))]))


def worded(finding: f.Finding, inquiry: Inquiry) -> str:
    words = _Words(inquiry)
    bullet = "- " * bool(inquiry.plan.form.lines and g.has(r"bullets?|points?", inquiry.plan.text))
    return bullet + words.of(finding)


def _named(subject: Subject) -> str:
    nth = next((word for word, place in g.NTH.items() if place == subject.nth), "")
    return f"{subject.words} ({nth})" if nth and subject.words else subject.words or nth


def _doing(plan: Plan) -> str:
    least, most = plan.bounds or (0, math.inf)
    parts = [
        plan.event.value if plan.subjects and plan.asks is not Asks.ORDER else "",
        WAYS.get(plan.direction or "", ""),
        " or ".join(plan.axis),
        f"in the zone {plan.zone}" if plan.zone else "",
        plan.aggregate.value if plan.aggregate else "",
        f"at least {least}" if least else "",
        f"at most {most}" if most < math.inf else "",
        f"for {length(plan.least_seconds)} or more" if plan.least_seconds else "",
    ]
    return ", ".join(filter(None, parts))


def _when(inquiry: Inquiry) -> str:
    if inquiry.moment is None:
        return ""
    return f"at {inquiry.reader.label(inquiry.moment)}" if inquiry.plan.period else "now"


@dataclass(frozen=True)
class _Words:
    inquiry: Inquiry

    @property
    def plan(self) -> Plan:
        return self.inquiry.plan

    def of(self, one: f.Finding) -> str:
        match one:
            case f.Unknown():
                return self._unknown(one)
            case f.Tally():
                return self._tally(one)
            case f.Ways():
                return self._ways(one)
            case f.Comparison():
                return self._comparison(one)
            case f.Chosen():
                lead = f"{one.letter}. " * bool(one.letter)
                return f"{capitalised(lead + one.subject.words)}, at {self._starts(one)}."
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

    def _spans(self, one: f.Finding, more: int = 0) -> str:
        shown = one.spans[: MOST_LISTED + 2]
        labels = [self.inquiry.reader.label_span(*span) for span in shown]
        return listed(labels, more + len(one.spans) - len(shown))

    def _starts(self, one: f.Finding, more: int = 0) -> str:
        times = one.result.times or [t0 for t0, _ in one.spans]
        labels = [self.inquiry.reader.label(time) for time in times[: MOST_LISTED + 2]]
        return listed(list(dict.fromkeys(labels)), more + len(times) - len(labels))

    def _quoted(self, passages: Sequence[f.Passage]) -> str:
        lines = []
        for (t0, title), group in itertools.groupby(passages, lambda one: (one.t0, one.title)):
            texts, label = [one.text for one in group], self.inquiry.reader.label(t0)
            where = f"At {label}" if title is None else f"On the slide at {label}"
            where += f" ({title})" if title and title not in texts else ""
            lines.append(f"{where}: " + "; ".join(f'"{text}"' for text in texts))
        return "\n".join(lines)

    @property
    def _sought(self) -> str:
        plan = self.plan
        words = plan.subject.words if plan.subjects else "that"
        first, *others = words.split() or [""]
        return " ".join([_OBJECTIVE.get(first, first), *others, plan.state]).strip()

    def _unknown(self, one: f.Unknown) -> str:
        on_record = " in the time that I have a record of" * bool(self.inquiry.recall.account.gaps)
        lead, when = UNKNOWN * bool(on_record), f" {_when(self.inquiry)}".rstrip()
        if one.why is Why.NOT_FOUND:
            text = f"{lead}I did not find {_OBJECTIVE.get(one.what, one.what)}{when}{on_record}."
        elif one.why is Why.NOT_SAID:
            what = (
                f"anything said about {one.what}"
                if one.what
                else "that in what was said or written"
            )
            text = (
                f"{'No. ' if one.result.verdict == 'no' else lead}I did not find {what}{on_record}."
            )
        elif one.why is Why.NOT_WATCHED and (one.spans or self.plan.event is Event.ABSENT):
            text = f"{UNKNOWN}A part of that time was not watched."
        elif one.why is Why.NOT_WATCHED:
            text = f"{UNKNOWN}I did not find {self._missing}{on_record}."
        elif one.why is Why.NO_PICTURE and self.plan.period:
            text = f"{UNKNOWN}I have no picture from {when.removeprefix(' at ')}."
        else:
            text = reason(one.why, one.what, self._sought)
        if one.passages:
            return f"{text} The nearest is:\n{self._quoted(one.passages)}"
        is_near = one.why in (Why.NOT_FOUND, Why.DOUBTFUL)
        return text + f" {'The closest is' if is_near else 'Seen'} at {self._spans(one)}." * bool(
            one.spans
        )

    @property
    def _missing(self) -> str:
        event = self.plan.event
        return (
            "any alert"
            if event is Event.ALERT
            else "a fall"
            if event is Event.FALLS
            else self._sought
        )

    def _tally(self, one: f.Tally) -> str:
        plan, result, when = self.plan, one.result, _when(self.inquiry)
        doubt = f" I had no time to check {one.unchecked} of these." * bool(one.unchecked)
        doubt += f" I am not sure about {self._spans(f.Finding(spans=one.unsure))}." * bool(
            one.unsure
        )
        opening = {"yes": "Yes", "no": "No"}.get(result.verdict or "", "")
        if plan.asks is Asks.DETAIL:
            return f"{capitalised(one.note)}, at {self._spans(one)}."
        if one.is_led:
            first, others = (
                self._spans(f.Finding(spans=s)) for s in (one.spans[:1], one.spans[1:])
            )
            return f"At {first}. Something like it was also there at {others}."
        if plan.asks is Asks.CHAPTER_COUNT:
            return f"I counted {result.count}, at {self._starts(one)}."
        if (
            plan.aggregate in (Aggregate.EACH, Aggregate.THROUGHOUT)
            and opening
            and result.times != []
        ):
            return self._sweep(one)
        if plan.event is Event.RETURNS:
            return f"Yes. All looks as it did at the start, with {result.count} in view."
        if result.times == [] or (result.count == 0 and not result.times):
            return self._denial(one)
        if when:
            is_counted = plan.asks is Asks.COUNT or plan.bounds
            count = " ".join(filter(None, [f"I count {result.count}", one.note, when]))
            found = f"{count}." if is_counted else f"I see that {when}."
            return f"{opening}, {found}" if opening else found
        at = f"at {self._spans(one, one.unlisted)}"
        if plan.aggregate is Aggregate.BUSIEST and result.seconds:
            return f"The most came in one hour {at}: {result.count}."
        if plan.aggregate in (Aggregate.AT_ONCE, Aggregate.BUSIEST) or (
            plan.bounds and not result.seconds
        ):
            return f"{opening}. " * bool(opening) + f"At most {result.count} at once, {at}."
        if (
            plan.event in (Event.LEAVES, Event.FALLS, Event.RISES)
            and plan.asks is not Asks.DURATION
        ):
            at = f"at {self._starts(one, one.unlisted)}"
        if plan.asks is Asks.COUNT or plan.bounds:
            is_times = plan.aggregate is Aggregate.TIMES
            number = counted(result.count or 0, "time") if is_times else f"{result.count}"
            found = f"{'about ' * one.is_rough}{number}, {at}.{self._besides(one)}{doubt}"
            return f"{opening}. " * bool(opening) + (
                capitalised(found) if is_times else f"I counted {found}"
            )
        if plan.asks is Asks.DURATION:
            total = length(result.seconds or 0) + " in all" * (len(one.spans) > 1)
            return f"About {total}, {at}.{doubt}"
        if len(one.spans) == 1 and not opening and at == f"at {self._spans(one)}" and "-" in at:
            at = "at {}, until {}".format(*map(self.inquiry.reader.label, one.spans[0]))
        left = f" {one.remaining} did not." * bool(one.remaining)
        return f"{opening}, {at}.{left}{doubt}" if opening else f"{capitalised(at)}.{left}{doubt}"

    def _besides(self, one: f.Tally) -> str:
        parts = [
            f"{count} {what}" if " " in what else counted(count, what)
            for what, count in one.besides
        ]
        return f" Also {listed(parts)}." * bool(parts)

    def _sweep(self, one: f.Tally) -> str:
        if self.plan.aggregate is Aggregate.EACH and one.result.verdict == "yes":
            return f"Yes, all {one.result.count}, seen at {self._spans(one)}."
        if self.plan.aggregate is Aggregate.EACH:
            return f"No. {one.result.count} did, and {one.remaining} did not: {self._spans(one)}."
        if one.result.verdict == "yes":
            return f"Yes, all through {self._spans(one)}."
        return f"No, not at {self._spans(one)}."

    def _denial(self, one: f.Tally) -> str:
        plan, when = self.plan, _when(self.inquiry)
        opening = {Asks.WHETHER: "No. ", Asks.COUNT: "None. "}.get(plan.asks, "")
        if plan.event is Event.ABSENT:
            return f"{opening or 'Never. '}Something was in view {when or 'all the time'}.".replace(
                "Something", "Somebody" if plan.subject.is_person else "Something"
            )
        if one.note:
            return f"{opening}The person is {one.note} {when}."
        if when and not one.remaining:
            last = f" The last sight was at {self._spans(one)}." * bool(one.spans)
            return f"{opening}I do not see {self._sought} {when}.{last}"
        if not one.remaining:
            return f"{opening}I did not find {self._missing}.{self._besides(one)}"
        verb = _PAST.get(plan.event, "stay so long")
        verb += f" {WAYS[plan.direction]}" if plan.direction else ""
        if plan.event is Event.RISES:
            return f"{opening}Not yet: down from {self._starts(one)} to the end."
        if plan.event is Event.LEAVES and not plan.least_seconds:
            return f"{opening}Not yet: in view at {self._spans(one)}, and still at the end."
        some = "it" if one.remaining == 1 and not plan.subject.is_person else "any"
        return (
            f"{opening}I saw {one.remaining}, at {self._spans(one)}, and did not see {some} {verb}."
        )

    def _ways(self, one: f.Ways) -> str:
        if not one.counts:
            return f"{UNKNOWN}I saw no clear direction, at {self._spans(one)}."
        if len(one.counts) == 1:
            (way, count), at = one.counts[0], self._spans(one)
            return f"{capitalised(WAYS[way])}, {f'all {count}, ' * (count > 1)}at {at}."
        return f"{listed([f'{count} went {WAYS[way]}' for way, count in one.counts])}."

    def _comparison(self, one: f.Comparison) -> str:
        (first, second), by = (
            [
                f"{subject.words} ({value})"
                for subject, value in zip(one.subjects, one.values, strict=True)
            ],
            self.plan.state,
        )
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
            parts.append(f"Somebody fell{f' {count} times,' * (count > 1)} at {self._starts(one)}.")
        elif not one.is_down:
            parts.append("Pictures cannot show that all is well, but I did not find a fall.")
        if one.is_down or one.posture:
            parts.append(f"In the last picture the person is {one.posture or 'still lying down'}.")
        if one.alerts:
            parts.append(f"{counted(one.alerts, 'alert')} went off.")
        return opening + " ".join(parts)

    def _alarms(self, one: f.Alarms) -> str:
        if not one.fired:
            return f"{'No. ' * (self.plan.asks is Asks.WHETHER)}No such alert went off.".replace(
                " such", " such" * bool(self.plan.subject.words)
            )
        times: dict[str, list[float]] = {}
        for alert in one.fired:
            times.setdefault(alert.condition, []).append(alert.t)
        label = self.inquiry.reader.label
        parts = [
            f'"{text}" at {listed(list(map(label, when[:MOST_LISTED])), len(when[MOST_LISTED:]))}'
            for text, when in times.items()
        ]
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
        return f"{self._spans(one)} {', '.join(filter(None, parts))}."

    def _record(self, one: f.Visit) -> dict[str, object]:
        start, end = (round(time, 1) for time in one.spans[0])
        values = {"start": start, "end": end, "seconds": round(end - start, 1), "id": one.id}
        values |= {"label": one.label, "direction": one.direction or None}  # type: ignore[dict-item]
        return {name: values[field] for name, field in self.plan.form.keys}

    def _census(self, one: f.Census) -> str:
        found = listed([counted(count, label) for label, count in one.counts])
        if self.inquiry.moment is not None:
            return f"In view {_when(self.inquiry)}: {found or 'no person, vehicle or animal'}."
        if not (one.most or one.still):
            return f"{self._spans(one)} {capitalised(found or 'nothing came')}."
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
            titles = f"At {self.inquiry.reader.label(one.shown_at)}: {titles}"
        text = f"{titles.rstrip('.')}: {quotes}" if quotes else titles
        return f"{self._spans(one)} {text}"
