"""Loads libtide_edge and declares ggml_kernels/api/tide.h to ctypes."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator
from ctypes import (
    POINTER,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int32,
    c_int64,
    c_uint64,
    c_void_p,
)
from typing import Any

import numpy as np
from numpy.ctypeslib import ndpointer
from numpy.typing import DTypeLike

from tide_edge.errors import EngineError, pick
from tide_edge.support.resources import built

KERNELS_VARIABLE = "TIDE_EDGE_KERNELS"
LIBRARY_VARIABLE = "TIDE_EDGE_LIBRARY"  # a build to use in place of the installed one


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class DeviceInfo(ctypes.Structure):
    _fields_ = (
        *_fields(c_char_p, "name description kernels"),
        ("bytes", c_uint64),
        ("is_gpu", c_bool),
    )


class ModelOptions(ctypes.Structure):
    _fields_ = (
        ("devices", c_char_p),
        *_fields(c_int32, "gpu_layers threads"),
        ("flash_attention", c_bool),
    )


class FileInfo(ctypes.Structure):
    _fields_ = (*_fields(c_char_p, "architecture projector"),)


class ModelInfo(ctypes.Structure):
    _fields_ = (
        *_fields(c_int32, "vocabulary width context image_size token_side queries mel_bands"),
        ("bos_token", c_int32),
        *_fields(c_bool, "recurrent on_gpu"),
        *_fields(c_char_p, "architecture projector chat_template"),
    )


class TowerInfo(ctypes.Structure):
    _fields_ = (*_fields(c_int32, "width length patch_values"),)


class DetrInfo(ctypes.Structure):
    _fields_ = (*_fields(c_int32, "queries classes"),)


class CacheOptions(ctypes.Structure):
    _fields_ = (
        *_fields(c_int32, "capacity layout cache_type traced"),
        *_fields(c_bool, "gather_rows time_attention"),
    )


class CacheInfo(ctypes.Structure):
    _fields_ = (
        *_fields(c_int32, "cells span pages subblocks layers heads head_size"),
        *_fields(c_int32, "state_layers state_size"),
        ("attention_ms", c_double),
    )


CELL = np.dtype(  # tide_cell
    [(name, np.int32) for name in ("id", "slot", "retention", "page_class")]
    + [(name, np.int32, 3) for name in ("position", "shift")]
    + [("has_origin", np.int32)]
)


class Transcript(ctypes.Structure):
    _fields_ = (*_fields(c_char_p, "text language"), ("sureness", c_float), ("is_cut", c_bool))


def _array(kind: DTypeLike) -> Any:
    """Return the type of an argument that is a contiguous NumPy array of `kind`."""
    return ndpointer(kind, flags="C_CONTIGUOUS")


class _OptionalArray:
    def __init__(self, kind: DTypeLike) -> None:
        self._array = _array(kind)

    def from_param(self, value: Any) -> Any:
        return None if value is None else self._array.from_param(value)


_HANDLE, _INT = c_void_p, c_int32
_BYTES, _INTS, _FLOATS, _CELLS = _array("u1"), _array("i4"), _array("f4"), _array(CELL)
_BYTES_OR_NULL, _FLOATS_OR_NULL = map(_OptionalArray, ("u1", "f4"))
_SIGNATURES: dict[str, tuple[Any, ...]] = {  # result, then arguments
    "build_info": (c_char_p,),
    "set_verbose": (None, c_bool),
    "heed": (None, POINTER(c_bool)),
    "best_variant": (c_char_p,),
    "set_own_kernels": (None, c_bool),
    "has_cpu_kernels": (c_bool,),
    "device_count": (_INT,),
    "device_describe": (_INT, _INT, POINTER(DeviceInfo)),
    "quantize": (_INT, c_char_p, c_char_p, _INT),
    "inspect": (_INT, c_char_p, POINTER(FileInfo)),
    "check_weights": (_INT, c_char_p),
    "model_load": (_HANDLE, POINTER(c_char_p), _INT, POINTER(ModelOptions)),
    "model_load_projector": (_INT, _HANDLE, c_char_p),
    "model_load_audio": (_INT, _HANDLE, c_char_p),
    "model_free": (None, _HANDLE),
    "model_describe": (_INT, _HANDLE, POINTER(ModelInfo)),
    "tokenize": (_INT, _HANDLE, c_char_p, _INT, _INTS, _INT),
    "token_bytes": (_INT, _HANDLE, _INT, c_char_p, _INT),
    "token_flags": (_INT, _HANDLE, _BYTES),
    "encode": (_INT, _HANDLE, _BYTES, _INT, _INT, _INT, _FLOATS, _INT),
    "grammar_new": (_HANDLE, _HANDLE, c_char_p),
    "grammar_free": (None, _HANDLE),
    "grammar_allows": (_INT, _HANDLE, _INTS, _INT, _BYTES),
    "grammar_accept": (_INT, _HANDLE, _INT),
    "audio_new": (_HANDLE, _HANDLE),
    "audio_free": (None, _HANDLE),
    "audio_encode": (_INT, _HANDLE, _FLOATS, _INT, _INT, _FLOATS, _INT),
    "tower_load": (_HANDLE, c_char_p, POINTER(ModelOptions), POINTER(TowerInfo)),
    "tower_free": (None, _HANDLE),
    "tower_rest": (None, _HANDLE),
    "tower_picture": (_INT, _HANDLE, _FLOATS, _FLOATS),
    "tower_text": (_INT, _HANDLE, _INTS, _INT, _FLOATS),
    "tower_spans": (_INT, _HANDLE, _INTS, _INT, _FLOATS),
    "detr_load": (_HANDLE, c_char_p, POINTER(ModelOptions), POINTER(DetrInfo)),
    "detr_free": (None, _HANDLE),
    "detr_detect": (_INT, _HANDLE, _BYTES, _INT, _INT, _FLOATS, _FLOATS),
    "detector_load": (_HANDLE, c_char_p),
    "detector_free": (None, _HANDLE),
    "detect_speech": (_INT, _HANDLE, _FLOATS, _INT, _FLOATS, _INT),
    "language_code": (c_char_p, c_char_p),
    "whisper_load": (_HANDLE, c_char_p, _INT),
    "whisper_free": (None, _HANDLE),
    "transcribe": (_INT, _HANDLE, _FLOATS, _INT, c_char_p, c_char_p, POINTER(Transcript)),
    "cache_bytes": (c_int64, _HANDLE, POINTER(CacheOptions)),
    "cache_new": (_HANDLE, _HANDLE, POINTER(CacheOptions)),
    "cache_free": (None, _HANDLE),
    "cache_describe": (_INT, _HANDLE, POINTER(CacheInfo)),
    "cache_cells": (_INT, _HANDLE, _CELLS, _INT),
    "cache_append": (
        *(_INT, _HANDLE, _INT, _INTS, _FLOATS_OR_NULL, _INTS, _INT),
        *(_INTS, _FLOATS_OR_NULL),  # what it writes
    ),
    "cache_commit": (_INT, _HANDLE, POINTER(c_double)),
    "cache_rollback": (_INT, _HANDLE),
    "cache_keep": (_INT, _HANDLE, _INT, _INTS, _INTS, _INTS),
    "cache_read": (_INT, _HANDLE, _INT, c_bool, _INT, _INTS, _FLOATS),
    "cache_read_state": (_INT, _HANDLE, _INT, _FLOATS),
    "cache_read_trace": (c_int64, _HANDLE, _INT, _FLOATS_OR_NULL, c_int64),
    "cache_set_cells": (_INT, _HANDLE, _INT, _CELLS),
    "cache_transfer": (c_int64, _HANDLE, _INT, _INT, c_bool, _BYTES_OR_NULL, c_int64),
}


@contextlib.contextmanager
def _spinning_briefly() -> Iterator[None]:
    """Have an OpenMP runtime that is loaded meanwhile give up a core soon when it must wait.

    By default its threads spin for milliseconds at each operation's end. If another program holds
    one of the cores, a token then takes a hundred times as long.
    """
    if {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys():
        yield
        return
    os.environ["GOMP_SPINCOUNT"] = "3000"
    try:
        yield
    finally:
        os.environ.pop("GOMP_SPINCOUNT", None)


def library_path() -> str:
    """Return the library to load: of a portable build, the variant that suits this processor."""
    if chosen := os.environ.get(LIBRARY_VARIABLE):
        return chosen
    plain, *variants = built("engine/libtide_edge*")
    if not variants:
        return str(plain)
    best = ctypes.CDLL(str(plain)).tide_best_variant
    best.restype = c_char_p
    return str(next((path for path in variants if path.stem.endswith(f"_{text(best())}")), plain))


@functools.cache
def native() -> ctypes.CDLL:
    """Return the library. Its functions raise `EngineError` in place of returning a failure."""
    try:
        with _spinning_briefly():
            library = ctypes.CDLL(library_path())
    except OSError as error:
        raise EngineError(f"cannot load the native library: {error}") from None
    library.tide_last_error.restype = c_char_p

    def check(result: Any, *_: Any) -> Any:
        if result is None or (isinstance(result, int) and result < 0):
            raise EngineError(" ".join(text(library.tide_last_error()).split()))
        return result

    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, f"tide_{name}")
        function.restype, function.argtypes = result, arguments
        if result is not None:
            function.errcheck = check
    kernels = os.environ.get(KERNELS_VARIABLE) or "tide"
    library.tide_set_own_kernels(pick(KERNELS_VARIABLE, kernels, {"tide": True, "upstream": False}))
    return library


def text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")
