"""Scoring multiple-choice questions about videos, under several settings at once."""
