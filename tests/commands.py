"""Ways to run the command line."""

import sys

from scripts.twins import files_of

PROGRAM = [sys.executable, "-m", "tide_edge"]


def model_flags(name="smolvlm2-small"):
    model, projector = files_of(name)
    return ["--model", str(model), "--mmproj", str(projector), "--threads", "1"]


def using(name="smolvlm2-small"):
    return [*model_flags(name), "--max-tokens", "4"]


def only(records, name):
    return [record for record in records if record["event"] == name]


def assert_refused(result, cause):
    code, out, err = result
    assert (code, out) == (2, "")
    assert cause in err
    assert len(err.splitlines()) == 1
