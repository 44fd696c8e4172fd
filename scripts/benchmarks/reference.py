"""The default model in transformers, in F32, as a yardstick for speed.

python -m scripts.benchmarks.reference VIDEO SECONDS    takes one tile a second, to the first token
"""

import math
import sys
from typing import Any

import numpy as np
import torch
from transformers import AutoTokenizer, SmolVLMForConditionalGeneration

from tide_edge import Source, config
from tide_edge.hub import catalogue
from tide_edge.sources.frames import Frame, resize
from tide_edge.support.times import Stopwatch, timestamp
from tide_edge.units import Pixels

_REPOSITORY = catalogue.find(config.MODEL).safetensors
_TILE = f"<fake_token_around_image><global-img>{'<image>' * 64}<fake_token_around_image>"


def load() -> Any:
    return SmolVLMForConditionalGeneration.from_pretrained(_REPOSITORY, dtype=torch.float32)


def normalised(frames: Pixels) -> Any:
    return torch.tensor(frames).permute(0, 3, 1, 2) / 127.5 - 1


def encode(model: Any, frames: Pixels) -> None:
    with torch.inference_mode():
        model.model.connector(model.model.vision_model(normalised(frames)).last_hidden_state)


def main(video: str, seconds: float = math.inf) -> None:
    """Print the seconds that the frames took, without loading."""
    model, tokenizer = load(), AutoTokenizer.from_pretrained(_REPOSITORY)
    stopwatch = Stopwatch()
    frames = [f for f in Source(video, audio=False).read(1, 0, seconds) if isinstance(f, Frame)]
    prompt = "".join(f"\nFrame from {timestamp(frame.time)}:{_TILE}" for frame in frames)
    pixels = normalised(np.stack([resize(frame.pixels, 512, 512) for frame in frames]))
    with torch.inference_mode():
        model(**tokenizer(prompt, return_tensors="pt"), pixel_values=pixels[None], logits_to_keep=1)
    print(stopwatch.total_ms() / 1e3)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
