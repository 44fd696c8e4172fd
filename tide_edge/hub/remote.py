"""Repositories on Hugging Face."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub

from tide_edge.errors import DownloadError

_TIMEOUT = 30.0


class Repository:
    """Downloads go to `folder`, with a progress bar, unless Hugging Face's cache has them."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self._folder = folder / name.replace("/", "--")
        self._files: list[str] | None = None

    def files(self) -> list[str]:
        # Unlike the client's other calls this one does not retry, so being offline is told at once.
        if self._files is None:
            with self._explained():
                listed = huggingface_hub.model_info(self.name, timeout=_TIMEOUT).siblings or []
            self._files = [file.rfilename for file in listed]
        return self._files

    def fetch(self, file: str) -> Path:
        cached = huggingface_hub.try_to_load_from_cache(self.name, file)
        if isinstance(cached, str):
            return Path(cached)
        if file not in self.files():
            raise DownloadError(f"{self.name}: it has no {file}")
        with self._explained():
            return Path(huggingface_hub.hf_hub_download(self.name, file, local_dir=self._folder))

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the client raises its HTTP library's errors, and its own
            raise DownloadError(f"{self.name}: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    while True:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status:
            return f"the server answered {status}"
        if error.__cause__ is None:
            return (str(error).strip() or type(error).__name__).splitlines()[0]
        error = error.__cause__
