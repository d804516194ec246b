"""What the machine can do with no world in the way. Threads here never wait for each other."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gridfolk.engine import kernel
from worker import Stopwatch

_BYTES_WRITTEN, _NUMBERS_MIXED = 2**30, 2**27
_SGEMM_SIDE = 1152


@kernel
def _fill(buffer: np.ndarray, rounds: int) -> None:
    for value in range(rounds):
        for index in range(len(buffer)):
            buffer[index] = value


@kernel
def _mix(buffer: np.ndarray, rounds: int) -> None:
    for _ in range(rounds):
        for index in range(len(buffer)):
            buffer[index] = (buffer[index] ^ (buffer[index] >> 15)) * 747796405 + 1


def write(watch: Stopwatch, bytes_each: int, num_envs: int, threads: int = 1) -> Iterator[int]:
    """Fill memory as large as a batch's outputs, over and over."""
    size = bytes_each * num_envs
    rounds = max(1, _BYTES_WRITTEN // size)
    parts = [np.ones(size // threads, np.uint8) for _ in range(threads)]
    for _ in _on_threads(watch, _fill, parts, rounds):
        yield rounds * num_envs


def compute(watch: Stopwatch, threads: int = 1) -> Iterator[int]:
    """Arithmetic on numbers that stay in each core's own cache. Cores that share hardware gain little."""
    parts = [np.ones(4096, np.int64) for _ in range(threads)]
    for _ in _on_threads(watch, _mix, parts, _NUMBERS_MIXED // 4096):
        yield threads


def _on_threads(
    watch: Stopwatch, work: Callable[[np.ndarray, int], None], parts: list[np.ndarray], rounds: int
) -> Iterator[None]:
    with ThreadPoolExecutor(len(parts)) as pool:
        while True:
            with watch:
                list(pool.map(work, parts, [rounds] * len(parts)))
            yield


def sgemm(watch: Stopwatch) -> Iterator[int]:
    """Floating-point operations of NumPy's float32 product, at a size where it is near its best."""
    matrix = np.ones((_SGEMM_SIDE, _SGEMM_SIDE), np.float32)
    result = np.empty_like(matrix)
    while True:
        with watch:
            np.matmul(matrix, matrix, out=result)
        yield 2 * _SGEMM_SIDE**3
