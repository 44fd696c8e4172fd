"""A loaded model, which sessions may share."""

from types import TracebackType

from tide_edge import defaults
from tide_edge.engine.system import default_threads
from tide_edge.engine.vocabulary import Vocabulary
from tide_edge.engine.weights import Weights
from tide_edge.errors import whole_number
from tide_edge.families import family_of
from tide_edge.hub.resolve import PathLike, resolve
from tide_edge.units import Floats, Pixels


class Model:
    """A catalogue model, downloaded on first use, or a GGUF file with its `mmproj` projector.

    `gpu_layers` and `device` are as in llama.cpp: -1 offloads every layer, and `device` is names
    from `tide-edge doctor` separated by commas, or "none". `image_tokens` caps the tokens of one
    picture, on models whose resolution varies.
    """

    def __init__(
        self,
        model: PathLike = defaults.MODEL,
        *,
        mmproj: PathLike | None = None,
        quant: str | None = None,
        threads: int | None = None,
        gpu_layers: int = -1,
        device: str | None = None,
        flash_attention: bool = True,
        image_tokens: int | None = None,
    ) -> None:
        threads = default_threads() if threads is None else threads
        self.threads = whole_number("threads", threads, 1, 512)
        gpu_layers = whole_number("GPU layers", gpu_layers, -1)
        self.name, self.files = resolve(model, mmproj, quant)
        self.weights = Weights(
            self.files.model,
            self.files.projector,
            threads=self.threads,
            gpu_layers=gpu_layers,
            devices=device,
            flash_attention=flash_attention,
        )
        self.vocabulary = Vocabulary(self.weights)
        self.family = family_of(self.weights, self.vocabulary, image_tokens)

    def encode(self, frames: Pixels) -> Floats:
        """Return the embeddings of one unit's frames, already resized. Override to cache them."""
        return self.weights.encode(frames)

    def close(self) -> None:
        """Free the weights, and every session that uses them."""
        self.weights.handle.close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()
