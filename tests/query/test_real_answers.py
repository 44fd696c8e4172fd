"""The default model and the real index model, on drawn footage."""

import re

import cv2
import numpy as np
import pytest

from scripts.benchmarks.change_scenes import Footage
from scripts.benchmarks.lectures import write_lecture
from tide_edge import Session
from tide_edge.sources.demo_video import field

pytestmark = pytest.mark.real


@pytest.mark.usefixtures("ungated")
def test_a_ball_that_has_left_the_cache_is_timed_and_described_and_a_dog_is_denied(real):
    with Session(real, budget=200, policy="fifo") as session:
        for time, moment in enumerate([9, 9, 9, 1, 3, 9, 9, 12, 15]):
            session.push(field(moment, ball=(130, 30, 200)), time=time)
        assert session.summary().kept[0].t0 > 4
        best = session.search("a purple ball")[0]
        assert (best.t0, best.t1) == (3, 5)
        assert session.ask("When did the ball appear?").text == "At 0:03, until 0:05."
        answer = session.ask("What colour was the ball?")
        assert "purple" in answer.text.lower() and 3 <= answer.evidence[0].t0 < 5
        assert session.ask("Is there a ball right now?").text.startswith("No")
        assert session.ask("What colour was the dog?").text == "I did not find the dog."


def test_small_text_is_read_only_with_the_archive(real):
    page = np.full((1080, 1920, 3), 250, np.uint8)
    for row, line in enumerate(["Order number: 73906", "Customer: Brightwell", "Total: 58 euros"]):
        cv2.putText(page, line, (1200, 700 + 34 * row), 0, 0.55, (20, 20, 20), 1, cv2.LINE_AA)
    for archive in (False, True):
        with Session(real, archive=archive) as session:
            session.push(page)
            assert ("73906" in session.ask("What is the order number?").text) == archive


def test_the_description_of_a_street_ends(real, media):
    with Session(real) as session:
        list(session.stream(media / "clips/bikes.mp4"))
        for question in ("Describe this video.", "List every object that you see."):
            assert not session.ask(question).truncated


def test_so_does_a_list_of_what_is_in_a_drawing_and_its_one_ball_is_counted_once(real, tmp_path):
    with Session(real) as session:
        list(session.stream(Footage(field, []).write(tmp_path / "a.mp4", 6)))
        assert re.search(r"\b(1|one)\b", session.ask("How many red balls are there?").text.lower())
        for question in ("Describe this video.", "List every object that you see."):
            assert not session.ask(question).truncated


def test_a_changed_word_on_a_screen_is_read(real, tmp_path):
    def screen(time):
        page, status = np.full((1080, 1920, 3), 245, np.uint8), "FAILED" if time >= 2 else "PASSED"
        cv2.putText(page, f"Build status: {status}", (700, 500), 0, 0.75, (20,) * 3, 2, cv2.LINE_AA)
        return page

    with Session(real) as session:
        list(session.stream(Footage(screen, [], fps=1).write(tmp_path / "a.mp4", 4)))
        assert "FAILED" in session.ask("What is the build status in the last frame?").text.upper()


def test_a_ball_between_two_ticks_raises_its_alert(real, tmp_path):
    def brief(time):
        return field(1) if 2.2 <= time < 2.9 else field(1 + 512 / 23)  # with the same cloud

    with Session(real, alerts=["a red ball"]) as session:
        events = session.stream(Footage(brief, []).write(tmp_path / "a.mp4", 5))
        assert [event.t for event in events if event.event == "alert"] == [2.5]


def test_words_are_found_by_meaning_and_in_other_languages(real):
    said = ["The exam is on the ninth of March.", "There is no railway.", "Goats give good cheese."]
    with Session(real) as session:
        for number, text in enumerate(said):
            session.push(text=text, time=20 * number)
        assert [session.search(text)[0].t0 for text in ("test", "trains")] == [0, 20]
        for question in ("When is the examination?", "\u00bfCu\u00e1ndo es el examen?"):
            assert session.ask(question).text == f'At 0:00: "{said[0]}"'
        assert session.ask("What is the currency?").result.verdict == "unknown"


def test_an_answer_in_other_words_is_quoted_and_the_same_words_alone_are_not(real):
    said = ["The bridge opened in 1932.", "It was funded by a tax on salt.", "Gulls nest on it."]
    with Session(real) as session:
        for number, text in enumerate(said):
            session.push(text=text, time=6 * number)
        assert session.ask("How was the bridge paid for?").text == f'At 0:06: "{said[1]}"'
        assert session.ask("Who opened the bridge?").result.verdict == "unknown"


def test_a_slide_is_read_and_quoted(real, tmp_path):
    (script := tmp_path / "short.lecture.txt").write_text(
        "# Tides\n- Two a day\n- Highest: 16 metres\n# Winds\n- Strongest in January\n"
    )
    with Session(real) as session:
        list(session.stream(write_lecture(script, tmp_path)))
        assert '"Highest: 16 metres"' in session.ask("How high is the highest tide?").text
        assert session.ask("Who discovered the moon?").result.verdict == "unknown"


def test_a_question_about_a_time_past_an_hour(real):
    with Session(real) as session:
        for time, ball in ((0, (220, 25, 25)), (6290, (25, 25, 220)), (32111, (230, 220, 25))):
            for second in range(0, 20, 4):
                session.push(field(1, ball), time=time + second)
        assert "blue" in session.ask("What colour was the ball at 1:45:00?").text.lower()
