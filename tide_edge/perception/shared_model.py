"""A small model that a language model's sessions share. The first to need it loads it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from tide_edge.engine.library import ModelOptions
from tide_edge.errors import DownloadError, EngineError
from tide_edge.hub import catalogue, store
from tide_edge.support.backoff import Failure


class _Loaded(Protocol):
    def close(self) -> None: ...


T = TypeVar("T", bound=_Loaded)


class SharedModel(ABC, Generic[T]):
    name: str  # in the catalogue
    loss: str  # what a user goes without while it is missing

    def __init__(self, options: ModelOptions) -> None:
        self._options = options
        self._loaded: T | None = None
        self._failure: Failure | None = None

    def get(self, warn: Callable[[str], None]) -> T | None:
        if self._loaded is None and (self._failure is None or self._failure.may_retry):
            try:
                self._loaded = self._open()
            except DownloadError as error:
                self._failure = Failure.after(self._failure, str(error))
            except (EngineError, RuntimeError, OSError, UnicodeError) as error:
                advice = f"`tide-edge models rm {self.name}` has it fetched again"
                reason = f"cannot load {self.name} ({error}); {advice}"
                self._failure = Failure.after(self._failure, reason)
        if self._loaded is None and self._failure:
            warn(f"{self.loss}: {self._failure.reason}")
        return self._loaded

    def if_stored(self) -> T | None:
        """For a thread that must not wait for the network."""
        is_at_hand = self._loaded is not None or store.stored(catalogue.find(self.name))
        return self.get(lambda _: None) if is_at_hand else None

    def close(self) -> None:
        if self._loaded:
            self._loaded.close()

    @abstractmethod
    def _open(self) -> T:
        """Download it if need be, and load it."""
