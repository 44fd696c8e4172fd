"""The server's one model. The page opens before it is there, and says how far it has come."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tide_edge import config
from tide_edge.errors import DownloadError
from tide_edge.hub import store
from tide_edge.model import Model
from tide_edge.site.errors import NotReadyError

_RETRY = 30.0  # seconds

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelStatus:
    """`downloaded` is the bytes of a download that is under way."""

    name: str
    state: Literal["downloading", "loading", "ready", "failed"]
    downloaded: int = 0
    message: str = ""


class ModelLoader:
    def __init__(self, name: str, *, needs_detector: bool = True) -> None:
        self.name, self._needs_detector = name, needs_detector
        self.loaded: Model | None = None
        self._failure = ""

    def load(self, open_model: Callable[[], Model]) -> None:
        """A download that fails is tried again, as a machine may start before its network."""
        while self.loaded is None:
            try:
                model = open_model()
            except DownloadError as error:
                self._failure = str(error)
                _log.warning("warning: %s; trying again in %d s", error, _RETRY)
                time.sleep(_RETRY)
                self._failure = ""
            else:
                model.index.get(lambda _: None)  # each session warns if one is missing
                if self._needs_detector:
                    model.detector.get(lambda _: None)
                self.name, self.loaded = model.name, model

    def close(self) -> None:
        if self.loaded:
            self.loaded.release()

    @property
    def model(self) -> Model:
        if self.loaded is None:
            raise NotReadyError("the model is not loaded yet")
        return self.loaded

    def status(self) -> ModelStatus:
        if self.loaded:
            return ModelStatus(self.name, "ready")
        if self._failure:
            return ModelStatus(self.name, "failed", message=self._failure)
        for name in (self.name.partition(":")[0], config.INDEX_MODEL, config.OBJECT_DETECTOR):
            if (size := store.unfinished(name)) is not None:
                return ModelStatus(self.name, "downloading", size, name)
        return ModelStatus(self.name, "loading")
