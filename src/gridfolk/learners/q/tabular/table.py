"""A hash table from 64-bit keys to rows of numbers, and the hash that makes the keys."""

import functools
from collections.abc import Iterable, Mapping

import numpy as np

from gridfolk._base.errors import StateError
from gridfolk._base.limits import check_memory
from gridfolk.engine import Array, kernel, mix_bits, new_streams

UNSEEN = 0
"""The row of every key that the table lacks. It holds zeros, and must never be written."""
_FIRST_ROOM = 1024


def digest(parts: Iterable[Array], shape: tuple[int, ...], purpose: str) -> Array:
    """uint64 `shape`: a hash of the numbers that each of `parts`, (*shape, ...), holds for each entry.

    Digests for different purposes are unrelated, so their sum is a hash of all that they cover.
    """
    keys = np.zeros(shape, np.uint64)
    for index, part in enumerate(parts):
        numbers = np.ascontiguousarray(part).reshape(keys.size, part.size // keys.size)
        _add_hashes(numbers, _multipliers(purpose, index, numbers.shape[1]), keys.reshape(-1))
    return keys


@functools.cache
def _multipliers(purpose: str, part: int, count: int) -> Array:
    """Stored keys depend on these, so they must never change."""
    return new_streams(part, count, purpose) | np.uint64(1)


class Table:
    """Rows lie in the order of their keys' arrival, in one array for each column.

    An index with open addressing finds them. Both double as they fill, up to `capacity` keys, so fetch a
    column anew after each `insert`.
    """

    _size: int
    _index: Array
    _columns: dict[str, Array]

    def __init__(self, columns: Mapping[str, Array], capacity: int | None) -> None:
        """Each of `columns` is an example of one row's entry."""
        self._examples = {"keys": np.zeros((), np.uint64), **columns}
        self._capacity = capacity
        self.load({"keys": np.zeros(0, np.uint64)})

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, column: str) -> Array:
        return self._columns[column]

    def find(self, keys: Array) -> Array:
        """The int32 row of each key."""
        rows = np.empty(keys.shape, np.int32)
        _find(self._index, self["keys"], keys.reshape(-1), rows.reshape(-1))
        return rows

    def insert(self, keys: Array, wanted: Array) -> Array:
        """The rows of the `wanted` keys, new ones being zeros, and `UNSEEN` for the others."""
        if self._size + keys.size >= len(self["keys"]):
            self._allocate(self._size + keys.size, self.filled(self._examples, copy=False))
        rows = np.empty(keys.shape, np.int32)
        flat = (keys.reshape(-1), np.ascontiguousarray(wanted).reshape(-1), rows.reshape(-1))
        self._size = _insert(self._index, self["keys"], self._size, *flat)
        if self._capacity is not None and self._size > self._capacity:
            raise StateError(
                f"the table is full at its capacity of {self._capacity:,} keys. Raise learner.capacity, "
                "or use a smaller observation or a neural learner"
            )
        return rows

    def filled(self, names: Iterable[str], copy: bool = True) -> dict[str, Array]:
        """The rows in use, of some columns."""
        return {name: np.array(self[name][1 : self._size + 1], copy=copy) for name in names}

    def load(self, columns: Mapping[str, Array]) -> None:
        """Hold just the rows that `filled` gave, with zeros in the columns left out."""
        self._allocate(len(columns["keys"]), columns)

    def _allocate(self, room: int, kept: Mapping[str, Array]) -> None:
        row_size = sum(example.nbytes for example in self._examples.values())
        check_memory(room * row_size, f"a table of {room:,} keys", "Use a neural learner")
        rows = 1 << max(room, min(_FIRST_ROOM, 2**20 // row_size)).bit_length()
        self._size = len(kept["keys"])
        self._columns = {
            name: np.zeros((rows, *example.shape), example.dtype) for name, example in self._examples.items()
        }
        for name, column in kept.items():
            self[name][1 : self._size + 1] = column
        self._index = np.zeros(2 * rows, np.int32)
        _rebuild(self._index, self["keys"], self._size)


@kernel
def _add_hashes(numbers: Array, multipliers: Array, keys: Array) -> None:
    for entry in range(len(keys)):
        total = np.uint64(0)
        for place in range(len(multipliers)):
            # Adding zero turns -0.0 into 0.0. Whole numbers differ only in high bits, so bring those down.
            bits = np.float64(np.float64(numbers[entry, place]) + 0.0).view(np.uint64)
            total += (bits ^ (bits >> np.uint64(44))) * multipliers[place]
        keys[entry] += mix_bits(total)


@kernel(inline=True)
def _slot(index: Array, stored: Array, key: np.uint64) -> np.uint64:
    """Where the index has this key, or else where it belongs."""
    wrap = np.uint64(len(index) - 1)
    slot = key & wrap
    while index[slot] != UNSEEN and stored[index[slot]] != key:
        slot = (slot + np.uint64(1)) & wrap
    return slot


@kernel
def _find(index: Array, stored: Array, keys: Array, rows: Array) -> None:
    for at in range(len(keys)):
        rows[at] = index[_slot(index, stored, keys[at])]


@kernel
def _insert(index: Array, stored: Array, size: int, keys: Array, wanted: Array, rows: Array) -> int:
    for at in range(len(keys)):
        rows[at] = UNSEEN
        if wanted[at]:
            slot = _slot(index, stored, keys[at])
            if index[slot] == UNSEEN:
                size += 1
                index[slot], stored[size] = size, keys[at]
            rows[at] = index[slot]
    return size


@kernel
def _rebuild(index: Array, stored: Array, size: int) -> None:
    wrap = np.uint64(len(index) - 1)
    for row in range(1, size + 1):
        slot = stored[row] & wrap
        while index[slot] != UNSEEN:
            slot = (slot + np.uint64(1)) & wrap
        index[slot] = row
