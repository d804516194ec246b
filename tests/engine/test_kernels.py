import importlib.util
import os
import subprocess
import sys
import time

import numba
import numpy as np
import pytest

from gridfolk import PluginError
from gridfolk.engine import kernel
from gridfolk.engine.jit import cache as kernel_cache
from gridfolk.engine.jit.kernels import PLAIN

pytestmark = pytest.mark.skipif(PLAIN, reason="these test our own dispatcher")

CALLEE = """
from gridfolk.engine import kernel
FACTOR = 2
@kernel
def scale(x):
    return x * FACTOR
"""
CALLER = """
from gridfolk.engine import kernel
from cached_callee import scale
@kernel
def answer(x):
    return scale(x) + 1
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GRIDFOLK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "source").mkdir()
    (tmp_path / "source/cached_callee.py").write_text(CALLEE)
    (tmp_path / "source/cached_caller.py").write_text(CALLER)
    kernel_cache.cache_root.cache_clear()
    yield tmp_path / "cache"
    kernel_cache.cache_root.cache_clear()


@pytest.fixture
def run(cache, monkeypatch, caplog):
    """Load the two files afresh, as a new process would. Gives the answer and whether it compiled."""

    def run():
        caplog.clear()
        kernel_cache._announce_compiling.cache_clear()
        for name in ("cached_callee", "cached_caller"):
            spec = importlib.util.spec_from_file_location(name, cache.parent / f"source/{name}.py")
            module = importlib.util.module_from_spec(spec)
            monkeypatch.setitem(sys.modules, name, module)
            spec.loader.exec_module(module)
        return module.answer(10), not module.answer.stats.cache_hits

    return run


def test_only_the_first_run_compiles_and_it_says_so(run, caplog):
    assert run() == (21, True)
    assert caplog.text.count("compiling kernels") == 1
    assert run() == (21, False)
    assert "compiling" not in caplog.text


@pytest.mark.parametrize(("old", "new", "answer"), [("= 2", "= 3", 31), ("x * FACTOR", "x + FACTOR", 13)])
def test_an_edit_to_a_callee_in_another_file_is_noticed(run, cache, old, new, answer):
    run()
    (cache.parent / "source/cached_callee.py").write_text(CALLEE.replace(old, new))
    assert run() == (answer, True)


def test_bounds_checks_get_a_cache_of_their_own(run, monkeypatch):
    run()
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", not numba.config.BOUNDSCHECK)
    assert run() == (21, True)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:40] + bytes(reversed(data[40:])),
    ],
    ids=["empty", "truncated", "garbled"],
)
def test_a_damaged_cache_is_rebuilt(run, cache, suffix, damage):
    run()
    (file,) = cache.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [(21, True), (21, False)]


def test_a_cache_that_is_deleted_in_use_is_made_again(run, cache):
    run()
    cache.rename(cache.with_name("gone"))
    assert [run(), run()] == [(21, True), (21, False)]


def test_a_read_only_install_still_caches(run, cache):
    source = cache.parent / "source"
    source.chmod(0o555)
    try:
        assert [run(), run()] == [(21, True), (21, False)]
        assert sorted(file.suffix for file in source.iterdir()) == [".py", ".py"]
    finally:
        source.chmod(0o755)


def test_without_a_writable_folder_kernels_run_uncached(run, cache, caplog):
    cache.write_text("a file, not a folder")
    assert run() == (21, True)
    assert "set GRIDFOLK_CACHE_DIR" in caplog.text


def test_a_full_disk_does_not_stop_a_kernel(run, monkeypatch):
    def fail(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", fail)
    assert run() == (21, True)


def test_processes_that_start_together_compile_once(cache):
    command = [sys.executable, "-c", "from cached_caller import answer; print(answer(10))"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    processes = [subprocess.Popen(command, cwd=cache.parent / "source", **pipes) for _ in range(2)]
    said = "".join(process.communicate()[0] for process in processes)
    assert (said.count("21\n"), said.count("compiling kernels")) == (2, 1)


def test_a_kernel_that_allocates_is_told_to_say_so():
    def ones(count):
        return np.ones(count).sum()

    with pytest.raises(PluginError, match="allocates=True"):
        kernel(ones)(3)
    assert kernel(allocates=True)(ones)(3) == 3


def test_cached_kernels_load_without_the_rest_of_the_compiler():
    program = """
import sys, gridfolk
batch = gridfolk.make_batch("Foraging-8x8-2p-3f-v3")
batch.reset()
batch.step(batch.sample_actions())
print("numba.np.arraymath" in sys.modules)
"""
    command = [sys.executable, "-c", program]
    subprocess.run(command, check=True, capture_output=True)
    assert subprocess.check_output(command, text=True).strip() == "False"


HELPERS = """
import enum, typing, numba, numpy as np
from numba.extending import overload, register_jitable
class Tile(enum.IntEnum):
    WALL = 2
class Pair(typing.NamedTuple):
    first: int
TABLE, WALL, PAIR = np.array([2]), Tile.WALL, Pair(2)
jitable = register_jitable(lambda: 2)
vectorized = numba.vectorize(lambda x: x + 2)
typed = numba.njit("int64()")(lambda: 2)
def overloaded(): ...
overload(overloaded)(lambda: lambda: 2)
"""


@pytest.mark.parametrize(
    ("expression", "is_cached"),
    [
        ("Tile.WALL.value", True),
        ("WALL.value", True),
        ("PAIR.first", True),
        ("package.inner.TABLE[0]", True),
        ("typed()", True),
        ("jitable()", False),
        ("vectorized(0)", False),
        ("overloaded()", False),
    ],
)
def test_a_kernel_never_runs_an_old_form_of_what_it_uses(run, cache, caplog, expression, is_cached):
    (cache.parent / "source/cached_caller.py").write_text(
        "import types, cached_callee\nfrom cached_callee import *\nfrom gridfolk.engine import kernel\n"
        "package = types.ModuleType('package')\npackage.inner = cached_callee\n"
        f"@kernel\ndef answer(x):\n    return {expression}\n"
    )
    kernel_cache._announce_uncached.cache_clear()
    (cache.parent / "source/cached_callee.py").write_text(HELPERS)
    assert run() == (2, True)
    assert ("compiled in every process" in caplog.text) != is_cached
    assert run() == (2, not is_cached)
    (cache.parent / "source/cached_callee.py").write_text(HELPERS.replace("2", "3"))
    assert run() == (3, True)


def test_unused_kernels_are_pruned_and_other_folders_stay(run, cache):
    old, recent, foreign = (cache / name for name in (f"old-{'a' * 20}", f"recent-{'b' * 20}", "notes"))
    for folder, days in ((old, 31), (recent, 29), (foreign, 99)):
        folder.mkdir(parents=True)
        (folder / "lock").touch()
        os.utime(folder, (time.time() - days * 86_400,) * 2)
    run()
    assert [old.exists(), recent.exists(), foreign.exists()] == [False, True, True]
