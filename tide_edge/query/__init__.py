"""From a question to its answer: reading it, searching the record, and putting it into words."""
