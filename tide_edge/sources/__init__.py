"""Files, cameras and network streams, as timed frames, sound and words."""
