"""The flags that commands share, in groups. This imports nothing heavy.

A session's flags default to None, so that a resumed session can tell which of them were given.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from tide_edge import config

QUESTIONS, STREAM, SOUND, FILES, MODEL = "Questions", "Stream", "Sound", "Files", "Model and memory"
ALERTS, SERVER, EXPERT = "Alerts", "Server", "Expert"

POLICIES = "tide, omnipick, deltas, fifo, window, sinks, full or module:Class"
SIGNALS = (
    "drift, shadow, uniform, keydiff, key-norm, value-norm, tar, infinipot-v, h2o, snapkv, "
    "streammem, hermes, hola or module:Class"
)
LAYOUTS = "paged, suffix, eager, native or gather"

Texts = list[str] | None


def flag(names: str, text: str, panel: str | None = None, default: object = None) -> Any:
    """Describe an option. `names` is as a user would type it, such as "-q --question TEXT"."""
    words = names.split()
    return typer.Option(
        *(word for word in words if word.startswith("-")),
        metavar=" ".join(word for word in words if not word.startswith("-")),
        help=text if default is None else f"{text} Default: {default}.",
        rich_help_panel=panel,
        show_default=False,
    )


def argument(name: str, text: str) -> Any:
    return typer.Argument(metavar=name, help=text, show_default=False)


@dataclass(kw_only=True)
class Output:
    json: Annotated[bool, flag("--json", "Print one JSON object a line.")] = False
    verbose: Annotated[bool, flag("--verbose", "Show llama.cpp's log.")] = False


@dataclass(kw_only=True)
class Queries:
    question: Annotated[
        Texts, flag("-q --question TEXT", "Ask this at the end. May be repeated.", QUESTIONS)
    ] = None


@dataclass(kw_only=True)
class AnswerLength:
    max_tokens: Annotated[
        int | None, flag("--max-tokens N", "The longest answer.", QUESTIONS, config.MAX_TOKENS)
    ] = None
    temperature: Annotated[
        float | None, flag("--temperature X", "Above 0, sample the answer's words.", QUESTIONS, 0)
    ] = None
    seed: Annotated[
        int | None, flag("--seed N", "Make a sampled answer repeat.", QUESTIONS, "at random")
    ] = None


@dataclass(kw_only=True)
class Period:
    start: Annotated[str | None, flag("--start TIME", "Only from this time on.")] = None
    end: Annotated[str | None, flag("--end TIME", "Only before this time.")] = None


@dataclass(kw_only=True)
class Report:
    report: Annotated[
        str | None, flag("--report FILE.html", "Write a page of answers and evidence.", FILES)
    ] = None


@dataclass(kw_only=True)
class OwnRetention:
    policy: Annotated[
        str | None, flag("--policy module:Class", "If the memory was made with your own.", EXPERT)
    ] = None
    signal: Annotated[
        str | None, flag("--signal module:Class", "If the memory was made with your own.", EXPERT)
    ] = None


@dataclass(kw_only=True)
class Sampling:
    fps: Annotated[
        float | None, flag("--fps N", "Frames to look at a second.", STREAM, "the model's own")
    ] = None
    every_frame: Annotated[
        bool | None,
        flag("--every-frame", "Give the model every frame, new or not.", EXPERT),
    ] = None
    speech_model: Annotated[
        str | None,
        flag(
            "--speech-model NAME", ", ".join(config.SPEECH_MODELS) + ".", SOUND, config.SPEECH_MODEL
        ),
    ] = None
    language: Annotated[
        str | None,
        flag("--language CODE", "Of the speech and the tracks, such as en.", SOUND, "detected"),
    ] = None


@dataclass(kw_only=True)
class Alerting:
    alert: Annotated[
        Texts, flag("--alert TEXT", "Report each time that this becomes true.", ALERTS)
    ] = None
    notify: Annotated[
        Texts, flag("--notify URL", "Send alerts to a webhook, MQTT or Apprise URL.", ALERTS)
    ] = None
    cooldown: Annotated[
        str | None,
        flag(
            "--cooldown TIME", "Gather an alert's repeats for this long.", ALERTS, config.COOLDOWN
        ),
    ] = None


@dataclass(kw_only=True)
class Keeping:
    masks: Annotated[
        Texts,
        flag("--mask X,Y,W,H", "Ignore this part, in pixels or percent. May be repeated.", STREAM),
    ] = None
    zones: Annotated[
        Texts,
        flag(
            "--zone NAME=X,Y,...", "Name a polygon, in pixels or percent. May be repeated.", STREAM
        ),
    ] = None
    no_objects: Annotated[
        bool, flag("--no-objects", "Do not follow people, vehicles and animals.", STREAM)
    ] = False
    archive_size: Annotated[
        str | None,
        flag("--archive-size SIZE", "Past this, thin old pictures.", FILES, config.ARCHIVE_SIZE),
    ] = None


@dataclass(kw_only=True)
class Watching(Report, Keeping, Sampling, Alerting, Queries):
    ask_at: Annotated[
        Texts, flag("--ask-at TIME TEXT", "Ask on reaching TIME. May be repeated.", QUESTIONS)
    ] = None
    every: Annotated[
        str | None, flag("--every TIME", "Also ask the -q questions this often.", QUESTIONS)
    ] = None
    name: Annotated[
        str | None, flag("--name TEXT", "The stream's, in what is sent.", ALERTS, "the source's")
    ] = None
    start: Annotated[str | None, flag("--start TIME", "Begin here.", STREAM)] = None
    end: Annotated[str | None, flag("--end TIME", "Stop here.", STREAM)] = None
    save: Annotated[
        str | None,
        flag("--save FILE", "Save the memory at intervals, at the end and on Ctrl-C.", FILES),
    ] = None
    save_every: Annotated[
        str, flag("--save-every TIME", "The interval, by the clock.", FILES, config.SAVE_EVERY)
    ] = str(config.SAVE_EVERY)
    resume: Annotated[
        str | None,
        flag("--resume FILE", "Go on from this memory. If --save names it, it may be new.", FILES),
    ] = None
    no_archive: Annotated[
        bool, flag("--no-archive", "Keep no pictures or words on the disk.", FILES)
    ] = False


@dataclass(kw_only=True)
class Tracks:
    no_audio: Annotated[
        bool, flag("--no-audio", "Ignore the sound, and any subtitle track.", SOUND)
    ] = False
    no_subtitles: Annotated[
        bool, flag("--no-subtitles", "Transcribe, even if there is a subtitle track.", SOUND)
    ] = False
    encoding: Annotated[
        str | None,
        flag(
            "--encoding NAME", "Of subtitle and question files, such as cp1250.", FILES, "detected"
        ),
    ] = None


@dataclass(kw_only=True)
class Loading:
    model: Annotated[
        str | None,
        flag(
            "--model NAME",
            "From models list, owner/repo:QUANT or a GGUF file.",
            MODEL,
            config.MODEL,
        ),
    ] = None
    detail: Annotated[
        str | None, flag("--detail LEVEL", "low, normal or high.", MODEL, config.DETAIL)
    ] = None
    mmproj: Annotated[
        str | None, flag("--mmproj FILE", "The vision encoder of a GGUF file.", EXPERT)
    ] = None
    audio_projector: Annotated[
        str | None, flag("--audio-projector FILE", "MiniCPM-o's audio encoder.", EXPERT)
    ] = None
    quant: Annotated[
        str | None, flag("--quant TYPE", "A quantisation such as Q8_0, Q4_K_M or F16.", EXPERT)
    ] = None
    image_tokens: Annotated[
        int | None,
        flag("--image-tokens N", "The most for a picture, in place of --detail.", EXPERT),
    ] = None
    threads: Annotated[
        int | None, flag("--threads N", "CPU threads.", EXPERT, "one for each core that it may use")
    ] = None
    gpu_layers: Annotated[
        int | None, flag("--gpu-layers N", "Layers to put on the GPU.", EXPERT, "all")
    ] = None
    device: Annotated[
        str | None, flag("--device NAMES", "GPUs that doctor lists, with commas, or none.", EXPERT)
    ] = None
    no_flash_attention: Annotated[
        bool, flag("--no-flash-attention", "Use plain attention.", EXPERT)
    ] = False


@dataclass(kw_only=True)
class Cache:
    system: Annotated[
        str | None, flag("--system TEXT", "A system prompt, which is never evicted.", MODEL)
    ] = None
    policy_option: Annotated[
        Texts,
        flag(
            "--policy-option KEY=VALUE",
            "Set high, low, recent, image, audio, text, sinks, window or buckets.",
            EXPERT,
        ),
    ] = None
    cache_type: Annotated[
        str | None, flag("--cache-type TYPE", "f16, q8_0 or f32.", EXPERT, config.CACHE_TYPE)
    ] = None


@dataclass(kw_only=True)
class NewSession(Cache, Loading, AnswerLength, Output):
    budget: Annotated[
        int | None, flag("--budget CELLS", "The most cells in the KV cache.", MODEL, config.BUDGET)
    ] = None
    policy: Annotated[
        str | None, flag("--policy NAME", f"What to keep: {POLICIES}.", EXPERT, config.POLICY)
    ] = None
    signal: Annotated[
        str | None, flag("--signal NAME", f"How to score: {SIGNALS}.", EXPERT, config.SIGNAL)
    ] = None
    layout: Annotated[str | None, flag("--layout NAME", f"{LAYOUTS}.", EXPERT, config.LAYOUT)] = (
        None
    )


def pairs(words: Sequence[str] | None) -> list[tuple[str, str]]:
    """Return the values of a flag that takes two, which the parser gives as one flat list."""
    return list(zip((words or ())[::2], (words or ())[1::2], strict=True))
