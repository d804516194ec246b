import copy
import gc
import weakref

import numba
import numpy as np
import pytest

from gridfolk.engine import kernel
from gridfolk.engine.arrays import as_rows, read_only
from gridfolk.engine.jit.chains import chain, run_calls
from gridfolk.engine.jit.kernels import PLAIN

ROWS = as_rows([0, 2])


@kernel
def append_digit(rows, numbers, digit):
    for row in rows:
        numbers[row] = 10 * numbers[row] + digit


@kernel
def append_and_count(rows, numbers, digit):
    append_digit(rows, numbers, digit)
    return len(rows)


@kernel
def append_default(rows, numbers, digit):
    append_digit(rows, numbers, 9 if digit is None else digit)


@numba.njit
def append_plainly(rows, numbers, digit):
    for row in rows:
        numbers[row] = 10 * numbers[row] + digit


@kernel(allocates=True)
def note(rows, noted, flag, small, large, single, nested, table, empty):
    noted[:5] = np.array([1.0 * flag, small, large >> np.uint64(60), single, nested[0]])
    noted[5], noted[6], noted[7] = nested[1][1], table.copy().sum(), empty.shape[1]


@kernel
def refuse(rows, numbers):
    if numbers[0]:
        raise ValueError("too soon")


def test_a_chain_makes_its_calls_in_order_whichever_of_them_python_must_make():
    numbers = np.zeros(3, np.int64)
    functions = (append_digit, append_digit, append_and_count, append_plainly, append_digit)
    calls = [(function, numbers, digit) for digit, function in enumerate(functions, 1)]
    chain([*calls, (append_default, numbers, None)])(ROWS)
    assert numbers.tolist() == [123459, 0, 123459]


@pytest.mark.parametrize("run", [run_calls, lambda calls, rows: chain(calls)(rows)], ids=["now", "chained"])
def test_every_kind_of_argument_arrives_as_it_is(run):
    noted, table = np.zeros(8), read_only(np.arange(12.0).reshape(3, 4)[::-1, ::2])
    numbers = (True, np.int8(-3), np.uint64(2**64 - 1), np.float32(0.5), (-1e300, np.array([4, 6], np.int16)))
    run([(note, noted, *numbers, table, np.zeros((0, 7)))], ROWS)
    assert noted.tolist() == [1, -3, 15, 0.5, -1e300, 6, 30, 7]


def test_an_error_ends_the_chain_and_reaches_the_caller():
    numbers = np.zeros(3, np.int64)
    with pytest.raises(ValueError, match="too soon"):
        chain([(append_digit, numbers, 1), (refuse, numbers), (append_digit, numbers, 2)])(ROWS)
    assert numbers.tolist() == [1, 0, 1]


def test_a_chain_keeps_its_arrays_alive():
    numbers = np.zeros(3, np.int64)
    run, kept = chain([(append_digit, numbers, 1)]), weakref.ref(numbers)
    del numbers
    gc.collect()
    run(ROWS)
    assert kept().tolist() == [1, 0, 1]


@pytest.mark.skipif(PLAIN, reason="nothing is chained")
def test_a_deep_copy_of_a_chain_writes_to_the_copied_arrays():
    numbers = np.zeros(3, np.int64)
    copied, run = copy.deepcopy((numbers, chain([(append_digit, numbers, 1)])))
    run(ROWS)
    assert (numbers.tolist(), copied.tolist()) == ([0, 0, 0], [1, 0, 1])
