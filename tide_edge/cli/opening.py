"""From parsed arguments to an open model or session."""

import argparse
import dataclasses
from typing import Any

from tide_edge import defaults
from tide_edge.errors import InputError
from tide_edge.model import Model
from tide_edge.retention.registry import make_policy, make_signal
from tide_edge.session import Session
from tide_edge.settings import Settings

_OF_MODEL = (
    "mmproj audio_projector quant threads gpu_layers device flash_attention detail image_tokens"
)
_SETTINGS = " ".join(field.name for field in dataclasses.fields(Settings))


def given(options: argparse.Namespace, names: str) -> dict[str, Any]:
    """Return those of the named options that are on the command line."""
    values = {name: getattr(options, name, None) for name in names.split()}
    return {name: value for name, value in values.items() if value is not None}


def open_model(options: argparse.Namespace) -> Model:
    return Model(options.model or defaults.MODEL, **given(options, _OF_MODEL))


def open_session(options: argparse.Namespace) -> Session:
    """Closing the session's model closes both."""
    settings, changes = given(options, _SETTINGS), dict(getattr(options, "policy_option", ()))
    if getattr(options, "resume", None):
        return _resumed(options, settings, changes)
    # These can be refused before a model is downloaded.
    Settings(**{"fps": 1.0, **settings})
    policy = make_policy(options.policy or defaults.POLICY, changes)
    signal = make_signal(options.signal or defaults.SIGNAL)
    return Session(open_model(options), policy=policy, signal=signal, **settings)


def _resumed(
    options: argparse.Namespace, settings: dict[str, Any], changes: dict[str, str]
) -> Session:
    if changes and not options.policy:
        raise InputError("with --resume, --policy-option needs --policy")
    policy = make_policy(options.policy, changes) if changes else options.policy
    session = Session.load(
        options.resume,
        options.model,
        policy=policy,
        signal=options.signal,
        **given(options, _OF_MODEL),
    )
    wanted = dataclasses.replace(session.settings, **settings)
    for name in sorted(settings.keys() - {"max_tokens"}):
        if (saved := getattr(session.settings, name)) != getattr(wanted, name):
            flag = f"--{name.replace('_', '-')}"
            raise InputError(f"{options.resume} was made with {flag} {saved}, which cannot change")
    session.max_tokens = wanted.max_tokens
    return session
