"""What lies in `--data`: a token, and a folder for each stream. docs/server.md gives the layout."""

import json
import logging
import secrets
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import filelock
from pydantic import Field

from tide_edge.errors import InputError, StorageError
from tide_edge.site.config import StreamSettings, Strict, explained
from tide_edge.site.declarations import Values
from tide_edge.support.atomic_files import replacing
from tide_edge.support.homes import data_home

FORMAT = 1

_SHORTEST_TOKEN = 16

_log = logging.getLogger(__name__)


class Manifest(Strict):
    """What `stream.json` holds. `declared` and `common` are as they were at the last start."""

    format: int = FORMAT
    created: float = Field(default_factory=time.time)
    settings: StreamSettings
    key: str | None = None
    declared: Values = {}
    common: Values = {}


@dataclass(frozen=True)
class StreamFolder:
    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def memory(self) -> Path:
        return self.path / "memory.tide"

    @property
    def journal(self) -> Path:
        return self.path / "journal.sqlite"

    @property
    def upload(self) -> Path:
        return self.path / "upload"

    @property
    def manifest(self) -> Path:
        return self.path / "stream.json"

    def read(self) -> Manifest:
        try:
            values = json.loads(self.manifest.read_bytes())
            is_newer = values["format"] > FORMAT
        except (OSError, ValueError, LookupError, TypeError):
            raise InputError(f"{self.manifest} is missing or damaged") from None
        if is_newer:
            raise InputError(f"{self.manifest} needs a newer tide-edge")
        with explained(f"{self.manifest}: "):
            return Manifest.model_validate(values)

    def write(self, manifest: Manifest) -> None:
        _write_private(self.manifest, json.dumps(manifest.model_dump(), indent=2) + "\n")

    def remove(self) -> None:
        """The rename is what counts, and the next start completes a removal that was cut short."""
        try:
            shutil.rmtree(self.path.rename(self.path.with_suffix(".removed")), ignore_errors=True)
        except OSError as error:
            raise StorageError(f"cannot remove the stream's folder: {error.strerror}") from None


class DataFolder:
    """Only one server at a time may use it."""

    def __init__(self, path: Path | None) -> None:
        self.path = (path or data_home() / "server").expanduser().absolute()
        self._streams = self.path / "streams"
        self._lock = filelock.FileLock(self.path / "lock", mode=0o600, thread_local=False)
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._streams.mkdir(mode=0o700, exist_ok=True)
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"another server is using {self.path}; name another --data") from None
        except OSError as error:
            raise InputError(f"cannot keep data in {self.path}: {error.strerror}") from None

    def close(self) -> None:
        self._lock.release()

    @property
    def token_file(self) -> Path:
        return self.path / "token"

    def token(self) -> str:
        """Return the token, which is made if there is none."""
        if not self.token_file.exists():
            _write_private(self.token_file, secrets.token_urlsafe(32) + "\n")
        token = self.token_file.read_text("utf-8-sig", "replace").strip()
        if len(token) < _SHORTEST_TOKEN or not all("!" <= letter <= "~" for letter in token):
            raise InputError(
                f"{self.token_file} must hold {_SHORTEST_TOKEN} or more ASCII characters, without "
                "spaces; delete it to have a new token made"
            )
        return token

    def new(self) -> StreamFolder:
        try:
            (path := self._streams / secrets.token_hex(6)).mkdir(mode=0o700)
        except OSError as error:
            raise StorageError(f"cannot make the stream's folder: {error.strerror}") from None
        return StreamFolder(path)

    def stored(self) -> list[tuple[StreamFolder, Manifest]]:
        """Return the streams, oldest first. One that cannot be read is left as it is."""
        found = []
        for path in filter(Path.is_dir, self._streams.iterdir()):
            folder = StreamFolder(path)
            if path.suffix == ".removed" or set(path.iterdir()) <= {folder.upload}:
                shutil.rmtree(path, ignore_errors=True)  # or an upload that a kill cut short
                continue
            try:
                found.append((folder, folder.read()))
            except InputError as error:
                _log.warning("warning: %s, so that stream is left out", error)
        return sorted(found, key=lambda pair: pair[1].created)


def _write_private(path: Path, text: str) -> None:
    with replacing(path, is_private=True) as file:
        file.write(text.encode())
