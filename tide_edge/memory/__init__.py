"""The KV cache and its ledger under a budget, and the file that saves them."""
