"""The catalogue of models, and getting them onto the disk."""
