"""From a command's options to an open model or session."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

from tide_edge import config
from tide_edge.archive.folder import newest_file
from tide_edge.archive.saved import archive_file, stands_alone
from tide_edge.cli import flags
from tide_edge.cli.options import Saved
from tide_edge.cli.saved_files import is_first_start
from tide_edge.config import Settings
from tide_edge.engine.whisper import check_language
from tide_edge.errors import InputError, NewerFormatError
from tide_edge.memory import provenance, saved_file
from tide_edge.model import Model
from tide_edge.retention import Policy
from tide_edge.retention.registry import make_policy, make_signal, name_of
from tide_edge.session import Session
from tide_edge.vlm.decoder import Sampling

_OF_MODEL = "mmproj audio_projector quant threads gpu_layers device detail image_tokens"
_SETTINGS = " ".join(field.name for field in dataclasses.fields(Settings))


def given(options: object, names: str) -> dict[str, Any]:
    """Return those of the named options that the command has and that are on the command line."""
    values = {name: getattr(options, name, None) for name in names.split()}
    return {name: value for name, value in values.items() if value is not None}


def policy_options(options: flags.Cache | Saved) -> list[tuple[str, str]]:
    pairs = []
    for text in getattr(options, "policy_option", None) or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--policy-option expected KEY=VALUE, not {text!r}")
        pairs.append((key.strip(), value.strip()))
    return pairs


def open_model(options: flags.Loading) -> Model:
    return Model(options.model or config.MODEL, **_model_options(options))


def open_session(
    options: flags.NewSession | Saved, *, archives: bool = True, **fixed: Any
) -> Session:
    """`fixed` are settings that have no flag in this command. Closing the model closes both."""
    settings = _settings(options) | fixed
    changes = dict(policy_options(options))
    sampling = given(options, "temperature seed")
    archive = given(options, "archive_size")
    if getattr(options, "no_archive", False) or not archives:
        archive["archive"] = False
    # These can be refused before a model is downloaded.
    Sampling(**sampling)
    config.archive_bytes(archive.get("archive_size", config.ARCHIVE_SIZE))
    path = getattr(options, "resume", None)
    if path and is_first_start(path, getattr(options, "save", None)):
        path = None
    if path and not stands_alone(Path(path)):
        try:
            session = _resumed(path, options, settings, changes, archive)
        except InputError as error:
            if (
                isinstance(error, NewerFormatError)
                or ";" in str(error)
                or not newest_file(Path(path))
            ):
                raise
            raise InputError(f"{error}; its archive opens by itself, as {path}.archive") from None
        vars(session).update(sampling)
        return session
    arguments = session_arguments(options, **fixed)
    if path:
        archive_file(Path(path))  # which refuses a folder that holds none
    with contextlib.ExitStack() as undo:
        session = Session(undo.enter_context(open_model(options)), **arguments, **archive)
        if path:
            session.adopt_archive(path)
        undo.pop_all()
    return session


def session_arguments(options: flags.NewSession | Saved, **fixed: Any) -> dict[str, Any]:
    """Return what a new session takes, checked, apart from its model and its archive."""
    settings, sampling = _settings(options) | fixed, given(options, "temperature seed")
    Sampling(**sampling)
    check_language(Settings(**{"fps": 1.0, **settings}).language)
    policy = make_policy(options.policy or config.POLICY, dict(policy_options(options)))
    signal = make_signal(options.signal or config.SIGNAL)
    return settings | sampling | {"policy": policy, "signal": signal}


def _settings(options: flags.NewSession | Saved) -> dict[str, Any]:
    settings = given(options, _SETTINGS)
    if isinstance(options, flags.Keeping):
        settings["objects"] = not options.no_objects
        if options.zones and (options.no_objects or getattr(options, "no_archive", False)):
            raise InputError("--zone needs objects, which --no-objects and --no-archive turn off")
    return settings


def _model_options(options: flags.Loading) -> dict[str, Any]:
    plain = {"flash_attention": False} if options.no_flash_attention else {}
    return given(options, _OF_MODEL) | plain


def _resumed(
    path: str,
    options: flags.NewSession | Saved,
    settings: dict[str, Any],
    changes: dict[str, str],
    archive: dict[str, Any],
) -> Session:
    policy: str | Policy | None = options.policy
    if changes:
        with saved_file.read(Path(path)) as state:
            name = options.policy or name_of(provenance.saved_policy(state, None))
        policy = make_policy(name, changes)
    session = Session.load(
        path,
        options.model,
        policy=policy,
        signal=options.signal,
        **{name: settings.pop(name, None) for name in ("masks", "objects", "zones")},
        **archive,
        **_model_options(options),
    )
    wanted = dataclasses.replace(session.settings, **settings)
    for name in sorted(settings.keys() - {"max_tokens"}):
        if (saved := getattr(session.settings, name)) != getattr(wanted, name):
            flag = f"--{name.replace('_', '-')}"
            raise InputError(f"{path} was made with {flag} {saved}, which cannot change")
    session.max_tokens = wanted.max_tokens
    return session
