"""Questions about single pictures."""

import pytest

from tests.footage import feed
from tide_edge import Session
from tide_edge.vlm.prompt import Choice
from tide_edge.vlm.verifier import Verifier


def done(work):
    while True:
        try:
            next(work)
        except StopIteration as end:
            return end.value


def test_a_shared_prefill_gives_what_a_whole_prompt_does(model):
    words, family = ("left", "right", "up"), model.family
    with Session(model, every_frame=True) as session:
        feed(session, range(3))
        one, other = list(session.archive.stills())[:2]
        shared, fresh = (Verifier(model, session.archive) for _ in range(2))
        for still, question in [
            (one, "Where?"),
            (one, "Which side?"),
            (other, "Where?"),
            (one, "Hm?"),
        ]:
            spans = family.photograph(done(fresh.picture(still)))
            spans += family.question(f"{question} Answer with one word.", None)
            wanted = Choice(model, words).chances(fresh.prompt(spans, 0).logits())
            assert done(shared.choose(question, words, still)) == pytest.approx(wanted, abs=0.02)
        assert done(shared.chance_of("a cat", other)) == done(fresh.chance_of("a cat", other))
