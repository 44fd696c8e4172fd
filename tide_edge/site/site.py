"""All the streams of one data folder, and their names."""

import contextlib
import itertools
import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tide_edge.errors import InputError
from tide_edge.site import limits
from tide_edge.site.config import StreamSettings
from tide_edge.site.declarations import Declaration, Values, key_of_name
from tide_edge.site.errors import ConflictError, NotFoundError
from tide_edge.site.folder import DataFolder, Manifest, StreamFolder
from tide_edge.site.model_loader import ModelLoader
from tide_edge.site.recipe import Recipe
from tide_edge.site.revisions import endings, revised
from tide_edge.site.stream import Published, Stream
from tide_edge.sources.names import MAX_NAME

_log = logging.getLogger(__name__)


class Site:
    """`common` holds the settings that the command line adds to every stream."""

    def __init__(
        self,
        data: DataFolder,
        loader: ModelLoader,
        recipe: Recipe,
        common: Values,
        publish: Callable[[Published], None],
    ) -> None:
        self.data, self.loader, self._recipe, self._common = data, loader, recipe, common
        self._publish = publish
        self._lock = threading.RLock()  # over the list and the names in it
        self._all: tuple[Stream, ...] = ()

    def __iter__(self) -> Iterator[Stream]:
        return iter(self._all)

    def find(self, name: str) -> Stream:
        """A stream's id stands for its name too, and stays when that changes."""
        for stream in self:
            if name in (stream.folder.id, stream.settings.name):
                return stream
        raise NotFoundError(f"there is no stream named {name[:MAX_NAME]!r}")

    @property
    def health(self) -> str:
        """It is "ok" if every stream is recording, has finished or is paused."""
        if (state := self.loader.status().state) != "ready":
            return state
        if not any(stream.is_in_trouble for stream in self):
            return "ok"
        return "degraded" if any(stream.is_recording for stream in self) else "not recording"

    def restore(self, declarations: Sequence[Declaration]) -> None:
        """Bring back the stored streams, and change or add those that are declared."""
        declared, stored = {one.key: one for one in declarations}, self.data.stored()
        claimed = {manifest.key for _, manifest in stored}
        for folder, manifest in stored:
            # A stream that moves into the config file keeps its memory.
            heir = declared.get(key := key_of_name(manifest.settings.name))
            is_free = key not in claimed and manifest.key not in declared
            if heir and is_free and heir.values["kind"] == manifest.settings.kind:
                manifest.key = key
            declaration = declared.pop(manifest.key or "", None)
            folder.write(
                now := self._revised(manifest, declaration.values if declaration else None)
            )
            for ending in endings(manifest, now, self._common):
                _log.warning("%s: %s", now.settings.name, ending)
            self._all += (Stream(folder, now, self._publish),)
        for one in sorted(declared.values(), key=lambda one: one.may_be_renamed):
            settings = StreamSettings.of(one.values)
            self.add(settings, may_be_renamed=one.may_be_renamed, declaration=one)

    def start(self) -> None:
        """Precondition: the model is loaded."""
        for stream in self:
            stream.start(self.loader.model, self._recipe)

    def free_name(self, name: str, *, may_be_renamed: bool) -> str:
        """Return a name for another stream, or refuse one."""
        if len(self._all) >= limits.STREAMS:
            raise ConflictError(f"there can be at most {limits.STREAMS} streams")
        if may_be_renamed:
            numbered = (f"{name[: MAX_NAME - 3]}-{number}" for number in itertools.count(2))
            return next(itertools.filterfalse(self._is_taken, itertools.chain([name], numbered)))
        return self._unused(name)

    def add(
        self,
        settings: StreamSettings,
        *,
        may_be_renamed: bool,
        folder: StreamFolder | None = None,
        declaration: Declaration | None = None,
    ) -> Stream:
        with self._lock:
            name = self.free_name(settings.name, may_be_renamed=may_be_renamed)
            manifest = Manifest(settings=settings.changed({"name": name}))
            if declaration:
                manifest.key, manifest.declared = declaration.key, declaration.values
            manifest = self._revised(manifest, manifest.declared)
            (folder := folder or self.data.new()).write(manifest)
            self._all += (stream := Stream(folder, manifest, self._publish),)
        return self._started(stream)

    def change(self, stream: Stream, values: Mapping[str, Any]) -> Stream:
        """With another source the stream starts again, and its memory goes on."""
        with self._lock:
            before = stream.settings
            if stream not in self._all:
                raise ConflictError("the stream was changed or deleted meanwhile")
            if values.get("name", before.name) != before.name:
                self._unused(values["name"])
            stream.change(lambda _: values)
            if stream.settings.source == before.source:
                return stream
            again = Stream(stream.folder, stream.manifest, self._publish)
            self._all = tuple(again if one is stream else one for one in self)
            try:
                stream.close()
            finally:
                self._started(again)
        return again

    def remove(self, stream: Stream) -> None:
        with self._lock:
            if stream in self._all:
                self._all = tuple(one for one in self if one is not stream)
                stream.close(for_good=True)
                stream.folder.remove()

    def close(self) -> None:
        """Save every stream, even if one cannot be."""
        with self._lock, contextlib.ExitStack() as stack:
            for stream in self:
                stack.callback(stream.close)

    def _revised(self, manifest: Manifest, declared: Values | None) -> Manifest:
        try:
            return revised(manifest, declared, self._common)
        except InputError as error:
            raise InputError(f"{manifest.settings.name}: {error}") from None

    def _started(self, stream: Stream) -> Stream:
        if model := self.loader.loaded:
            stream.start(model, self._recipe)
        return stream

    def _unused(self, name: str) -> str:
        if self._is_taken(name):
            raise ConflictError(f"the name {name!r} is taken, by another stream or the model")
        return name

    def _is_taken(self, name: str) -> bool:
        taken = [text for one in self for text in (one.settings.name, one.folder.id)]
        return name in (*taken, self.loader.name)
