"""Prompts, decoding and alerts."""
