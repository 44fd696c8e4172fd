"""Where files lie when the user has named no place."""

import os
from pathlib import Path

import platformdirs

HOME_VARIABLE = "TIDE_EDGE_HOME"


def cache_home() -> Path:
    """Return the folder for what can be fetched again."""
    return Path(os.environ.get(HOME_VARIABLE) or platformdirs.user_cache_dir("tide-edge"))


def data_home() -> Path:
    return Path(os.environ.get(HOME_VARIABLE) or platformdirs.user_data_dir("tide-edge"))
