"""From frames, sound and words to encoded segments. Nothing here knows the KV cache."""
