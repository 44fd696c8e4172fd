"""What stays in the memory: the ledger, policies and signals. Nothing here calls native code."""

from tide_edge.retention.ledger import Ledger
from tide_edge.retention.policy import Policy
from tide_edge.retention.signal import Arrival, Cache, Signal
from tide_edge.units import Kind

__all__ = ["Arrival", "Cache", "Kind", "Ledger", "Policy", "Signal"]
