import contextlib
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.footage import feed
from tide_edge import InputError, Session
from tide_edge.vlm.decoder import Decoding, Sampling, _discouraged


@given(st.lists(st.integers(0, 2), max_size=30))
def test_the_penalty_grows_with_the_run_that_would_be_repeated(written):
    def longest(token):
        text, following = "".join(map(str, written)), str(token)
        runs = range(1, len(written))
        return max((run for run in runs if text[-run:] + following in text), default=0)

    wanted = [-0.8 * 1.75 ** (longest(t) - 4) if longest(t) >= 4 else 0 for t in range(3)]
    assert np.allclose(_discouraged(np.zeros(3, "f4"), written), wanted)


def test_samples_follow_the_tempered_probabilities_without_the_tail():
    choose, logits = Sampling(0.5, seed=1).chooser(), np.log(np.array([3, 1, 2, 0.1], "f4"))
    counts = np.bincount([choose(logits) for _ in range(4000)], minlength=4)
    assert np.allclose(counts[:3] / 4000, np.array([9, 1, 4]) / 14, atol=0.025) and not counts[3]


def test_only_sampling_without_a_seed_varies(smol):
    def answers(**options):
        with Session(smol, archive=False, max_tokens=12, **options) as session:
            feed(session, range(2))
            return {session.ask("Warum?").text for _ in range(3)}

    greedy, seeded = answers(), answers(temperature=2, seed=7)
    assert len(greedy) == len(seeded) == 1 and greedy != seeded
    assert len(answers(temperature=2)) > 1


@pytest.mark.parametrize("options", [{"temperature": -1}, {"temperature": "hot"}, {"seed": 0.5}])
def test_bad_sampling_is_refused(smol, options):
    with pytest.raises(InputError, match=next(iter(options))):
        Session(smol, **options)


@pytest.mark.parametrize(
    ("form", "ending"),
    [("I see a sign on the {} wall. ", "wall."), ("a sign on the {} wall, ", "wall")],
)
def test_a_loop_that_varies_ends_at_a_boundary_and_other_text_does_not(smol, form, ending):
    def decoded(text):
        tokens = [*smol.vocabulary.tokenize(text), min(smol.vocabulary.ends_turn)]
        logits = (1e30 * np.eye(1, smol.weights.vocabulary_size, t, "f4")[0] for t in tokens)
        run = contextlib.nullcontext((next(logits), lambda _: next(logits)))
        decoding = Decoding(smol.vocabulary, 999)
        return "".join(decoding.pieces(SimpleNamespace(run=lambda: run, room=999))), decoding

    text, decoding = decoded(
        "".join(map(form.format, ["red", "blue", "pink", "grey", "tan", "old", "new", "big"]))
    )
    assert text.endswith(ending) and "big" not in text and not decoding.truncated
    varied = "Fog is common in spring, so the ferry waits. Goats give milk; cheese wins prizes."
    assert decoded(varied)[0] == varied
