"""Imports run one way."""

import ast
import re

from scripts import pin

PACKAGE = pin.ROOT / "tide_edge"


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def graph():
    """Return what each subpackage or top-level module imports: its peers, and other libraries."""
    found = {}
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        names = {name.removeprefix("tide_edge.").partition(".")[0] for name in imports_of(path)}
        found.setdefault(part, set()).update(names - {part})
    return found


# Each imports only those before it.
ORDER = """errors events units support config engine sources hub retention families perception
memory archive encoding vlm alerts query runtime model session evaluation outputs site server cli
__main__"""


def test_the_packages_are_in_order():
    order, found = ORDER.split(), graph()
    assert set(order) == set(found)
    for place, part in enumerate(order):
        assert not found[part] & set(order[place + 1 :]), part


def test_the_record_needs_no_language_model_and_only_the_server_speaks_http():
    found = graph()
    assert not (found["perception"] | found["archive"]) & {"families", "encoding", "vlm"}
    assert {part for part in found if found[part] & {"fastapi", "starlette", "uvicorn"}} == {
        "server"
    }


def test_modules_are_named_by_nouns():
    gerunds = {path.stem for path in PACKAGE.rglob("*ing.py")}
    assert gerunds == {"thinning"}  # the field's own term


def test_the_top_holds_only_the_public_face_and_the_tests_mirror_the_packages():
    modules = {path.stem for path in PACKAGE.glob("[!_]*.py")}
    assert modules == {"session", "model", "config", "events", "errors", "units"}
    packages = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    tested = {path.parent.name for path in (pin.ROOT / "tests").glob("*/test_*.py")}
    assert tested == packages | {"scripts"}


def test_only_the_engine_is_native_and_only_the_command_line_draws():
    def users(library):
        return {part for part, names in graph().items() if library in names}

    assert users("ctypes") == {"engine"}
    assert users("rich") == users("prompt_toolkit") == users("typer") == {"cli"}
    assert graph()["retention"] & set(graph()) == {"errors", "events", "units"}


def test_frames_are_converted_in_one_place_that_starts_no_threads():
    calls = re.compile(r"\.(reformat|to_rgb|to_image)\(|to_ndarray\([^)]")
    users = {path.name for path in PACKAGE.rglob("*.py") if calls.search(path.read_text())}
    assert users == {"scaler.py"}


def test_no_property_is_cached_under_a_lock_that_a_fork_could_leave_held():
    for path in PACKAGE.rglob("*.py"):
        assert "functools.cached_property" not in imports_of(path), path
        assert "@functools.cached_property" not in path.read_text(), path
