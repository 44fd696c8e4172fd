"""Qwen3.5: each image follows the mean time of its two frames."""

from tide_edge.engine.vocabulary import Markup
from tide_edge.families.qwen import Qwen
from tide_edge.units import Kind, Picture, Segment, Span


class Qwen35(Qwen):
    name = "Qwen3.5"
    architecture = "qwen35"
    projector = "qwen3vl_merger"

    def _picture(self, picture: Picture, segment: Segment) -> list[Span]:
        return [
            self._boundary(self._present(sum(picture.times) / 2), Markup("<|vision_start|>")),
            Span(Kind.IMAGE, embeddings=picture.embeddings, columns=picture.columns),
            self._boundary(Markup("<|vision_end|>")),
        ]

    def _present(self, time: float) -> str:
        return f"<{time:.1f} seconds>"
