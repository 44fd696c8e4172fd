"""The native library as a whole: its build, devices and switches."""

import ctypes
import math
import os
from dataclasses import dataclass
from pathlib import Path

import psutil

from tide_edge.engine.library import DeviceInfo, native, text
from tide_edge.support.cgroups import cpu_quota

# llama_ftype of each quantisation that needs no importance matrix.
FILE_TYPES = {
    "F32": 0,
    "F16": 1,
    "Q8_0": 7,
    "Q6_K": 18,
    "Q5_K_M": 17,
    "Q5_K_S": 16,
    "Q5_0": 8,
    "Q4_K_M": 15,
    "Q4_K_S": 14,
    "Q4_0": 2,
    "Q3_K_M": 12,
}


@dataclass(frozen=True)
class Device:
    name: str
    description: str
    kernels: str
    memory_bytes: int
    is_gpu: bool


def devices() -> list[Device]:
    """List the devices. On a GPU this runs the comparison of the fused kernels with the graph."""
    found = []
    for index in range(native().tide_device_count()):
        info = DeviceInfo()
        native().tide_device_describe(index, info)
        words = (text(info.name), text(info.description), text(info.kernels))
        found.append(Device(*words, info.bytes, info.is_gpu))
    return found


def build_info() -> str:
    return text(native().tide_build_info())


def has_cpu_kernels() -> bool:
    return bool(native().tide_has_cpu_kernels())


def use_own_kernels(enabled: bool) -> None:
    """Choose our kernels or upstream's for the whole process. Nothing may be computing."""
    native().tide_set_own_kernels(enabled)


def show_native_log(shown: bool) -> None:
    native().tide_set_verbose(shown)


def quantize(source: Path, target: Path, quant: str) -> None:
    native().tide_quantize(os.fsencode(source), os.fsencode(target), FILE_TYPES[quant])


def return_free_memory() -> None:
    """Hand the heap's holes back to the system. glibc keeps them, so large copies ratchet it up."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def default_threads() -> int:
    """Return one thread for each physical core that this process may use, within its quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = min(allowed or 1, psutil.cpu_count(logical=False) or allowed or 1)
    return math.ceil(min(cores, cpu_quota()))
