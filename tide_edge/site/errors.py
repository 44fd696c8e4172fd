"""Why a site refuses a request that is well formed. Each front end words these in its own way."""

from tide_edge.errors import InputError


class NotFoundError(InputError):
    """There is no such stream, or no such picture."""


class ConflictError(InputError):
    """The request does not fit the state that the site is in."""


class NotReadyError(InputError):
    """The same request will succeed once the model is loaded."""
