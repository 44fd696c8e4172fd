"""Saves a session's memory at intervals, as a subscriber to its events."""

from collections.abc import Callable
from time import monotonic

from tide_edge.errors import StorageError
from tide_edge.events import AnswerEvent, Event, SkipEvent, UnitEvent, WarningEvent


class Autosave:
    """A save has to wait for an answer, and would hold up its pieces, so it comes afterwards.

    With an archive the first is due `at_once`, because an archive is found through its memory.
    """

    def __init__(
        self,
        save: Callable[[], None],
        period: float,
        is_answering: Callable[[], bool],
        publish: Callable[[Event], None],
        *,
        at_once: bool,
    ) -> None:
        self._save, self._period = save, period
        self._is_answering, self._publish = is_answering, publish
        self._due = monotonic() + (0 if at_once else period)
        self._has_changed = False

    def __call__(self, event: Event) -> None:
        is_unit = isinstance(event, UnitEvent | SkipEvent)
        self._has_changed |= is_unit
        is_between = isinstance(event, AnswerEvent) or (is_unit and not self._is_answering())
        if not (is_between and self._has_changed and monotonic() >= self._due):
            return
        try:
            self._save()
        except StorageError as error:  # there may be room again later
            self._publish(WarningEvent(str(error)))
        self._due, self._has_changed = monotonic() + self._period, False
