"""Several cameras on one model: their settings, their folders, and keeping them watched."""
