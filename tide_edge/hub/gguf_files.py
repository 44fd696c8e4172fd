"""Writing a GGUF file."""

import gguf
import numpy as np

from tide_edge.units import Floats

_ROWS_AT_ONCE = 2048


def add_tensor(writer: gguf.GGUFWriter, name: str, tensor: Floats, quant: str) -> None:
    """It is quantised a part at a time, as that takes several times its memory."""
    kind, runs = gguf.GGMLQuantizationType[quant], range(0, len(tensor), _ROWS_AT_ONCE)
    parts = [gguf.quantize(tensor[first : first + _ROWS_AT_ONCE], kind) for first in runs]
    writer.add_tensor(name, np.concatenate(parts), raw_dtype=kind)


def write_out(writer: gguf.GGUFWriter) -> None:
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()
