"""How large a session's memory and its texts may be."""

from tide_edge import defaults
from tide_edge.engine.memory import Memory
from tide_edge.errors import InputError, whole_number
from tide_edge.model import Model
from tide_edge.retention import Policy
from tide_edge.times import LATEST

MAX_BUDGET = 2**21
MAX_CHARACTERS = 50_000  # of any one text; checked before tokenising, which is slow on long words
MAX_QUESTION_TOKENS = 768
_FULL_BUDGET = 32_768  # by default `full` gets the model's trained context, up to this


def settle_budget(model: Model, wanted: int | None, policy: Policy, prefix: int) -> int:
    """Return the budget, which must hold the prefix and one unit."""
    if wanted is None:
        wanted = defaults.BUDGET if policy.evicts else min(model.weights.context, _FULL_BUDGET)
    budget = whole_number("the budget", wanted, -MAX_BUDGET, MAX_BUDGET)
    least = prefix + model.family.largest_picture()
    high = policy.watermarks(budget)[0] if budget >= least else budget
    if high < least:
        raise InputError(
            f"a {'budget' if high == budget else 'high watermark'} of {high} cells cannot hold "
            f"the prompt and one unit; the least that works is {least}"
        )
    return budget


def open_memory(model: Model, cells: int, layout: str | None, cache_type: str) -> Memory:
    """Make a cache of `cells`, and room for a question with any frame that is still waiting."""
    family = model.family
    waiting = family.largest_picture() if family.frames_per_unit > 1 else 0
    capacity = cells + len(family.question("?", LATEST)) + MAX_QUESTION_TOKENS + waiting
    layout = "paged" if layout is None else layout
    return Memory(model.weights, capacity, layout=layout, cache_type=cache_type)


def check_question(model: Model, question: object, reply: str = "") -> str:
    """Return the question without the space around it."""
    text = check_text("the question", question).strip()
    if not text:
        raise InputError("the question is empty")
    tokens = len(model.vocabulary.tokenize(text, reply))
    if tokens > MAX_QUESTION_TOKENS:
        raise InputError(f"the question takes {tokens} tokens; the limit is {MAX_QUESTION_TOKENS}")
    return text


def check_text(what: str, text: object) -> str:
    """Return `text` as a plain string, which can never be read as markup."""
    if not isinstance(text, str):
        raise InputError(f"{what} must be a string, not {type(text).__name__}")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{what} has {len(text)} characters; the limit is {MAX_CHARACTERS}")
    return "".join(text)
