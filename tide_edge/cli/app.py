"""The Typer application, made from the classes in `options`. This imports nothing heavy."""

import importlib
import inspect
import typing
from collections import deque
from collections.abc import Iterator
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from tide_edge.cli import options
from tide_edge.cli.flags import EXPERT
from tide_edge.errors import InputError

NO_VALUE = "\0"  # stands for a value that was left out; no real argument can hold this character


def _without_type(help_option: Any) -> Any:
    help_option.metavar = ""  # or the help would list it as "--help <bool>"
    return help_option


class _Group(TyperGroup):
    def get_help_option(self, ctx: Any) -> Any:
        return _without_type(super().get_help_option(ctx))


class _Command(TyperCommand):
    """Typer's flags take one value each. Ours that take another number are spelt out for it.

    The metavar says which they are: "TIME TEXT" takes two, "[DEVICE]" one or none, and "FILE..."
    all up to the next flag.
    """

    def get_help_option(self, ctx: Any) -> Any:
        return _without_type(super().get_help_option(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        metavars = {name: param.metavar for param in self.params for name in param.opts}
        known = {name: metavar for name, metavar in metavars.items() if name.startswith("-")}
        return super().parse_args(ctx, list(_one_value_each(deque(args), known)))


def _one_value_each(words: deque[str], metavars: dict[str, str | None]) -> Iterator[str]:
    while words and words[0] != "--":
        name, equals, attached = (word := words.popleft()).partition("=")
        if not (metavar := metavars.get(name)):
            yield word
            continue
        wanted, values = len(metavar.split()), [attached] if equals else []
        is_open = metavar.endswith("...") and not equals
        while words and (is_open or len(values) < wanted) and not _is_flag(words[0]):
            values.append(words.popleft())
        if len(values) < wanted and not metavar.startswith("["):
            raise InputError(f"{name} must be followed by {metavar}")
        for value in values or [NO_VALUE]:
            yield from (name, value)
    yield from words


def _is_flag(word: str) -> bool:
    """Neither a negative number nor a phrase is one."""
    return word.startswith("-") and word[1:2] not in "0123456789." and " " not in word.split("=")[0]


def _run(module: str, given: options.Options) -> None:
    # Imported only now, so that --help does not wait for what the commands need.
    terminal = importlib.import_module("tide_edge.cli.terminal")
    terminal.set_up_logging(getattr(given, "verbose", False))
    importlib.import_module(f"tide_edge.cli.commands.{module}").main(given)


def _add(group: typer.Typer, kind: type[options.Options], module: str | None = None) -> None:
    name = kind.__name__.lower()

    def command(**values: Any) -> None:
        _run(module or name, kind(**values))

    hints = command.__annotations__ = typing.get_type_hints(kind, include_extras=True)
    fields = sorted(  # the help shows its panels in the order of their flags
        inspect.signature(kind).parameters.values(),
        key=lambda field: hints[field.name].__metadata__[0].rich_help_panel == EXPERT,
    )
    vars(command)["__signature__"] = inspect.Signature(fields)
    paragraphs = [
        " ".join(part.split()) for part in inspect.cleandoc(kind.__doc__ or "").split("\n\n")
    ]
    examples = "\n\n".join(["Examples:", *(f"tide-edge {one}" for one in kind.examples)])
    epilog = examples if kind.examples else None
    group.command(name, cls=_Command, help="\n\n".join(paragraphs), epilog=epilog)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tide-edge {version('tide-edge')}")
        raise typer.Exit


_VERSION = typer.Option(
    "--version", metavar="", help="Show the version and exit.", callback=_show_version
)


def _root(version: Annotated[bool, _VERSION] = False) -> None:
    """Let a local model watch video in fixed memory, and ask it at any moment."""


def _models(context: typer.Context) -> None:
    """List, download and delete models."""
    if context.invoked_subcommand is None:
        _run("models", options.List())


def command_line() -> Any:
    """Return the root command."""
    settings = {"help_option_names": ["-h", "--help"]}
    root = typer.Typer(cls=_Group, add_completion=False, context_settings=settings)
    models = typer.Typer(cls=_Group)
    root.callback(epilog="Start with: tide-edge demo")(_root)
    models.callback(invoke_without_command=True)(_models)
    watching = (options.Run, options.Webcam, options.Serve, options.Demo)
    saved = (options.Ask, options.Search, options.Objects, options.Timeline, options.Export)
    tools = (options.Eval, options.Bench, options.Doctor, options.Topic, options.Completion)
    for kind in (*watching, *saved, *tools):
        _add(root, kind)
    for action in (options.List, options.Pull, options.Rm):
        _add(models, action, "models")
    root.add_typer(models, name="models")
    return typer.main.get_command(root)
