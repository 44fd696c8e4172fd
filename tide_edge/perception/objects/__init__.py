"""Finds people, vehicles and animals, and follows each one. docs/objects.md has the reasons."""
