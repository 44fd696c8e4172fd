"""SmolVLM2: one square tile a frame, after its timestamp."""

from collections.abc import Sequence

from tide_edge.engine.vocabulary import Markup
from tide_edge.errors import InputError
from tide_edge.families.base import Family
from tide_edge.times import clock


class SmolVLM2(Family):
    name = "SmolVLM2"
    architecture = "llama"
    projector = "idefics3"
    # The model's own opening also gives the frame count and duration, which a stream lacks.
    introduction = "You are provided the following series of frames from a video.\n"
    before_question = "\n\n"

    def picture_size(self, height: int, width: int) -> tuple[int, int]:
        # Whole tokens only: the 2.2B's 384 px hold nine, with 6 px that its encoder never reads.
        side = self._weights.image_size // self._weights.token_side * self._weights.token_side
        return side, side

    def _choose_image_tokens(self, wanted: int | None) -> int:
        tokens = (self._weights.image_size // self._weights.token_side) ** 2
        if wanted not in (None, tokens):
            raise InputError(f"{self.name} always makes {tokens} image tokens, not {wanted}")
        return tokens

    def _around_picture(self, times: Sequence[float]) -> tuple[str, str]:
        edge = "<fake_token_around_image>"
        return Markup(f"\nFrame from {clock(times[0])}:{edge}<global-img>"), Markup(edge)

    def _present(self, time: float) -> str:
        return f"\nThe time is now {clock(time)}."
