"""Sources that do not wait for the model: cameras, microphones and network streams."""
