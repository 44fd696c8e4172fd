import numpy as np

from tests.footage import feed, noise
from tide_edge import Session
from tide_edge.encoding.segmenter import segmenter_for
from tide_edge.sources.frames import Frame
from tide_edge.vlm.prompt import build_prompt


def test_recalled_segments_come_before_the_question_and_are_not_stored(smol):
    session = Session(smol)
    feed(session, range(2))
    (old,) = segmenter_for(smol, session.settings, print).take(Frame(0, noise(7)))
    asked = (smol, session._pipeline.memory, session._pipeline.present(), "Why?")
    plain, recalling = build_prompt(*asked), build_prompt(*asked, recalled=[old])
    assert np.array_equal(recalling.embeddings(), old.pictures[0].embeddings)
    assert np.array_equal(recalling.tokens()[-len(plain) :], plain.tokens())
    assert session.summary().units == 2
