"""Builds and runs the native tests, and compiles the CUDA kernels."""

import re
import shutil
import subprocess
import sys

import gguf
import pytest

from scripts import pin
from scripts.twins import files_of
from tests.commands import PROGRAM
from tests.conftest import required
from tide_edge.engine.library import LIBRARY_VARIABLE, native
from tide_edge.engine.system import devices
from tide_edge.support.resources import built

BUILD = pin.ROOT / "build" / "native"
KERNELS = pin.ROOT / "ggml_kernels"
HAS_GPU = any(device.is_gpu for device in devices())


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def cached(name):
    return re.search(f"^{name}:\\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


def build(target):
    output_of(cached("CMAKE_COMMAND"), "--build", BUILD, "--target", target)


def check_passes(target, sources):
    build(target)
    report = output_of(BUILD / "ggml_kernels" / "tests" / target)
    declared = sum(path.read_text().count("\nTEST(") for path in KERNELS.glob(f"tests/{sources}"))
    assert len(re.findall("^ok ", report, re.MULTILINE)) == declared > 0


def test_native_tests_pass_under_address_sanitizer():
    # The sanitized program has no fused GPU kernels, so a GPU build runs the plain one.
    check_passes("tide_tests" if HAS_GPU else "tide_tests_sanitized", "*.cpp")


# Between them they call the C interface with every layout and cache type, recurrent states,
# saving, both audio encoders, interrupts, speech, and calls that must be refused.
SANITIZED = [
    "tests/memory/test_cache.py::test_a_refused_native_call_changes_nothing",
    "tests/memory/test_cache.py::test_logits_agree_across_layouts[q8_0-0.08-True-smolvlm2-small]",
    "tests/memory/test_saving.py::test_the_sample_of_each_version_opens_and_goes_on",
    "tests/memory/test_saving.py::test_also_straight_after_an_eviction_and_without_flash_attention",
    "tests/memory/test_saving.py::test_nonsense_under_a_right_checksum_never_crashes_the_loader",
    "tests/runtime/test_interrupts.py::test_ctrl_c_anywhere_and_resuming_equals_an_unbroken_run",
    "tests/runtime/test_scheduler.py::test_closing_a_model_while_threads_make_sessions_is_safe",
    "tests/encoding/test_speech.py::test_silence_noise_and_music_fetch_no_model",
    "tests/retention/test_signals.py",
]


@pytest.mark.skipif(
    sys.platform != "linux" or HAS_GPU, reason="preloads GCC's sanitizer, on the CPU"
)
def test_pythons_calls_pass_under_address_sanitizer():
    build("tide_edge_sanitized")
    library = BUILD / "ggml_kernels" / "tests" / "libtide_edge_sanitized.so"
    runtimes = re.findall(r"=> (\S*/lib(?:asan|stdc\+\+)\.so\S*)", output_of("ldd", library))
    if not any("asan" in runtime for runtime in runtimes):
        pytest.skip("this compiler links its sanitizer statically")
    environment = [
        f"LD_PRELOAD={' '.join(sorted(runtimes))}",
        "ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1",  # Python frees little at exit
        f"{LIBRARY_VARIABLE}={library}",
    ]
    tests = [pin.ROOT / test for test in SANITIZED]
    output_of(
        "env", *environment, sys.executable, "-m", "pytest", "-qs", "-pno:cacheprovider", *tests
    )


def test_a_tensor_that_fails_on_a_worker_thread_gives_an_error_and_no_abort(video, tmp_path):
    """Whole numbers load in place of a layer's floats, and no kernel can multiply by them."""
    model, projector = files_of("smolvlm2-small")
    shutil.copy(model, tmp_path / "model.gguf")
    reader = gguf.GGUFReader(tmp_path / "model.gguf", "r+")
    (tensor,) = (one for one in reader.tensors if one.name == "blk.0.attn_norm.weight")
    tensor.field.parts[4][0] = gguf.GGMLQuantizationType.I32
    reader.data.flush()
    flags = ["--model", tmp_path / "model.gguf", "--mmproj", projector, "--threads", "2"]
    done = subprocess.run([*PROGRAM, "run", video, *flags], capture_output=True, text=True)
    assert done.returncode == 2
    assert "model.gguf is damaged" in done.stderr
    assert "unsupported types" in done.stderr.splitlines()[-1]


@pytest.mark.skipif(native().tide_best_variant() != b"avx512", reason="the test above runs them")
def test_the_avx2_kernels_pass_on_a_machine_with_avx512():
    check_passes("tide_tests_avx2", "cpu_*.cpp")


@pytest.mark.skipif(native().tide_best_variant() != b"avx2", reason="they need no stand-ins here")
def test_the_avx512_kernels_pass_with_stand_ins_for_their_instructions():
    check_passes("tide_tests_avx512_shim", "cpu_*.cpp")


@pytest.mark.parametrize("architecture", ["sm_87", "sm_89"])
def test_cuda_kernels_compile(architecture, tmp_path):
    nvcc = required("nvcc")
    includes = [f"-I{KERNELS}", f"-I{pin.clean() / 'ggml' / 'include'}"]
    flags = ["-std=c++17", f"-arch={architecture}", "--Werror=all-warnings", *includes]
    for source in KERNELS.glob("cuda/*.cu"):
        output_of(nvcc, *flags, "-c", source, "-o", tmp_path / "kernels.o")
    assert b"move_kernel" in (tmp_path / "kernels.o").read_bytes()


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
