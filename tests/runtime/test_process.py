"""Forking and exiting with models open. Either could hang, so each test runs a program."""

import subprocess
import sys

import pytest

from scripts.twins import files_of
from tests.conftest import required
from tests.footage import noise, write_media
from tide_edge.engine import system

PRELUDE = """
import faulthandler, gc, multiprocessing, signal, sys, threading
import numpy as np
from tide_edge import Model, Session, TideError

def load():
    return Model(sys.argv[1], mmproj=sys.argv[2], threads=2)

def frame(seed):
    return np.random.default_rng(seed).integers(0, 256, (480, 640, 3), dtype=np.uint8)

def use(session):
    for seed in range(3):
        session.push(frame(seed))
    return session.logits("Why?").tolist()

def forked(work):
    '''Return what the work returns in a forked child, or the message of its error.'''
    def child():
        faulthandler.register(signal.SIGALRM, chain=True)  # one that hangs says where, and ends
        signal.alarm(30)
        try:
            sender.send(work())
        except TideError as error:
            sender.send(str(error))
    receiver, sender = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    has_result = receiver.poll(35)
    process.kill()
    assert has_result, "the child hangs"
    return receiver.recv()

def keep_busy(session):
    def push():
        for seed in range(10**9):
            session.push(frame(seed))
            started.set()
    started = threading.Event()
    threading.Thread(target=push, daemon=True).start()
    started.wait()
"""

HAS_GPU = any(device.is_gpu for device in system.devices())
forks = pytest.mark.skipif(
    sys.platform != "linux" or HAS_GPU,
    reason="only Linux forks by default, and a GPU is refused in any child",
)
# Without OpenMP, each model and session owns threads, which a fork leaves behind.
INHERITED = "the same" if "OPENMP = 1" in system.build_info() else "'spawn'"


def run(program, *arguments):
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + program, *files_of("smolvlm2-small")]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@forks
def test_a_forked_child_computes_what_its_parent_does_and_the_parent_goes_on():
    run("""
model = load()
wanted = use(Session(model))
assert forked(lambda: use(Session(load()))) == wanted
assert forked(lambda: use(Session(load())) and forked(lambda: use(Session(load())))) == wanted
assert use(Session(model)) == wanted
""")


@forks
@pytest.mark.parametrize("work", ["session.logits('Why?').tolist()", "use(Session(session.model))"])
def test_what_is_inherited_works_with_openmp_and_otherwise_names_spawn(work):
    assert INHERITED in run(f"""
session = Session(load())
wanted = use(session)
got = forked(lambda: {work})
print("the same" if got == wanted else got)
assert forked(session.model.close) is None
""")


@forks
def test_a_child_does_not_free_the_parents_resampler():
    run("""
import av
from tide_edge import Source
gc.disable()
graph = av.filter.Graph()
graph.link_nodes(graph.add("anullsrc"), graph.add("abuffersink")).configure()
garbage = [graph]
garbage.append(garbage)
del graph, garbage
assert forked(gc.collect) >= 0
""")


@forks
@pytest.mark.parametrize("reader", ["read()", "pool.submit(read).result()"])
def test_a_child_reads_video_after_a_thread_of_the_parent_has(reader, tmp_path):
    video = write_media(tmp_path / "a.mkv", [noise(0, 480, 640)] * 2, 1)
    program = f"""
from concurrent.futures import ThreadPoolExecutor
from tide_edge.sources.picture import shown
import av
def read():
    with av.open(sys.argv[3]) as file:
        first = next(file.decode(video=0))
        return [int(shown(0, first, file.streams.video[0], side).pixels.sum()) for side in (99, 0)]
pool = ThreadPoolExecutor(1)
wanted = {reader}
assert forked(read) == wanted
"""
    run(program, video)


@forks
def test_a_fork_in_the_middle_of_another_threads_work_leaves_no_lock_held():
    said = run("""
model = load()
wanted = use(Session(model))
keep_busy(Session(model))
for _ in range(8):
    assert forked(lambda: use(Session(load()))) == wanted
    got = forked(lambda: use(Session(model)))
    print("the same" if got == wanted else got)
""")
    assert said.count(INHERITED) == 8


@forks
def test_a_fork_while_other_threads_open_and_drop_archives_leaves_sqlite_usable():
    run("""
from tide_edge.archive.database import Database
def version():
    return Database(None).version
def churn():
    while not is_done.is_set():
        version()
wanted, is_done = version(), threading.Event()
for _ in range(3):
    threading.Thread(target=churn).start()
try:
    for _ in range(100):
        assert forked(version) == wanted
finally:
    is_done.set()
""")


@forks
def test_a_fork_waits_for_a_thread_that_is_inside_opencv():
    run("""
import time
from tide_edge.support.exit_guard import using_opencv
is_inside, steps = threading.Event(), []
@using_opencv()
def work():
    is_inside.set()
    time.sleep(0.3)
    with using_opencv():
        steps.append("done")
threading.Thread(target=work).start()
is_inside.wait()
assert forked(lambda: steps) == ["done"]
""")


@forks
def test_a_fork_waits_while_a_thread_that_has_ended_frees_its_storage_in_opencv():
    """OpenCV does that under a lock, but too briefly to catch. So a second destructor sleeps."""
    run("""
import ctypes, os
from tide_edge.sources.glimpses import shrunk
libc, key = ctypes.CDLL(None), ctypes.c_uint()
assert libc.pthread_key_create(ctypes.byref(key), libc.usleep) == 0
def work():
    shrunk(frame(0))
    libc.pthread_setspecific(key, ctypes.c_void_p(500_000))
thread = threading.Thread(target=work)
thread.start()
thread.join()
task = f"/proc/{os.getpid()}/task/{thread.native_id}"
assert not forked(lambda: os.path.exists(task))
""")


@forks
def test_a_session_that_another_thread_held_at_the_fork_names_spawn():
    assert "'spawn'" in run("""
session, is_held = Session(load()), threading.Event()
def hold():
    with session.paused():
        is_held.set()
        threading.Event().wait()
threading.Thread(target=hold, daemon=True).start()
is_held.wait()
print(forked(lambda: session.ask("Why?")))
""")


# ggml-metal's static destructor aborts if a buffer is left. This one does if the weights are.
LAST_DESTRUCTOR = """
#include <cstdlib>
#include <fstream>
#include <string>

bool has_weights() {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);)
        if (line.find("model.gguf") != std::string::npos) return true;
    return false;
}
extern "C" int weights_are_mapped() { return has_weights(); }
static struct Device { ~Device() { if (has_weights()) std::abort(); } } device;
"""


@pytest.mark.skipif(sys.platform != "linux" or HAS_GPU, reason="reads /proc; CUDA frees nothing")
@pytest.mark.parametrize("ending", ["use(session)", "keep_busy(session)"])
def test_what_is_left_open_is_freed_before_static_destructors_run(ending, tmp_path):
    stand_in = tmp_path / "device.so"
    compile_ = [required("c++"), "-shared", "-fPIC", "-xc++", "-", "-o", stand_in]
    subprocess.run(compile_, input=LAST_DESTRUCTOR, text=True, check=True)
    program = f"""
import atexit, ctypes
device = ctypes.CDLL(sys.argv[3])
atexit.register(lambda: print(session.ask("Why?", max_tokens=1).tokens))  # it must still be open
session = Session(load())
{ending}
assert device.weights_are_mapped()
"""
    assert run(program, stand_in) == "1\n"


def test_a_daemon_thread_that_is_inside_opencv_does_not_abort_the_exit():
    run("""
import time
from tide_edge import Feed
from tide_edge.sources.frames import Frame
feed, large = Feed(), np.zeros((3001, 4001, 3), np.uint8)
def put():
    for second in range(10**9):
        feed.add(Frame(second, large))
threading.Thread(target=put, daemon=True).start()
while feed.reached < 3:
    time.sleep(0.01)
""")
