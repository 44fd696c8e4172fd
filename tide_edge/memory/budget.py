"""How large a session's KV cache and its texts may be."""

from tide_edge import config
from tide_edge.config import Settings
from tide_edge.engine.kv_cache import KVCache
from tide_edge.errors import InputError, whole_number
from tide_edge.families.loaded import LoadedModel
from tide_edge.retention import Policy, Signal
from tide_edge.retention.registry import name_of

MAX_BUDGET = 2**21
MAX_QUESTION_TOKENS = 768
MAX_WORD_TOKENS = 256  # beside a picture, or waiting for one; more make units of their own
_FULL_BUDGET = 32_768  # by default `full` gets the model's trained context, up to this


def settle_budget(model: LoadedModel, settings: Settings, policy: Policy, prefix: int) -> int:
    """Return the budget, which must hold the prefix and one unit."""
    wanted = settings.budget
    if wanted is None:
        wanted = config.BUDGET if policy.evicts else min(model.weights.context, _FULL_BUDGET)
    budget = whole_number("the budget", wanted, 0, MAX_BUDGET)
    least = prefix + model.family.largest_unit(settings.fps)
    high = policy.watermarks(budget)[0] if budget >= least else budget
    if high < least:
        raise InputError(
            f"a {'budget' if high == budget else 'high watermark'} of {high} cells cannot hold "
            f"the prompt and one unit; the least that works is {least}"
        )
    return budget


def open_cache(model: LoadedModel, settings: Settings, budget: int, signal: Signal) -> KVCache:
    """Make a cache for the budget, with room beyond it for a question and what waits for a unit."""
    family = model.family
    waiting = MAX_WORD_TOKENS + family.largest_unit(settings.fps)
    asking = family.question_framing() + MAX_QUESTION_TOKENS + settings.max_tokens
    kv = KVCache(
        model.weights,
        budget + waiting + asking,
        layout=settings.layout,
        cache_type=settings.cache_type,
        traced=signal.needs,
    )
    if signal.needs == "writes" and not kv.state_layers:
        kv.close()
        raise InputError(
            f"the {name_of(signal)} signal needs Gated DeltaNet layers, such as Qwen3.5's, "
            f"and {model.name} has none"
        )
    return kv
