"""Sources to timed frames, sound and words."""
