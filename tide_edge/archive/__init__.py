"""The record on disk of all that a stream showed and said, and searching it."""
