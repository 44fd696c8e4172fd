"""Every command's arguments. This imports nothing heavy."""

import argparse
from typing import Any, NoReturn

from tide_edge import defaults
from tide_edge.errors import InputError


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today could clash with tomorrow's flag.
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"tide-edge {version('tide-edge')}")
        parser.exit()


def parser() -> argparse.ArgumentParser:
    root = _Parser(
        prog="tide-edge",
        description="Let a local model watch video in fixed memory, and ask it at any moment.",
    )
    root.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    run = command("run", "watch a video and answer questions about it")
    run.add_argument("source", metavar="SOURCE", help="a video file or URL")
    _questions(run)
    _stream(run)
    _session(run)

    _session(command("demo", "draw a short video, watch it and answer a question"))

    bench = command("bench", "measure speed and memory")
    bench.add_argument(
        "source", metavar="SOURCE", nargs="?", help="a video (default: drawn frames)"
    )
    bench.add_argument("--units", type=int, metavar="N", help="default: a little past the budget")
    _session(bench)

    _models(command("models", "list, download and delete models"))
    _output(command("doctor", "show the build, the devices and the stored models"))
    return root


def _questions(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("questions", "With none, the video is described.").add_argument
    add("-q", "--question", action="append", default=[], metavar="TEXT", help="ask at the end")
    add(
        "--ask-at",
        action="append",
        default=[],
        nargs=2,
        metavar=("TIME", "TEXT"),
        help="ask when the stream reaches TIME",
    )


def _stream(parser: argparse.ArgumentParser) -> None:
    times = "TIME is 90, 1:30, 01:02:03.5 or 1m30s, counted from the first frame."
    add = parser.add_argument_group("stream", times).add_argument
    add("--start", default="0", metavar="TIME", help="begin here")
    add("--end", metavar="TIME", help="stop here")
    add("--fps", type=float, metavar="N", help="frames a second (default: the model's own)")
    add("--every-frame", action="store_true", help="also take frames that show nothing new")


def _session(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--model", default=defaults.MODEL, metavar="NAME|FILE.gguf", help="default: %(default)s")
    add("--mmproj", metavar="FILE", help="the vision projector of a GGUF file")
    add("--quant", metavar="TYPE", help="such as Q8_0, Q4_K_M or F16")
    add("--system", metavar="TEXT", help="a system prompt, which is never evicted")
    add(
        "--max-tokens",
        type=int,
        default=defaults.MAX_TOKENS,
        metavar="N",
        help="the longest answer (default: %(default)s)",
    )
    add("--image-tokens", type=int, metavar="N", help="the most for one picture, on Qwen3.5")

    add = parser.add_argument_group("memory").add_argument
    add("--budget", type=int, metavar="CELLS", help=f"a hard cap (default: {defaults.BUDGET})")
    add(
        "--policy",
        default=defaults.POLICY,
        metavar="NAME",
        help="tide, omnipick, deltas, fifo, window, sinks, full or module:Class "
        "(default: %(default)s)",
    )
    add(
        "--policy-option",
        action="append",
        default=[],
        type=_setting,
        metavar="KEY=VALUE",
        help="high, low, recent, image, audio, text, sinks, window or buckets",
    )
    add(
        "--signal",
        default=defaults.SIGNAL,
        metavar="NAME",
        help="drift, shadow, uniform, keydiff, key-norm, value-norm, tar or module:Class "
        "(default: %(default)s)",
    )
    add("--layout", metavar="NAME", help="paged, suffix, eager, native or gather (default: paged)")
    add(
        "--cache-type",
        default=defaults.CACHE_TYPE,
        metavar="TYPE",
        help="f16, q8_0 or f32 (default: %(default)s)",
    )

    add = parser.add_argument_group("hardware").add_argument
    add("--threads", type=int, metavar="N", help="default: one for each core")
    add("--gpu-layers", type=int, default=-1, metavar="N", help="layers to offload (default: all)")
    add("--device", metavar="NAMES", help="GPUs from `doctor`, separated by commas, or none")
    add("--no-flash-attention", action="store_true", help="use plain attention")
    _output(parser)


def _models(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(json=False)
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    _output(actions.add_parser("list", help="show the catalogue and what is stored"))
    pull = actions.add_parser("pull", help="download a model, to use it offline")
    pull.add_argument("name", metavar="NAME", nargs="?", default=defaults.MODEL)
    pull.add_argument("--quant", metavar="TYPE", help="default: the catalogue's")
    remove = actions.add_parser("rm", help="delete a stored model")
    remove.add_argument("name", metavar="NAME")
    remove.add_argument("--quant", metavar="TYPE", help="default: every one")


def _output(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object a line")
    add("--verbose", action="store_true", help="show llama.cpp's log")


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    return key.strip(), value.strip()
