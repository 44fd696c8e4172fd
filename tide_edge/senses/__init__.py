"""From frames, sound and words to percepts. Nothing here knows what the model remembers."""
