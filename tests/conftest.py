import functools
import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from scripts import pin
from scripts.twins import files_of, folder_of
from tests.alarms import by_time, judge_whole_pictures
from tests.colours import see_colours
from tests.figures import see_figures
from tests.footage import write_noise
from tide_edge import Model, config
from tide_edge.alerts.conditions import condition_of
from tide_edge.cli import main
from tide_edge.engine import system
from tide_edge.hub import store
from tide_edge.hub.resolve import resolve
from tide_edge.perception.objects.detector import DetrDetector
from tide_edge.support.homes import HOME_VARIABLE, cache_home

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

USERS_HOME = cache_home()  # where the real model is kept from one test run to the next


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    monkeypatch.setenv(HOME_VARIABLE, str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")  # where every server of the tests is
    install_test_model(config.INDEX_MODEL)
    install_test_model(config.SENTENCE_MODEL)
    install_test_model(config.QA_MODEL)
    install_test_model(config.OBJECT_DETECTOR)  # which never finds anything


@pytest.fixture(autouse=True)
def quick_detector(monkeypatch):
    """The test detector finds nothing whatever it is shown, so it runs once for each size.

    Every picture would take half the time of a test that streams through a test model.
    """
    detect = DetrDetector.detect

    def once(self, pixels):
        found = vars(self).setdefault("found_by_size", {})
        if pixels.shape not in found or "thing 0" not in self.labels:
            found[pixels.shape] = detect(self, pixels)
        return found[pixels.shape]

    monkeypatch.setattr(DetrDetector, "detect", once)


def install_test_model(name):
    """Put a test model where the catalogue's would be, so that none is fetched."""
    folder = store.folder(name, "Q8_0")
    folder.mkdir(parents=True)
    for file in _test_files(name):
        (folder / file.name).symlink_to(file)


@functools.cache
def _test_files(name):
    files, twin = {
        config.INDEX_MODEL: (store.IndexFiles, "siglip-small"),
        config.SENTENCE_MODEL: (store.SentenceFiles, "bert-small"),
        config.QA_MODEL: (store.ExtractorFiles, "roberta-small"),
        config.OBJECT_DETECTOR: (store.DetectorFiles, "detr-small"),
    }[name]
    return files.inside(folder_of(twin))


def load_test_model(name, **options):
    model, projector = files_of(name)
    return Model(model, mmproj=projector, **{"threads": 1, **options})


@pytest.fixture(scope="session")
def smol():
    return load_test_model("smolvlm2-small")


@pytest.fixture(scope="session")
def qwen():
    return load_test_model("qwen3.5-small", image_tokens=12)


@pytest.fixture(scope="session")
def omni():
    return load_test_model("qwen2.5-omni-small", image_tokens=12)


@pytest.fixture(scope="session")
def minicpm():
    return load_test_model("minicpm-o-small")


@pytest.fixture(params=["omni", "minicpm"])
def hearing(request):
    """Each test model that hears."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["smol", "qwen"])
def model(request):
    """Each test model in turn: a plain cache under RoPE, and a hybrid one under M-RoPE."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def real():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(HOME_VARIABLE, str(USERS_HOME))
        with Model() as model:
            side = (model.index, model.meanings, model.extractor, model.detector)
            assert all(one.get(pytest.fail) for one in side)
            yield model


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """Twelve seconds of noise, so that every frame is new."""
    return write_noise(tmp_path_factory.mktemp("video") / "noise.mp4", seconds=12)


@pytest.fixture(scope="session")
def media():
    folder = os.environ.get("TIDE_EDGE_MEDIA") or pin.ROOT.parent / "shared/media"
    if not Path(folder).is_dir():
        pytest.skip("set TIDE_EDGE_MEDIA to a folder with the sample clips, formats and speech")
    return Path(folder)


@pytest.fixture
def small_default(monkeypatch):
    """Whatever model is asked for, a test model is loaded."""
    model, projector = files_of("smolvlm2-small")
    monkeypatch.setattr("tide_edge.model.resolve", lambda *_: resolve(model, projector, None, None))
    monkeypatch.setattr("tide_edge.model.default_threads", lambda: 1)


@pytest.fixture
def users_home(monkeypatch):
    monkeypatch.setenv(HOME_VARIABLE, str(USERS_HOME))


@pytest.fixture
def cli(capfd):
    def call(*words):
        code = main.run(list(map(str, words)))
        # A real process would end here. In this one, --verbose would go on to log the freeing of
        # other tests' sessions, whenever the garbage collector came to them.
        system.show_native_log(False)
        return code, *capfd.readouterr()

    return call


@pytest.fixture
def records(cli):
    def call(*words):
        code, out, err = cli(*words, "--json")
        assert code == 0, err
        return [json.loads(line) for line in out.splitlines()]

    return call


def required(program):
    """Return a program's path. Without it a test is skipped, unless CI has promised it."""
    path = shutil.which(program)
    if not path and program not in os.environ.get("TIDE_EDGE_REQUIRE", "").split():
        pytest.skip(f"no {program}")
    assert path, f"{program} is required"
    return path


@pytest.fixture
def upstream_kernels():
    system.use_own_kernels(False)
    yield
    system.use_own_kernels(True)


@pytest.fixture
def ungated(monkeypatch):
    """Every frame that changed passes the gate, for tests that count on a unit for each."""
    monkeypatch.setattr("tide_edge.perception.gate.Gate._is_novel", lambda *_: True)


@pytest.fixture
def whole_pictures(monkeypatch):
    """Every alert is judged on the whole picture."""
    judge_whole_pictures(monkeypatch)
    yield
    condition_of.cache_clear()


@pytest.fixture
def alarms(monkeypatch, ungated, whole_pictures):
    """Alerts fire by the stream's time; see `tests.alarms`."""
    monkeypatch.setattr("tide_edge.alerts.rules.Alerts.confidences", by_time)


@pytest.fixture
def detector(monkeypatch):
    """The detector and the model see the figures of `tests.figures`."""
    return see_figures(monkeypatch)


@pytest.fixture
def checks(monkeypatch):
    """The index and the model see the colours of `tests.colours`. This lists what was checked."""
    return see_colours(monkeypatch)
