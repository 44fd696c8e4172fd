"""The omni test models: against transformers, and through many evictions."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional
from transformers import (
    Qwen2_5OmniThinkerForConditionalGeneration,
    Qwen3ForCausalLM,
    WhisperConfig,
    WhisperFeatureExtractor,
)
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from scripts.twins import files_of, folder_of
from tests.commands import assert_refused, model_flags
from tests.conftest import load_test_model
from tests.footage import feed_with_sound, hiss, named, noise, relative_error, write_media
from tests.memory.test_cache import assert_ledger_equals_cache
from tide_edge import Model, Session
from tide_edge.engine.vocabulary import Markup
from tide_edge.retention import Kind, Signal

# The encoders' convolutions, pixels and cached keys are F16, and seeded layers amplify that.
ROUNDING = 2e-2
ROWS, COLUMNS = 3, 4
SOUND = hiss(3, 5 * 16000)


class Recorder(Signal):
    def __init__(self):
        self.units = []

    def score(self, arrival):
        self.units.append(arrival.unit)
        return 0.0

    def rows(self, kind):
        return [span.embeddings for unit in self.units for span in unit.spans if span.kind == kind]


def watched(model, tmp_path, frames, fps, sound=SOUND):
    """Stream a file that holds the frames and the sound without loss."""
    path = write_media(tmp_path / "clip.mkv", sound=sound)
    session = Session(model, signal=Recorder(), cache_type="f32")
    if frames is None:
        list(session.stream(path))
    for frame, part in zip(frames or (), np.split(sound, 5 * fps) if frames else (), strict=True):
        session.push(frame, part)
    return session, session.context.signal


def spectrogram(bands, seconds):
    """Block by block, as the clamp in a spectrogram goes by the loudest moment of its block."""
    extract, size = WhisperFeatureExtractor(bands), seconds * 16000
    blocks = [SOUND[first : first + size] for first in range(0, len(SOUND), size)]
    found = [
        extract(b, sampling_rate=16000)["input_features"][0][:, : len(b) // 160] for b in blocks
    ]
    return [torch.tensor(block) for block in found]


@torch.inference_mode()
def test_qwen25_omni_matches_transformers_on_an_audiovisual_clip(omni, tmp_path):
    frames = [noise(seed, 28 * ROWS, 28 * COLUMNS) for seed in range(10)]
    session, recorder = watched(omni, tmp_path, frames, 2)
    source = folder_of("qwen2.5-omni-small") / "source"
    model = Qwen2_5OmniThinkerForConditionalGeneration.from_pretrained(source)

    picture = "<|VIDEO|>" * ROWS * COLUMNS
    clip = (2 * picture + 50 * "<|AUDIO|>") * 2 + picture + 25 * "<|AUDIO|>"
    system = "You are Qwen, created by Alibaba Cloud. You are a helpful assistant."
    prompt = (
        f"<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n<|vision_bos|><|audio_bos|>"
        f"{clip}<|audio_eos|><|vision_eos|>Why?<|im_end|>\n<|im_start|>assistant\n"
    )
    ids = torch.tensor([omni.vocabulary.tokenize(Markup(prompt))])
    mean, deviation = [0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]
    pixels = (torch.tensor(np.stack(frames)) / 255 - torch.tensor(mean)) / torch.tensor(deviation)
    blocks = pixels.reshape(5, 2, ROWS, 2, 14, COLUMNS, 2, 14, 3).permute(0, 2, 5, 3, 6, 8, 1, 4, 7)
    mel, grid = torch.cat(spectrogram(128, 2), dim=1), torch.tensor([[5, 2 * ROWS, 2 * COLUMNS]])
    mask, length = torch.ones_like(ids), torch.tensor([500])
    positions, _ = model.get_rope_index(ids, None, grid, mask, True, length, torch.ones(1))

    ledger = session.context.ledger
    stream = slice(ledger.prefix, len(session.context))
    is_sound = (ids[0, stream] == model.config.audio_token_id).tolist()
    assert (ledger.cells["kind"] == Kind.AUDIO).tolist() == is_sound
    assert ledger.positions().tolist() == positions[:, 0, stream].T.tolist()
    heard = model.model.audio_tower(mel, feature_lens=length).last_hidden_state.numpy()
    assert relative_error(np.concatenate(recorder.rows(Kind.AUDIO)), heard[:100]) < ROUNDING / 5

    output = model(
        input_ids=ids,
        attention_mask=mask,
        position_ids=positions,
        input_features=mel[None],
        feature_attention_mask=torch.ones(1, 500, dtype=int),
        pixel_values_videos=blocks.reshape(20 * ROWS * COLUMNS, -1),
        video_grid_thw=grid,
    )
    assert relative_error(session.logits("Why?"), output.logits[0, -1].numpy()) < ROUNDING


def minicpm_hears(chunks):
    """transformers' Whisper layers over all chunks at once, each masked from those after it."""
    folder = folder_of("minicpm-o-small") / "ear"
    tensors = load_file(folder / "tensors.safetensors")
    encoder = WhisperEncoder(WhisperConfig.from_pretrained(folder, attn_implementation="eager"))
    encoder.eval().load_state_dict({k: v for k, v in tensors.items() if "projector" not in k})
    x = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(torch.stack(chunks)))))
    x = x.mT.flatten(0, 1)[None] + encoder.embed_positions.weight[: 50 * len(chunks)]
    chunk = torch.arange(x.shape[1]) // 50
    mask = torch.where(chunk[None] > chunk[:, None], -torch.inf, 0.0)[None, None]
    for layer in encoder.layers:
        x = layer(x, mask)

    def project(number, rows):
        name = f"audio_projector.linear{number}"
        return functional.linear(rows, tensors[f"{name}.weight"], tensors[f"{name}.bias"])

    return functional.avg_pool1d(project(2, project(1, encoder.layer_norm(x)).relu()).mT, 5)[0].T


@torch.inference_mode()
def test_minicpm_o_matches_transformers_whisper_and_qwen3(tmp_path):
    model = load_test_model("minicpm-o-small", detail="high")
    session, recorder = watched(model, tmp_path, [noise(n, 230, 250) for n in range(5)], 1)
    logits = session.logits("Why?")
    session.ask("Go on", max_tokens=1, remember=True)  # which completes the last second's unit
    heard = minicpm_hears(spectrogram(80, 1))
    assert relative_error(np.concatenate(recorder.rows(Kind.AUDIO)), heard.numpy()) < ROUNDING / 5

    text = Qwen3ForCausalLM.from_pretrained(folder_of("minicpm-o-small") / "source")
    slices = "<slice>@</slice><slice>@</slice>\n" * 2
    second = f"<image>@</image>{slices}<|audio_start|>@<|audio_end|>"
    prompt = f"<|im_start|>user\n{second * 5}Why?<|im_end|>\n<|im_start|>assistant\n"
    prompt += "<think>\n\n</think>\n\n"
    pictures, parts = iter(recorder.rows(Kind.IMAGE)), iter(recorder.rows(Kind.SLICE))
    media = [
        torch.as_tensor(rows)
        for sound in heard.split(10)
        for rows in (next(pictures), *(next(parts) for _ in range(4)), sound)
    ]
    words = [torch.tensor(model.vocabulary.tokenize(Markup(part))) for part in prompt.split("@")]
    pairs = zip(map(text.model.embed_tokens, words), [*media, heard[:0]], strict=True)
    wanted = text(inputs_embeds=torch.cat([rows for pair in pairs for rows in pair])[None]).logits
    assert relative_error(logits, wanted[0, -1].numpy()) < ROUNDING


@torch.inference_mode()
def test_minicpm_os_ear_starts_afresh_after_30_seconds(minicpm, tmp_path):
    _, recorder = watched(minicpm, tmp_path, None, 1, np.tile(SOUND, 7))
    rows = recorder.rows(Kind.AUDIO)
    assert np.array_equal(rows[:5], rows[30:])
    assert not np.allclose(rows[0], rows[5], atol=1e-3)


@pytest.mark.parametrize(
    ("samples", "tokens"),
    [(1, (0, 1)), (16_001, (25, 11)), (480_000, (750, 300)), (496_000, (775, 310))],
)
def test_sound_of_any_length_gives_its_own_count_of_tokens(
    omni, minicpm, tmp_path, samples, tokens
):
    for model, wanted in zip((omni, minicpm), tokens, strict=True):
        _, recorder = watched(model, tmp_path, None, 1, hiss(0, samples))
        assert sum(map(len, recorder.rows(Kind.AUDIO))) == wanted


@pytest.mark.parametrize("policy", ["omnipick", "tide"])
@pytest.mark.usefixtures("ungated")
def test_twenty_budgets_keep_separate_prefixes_and_asking_leaves_no_trace(hearing, policy):
    def run(asks):
        options = {"recent": 1, "image": 3, "audio": 2}
        session = Session(hearing, budget=260, policy=policy, policy_options=options, max_tokens=2)
        removed = 0
        for seed in range(200):
            removed += sum(e.removed for e in named(feed_with_sound(session, [seed]), "evict"))
            if asks and seed % 13 == 0:
                session.ask("Why?")
                assert_ledger_equals_cache(session)
        assert removed >= 20 * 260
        return session

    session = run(asks=True)
    assert np.array_equal(session.logits("Why?"), run(asks=False).logits("Why?"))
    cells, units = session.context.ledger.cells, session.context.ledger.units()
    cut = cells[~units.whole[units.of_cell]]
    assert set(cut["rank"][cut["kind"] == Kind.IMAGE].tolist()) == {0, 1, 2}
    assert set(cut["rank"][cut["kind"] == Kind.AUDIO].tolist()) == {0, 1}


def test_qwen25_omnis_keys_after_evictions_are_those_of_a_fresh_prefill(omni):
    """A first-layer key depends only on its embedding and its position."""
    options = {"policy": "fifo", "budget": 220, "cache_type": "f32"}
    long, short = Session(omni, **options), Session(omni, **options)
    feed_with_sound(long, range(13))
    feed_with_sound(short, range(8, 13))
    assert long.summary().evictions
    keys = [one.context.kv.keys(0, one.context.ledger.cells["id"]) for one in (long, short)]
    assert relative_error(*keys) < 1e-4


def test_a_video_with_no_sound_or_silent_sound_just_works(hearing, tmp_path):
    for sound in (None, np.zeros(6 * 16000)):
        events = list(
            Session(hearing).stream(write_media(tmp_path / "a.mkv", [noise(0)] * 24, 4, sound))
        )
        assert events[0].event == "unit"
        assert {event.event for event in events[1:]} == {"skip"}


def test_sound_that_comes_late_as_from_a_microphone_stays_with_its_frames(hearing):
    on_time, late = Session(hearing), Session(hearing)
    for n in range(12):
        on_time.push(noise(n), hiss(n, 8000), time=n / 2)
        late.push(noise(n), time=n / 2)
        if n:
            late.push(audio=hiss(n - 1, 8000), time=(n - 1) / 2)
    late.push(audio=hiss(11, 8000), time=5.5)
    assert np.array_equal(late.logits("Why?"), on_time.logits("Why?"))


@pytest.mark.parametrize(
    "size", [(1, 1), (3, 2000), (500, 90), (250, 230), (113, 400), (720, 1280)]
)
def test_minicpm_o_slices_a_frame_of_any_shape(size):
    family = load_test_model("minicpm-o-small", image_tokens=160).family
    overview, *slices = family.parts(np.zeros((1, *family.picture_size(*size), 3), np.uint8))
    assert len(slices) != 1
    assert len(slices) <= 9
    for part in (overview, *slices):
        assert part.shape[1] % 14 == part.shape[2] % 14 == 0
        assert 0.7 < part.shape[1] * part.shape[2] / 112**2 < 1.4


def test_a_wrong_audio_projector_is_refused_and_none_leaves_the_model_deaf(cli, video, tmp_path):
    model, projector = files_of("minicpm-o-small")
    ear = folder_of("minicpm-o-small") / "audio/twin-audio-F16.gguf"
    (tmp_path / "cut.gguf").write_bytes(ear.read_bytes()[:-999])
    flags = ["run", video, *model_flags("minicpm-o-small"), "--audio-projector"]
    assert_refused(cli(*flags, projector), "not MiniCPM-o's audio encoder")
    assert_refused(cli(*flags, tmp_path / "cut.gguf"), "cut short")
    assert Model(model, mmproj=model.with_name("mmproj.gguf")).family.unit_seconds is None
