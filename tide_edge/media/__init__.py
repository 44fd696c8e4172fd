"""Sources to timed frames."""
