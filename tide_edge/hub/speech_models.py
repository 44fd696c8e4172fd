"""The Whisper models that a model's sessions share, each fetched and loaded on first use."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from tide_edge.engine.whisper import Whisper
from tide_edge.errors import DownloadError, EngineError
from tide_edge.hub import catalogue, store
from tide_edge.hub.resolve import resolve_speech
from tide_edge.support.backoff import Failure

T = TypeVar("T")


class Downloading(Exception):
    """The work needs a model that is on its way. It can be tried again once that is `done`."""

    def __init__(self, done: Future[None], *, is_new: bool) -> None:
        self.done = done
        self.is_new = is_new  # whether this very call began the download


def despite_downloads(attempt: Callable[[], T]) -> T:
    """Try, and if a speech model is missing, wait for it on this thread and try again."""
    while True:
        try:
            return attempt()
        except Downloading as download:
            wait([download.done])


class SpeechModels:
    """For one thread at a time. That thread never waits for the network."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._loaded: dict[str, Whisper] = {}
        self._failures: dict[str, Failure] = {}
        # By process as well as name, because a fork leaves the downloading thread behind.
        self._downloads: dict[tuple[int, str], Future[None]] = {}

    def get(self, name: str, warn: Callable[[str], None]) -> Whisper | None:
        """Return the model, or raise `Downloading`. If it cannot be had yet, warn instead."""
        failure = self._failures.get(name)
        if name not in self._loaded and (failure is None or failure.may_retry):
            try:
                self._require_download(name)
                self._loaded[name] = Whisper(resolve_speech(name), self._threads)
            except DownloadError as error:
                self._failures[name] = Failure.after(failure, str(error))
            except EngineError as error:
                advice = f"`tide-edge models rm {name}` has it fetched again"
                reason = f"cannot load {name} ({error}); {advice}"
                self._failures[name] = Failure.after(failure, reason)
        if name not in self._loaded:
            warn(f"speech is ignored: {self._failures[name].reason}")
        return self._loaded.get(name)

    def close(self) -> None:
        self._loaded.clear()

    def _require_download(self, name: str) -> None:
        key, entry = (os.getpid(), name), catalogue.find(name)
        if key not in self._downloads:
            if entry.quant in store.stored(entry):
                return
            done = self._downloads[key] = Future()
            threading.Thread(
                target=_download, args=(name, done), name="tide-edge-download", daemon=True
            ).start()
            raise Downloading(done, is_new=True)
        if not self._downloads[key].done():
            raise Downloading(self._downloads[key], is_new=False)
        self._downloads.pop(key).result()


def _download(name: str, done: Future[None]) -> None:
    try:
        resolve_speech(name)
    except BaseException as error:  # to be raised where the model is next asked for
        done.set_exception(error)
    else:
        done.set_result(None)
