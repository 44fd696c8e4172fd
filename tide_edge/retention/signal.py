"""What a signal is, and what it is given. A higher score is more worth keeping."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

from numpy.typing import ArrayLike

from tide_edge.retention.ledger import Ledger
from tide_edge.units import Floats, Ints, State, Traced, Unit


class Cache(Protocol):
    """The model's memory, read-only. Rows are [cell, head, value]; a state is flat."""

    layers: int
    state_layers: int  # Gated DeltaNet layers
    room: int  # for the ledger's cells after the eviction that `rescore` comes before

    @property
    def ids(self) -> Ints:
        """Those of the ledger's cells, oldest first."""

    def state(self, layer: int) -> Floats: ...
    def keys(self, layer: int, ids: ArrayLike) -> Floats: ...
    def values(self, layer: int, ids: ArrayLike) -> Floats: ...

    def queries(self, layer: int) -> Floats:
        """Return the new unit's queries, after RoPE. The signal must need "queries"."""

    def attention(self, layer: int, queries: Floats) -> Floats:
        """Return the attention that each of the ledger's cells gets from its newest ones, whose
        `queries` these are. It is summed over those, and averaged over heads.
        """

    def attention_of(self, question: str) -> Floats:
        """Return [layer, cell]: the mean attention that a question would give the ledger's cells.

        It is asked with the chat template's closing tokens. The signal must need "queries".
        """

    def writes(self, layer: int) -> Floats:
        """Return [cell, head]: the size of what the new unit added to a DeltaNet layer's state.

        The signal must need "writes".
        """


@dataclass(frozen=True)
class Arrival:
    """A unit that has just been prefilled."""

    unit: Unit
    serial: int
    ids: Ints
    cache: Cache
    state_drift: float | None  # of the model's own DeltaNet state, if it has one
    opens_stream: bool = False  # the model had taken in less than half as many cells before it


class Signal:
    """Override `score` or `rescore`. An instance serves one session, and may keep state."""

    needs: ClassVar[Traced | None] = None  # recording either slows each forward pass

    def score(self, arrival: Arrival) -> ArrayLike:
        """Return one score for the new unit, or one for each of its cells."""
        return 0.0

    def rescore(self, ledger: Ledger, cache: Cache) -> ArrayLike:
        """Return a score for every cell, just before an eviction."""
        return ledger.cells["score"]

    def state(self) -> State:
        """Return what a saved memory should keep: JSON values and NumPy arrays."""
        return {}

    def restore(self, state: State) -> None:
        """Take back `state`, in which each array has become a function that returns it."""

    def reset(self) -> None:
        """Forget the stream so far."""
