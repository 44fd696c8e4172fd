"""Gets a catalogue model onto the disk: ready GGUF files, or else a conversion."""

import logging
import shutil
from pathlib import Path

from tide_edge.engine import system
from tide_edge.errors import DownloadError
from tide_edge.hub import (
    convert,
    convert_bert,
    convert_detr,
    convert_siglip,
    convert_whisper,
    store,
)
from tide_edge.hub.catalogue import Entry
from tide_edge.hub.file_names import UNQUANTISED, Listing
from tide_edge.hub.remote import Repository
from tide_edge.hub.store import Files
from tide_edge.support.homes import HOME_VARIABLE, cache_home
from tide_edge.support.shards import named_shards

_log = logging.getLogger(__name__)


def pull(entry: Entry, quant: str | None) -> str:
    """Fill the model's folder, and return its quantisation. By default the repository decides.

    An interrupted pull leaves only a hidden folder, and resumes.
    """
    try:
        quant = quant or Listing(Repository(entry.gguf or "", cache_home()), entry).usual_quant()
        target = store.folder(entry.name, quant)
        work = target.with_name(f".{quant}.partial")
        with store.lock(entry.name):
            if quant not in store.stored(entry):
                finished = work / "finished"
                shutil.rmtree(finished, ignore_errors=True)
                finished.mkdir(parents=True)
                _obtain(entry, quant, work, finished)
                shutil.rmtree(target, ignore_errors=True)
                finished.rename(target)
                shutil.rmtree(work)
    except DownloadError as error:
        advice = "connection" if entry.quant else "name and the connection"
        otherwise = ", or give your own files with --model and --mmproj" * entry.answers
        raise DownloadError(
            f"cannot download {entry.name} ({error}); check the {advice}{otherwise}"
        ) from error
    except OSError as error:
        raise DownloadError(
            f"cannot store {entry.name} in {cache_home()}: {error.strerror or error}; "
            f"set {HOME_VARIABLE} to use another folder"
        ) from error
    return quant


def _obtain(entry: Entry, quant: str, work: Path, finished: Path) -> None:
    _log.info("Downloading %s (%s)", entry.name, quant)
    files = Files.inside(finished)
    if entry.gguf:
        try:
            _take_ready(Repository(entry.gguf, work), entry, quant, work, files)
            return
        except DownloadError as error:
            if entry.safetensors is None or quant not in system.FILE_TYPES:
                raise
            _log.info("No ready files (%s); converting %s", error, entry.safetensors)
    publisher = Repository(entry.safetensors or "", work)
    if entry.transcribes:
        source = {name: publisher.fetch(name) for name in convert_whisper.SOURCE_FILES}
        convert_whisper.write_whisper(source, finished / store.SPEECH_FILE)
    elif entry.indexes:
        source = {name: publisher.fetch(name) for name in convert_siglip.SOURCE_FILES}
        convert_siglip.write_siglip(source, store.IndexFiles.inside(finished), quant)
    elif entry.embeds:
        source = {name: publisher.fetch(name) for name in convert_bert.SENTENCE_SOURCES}
        convert_bert.write_bert(source, store.SentenceFiles.inside(finished), quant)
    elif entry.extracts:
        source = {name: publisher.fetch(name) for name in convert_bert.EXTRACTOR_SOURCES}
        convert_bert.write_bert(source, store.ExtractorFiles.inside(finished), quant)
    elif entry.detects:
        source = {name: publisher.fetch(name) for name in convert_detr.SOURCE_FILES}
        convert_detr.write_detr(source, store.DetectorFiles.inside(finished), quant)
    else:
        _convert(publisher, quant, work, files)


def _take_ready(repository: Repository, entry: Entry, quant: str, work: Path, files: Files) -> None:
    listing = Listing(repository, entry)
    ready = listing.model(quant)
    shards = ready or (listing.model(*UNQUANTISED) if quant in system.FILE_TYPES else [])
    if not shards:
        raise listing.lacks(quant)
    projector, audio = listing.encoders(_projector_quant(quant))
    fetched = [repository.fetch(name) for name in shards]
    encoder = repository.fetch(projector)
    if ready:
        targets = named_shards(files.model, len(shards)) if len(shards) > 1 else [files.model]
        for shard, target in zip(fetched, targets, strict=True):
            _place(shard, target, work)
    else:
        _quantize(fetched[0], files.model, quant)
    _place(encoder, files.projector, work)
    if audio and files.audio_projector:
        _place(repository.fetch(audio), files.audio_projector, work)


def _convert(repository: Repository, quant: str, work: Path, files: Files) -> None:
    source = {name: repository.fetch(name) for name in convert.SOURCE_FILES}
    if quant in convert.QUANTS:
        convert.write_model(source, files.model, quant)
    else:
        convert.write_model(source, work / "F16.gguf", "F16")
        _quantize(work / "F16.gguf", files.model, quant)
    convert.write_projector(source, files.projector, _projector_quant(quant))


def _projector_quant(quant: str) -> str:
    return quant if quant in convert.QUANTS else "Q8_0"


def _quantize(source: Path, target: Path, quant: str) -> None:
    _log.info("Quantising to %s", quant)
    system.quantize(source, target, quant)


def _place(fetched: Path, target: Path, work: Path) -> None:
    """Move our own download; copy from the shared cache."""
    (shutil.move if fetched.is_relative_to(work) else shutil.copyfile)(fetched, target)
