"""What Qwen's models share: two frames make one image, of any size, as a grid under M-RoPE."""

import math

from tide_edge.families.base import Family

_IMAGE_TOKENS = 256  # on Qwen3.5 this holds 640 x 360 unscaled
_LONGEST_SIDE = 8192


class Qwen(Family):
    frames_per_picture = 2
    fps = 2.0

    def picture_size(self, height: int, width: int) -> tuple[int, int]:
        """Round the sides to whole tokens, and shrink, keeping the aspect, to fit the cap."""
        side, cap = self._weights.token_side, self.image_tokens
        rows, columns = max(1, round(height / side)), max(1, round(width / side))
        if rows * columns > cap:
            scale = math.sqrt(cap / (height * width))
            rows = min(cap, max(1, int(height * scale + 1e-9)))
            columns = min(cap // rows, max(1, int(width * scale + 1e-9)))
        longest = _LONGEST_SIDE // side
        return min(rows, longest) * side, min(columns, longest) * side

    def columns(self, height: int, width: int) -> int:
        return width // self._weights.token_side

    def _configure(self, scale: float, image_tokens: int | None) -> None:
        self.image_tokens = image_tokens or round(_IMAGE_TOKENS * scale**2)
