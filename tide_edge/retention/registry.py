"""Policies and signals by name, or from a user's module as `module:Class`."""

import contextlib
import dataclasses
import pkgutil
from collections.abc import Mapping
from typing import TypeVar

from tide_edge.errors import InputError, pick
from tide_edge.retention import baselines, signals, traced
from tide_edge.retention.deltas import DeltaS
from tide_edge.retention.omnipick import OmniPick
from tide_edge.retention.policy import Policy
from tide_edge.retention.signal import Signal
from tide_edge.retention.tide import Tide

T = TypeVar("T")

POLICIES: Mapping[str, type[Policy]] = {
    "tide": Tide,
    "omnipick": OmniPick,
    "deltas": DeltaS,
    "fifo": baselines.Fifo,
    "window": baselines.Window,
    "sinks": baselines.Sinks,
    "full": baselines.Full,
}
SIGNALS: Mapping[str, type[Signal]] = {
    "drift": signals.Drift,
    "shadow": signals.Shadow,
    "uniform": signals.Uniform,
    "keydiff": signals.KeyDiff,
    "key-norm": signals.KeyNorm,
    "value-norm": signals.ValueNorm,
    "tar": signals.TemporalRedundancy,
    "infinipot-v": signals.InfiniPotV,
    "h2o": traced.HeavyHitters,
    "snapkv": traced.SnapKV,
    "streammem": traced.StreamMem,
    "hermes": traced.Hermes,
    "hola": traced.Hola,
}


def make_policy(policy: str | Policy, options: Mapping[str, object] | None = None) -> Policy:
    """Return the policy with `options` set. Numbers may be given as text."""
    made = policy if isinstance(policy, Policy) else _make("policy", policy, POLICIES, Policy)
    if not options:
        return made
    known = {field.name: field for field in dataclasses.fields(made)}
    what = f"option of the {name_of(made)} policy,"
    changes = {
        name: _convert(value, pick(what, name, known).type) for name, value in options.items()
    }
    return dataclasses.replace(made, **changes)  # type: ignore[arg-type]


def make_signal(signal: str | Signal) -> Signal:
    return signal if isinstance(signal, Signal) else _make("signal", signal, SIGNALS, Signal)


def name_of(chosen: Policy | Signal) -> str:
    names = {kind: name for name, kind in (*POLICIES.items(), *SIGNALS.items())}
    return names.get(type(chosen), type(chosen).__name__)


def _make(what: str, name: str, known: Mapping[str, type[T]], base: type) -> T:
    if ":" not in str(name):
        return pick(what, name, known)()
    try:
        made: T = pkgutil.resolve_name(name)()
    except Exception as error:  # a user's module can fail in any way
        raise InputError(f"cannot make the {what} {name}: {error}") from error
    if not isinstance(made, base):
        raise InputError(f"{name} is not a tide_edge.retention.{base.__name__}")
    return made


def _convert(value: object, wanted: object) -> object:
    """Text that is no number is left as it is, for the policy to refuse by name."""
    for kind in (int, float):
        if isinstance(value, str) and wanted in (kind, kind.__name__):
            with contextlib.suppress(ValueError):
                return kind(value)
    return value
