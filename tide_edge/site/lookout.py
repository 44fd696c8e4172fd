"""What is wrong with a stream just now, by the parts that `Troubles` knows."""

from collections.abc import Callable

from tide_edge.session import Session


class Lookout:
    """`failure` gives a cause if whoever opens the source knows more than the session does."""

    def __init__(self, session: Session, failure: Callable[[], str | None] = lambda: None) -> None:
        self._session, self._failure = session, failure
        self._dropped = session.summary().dropped

    def __call__(self) -> dict[str, str]:
        session, recorder, found = self._session, self._session.record.recorder, {}
        if cause := self._failure():
            found["camera"] = cause
        elif outage := session.outage:
            found["camera"] = "stalled" if outage.cause == "stalled" else "camera lost"
        if recorder and recorder.trouble:
            found["archive"] = "damaged" if recorder.trouble == "damaged" else "disk full"
        before, self._dropped = self._dropped, session.summary().dropped
        if recorder and session.alerts and self._dropped > before:  # without one, that is usual
            found["load"] = "dropped"
        return found
