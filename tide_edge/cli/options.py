"""Each command's arguments, as a class. Its docstring is the help, and `examples` follow that."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from tide_edge import config
from tide_edge.cli import flags
from tide_edge.cli.flags import EXPERT, FILES, MODEL, SERVER, SOUND, STREAM, Texts, argument, flag
from tide_edge.config import HOST, MAX_UPLOAD, PORT, SERVER_SAVE_EVERY
from tide_edge.errors import InputError

_MEMORY = argument("FILE", "A memory that --save wrote, or its archive's folder.")
_RESULTS = "Results"
_TRACK = "A number from 1, a language or a title."
_SWEEP = "Several, repeated or with commas, are compared."


class Options:
    examples: ClassVar[tuple[str, ...]] = ()


@dataclass(kw_only=True)
class Run(Options, flags.NewSession, flags.Tracks, flags.Watching):
    """Watch a video and answer questions about it.

    With no question, the video is described. A TIME is written as 90, 1:30, 01:02:03.5 or 1m30s,
    and counts from the first frame.
    """

    examples = (
        'run video.mp4 -q "What happened?"',
        'run video.mp4 --ask-at 1:30 "Who is there?"',
        'run recordings/ --mask 0,0,40%,8% -q "Who came?"',
        'run rtsp://camera/live --alert "a person" --save door.tide',
    )
    source: Annotated[
        str, argument("SOURCE", "A video, sound or image file, a folder, a URL, or - for stdin.")
    ]
    more: Annotated[
        Texts, argument("MORE", "More files. All are one stream, in natural order.")
    ] = None
    realtime: Annotated[
        bool, flag("--realtime", "Play a file at its own speed, as a live source.", STREAM)
    ] = False
    audio: Annotated[str | None, flag("--audio FILE", "Take the sound from this file.", SOUND)] = (
        None
    )
    subtitles: Annotated[
        str | None, flag("--subtitles FILE", "Take the words from this file.", SOUND)
    ] = None
    audio_track: Annotated[
        str | None, flag("--audio-track WHICH", _TRACK, SOUND, "the one with the speech")
    ] = None
    subtitle_track: Annotated[
        str | None, flag("--subtitle-track WHICH", _TRACK, SOUND, "the one with the speech")
    ] = None

    def __post_init__(self) -> None:
        for name in ("audio", "subtitles"):
            if getattr(self, name) is not None and getattr(self, f"no_{name}"):
                raise InputError(f"--no-{name} is not allowed with --{name}")


@dataclass(kw_only=True)
class Webcam(Options, flags.NewSession, flags.Watching):
    """Watch a camera and talk about it."""

    examples = ("webcam", 'webcam --mic --alert "a cat"', "webcam --camera pi:0 --save desk.tide")
    camera: Annotated[
        str,
        flag(
            "--camera INDEX|DEVICE",
            "One that --list shows, such as pi:0, or a snapshot URL.",
            STREAM,
            0,
        ),
    ] = "0"
    mic: Annotated[
        str | None, flag("--mic [DEVICE]", "Also listen, to this or the default microphone.", SOUND)
    ] = None
    no_audio: Annotated[bool, flag("--no-audio", "Do not listen, even with --mic.", SOUND)] = False
    lists: Annotated[bool, flag("--list", "Show the cameras and microphones, and exit.")] = False


@dataclass(kw_only=True)
class Serve(Options, flags.NewSession, flags.Keeping, flags.Sampling, flags.Alerting):
    """Watch several streams, with a page for a browser and an API.

    Streams come back at the next start. Alerts, outputs, zones and masks are added to every stream.
    Masks stay, and the others end at a start that does not give them.
    """

    examples = (
        "serve video.mp4",
        'serve rtsp://camera/door --alert "a person" --notify mqtt://broker',
        "serve --config cameras.toml --host 0.0.0.0",
    )
    sources: Annotated[
        Texts, argument("[SOURCE]", "Files, folders, URLs or camera:0. Each is a stream.")
    ] = None
    config: Annotated[
        str | None, flag("--config FILE.toml", "Take streams from this file too.", SERVER)
    ] = None
    data: Annotated[
        str | None, flag("--data DIR", "Keep everything here.", SERVER, "the user's data folder")
    ] = None
    host: Annotated[
        str, flag("--host HOST", "Listen here. 0.0.0.0 lets other machines in.", SERVER, HOST)
    ] = HOST
    port: Annotated[int, flag("--port N", "0 takes a free one.", SERVER, PORT)] = PORT
    allow_host: Annotated[Texts, flag("--allow-host NAME", "Also answer to this name.", SERVER)] = (
        None
    )
    no_token: Annotated[
        bool, flag("--no-token", "Let whoever can connect watch the cameras.", SERVER)
    ] = False
    max_upload: Annotated[
        str, flag("--max-upload SIZE", "The largest upload.", SERVER, MAX_UPLOAD)
    ] = MAX_UPLOAD
    realtime: Annotated[
        bool, flag("--realtime", "Play files at their own speed, as live sources.", STREAM)
    ] = False
    save_every: Annotated[
        str, flag("--save-every TIME", "How often memories are saved.", FILES, SERVER_SAVE_EVERY)
    ] = SERVER_SAVE_EVERY


@dataclass(kw_only=True)
class Saved(Options, flags.OwnRetention, flags.Loading, flags.Period, flags.Output):
    resume: Annotated[str, _MEMORY]


@dataclass(kw_only=True)
class Ask(Saved, flags.Report, flags.AnswerLength, flags.Queries):
    """Ask about a saved memory."""

    examples = (
        'ask door.tide -q "Did anyone come?"',
        'ask talk.tide -q "What was said?" --start 10:00 --end 12:00',
    )
    no_archive: Annotated[
        bool, flag("--no-archive", "Answer from the working memory alone.", FILES)
    ] = False


@dataclass(kw_only=True)
class Search(Options, flags.Period, flags.Output):
    """Find moments by what was seen or said, best first."""

    examples = ('search door.tide "a man with a parcel"',)
    file: Annotated[str, _MEMORY]
    text: Annotated[str, argument("TEXT", "A description of a picture, or words that were said.")]
    limit: Annotated[int, flag("--limit N", "The most matches.", None, config.MATCHES)] = (
        config.MATCHES
    )


@dataclass(kw_only=True)
class Objects(Options, flags.Period, flags.Output):
    """List the people, vehicles and animals that were seen."""

    examples = ("objects door.tide", "objects road.tide --label truck --start 14:00")
    file: Annotated[str, _MEMORY]
    label: Annotated[
        str | None, flag("--label TEXT", "Only this class, such as person, car or animal.")
    ] = None


@dataclass(kw_only=True)
class Timeline(Saved):
    """List the scenes, events, alerts and gaps of a saved memory."""

    examples = ("timeline lecture.tide",)


@dataclass(kw_only=True)
class Export(Options, flags.Period):
    """Write the transcript, a frame or a clip from a saved memory."""

    examples = ("export talk.tide talk.srt", "export door.tide visit.mp4 --start 2:04 --end 2:16")
    file: Annotated[str, _MEMORY]
    target: Annotated[
        str, argument("OUT", "Words as .srt, .vtt or .txt, a frame as .jpg, or a clip as .mp4.")
    ]


@dataclass(kw_only=True)
class Demo(Options, flags.NewSession):
    """Draw a short video, watch it and answer a question."""

    examples = ("demo",)


@dataclass(kw_only=True)
class Eval(Options, flags.Cache, flags.Loading, flags.Tracks, flags.Sampling, flags.Output):
    """Score questions about videos, under several settings."""

    examples = (
        "eval questions.json --videos clips --policy tide,fifo",
        "eval MLVU/json/*.json --videos MLVU --preset deltas",
        "eval questions.json --merge part1.jsonl part2.jsonl",
    )
    questions: Annotated[
        list[str], argument("QUESTIONS", "Files of JSON, JSON Lines, CSV or Parquet.")
    ]
    videos: Annotated[
        str | None,
        flag("--videos DIR", "Search here, and in its subfolders, for each video.", FILES),
    ] = None
    task: Annotated[Texts, flag("--task NAME", "Take only the questions of this task.")] = None
    preset: Annotated[
        str | None, flag("--preset NAME", "A paper's comparison: omnitide or deltas.")
    ] = None
    answers: Annotated[
        str | None,
        flag("--answers DIR", "Also ask free-form questions, and write their answers here.", FILES),
    ] = None
    max_tokens: Annotated[
        int | None,
        flag("--max-tokens N", "The longest of those answers.", MODEL, config.MAX_TOKENS),
    ] = None
    lists: Annotated[bool, flag("--list", "Only show how each question is read.")] = False
    archive: Annotated[
        bool, flag("--archive", "Answer with the archive, and not from the cache alone.", MODEL)
    ] = False
    baseline: Annotated[
        str | None,
        flag("--baseline ROW", "Words that name the row to test against.", _RESULTS, "the first"),
    ] = None
    results: Annotated[
        str | None,
        flag("--results FILE", "Keep them here as they come, to resume.", _RESULTS, "in the cache"),
    ] = None
    restart: Annotated[bool, flag("--restart", "Discard the results that are kept.", _RESULTS)] = (
        False
    )
    shard: Annotated[
        str | None, flag("--shard I/N", "Take the I-th of N parts of the videos, from 1.", _RESULTS)
    ] = None
    merge: Annotated[
        Texts,
        flag("--merge FILE...", "Run nothing, and make the table of these results.", _RESULTS),
    ] = None
    cache: Annotated[
        str | None, flag("--cache DIR", "Keep the encoders' outputs here, for later runs.", FILES)
    ] = None
    report: Annotated[
        str | None, flag("--report FILE.html", "Write a page with charts.", FILES)
    ] = None
    budget: Annotated[Texts, flag("--budget CELLS", _SWEEP, MODEL, config.BUDGET)] = None
    policy: Annotated[
        Texts, flag("--policy NAME", f"{flags.POLICIES}. {_SWEEP}", MODEL, config.POLICY)
    ] = None
    signal: Annotated[
        Texts, flag("--signal NAME", f"{flags.SIGNALS}. {_SWEEP}", EXPERT, config.SIGNAL)
    ] = None
    layout: Annotated[
        Texts, flag("--layout NAME", f"{flags.LAYOUTS}. {_SWEEP}", EXPERT, config.LAYOUT)
    ] = None


@dataclass(kw_only=True)
class Bench(Options, flags.NewSession):
    """Measure speed and memory."""

    examples = ("bench", "bench video.mp4 --detail low")
    source: Annotated[str | None, argument("[SOURCE]", "A video. Default: drawn frames.")] = None
    units: Annotated[
        int | None, flag("--units N", "How many to time.", None, "a little past the budget")
    ] = None


@dataclass(kw_only=True)
class Doctor(Options, flags.Output):
    """Show the build, the devices, and the models that are stored or would fit."""


@dataclass(kw_only=True)
class Topic(Options):
    """Make an ntfy address that nobody can guess, for alerts on a phone."""


@dataclass(kw_only=True)
class Completion(Options):
    """Print a script that completes commands in a shell."""

    examples = ("completion bash >> ~/.bashrc",)
    shell: Annotated[Literal["bash", "zsh", "tcsh"], argument("SHELL", "bash, zsh or tcsh.")]


@dataclass(kw_only=True)
class List(Options, flags.Output):
    """Show the catalogue and what is stored."""


@dataclass(kw_only=True)
class Pull(Options):
    """Download a model, to use it offline."""

    examples = ("models pull whisper-base", "models pull ggml-org/InternVL3-1B-Instruct-GGUF:Q8_0")
    name: Annotated[str, argument("[NAME]", f"Default: {config.MODEL}.")] = config.MODEL
    quant: Annotated[
        str | None, flag("--quant TYPE", "Its quantisation.", None, "the catalogue's")
    ] = None


@dataclass(kw_only=True)
class Rm(Options):
    """Delete a stored model."""

    name: Annotated[str, argument("NAME", "One that models list shows.")]
    quant: Annotated[str | None, flag("--quant TYPE", "Its quantisation.", None, "every one")] = (
        None
    )
