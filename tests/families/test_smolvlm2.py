"""The default model with its real weights, against transformers and llama.cpp's converter."""

import json
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import gguf
import huggingface_hub
import numpy as np
import pytest
import torch
from transformers import (
    AutoTokenizer,
    SmolVLMForConditionalGeneration,
    SmolVLMImageProcessorPil,
    SmolVLMProcessor,
)
from transformers.video_utils import VideoMetadata

from scripts import pin
from tests.footage import named, relative_error
from tide_edge import Model, Session, config
from tide_edge.engine import system
from tide_edge.hub import catalogue, convert
from tide_edge.sources import demo_video
from tide_edge.sources.frames import resize

pytestmark = pytest.mark.real

QUESTION = "What color is the ball?"
FRAMES = [resize(demo_video.field(time), 512, 512) for time in (0, 1)]


@pytest.fixture(scope="module")
def source():
    repository = catalogue.find(config.MODEL).safetensors
    return Path(
        huggingface_hub.snapshot_download(
            repository, allow_patterns=["*.json", "*.txt", "model.safetensors"]
        )
    )


@pytest.fixture(scope="module")
def converted(source, tmp_path_factory):
    def files(quant):
        folder, inputs = (
            tmp_path_factory.mktemp(quant),
            {n: source / n for n in convert.SOURCE_FILES},
        )
        convert.write_model(inputs, folder / "model.gguf", quant)
        convert.write_projector(inputs, folder / "mmproj.gguf", quant)
        return folder / "model.gguf", folder / "mmproj.gguf"

    return files


def test_our_conversion_equals_llama_cpps(source, converted, tmp_path):
    for ours, flags in zip(converted("Q8_0"), ([], ["--mmproj"]), strict=True):
        theirs = tmp_path / f"mmproj-{len(flags)}.gguf"
        script = pin.clean() / "convert_hf_to_gguf.py"
        command = [sys.executable, script, source, "--outtype", "q8_0", "--outfile", theirs, *flags]
        subprocess.run(command, check=True, capture_output=True)
        a, b = gguf.GGUFReader(ours), gguf.GGUFReader(theirs)

        tensors = {tensor.name: tensor for tensor in a.tensors}
        assert len(tensors) == len(b.tensors)
        for wanted in b.tensors:
            got = tensors[wanted.name]
            assert (got.tensor_type, list(got.shape)) == (wanted.tensor_type, list(wanted.shape))
            assert np.array_equal(got.data, wanted.data), wanted.name
        # llama.cpp's converter also makes up a name and a size label from the folder's name.
        labels = {"general.name", "general.finetune", "general.size_label", "GGUF.kv_count"}
        for key in b.fields.keys() - labels:
            assert a.fields[key].contents() == b.fields[key].contents(), key
        ours.unlink(), theirs.unlink()


class _Processor(SmolVLMProcessor):
    def check_argument_for_proper_class(self, *_):
        """Do without the video processor, which needs torchvision, and only samples and resizes."""


@pytest.fixture(scope="module")
def reference(source):
    """transformers in F32, on the prompt and pixels that the publisher's processor makes.

    Gives the logits, and the first frame's embeddings.
    """
    pictures = SmolVLMImageProcessorPil.from_pretrained(source, do_image_splitting=False)
    template = json.loads((source / "chat_template.json").read_text())["chat_template"]
    tokenizer = AutoTokenizer.from_pretrained(source)
    processor = _Processor(pictures, tokenizer, Mock(num_frames=2, fps=1), 64, template)
    turns = [
        {"role": "system", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "content": [{"type": "video"}, {"type": "text", "text": QUESTION}]},
    ]
    timing = VideoMetadata(len(FRAMES), fps=1, duration=2, frames_indices=[0, 1])
    video = processor.replace_video_token({"video_metadata": [timing]}, 0)
    # The one difference: a stream has no frame count and no duration to announce.
    video, cuts = re.subn(r"two (frames from a) 0:00:02 \[H:MM:SS\] ", r"\1 ", video)
    assert cuts == 1
    prompt = processor.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
    prompt = prompt.replace(processor.video_token, video)
    pixels = pictures([FRAMES], do_resize=False, return_tensors="pt").pixel_values
    model = SmolVLMForConditionalGeneration.from_pretrained(source, dtype=torch.float32)
    with torch.inference_mode():
        inputs = tokenizer(prompt, return_tensors="pt", add_special_tokens=False)
        output = model(**inputs, pixel_values=pixels)
    return output.logits[0, -1].numpy(), output.image_outputs.pooler_output[0][:64].numpy()


def watched(model, **options):
    session = Session(model, system="Be brief.", **options)
    for frame in FRAMES:
        session.push(frame)
    return session


def divergence(logits, wanted):
    p, q = (torch.tensor(row).log_softmax(0) for row in (wanted, logits))
    return float((p.exp() * (p - q)).sum())


def test_logits_match_transformers_in_f32(converted, reference):
    """F32 weights leave only F16 rounding: of the cache, and of the encoder's keys and GELU."""
    model, projector = converted("F32")
    with Model(model, mmproj=projector) as exact:
        logits = watched(exact).logits(QUESTION)
    model.unlink(), projector.unlink()
    assert relative_error(logits, reference[0]) < 1e-3


def test_logits_match_transformers_in_q8_0(real, reference):
    """Each weight is off by about 0.5%, through 44 layers."""
    logits = watched(real).logits(QUESTION)
    assert relative_error(logits, reference[0]) < 5e-2
    assert logits.argmax() == reference[0].argmax()


@pytest.mark.xfail(
    "AVX2 = 1" in system.build_info() and "AVX512_VNNI = 1" not in system.build_info(),
    reason="with only AVX2 the divergence is 0.0102",
    raises=AssertionError,
)
def test_the_distribution_matches_transformers_in_q8_0(real, reference):
    """The divergence is about 0.007."""
    assert divergence(watched(real).logits(QUESTION), reference[0]) < 1e-2


def test_our_kernels_are_about_as_exact_as_upstreams(real, reference, request):
    def errors():
        results = watched(real).logits(QUESTION), real.encode(FRAMES[0][None])
        return np.array(list(map(relative_error, results, reference)))

    ours = errors()
    request.getfixturevalue("upstream_kernels")
    theirs = errors()
    assert (ours < 1.5 * theirs).all()


def after_a_purple_ball(model, **options):
    """The ball is in the first three of nine frames, and the budget holds five."""
    session = Session(model, budget=450, archive=False, **options)
    frames = (demo_video.field(time, ball=(150, 40, 200)) for time in range(3, 12))
    events = [event for frame in frames for event in session.push(frame)]
    assert len(named(events, "evict")) >= 3
    return session.ask("What color was the ball?").text.lower(), session.logits(QUESTION)


def test_it_remembers_the_ball_after_evictions_whatever_the_layout(real):
    logits = {}
    for layout in ("native", "paged"):
        answer, logits[layout] = after_a_purple_ball(
            real, policy_options={"recent": 2}, layout=layout
        )
        assert "purple" in answer
    guess, _ = after_a_purple_ball(real, policy="fifo")
    assert "purple" not in guess
    # Attention sums in another order, which flips some roundings of the activations that Q8_0
    # products quantise. That gives about 1.2%; keeping other units, as fifo does, gives 27%.
    assert relative_error(logits["paged"], logits["native"]) < 2e-2
    assert divergence(logits["paged"], logits["native"]) < 1e-3


def test_it_names_the_car_keeps_each_pass_and_alerts_once_for_each(real, media):
    session = Session(real, budget=1000, alerts=["a car"], objects=False)
    events = list(session.stream(media / "clips/car-detection.mp4"))
    assert named(events, "evict")
    assert "car" in session.ask("What passes by?").text.lower()
    whole = [unit.t0 for unit in session.summary().kept if unit.whole]
    passes = ((5, 8), (15, 18), (26, 27))
    for (first, last), alert in zip(passes, named(events, "alert"), strict=True):
        assert any(first <= time <= last for time in whole)
        assert first <= alert.t <= last
