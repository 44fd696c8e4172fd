"""All of a server's streams, and their names."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tide_edge.errors import InputError
from tide_edge.server import limits
from tide_edge.server.limits import RefusedError
from tide_edge.site.config import StreamSettings
from tide_edge.site.declarations import Declaration, Values, applied, key_of_name
from tide_edge.site.folder import DataFolder, Record, StreamFolder
from tide_edge.site.model_loader import ModelLoader
from tide_edge.site.stream import Published, Recipe, Stream
from tide_edge.sources.names import MAX_NAME


class Site:
    """`common` holds the settings that the command line adds to every stream."""

    def __init__(
        self,
        data: DataFolder,
        loading: ModelLoader,
        recipe: Recipe,
        common: Values,
        publish: Callable[[Published], None],
    ) -> None:
        self._data, self._loading, self._recipe, self._common = data, loading, recipe, common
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
        raise RefusedError(404, f"there is no stream named {name[:MAX_NAME]!r}")

    def restore(self, declarations: Sequence[Declaration]) -> None:
        """Bring back the stored streams, and change or add those that are declared."""
        declared, stored = {one.key: one for one in declarations}, self._data.stored()
        claimed = {record.key for _, record in stored}
        for folder, record in stored:
            # A stream that moves into the config file keeps its memory.
            heir = declared.get(key := key_of_name(record.settings.name))
            is_free = key not in claimed and record.key not in declared
            if heir and is_free and heir.values["kind"] == record.settings.kind:
                record.key = key
            declaration = declared.pop(record.key or "", None)
            folder.write(record := self._updated(record, declaration.values if declaration else {}))
            self._all += (Stream(folder, record, self._publish),)
        for one in sorted(declared.values(), key=lambda one: one.may_be_renamed):
            settings = StreamSettings.of(one.values)
            self.add(settings, may_be_renamed=one.may_be_renamed, declaration=one)

    def start(self) -> None:
        """Precondition: the model is loaded."""
        for stream in self:
            stream.start(self._loading.model, self._recipe)

    def free_name(self, name: str, *, may_be_renamed: bool) -> str:
        """Return a name for another stream, or refuse one."""
        if len(self._all) >= limits.STREAMS:
            raise RefusedError(409, f"there can be at most {limits.STREAMS} streams")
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
            record = Record(settings=settings.changed({"name": name}))
            if declaration:
                record.key, record.declared = declaration.key, declaration.values
            record = self._updated(record, {})
            (folder := folder or self._data.new()).write(record)
            self._all += (stream := Stream(folder, record, self._publish),)
        return self._started(stream)

    def change(self, stream: Stream, values: Mapping[str, Any]) -> Stream:
        """With another source the stream starts again, and its memory goes on."""
        with self._lock:
            before = stream.settings
            if stream not in self._all:
                raise RefusedError(409, "the stream was changed or deleted meanwhile")
            if values.get("name", before.name) != before.name:
                self._unused(values["name"])
            stream.change(lambda _: values)
            if stream.settings.source == before.source:
                return stream
            again = Stream(stream.folder, stream.record, self._publish)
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

    def _updated(self, record: Record, declared: Values) -> Record:
        try:
            settings = applied(record.settings, record.declared, declared)
            settings = applied(settings, record.common, self._common)
        except InputError as error:
            raise InputError(f"{record.settings.name}: {error}") from None
        now = {"declared": record.declared | declared, "common": record.common | self._common}
        return record.model_copy(update=now | {"settings": settings})

    def _started(self, stream: Stream) -> Stream:
        if model := self._loading.loaded:
            stream.start(model, self._recipe)
        return stream

    def _unused(self, name: str) -> str:
        if self._is_taken(name):
            raise RefusedError(409, f"the name {name!r} is taken, by another stream or the model")
        return name

    def _is_taken(self, name: str) -> bool:
        taken = [text for one in self for text in (one.settings.name, one.folder.id)]
        return name in (*taken, self._loading.name)
