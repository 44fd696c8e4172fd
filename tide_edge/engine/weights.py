"""A language model and its encoders, loaded."""

import os
from pathlib import Path

import numpy as np

from tide_edge.engine.handle import Handle
from tide_edge.engine.library import ModelInfo, ModelOptions, native, text
from tide_edge.errors import EngineError, InputError
from tide_edge.units import Floats, Pixels


class Weights:
    def __init__(
        self,
        model: Path,
        projector: Path,
        audio_projector: Path | None,
        *,
        threads: int,
        gpu_layers: int,
        devices: str | None,
        flash_attention: bool,
    ) -> None:
        _check_gguf("model", model)
        _check_gguf("projector", projector)
        if audio_projector:
            _check_gguf("audio projector", audio_projector)
        names = os.fsencode(devices) if devices else None
        options = self.options = ModelOptions(names, gpu_layers, threads, flash_attention)
        library = native()
        try:
            pointer = library.tide_model_load(os.fsencode(model), options)
        except EngineError as error:
            raise InputError(f"cannot load the model {model}: {error}") from None
        self.handle = Handle("model", pointer, library.tide_model_free)
        info, loading = ModelInfo(), projector
        try:
            library.tide_model_load_projector(pointer, os.fsencode(projector))
            if audio_projector:
                library.tide_model_load_audio(pointer, os.fsencode(loading := audio_projector))
            library.tide_model_describe(pointer, info)
        except EngineError as error:
            self.handle.close()
            raise InputError(f"cannot use the projector {loading}: {error}") from None

        self.vocabulary_size: int = info.vocabulary
        self.width: int = info.width
        self.context: int = info.context
        self.image_size: int = info.image_size
        self.token_side: int = info.token_side
        self.queries: int = info.queries
        self.mel_bands: int = info.mel_bands
        self.recurrent: bool = info.recurrent
        self.on_gpu: bool = info.on_gpu
        self.architecture = text(info.architecture)
        self.projector = text(info.projector)
        self.chat_template = text(info.chat_template)

    def encode(self, frames: Pixels) -> Floats:
        """Turn RGB frames, [count, height, width, 3], into one image's rows of embeddings."""
        count, height, width, channels = frames.shape
        if channels != 3:
            raise InputError(f"the encoder takes 3 colour channels, not {channels}")
        rows = np.empty((self.queries or height * width // self.token_side**2, self.width), "f4")
        pixels = np.ascontiguousarray(frames, np.uint8)
        made = native().tide_encode(
            self.handle.pointer, pixels, count, height, width, rows, len(rows)
        )
        return rows[:made]


def _check_gguf(what: str, path: Path) -> None:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise InputError(f"cannot read the {what} {path}: {error.strerror}") from None
    if magic != b"GGUF":
        raise InputError(f"the {what} {path} is {'not a GGUF file' if magic else 'empty'}")
