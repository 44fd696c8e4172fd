"""Qwen3.5: two frames make one image, a grid under M-RoPE, after their mean time."""

import math
from collections.abc import Sequence

from tide_edge.engine.vocabulary import Markup
from tide_edge.errors import whole_number
from tide_edge.families.base import Family

_IMAGE_TOKENS = 256  # holds 640 x 360 unscaled


class Qwen35(Family):
    name = "Qwen3.5"
    architecture = "qwen35"
    projector = "qwen3vl_merger"
    frames_per_unit = 2
    fps = 2.0

    def picture_size(self, height: int, width: int) -> tuple[int, int]:
        """Round the sides to whole tokens, and shrink, keeping the aspect, to fit the cap."""
        side, cap = self._weights.token_side, self.image_tokens
        rows, columns = max(1, round(height / side)), max(1, round(width / side))
        if rows * columns > cap:
            scale = math.sqrt(cap / (height * width))
            rows = min(cap, max(1, int(height * scale + 1e-9)))
            columns = min(cap // rows, max(1, int(width * scale + 1e-9)))
        longest = 8192 // side
        return min(rows, longest) * side, min(columns, longest) * side

    def _choose_image_tokens(self, wanted: int | None) -> int:
        return _IMAGE_TOKENS if wanted is None else whole_number("image tokens", wanted, 1, 4096)

    def _around_picture(self, times: Sequence[float]) -> tuple[str, str]:
        stamp = self._present((times[0] + times[-1]) / 2)
        return Markup(f"{stamp}<|vision_start|>"), Markup("<|vision_end|>")

    def _present(self, time: float) -> str:
        return f"<{time:.1f} seconds>"

    def _columns(self, width: int) -> int:
        return width // self._weights.token_side
