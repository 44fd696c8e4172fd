"""Builds and runs the native tests, and compiles the CUDA kernels."""

import re
import subprocess
import sys

import pytest

from scripts import pin
from tests.conftest import required
from tide_edge.engine.library import native
from tide_edge.resources import built

BUILD = pin.ROOT / "build" / "native"
KERNELS = pin.ROOT / "ggml_kernels"


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_passes(target, sources):
    cmake = re.search("CMAKE_COMMAND:INTERNAL=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    output_of(cmake, "--build", BUILD, "--target", target)
    report = output_of(BUILD / "ggml_kernels" / "tests" / target)
    declared = sum(path.read_text().count("\nTEST(") for path in KERNELS.glob(f"tests/{sources}"))
    assert len(re.findall("^ok ", report, re.MULTILINE)) == declared > 0


def test_native_tests_pass_under_address_sanitizer():
    # The sanitized program has no fused GPU kernels, so a GPU build runs the plain one.
    has_gpu = re.search(
        "TIDE_(CUDA|METAL):BOOL=(ON|1|TRUE)", (BUILD / "CMakeCache.txt").read_text()
    )
    check_passes("tide_tests" if has_gpu else "tide_tests_sanitized", "*.cpp")


@pytest.mark.skipif(native().tide_best_variant() != b"avx512", reason="the test above runs them")
def test_the_avx2_kernels_pass_on_a_machine_with_avx512():
    check_passes("tide_tests_avx2", "cpu_kernels.cpp")


@pytest.mark.parametrize("architecture", ["sm_87", "sm_89"])
def test_cuda_kernels_compile(architecture, tmp_path):
    nvcc = required("nvcc")
    includes = [f"-I{KERNELS}", f"-I{pin.clean() / 'ggml' / 'include'}"]
    flags = ["-std=c++17", f"-arch={architecture}", "--Werror=all-warnings", *includes]
    for source in KERNELS.glob("cuda/*.cu"):
        output_of(nvcc, *flags, "-c", source, "-o", tmp_path / "kernels.o")
    assert b"edit_kernel" in (tmp_path / "kernels.o").read_bytes()


def test_no_patch_touches_a_gpu_back_end():
    """If one ever does, the files that it touches must be compiled above too."""
    touched = "".join(path.read_text() for path in pin.PATCHES.glob("*.patch"))
    assert "+++ b/src/" in touched
    assert not re.search(r"\+\+\+ b/.*(cuda|metal)", touched)


@pytest.mark.skipif(sys.platform != "linux", reason="reads ELF symbols")
def test_the_library_exports_only_our_interface():
    listing = output_of("nm", "-D", "--defined-only", built("engine/libtide_edge.*")[0])
    declared = re.findall(r"\b(tide_\w+)\(", (KERNELS / "api" / "tide.h").read_text())
    assert {line.split()[-1] for line in listing.splitlines()} == set(declared)
