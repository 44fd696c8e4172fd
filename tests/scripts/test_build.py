"""The build on machines other than this one: a Mac, and other Pythons."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scripts import pin
from tests.conftest import required


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def test_check_cuda_measures_a_prebuilt_library_and_builds_nothing(tmp_path):
    echo = '#!/bin/sh\necho "$(basename "$0") $TIDE_EDGE_LIBRARY $*"\n'
    for name in ("tools/cmake", "tools/python3", "out/tide_tests"):
        program(tmp_path / name, echo)
    environment = {"PATH": f"{tmp_path / 'tools'}:{os.environ['PATH']}"}
    command = [pin.ROOT / "scripts/check-cuda", "--prebuilt", "out"]

    def check():
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert "has no libtide_edge.so" in check().stderr
    library = program(tmp_path / "out/libtide_edge.so", "")
    lines = check().stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["python3", "tide_tests", "python3"]
    assert f"{library.resolve()} -m scripts.benchmarks.layouts" in lines[-1]


@pytest.mark.skipif(sys.platform == "darwin", reason="the real build has done this")
def test_the_default_build_for_a_mac_configures_and_gives_each_file_its_language(tmp_path):
    """clang targets a Mac, and empty files stand in for Apple's frameworks and tools."""
    clang, tools, sdk = required("clang"), Path(sys.executable).parent, tmp_path / "sdk"
    for name in ("Foundation", "Metal", "MetalKit", "Accelerate"):
        program(sdk / f"System/Library/Frameworks/{name}.framework/{name}", "")
    settings = {
        "CMAKE_SYSTEM_NAME": "Darwin",
        "CMAKE_SYSTEM_PROCESSOR": "arm64",
        "CMAKE_SYSTEM_VERSION": "24.0",
        "CMAKE_OSX_SYSROOT": sdk,
        "CMAKE_FRAMEWORK_PATH": sdk / "System/Library/Frameworks",
        "CMAKE_INSTALL_NAME_TOOL": program(tmp_path / "install_name_tool", "#!/bin/sh\n"),
        "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",  # nothing can be linked
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        "Python_EXECUTABLE": sys.executable,
    }
    for language in ("C", "CXX", "OBJC", "OBJCXX", "ASM"):
        settings[f"CMAKE_{language}_COMPILER"] = clang
        settings[f"CMAKE_{language}_COMPILER_TARGET"] = "arm64-apple-macos15"
    settings["CMAKE_HAVE_LIBC_PTHREAD"] = "ON"  # the stand-in has no headers to find it by
    flags = [f"-D{name}={value}" for name, value in settings.items()]
    done = subprocess.run(
        ["cmake", "-S", pin.ROOT, "-B", tmp_path / "build", "-G", "Ninja", *flags],
        env=os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr

    entries = json.loads((tmp_path / "build/compile_commands.json").read_text())
    commands = {Path(entry["file"]).name: entry["command"] for entry in entries}
    assert "-x objective-c++ " in commands["launcher.mm"]
    objective_c = [command for name, command in commands.items() if name.endswith(".m")]
    assert objective_c
    assert all("-x objective-c " in command and "++" not in command for command in objective_c)


@pytest.fixture
def setup(tmp_path):
    """Runs scripts/setup in an empty project, with stand-ins for Pythons."""
    for name in ("cmake", "ggml_kernels", "models", "patches", "scripts"):
        (tmp_path / name).mkdir()
    for name in ("pyproject.toml", "CMakeLists.txt", "scripts/setup", "scripts/pin.py"):
        shutil.copy(pin.ROOT / name, tmp_path / name)

    def python(version):
        """It is the real one under another version, and only logs what pip is to install."""
        return program(
            tmp_path / version / "python",
            f"""#!{sys.executable}
import pathlib, platform, shutil, sys
sys.version, sys.executable = "{version}", __file__
sys.version_info, platform.python_version = ({version.replace(".", ",")}), lambda: "{version}"
if sys.argv[1] == "-c":
    exec(sys.argv[2])
elif sys.argv[2] == "venv":
    shutil.rmtree(sys.argv[-1], ignore_errors=True)
    shutil.copytree(pathlib.Path(__file__).parent, sys.argv[-1] + "/bin")
elif "--editable" in sys.argv:
    print("built for {version}")
""",
        )

    def run(version):
        chosen = {"PYTHON": version and str(python(version) if version[0] == "3" else version)}
        environment = os.environ | {"TIDE_EDGE_VENV": ""} | chosen
        done = subprocess.run(
            [tmp_path / "scripts/setup"], env=environment, capture_output=True, text=True
        )
        return done.returncode, done.stderr

    return run


def test_setup_makes_the_environment_again_only_when_python_changes(setup):
    assert "built for 3.10.1" in setup("3.10.1")[1]
    assert setup("3.10.1") == setup("") == (0, "")
    assert "built for 3.13.0" in setup("3.13.0")[1]
    assert setup("") == (0, "")


@pytest.mark.parametrize(
    ("python", "cause"), [("3.9.18", "Python 3.9.18, which is too old"), ("nohtyp", "cannot run")]
)
def test_setup_refuses_a_python_that_will_not_do_and_keeps_the_environment(setup, python, cause):
    setup("3.11.0")
    code, said = setup(python)
    assert code == 2
    assert cause in said
    assert "install Python 3.10 or later" in said
    assert setup("") == (0, "")
