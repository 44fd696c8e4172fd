"""Work for a model that belongs to no session. It shares the model's time as a session does."""

import contextlib
from collections.abc import Callable

from tide_edge.alerts.rules import Alerts
from tide_edge.encoding.vision import encode_frames, prepared
from tide_edge.families.loaded import LoadedModel
from tide_edge.runtime.jobs import Step, Steps, Work
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.scheduler import Scheduler
from tide_edge.sources.frames import Frame
from tide_edge.units import Segment
from tide_edge.vlm import chat
from tide_edge.vlm.chat import Conversation
from tide_edge.vlm.decoder import Decoding


class Errands:
    """They run one after another, and each counts as the given kind of `work`."""

    def __init__(self, model: LoadedModel, scheduler: Scheduler, work: Work = Work.ANSWER) -> None:
        self._model, self._lane, self._step = model, Lane(scheduler), Step(work)

    def reply(
        self,
        conversation: Conversation,
        decoding: Decoding,
        goes_on: Callable[[], bool],
        write: Callable[[str], None] = lambda _: None,
    ) -> bool:
        """Return whether the reply was finished. The model's thread calls both functions."""

        def steps() -> Steps[bool]:
            with contextlib.closing(chat.reply(self._model, conversation, decoding)) as pieces:
                yield self._step
                while goes_on():
                    if (piece := next(pieces, None)) is None:
                        return True
                    if piece:
                        write(piece)
                    yield self._step
            return False

        return self._lane.run(steps())

    def confidence(self, condition: str, frame: Frame) -> float:
        """Return the confidence that an alert would have in this frame alone."""
        model = self._model

        def steps() -> Steps[float]:
            with contextlib.closing(Alerts(model, model.family.fps)) as alerts:
                alerts.add(condition)
                yield self._step
                picture = encode_frames(model, [prepared(model, frame)])
                yield self._step
                (found,) = alerts.confidences(Segment(frame.time, frame.time, (picture,))).values()
            return round(found, 4)

        return self._lane.run(steps())
