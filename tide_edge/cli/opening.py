"""From parsed arguments to an open session."""

import argparse
import contextlib
from collections.abc import Iterator

from tide_edge.model import Model
from tide_edge.retention.registry import make_policy, make_signal
from tide_edge.session import Session


@contextlib.contextmanager
def open_session(
    options: argparse.Namespace, *, fps: float | None = None, every_frame: bool = False
) -> Iterator[Session]:
    # These can be refused before a model is downloaded.
    policy = make_policy(options.policy, dict(options.policy_option))
    signal = make_signal(options.signal)
    with (
        Model(
            options.model,
            mmproj=options.mmproj,
            quant=options.quant,
            threads=options.threads,
            gpu_layers=options.gpu_layers,
            device=options.device,
            flash_attention=not options.no_flash_attention,
            image_tokens=options.image_tokens,
        ) as model,
        Session(
            model,
            budget=options.budget,
            policy=policy,
            signal=signal,
            layout=options.layout,
            cache_type=options.cache_type,
            system=options.system,
            max_tokens=options.max_tokens,
            fps=fps,
            every_frame=every_frame,
        ) as session,
    ):
        yield session
