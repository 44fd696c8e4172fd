"""Takes a question to its plan, the plan to findings, and those to text. See docs/answers.md.

This is the one place in which a finding is held against what was not watched.
"""

import contextlib
import math
from collections.abc import Generator, Sequence

from tide_edge.events import Evidence, ProgressEvent
from tide_edge.query import details
from tide_edge.query.dispatch import dispatch
from tide_edge.query.findings import Falls, Finding, Tally, Unknown, Why
from tide_edge.query.inquiry import Answer, Inquiry, Means
from tide_edge.query.interpreter import understand
from tide_edge.query.parser import sentences_of
from tide_edge.query.plan import Asks, Plan
from tide_edge.query.recall import Recall
from tide_edge.query.wording import plans, sentences
from tide_edge.vlm.prompt import Prompt

# Text that code wrote, or a prompt for the model to go on from. The rest is for waiting, and one of
# those comes before any use of the language model.
Parts = Generator[ProgressEvent | str | Prompt | None, None, None]

_CITED = 100  # stretches of pictures
_LATE = 15.0  # seconds after the memory's start, from which an archive lacks the beginning


def answer(
    question: str,
    earlier: Sequence[str],
    recall: Recall,
    means: Means,
    period: tuple[float, float] | None = None,
    *,
    is_ongoing: bool,
) -> Parts:
    """Fill in the recall's account on the way. `earlier` are the questions before this one."""
    reader = recall.verifier.reader.within(*period or (-math.inf, math.inf))
    account, understood, is_first = recall.account, [], True
    for number, asked in enumerate(several := sentences_of(question)):
        blank = Inquiry(asked, Plan(Asks.OPEN), reader, recall, means, bool(period), is_ongoing)
        plan = yield from understand(blank, [*earlier, *several[:number]])
        inquiry, found = yield from dispatch(blank.asking(plan))
        understood.append(plans.understood(inquiry))
        account.understood = "; and ".join(understood)
        with contextlib.closing(found), contextlib.closing(_qualified(inquiry, found)) as parts:
            for part in parts:
                if isinstance(part, Finding):
                    account.result = part.result if is_first else account.result
                    account.evidence += _evidence(part, inquiry)
                    yield "\n" * (not is_first) + sentences.worded(part, inquiry)
                elif isinstance(part, Prompt):
                    lead = "\n" * (not is_first) + sentences.hedge(inquiry.plan, account.gaps)
                    yield from filter(None, (lead, part))
                else:
                    yield part
                is_first &= not isinstance(part, Finding | Prompt)


def _qualified(inquiry: Inquiry, found: Answer) -> Answer:
    """A no, or anything else that speaks for a whole period, needs all of it to be on record."""
    has_gaps = bool(inquiry.recall.account.gaps)
    for part in found:
        # That somebody is not well rests on the present picture, whatever was missed before it.
        if not isinstance(part, Finding) or isinstance(part, Falls):
            yield part
            continue
        is_sweeping = part.is_sweeping or part.result.verdict == "no"
        is_missed = isinstance(part, Unknown) and part.why in (Why.NOT_FOUND, Why.NOT_SAID)
        if has_gaps and is_sweeping:
            yield Unknown(Why.NOT_WATCHED, spans=part.spans, passages=part.passages)
        elif (is_sweeping or is_missed) and not has_gaps and _began_late(inquiry):
            yield from details.open_answer(inquiry)
        else:
            yield part


def _began_late(inquiry: Inquiry) -> bool:
    """An archive that was added to an older memory lacks what only the working memory knows."""
    ledger, span = inquiry.recall.memory.cache.ledger, inquiry.verifier.reader.span()
    is_of_all = not inquiry.is_narrowed and ledger.arrived > 0
    return is_of_all and span is not None and span[0] > ledger.start + _LATE


def _evidence(finding: Finding, inquiry: Inquiry) -> list[Evidence]:
    """Whatever is said of a moment rests on its picture."""
    still = (
        inquiry.reader.first()
        if inquiry.moment is not None and isinstance(finding, Tally)
        else None
    )
    spans = [*finding.spans[:_CITED], *([(still.t0, still.t1)] if still else [])]
    pictures = [Evidence(t0, t1, "picture") for t0, t1 in spans]
    return pictures + [
        Evidence(one.t0, one.t1, "words" if one.title is None else "picture")
        for one in finding.passages
    ]
