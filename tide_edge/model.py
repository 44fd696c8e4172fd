"""A loaded model, which sessions may share."""

import weakref

from tide_edge import config
from tide_edge.engine.model_files import ModelFile
from tide_edge.engine.system import default_threads
from tide_edge.engine.weights import Weights
from tide_edge.errors import pick, whole_number
from tide_edge.families import DETAILS, choose_family, families_of
from tide_edge.families.loaded import LoadedModel
from tide_edge.hub.resolve import resolve
from tide_edge.perception.embedder import SharedIndex
from tide_edge.perception.extractor import SharedExtractor
from tide_edge.perception.meanings import SharedMeanings
from tide_edge.perception.objects.detector import SharedDetector
from tide_edge.runtime.scheduler import Scheduler
from tide_edge.support.closable import Closable
from tide_edge.units import PathLike


class Model(LoadedModel, Closable):
    """A catalogue model, downloaded on first use, or a GGUF file with its `mmproj` projector.

    `gpu_layers` and `device` are as in llama.cpp: -1 offloads every layer, and `device` is names
    from `tide-edge doctor` separated by commas, or "none". `detail` trades resolution for speed;
    `image_tokens` caps the tokens of one picture instead. Closing a model closes its sessions.
    """

    def __init__(
        self,
        model: PathLike = config.MODEL,
        *,
        mmproj: PathLike | None = None,
        audio_projector: PathLike | None = None,
        quant: str | None = None,
        threads: int | None = None,
        gpu_layers: int = -1,
        device: str | None = None,
        flash_attention: bool = True,
        detail: str = config.DETAIL,
        image_tokens: int | None = None,
    ) -> None:
        threads = whole_number("threads", default_threads() if threads is None else threads, 1, 512)
        gpu_layers = whole_number("GPU layers", gpu_layers, -1)
        scale = pick("detail", detail, DETAILS)
        if image_tokens is not None:
            image_tokens = whole_number("image tokens", image_tokens, 1, 4096)
        found = resolve(model, mmproj, audio_projector, quant)
        files = found.files
        language, vision = ModelFile("model", files.model), ModelFile("projector", files.projector)
        for shard in language.shards()[1:]:
            shard.inspect()
        families = families_of(language, vision)
        audio = None
        if files.audio_projector:
            audio = ModelFile("audio projector", files.audio_projector)
            audio.inspect()
        weights = Weights(
            language,
            vision,
            audio,
            threads=threads,
            gpu_layers=gpu_layers,
            devices=device,
            flash_attention=flash_attention,
        )
        super().__init__(found, weights, choose_family(families, weights), scale, image_tokens)
        self.recipe |= {
            "flash_attention": bool(flash_attention),
            "detail": detail,
            "image_tokens": image_tokens,
        }
        self.index = SharedIndex(weights.options)
        self.meanings = SharedMeanings(weights.options)
        self.extractor = SharedExtractor(weights.options)
        self.detector = SharedDetector(weights.options)
        self.scheduler = Scheduler()
        weakref.finalize(self, self.scheduler.stop).atexit = False

    def _release(self) -> None:
        self.scheduler.stop()
        self.speech_models.close()
        self.index.close()
        self.meanings.close()
        self.extractor.close()
        self.detector.close()
        self.weights.handle.close()
