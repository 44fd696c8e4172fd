"""How large a session's memory and its texts may be."""

from tide_edge import defaults
from tide_edge.engine.memory import Memory
from tide_edge.errors import InputError, check_text, whole_number
from tide_edge.model import Model
from tide_edge.retention import Policy
from tide_edge.settings import Settings

MAX_BUDGET = 2**21
MAX_QUESTION_TOKENS = 768
MAX_WORD_TOKENS = 256  # beside a picture, or waiting for one; more make units of their own
_FULL_BUDGET = 32_768  # by default `full` gets the model's trained context, up to this


def settle_budget(model: Model, settings: Settings, policy: Policy, prefix: int) -> int:
    """Return the budget, which must hold the prefix and one unit."""
    wanted = settings.budget
    if wanted is None:
        wanted = defaults.BUDGET if policy.evicts else min(model.weights.context, _FULL_BUDGET)
    budget = whole_number("the budget", wanted, 0, MAX_BUDGET)
    least = prefix + model.family.largest_unit(settings.fps)
    high = policy.watermarks(budget)[0] if budget >= least else budget
    if high < least:
        raise InputError(
            f"a {'budget' if high == budget else 'high watermark'} of {high} cells cannot hold "
            f"the prompt and one unit; the least that works is {least}"
        )
    return budget


def open_memory(model: Model, settings: Settings, budget: int) -> Memory:
    """Make a cache for the budget, with room beyond it for a question and what waits for a unit."""
    family = model.family
    waiting = MAX_WORD_TOKENS + family.largest_unit(settings.fps)
    asking = family.question_framing() + MAX_QUESTION_TOKENS + settings.max_tokens
    return Memory(
        model.weights,
        budget + waiting + asking,
        layout=settings.layout,
        cache_type=settings.cache_type,
    )


def check_question(
    model: Model, question: object, beside: str = "", what: str = "the question"
) -> str:
    """Return the question without the space around it. The text `beside` it counts too."""
    text = check_text(what, question).strip()
    if not text:
        raise InputError(f"{what} is empty")
    tokens = len(model.vocabulary.tokenize(text, beside))
    if tokens > MAX_QUESTION_TOKENS:
        raise InputError(f"{what} takes {tokens} tokens; the limit is {MAX_QUESTION_TOKENS}")
    return text
