"""Gets a catalogue model onto the disk: ready GGUF files, or else a conversion."""

import logging
import re
import shutil
from pathlib import Path

from tide_edge.engine import system
from tide_edge.errors import DownloadError
from tide_edge.hub import convert, convert_siglip, convert_whisper, store
from tide_edge.hub.catalogue import Entry
from tide_edge.hub.remote import Repository
from tide_edge.hub.store import Files

_UNQUANTISED = ("F16", "BF16", "F32")

_log = logging.getLogger(__name__)


def pull(entry: Entry, quant: str) -> None:
    """Fill the model's folder. An interrupted pull leaves only a hidden folder, and resumes."""
    target = store.folder(entry.name, quant)
    work = target.with_name(f".{quant}.partial")
    try:
        with store.lock(entry.name):
            if quant in store.stored(entry):
                return
            finished = work / "finished"
            shutil.rmtree(finished, ignore_errors=True)
            finished.mkdir(parents=True)
            _obtain(entry, quant, work, finished)
            shutil.rmtree(target, ignore_errors=True)
            finished.rename(target)
            shutil.rmtree(work)
    except DownloadError as error:
        otherwise = ", or give your own files with --model and --mmproj" * entry.answers
        raise DownloadError(
            f"cannot download {entry.name} ({error}); check the connection{otherwise}"
        ) from error
    except OSError as error:
        raise DownloadError(
            f"cannot store {entry.name} in {store.home()}: {error.strerror or error}; "
            f"set {store.HOME_VARIABLE} to use another folder"
        ) from error


def _obtain(entry: Entry, quant: str, work: Path, finished: Path) -> None:
    _log.info("Downloading %s (%s)", entry.name, quant)
    files = Files.inside(finished)
    if entry.gguf:
        try:
            _take_ready(Repository(entry.gguf, work), entry, quant, work, files)
            return
        except DownloadError as error:
            if entry.safetensors is None:
                raise
            _log.info("No ready files (%s); converting %s", error, entry.safetensors)
    publisher = Repository(entry.safetensors or "", work)
    if entry.transcribes:
        source = {name: publisher.fetch(name) for name in convert_whisper.SOURCE_FILES}
        convert_whisper.write_whisper(source, finished / store.SPEECH_FILE)
    elif entry.indexes:
        source = {name: publisher.fetch(name) for name in convert_siglip.SOURCE_FILES}
        convert_siglip.write_siglip(source, store.IndexFiles.inside(finished), quant)
    else:
        _convert(publisher, quant, work, files)


def _take_ready(repository: Repository, entry: Entry, quant: str, work: Path, files: Files) -> None:
    names = [name for name in repository.files() if name.lower().endswith(".gguf")]
    projectors = [name for name in names if entry.projector in name.lower()]
    # Where the encoders have folders, so do a model's other parts, such as its voice.
    models = [name for name in names if name not in projectors and not (entry.ear and "/" in name)]
    ready, source = _find(models, quant), _find(models, *_UNQUANTISED)
    projector = _find(projectors, _projector_quant(quant), *_UNQUANTISED)
    audio = _find([name for name in names if entry.ear and entry.ear in name], *_UNQUANTISED)
    model = ready or source
    if not model or not projector or (entry.ear and not audio):
        raise repository.lacks(f"{quant} model with its projectors")
    fetched = Files(repository.fetch(model), repository.fetch(projector))
    if ready:
        _place(fetched.model, files.model, work)
    else:
        _quantize(fetched.model, files.model, quant)
    _place(fetched.projector, files.projector, work)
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


def _find(names: list[str], *quants: str) -> str | None:
    """Return the file of the first quantisation that there is one for."""
    for quant in quants:
        pattern = re.compile(rf"[-_.]{re.escape(quant)}\.gguf$", re.IGNORECASE)
        if matches := list(filter(pattern.search, names)):
            return min(matches, key=len)
    return None


def _projector_quant(quant: str) -> str:
    return quant if quant in convert.QUANTS else "Q8_0"


def _quantize(source: Path, target: Path, quant: str) -> None:
    _log.info("Quantising to %s", quant)
    system.quantize(source, target, quant)


def _place(fetched: Path, target: Path, work: Path) -> None:
    """Move our own download; copy from the shared cache."""
    (shutil.move if fetched.is_relative_to(work) else shutil.copyfile)(fetched, target)
