"""Are facts from the first minutes of an hour of speech still answered at its end?

The speech is given as subtitles: invented facts, and then sentences from Python's manual.
"""

import itertools
import tempfile
from pathlib import Path

from scripts.benchmarks.week import sentences
from tide_edge import Model, Session, Source
from tide_edge.sources import demo_video

_FACTS = {  # what is said: what is asked, and what the answer must hold
    "The deadline for the report is the twelfth of June.": ("When is the report due?", "june"),
    "Our new office will be in Lisbon.": ("Where will the new office be?", "lisbon"),
    "Priya is going to lead the design team.": ("Who leads the design team?", "priya"),
    "We sold four hundred bicycles last month.": (
        "How many bicycles were sold?",
        "four hundred|400",
    ),
    "The wifi password is sunflower.": ("What's the password for the wifi?", "sunflower"),
    "Lunch is served on the third floor.": ("On which floor can I get lunch?", "third|3rd"),
    "The launch was delayed because a supplier went bankrupt.": (
        "Why was the launch late?",
        "bankrupt",
    ),
    "Please do not park in front of the blue gate.": (
        "What did they say about parking?",
        "blue gate",
    ),
    "The budget for travel was cut by half.": ("What happened to the travel budget?", "half"),
    "Our biggest customer is a hospital in Oslo.": ("Who is the largest customer?", "hospital"),
}


def main() -> None:
    filler = itertools.cycle(sentences())
    early = [line for fact in _FACTS for line in (fact, next(filler), next(filler))]
    lines = itertools.chain(early, filler)
    stamps = [f"00:{time // 60:02d}:{time % 60:02d}" for time in range(0, 3600, 5)]
    with tempfile.TemporaryDirectory() as folder, Model() as model:
        video, cues, memory = (Path(folder, name) for name in ("a.mp4", "a.srt", "a.tide"))
        demo_video.write_video(video, [demo_video.field(9)] * 3600, 1)
        cues.write_text("".join(f"{at},000 --> {at},900\n{next(lines)}\n\n" for at in stamps))
        with Session(model) as session:
            for _ in session.stream(Source(video, subtitles=cues)):
                pass
            session.save(memory)
        for archive in (False, True):
            with Session.load(memory, model, archive=archive) as session:
                answers = {
                    wanted: session.ask(asked, max_tokens=40).text
                    for asked, wanted in _FACTS.values()
                }
            right = [
                any(w in text.lower() for w in wanted.split("|"))
                for wanted, text in answers.items()
            ]
            print(f"archive {archive}: {sum(right)} of {len(right)}", *answers.values(), sep="\n  ")


if __name__ == "__main__":
    main()
