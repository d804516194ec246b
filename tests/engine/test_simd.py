import os
import re
import subprocess
import sys

import numpy as np
import pytest

from gridfolk.engine import kernel, simd
from gridfolk.engine.jit.kernels import PLAIN, read_cell

LENGTHS = [-3, 0, 1, 11, 15, 16, 17, 32, 77]


@kernel
def halve(source, target, start, count):
    for index in simd(count):
        target[start + index] = source[index] / 2 if source[index] % 3 else -1


@kernel
def count_on_row(cells, wanted):
    found = 0
    for index in simd(len(cells)):
        row, col = read_cell(cells, index)
        found += (row == wanted) * col
    return found


@pytest.mark.parametrize("count", LENGTHS)
def test_a_simd_loop_does_what_range_does_and_writes_nothing_beyond_its_end(count):
    source, target = np.arange(100, dtype=np.uint8), np.full(120, 7, np.float32)
    expected = target.copy()
    expected[5 : 5 + max(count, 0)] = np.where(source % 3, source / 2, -1)[: max(count, 0)]
    halve(source, target, np.uint32(5), count)
    assert np.array_equal(target, expected)


@pytest.mark.parametrize("count", LENGTHS[1:])
def test_cells_are_read_whole_and_with_their_signs(count):
    cells = np.random.default_rng(count).integers(-2, 3, (count, 2), np.int32)
    assert count_on_row(cells, -1) == cells[cells[:, 0] == -1, 1].sum()


@pytest.mark.skipif(PLAIN, reason="simd is range")
def test_a_simd_loop_is_vectorised_where_a_range_is_kept_scalar():
    def optimised_code(loop):
        # Compiled from text, as cached code cannot be inspected.
        scope = {"simd": simd}
        exec(f"def double(a, b):\n    for i in {loop}(len(a)):\n        b[i] = a[i] + a[i]", scope)
        double = kernel(vectorize=False)(scope["double"])
        double(np.ones(40, np.float32), np.ones(40, np.float32))
        return double.inspect_llvm(double.signatures[0])

    vector_sum = re.compile(r"fadd <\d+ x float>")
    assert vector_sum.search(optimised_code("simd"))
    assert not vector_sum.search(optimised_code("range"))


def test_bounds_checks_reach_into_a_simd_loop():
    program = "import numpy as np, test_simd; test_simd.halve(np.ones(20), np.ones(20), 5, 16)"
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=os.path.dirname(__file__), env=environment, capture_output=True
    )
    assert b"IndexError" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("world", ["GatherTradeBuild-v0", "Foraging-8x8-2p-3f-v3"])
def test_llvm_refuses_none_of_our_simd_loops(world, tmp_path):
    program = f"import gridfolk; b = gridfolk.make_batch({world!r}); b.reset(); b.step(b.sample_actions())"
    environment = {**os.environ, "GRIDFOLK_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert "compiling kernels" in line
