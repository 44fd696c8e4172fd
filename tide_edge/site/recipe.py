"""How a stream gets its session. Its record outlives the model, and any fault in its memory."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tide_edge.archive.folder import newest_file, set_aside
from tide_edge.config import ARCHIVE_SIZE, archive_bytes
from tide_edge.errors import DamageError, InputError, NewerFormatError, StorageError
from tide_edge.events import GapEvent
from tide_edge.memory import saved_file
from tide_edge.model import Model
from tide_edge.session import Session
from tide_edge.site.folder import Manifest

_HEADROOM = 1.2  # over an archive's bytes, for one whose limit is not known


@dataclass(frozen=True)
class Recipe:
    """`arguments` gives a new session's, each time with its own policy."""

    arguments: Callable[[], dict[str, Any]]
    save_every: float
    archive_size: str | None = None

    def session(
        self, model: Model, memory: Path, manifest: Manifest, warn: Callable[[str], None]
    ) -> Session:
        """Return a session that saves to `memory`. Whatever it cannot use is set aside there."""
        with contextlib.ExitStack() as undo:
            session = self._resumed(model, memory, warn) if memory.exists() else None
            is_new = session is None
            session = undo.enter_context(session or self._new(model, memory))
            has_past = is_new and _take_on_the_past(session, memory, manifest, warn)
            session.autosave(memory, self.save_every)
            session.record.prepare_to_write(pictures=False)
            # A camera's gaps must be kept, even if it never gives a picture.
            if is_new and (has_past or not manifest.settings.is_file):
                try:
                    session.save(memory)
                except StorageError as error:  # there may be room again later
                    warn(str(error))
            undo.pop_all()
        return session

    def _resumed(self, model: Model, memory: Path, warn: Callable[[str], None]) -> Session | None:
        arguments = self.arguments()
        own = {name: arguments[name] for name in ("policy", "signal")}
        own["objects"] = arguments.get("objects", True)
        try:
            session = Session.load(memory, model, archive_size=self.archive_size, **own)
        except NewerFormatError:
            raise
        except InputError as error:
            warn(f"{str(error).partition(';')[0]}; a new working memory takes its place")
            return None
        for name in arguments.keys() & {"max_tokens", "temperature", "seed"}:
            setattr(session, name, arguments[name])
        return session

    def _new(self, model: Model, memory: Path) -> Session:
        """The archive keeps its size, or the default could thin a larger one."""
        size: Any = self.archive_size
        with contextlib.suppress(InputError), saved_file.read(memory) as state:
            size = size or state["archive"]["size"]
        if not size and (file := newest_file(memory)):
            size = max(archive_bytes(ARCHIVE_SIZE), int(_HEADROOM * file.stat().st_size))
        return Session(model, archive_size=size or ARCHIVE_SIZE, **self.arguments())


def _take_on_the_past(
    session: Session, memory: Path, manifest: Manifest, warn: Callable[[str], None]
) -> bool:
    """Return whether the stream has one. A recording that has lost its place is watched again."""
    if not (memory.exists() or newest_file(memory)):
        return False
    try:
        if not manifest.settings.is_file or _is_readable(memory):
            session.adopt_archive(memory)
            return True
    except NewerFormatError:
        raise
    except (DamageError, InputError) as error:
        warn(str(error))
    aside = set_aside(memory, with_archive=True)
    warn(f"the record begins anew, and what there was is kept as {aside.name}")
    if not manifest.settings.is_file and (recorder := session.record.recorder):
        recorder.tie(0.0, manifest.created)
        recorder.add_gap(GapEvent(0.0, round(time.time() - manifest.created, 3), "damaged"))
    return False


def _is_readable(memory: Path) -> bool:
    with contextlib.suppress(InputError), saved_file.read(memory):
        return True
    return False
