"""Keeps the dicts that users see equal to the arrays that kernels see.

At any moment one side holds the truth. Only what has changed is copied, so a value that no kernel
touched keeps its Python type, and dicts are updated in place, so references to them stay good.
"""

import math
import numbers
import reprlib
from collections.abc import Callable, Collection, Sequence
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from gridfolk.engine import Array
from gridfolk.plugins import ContractError
from gridfolk.worlds.economy.api.terrain import OFF_MAP
from gridfolk.worlds.economy.runtime.calls import fingerprint

_PARTS_OF_STATE = ("inventory", "escrow", "endogenous")
_STATE = attrgetter("state")


def _index(lines: Sequence[int], columns: Sequence[int]) -> tuple[Any, ...]:
    """Slices where they serve, as they are several times quicker."""
    spans = [range(part[0], part[-1] + 1) if len(part) else range(0) for part in (lines, columns)]
    if [*map(list, spans)] != [list(lines), list(columns)]:
        return np.ix_(lines, columns)
    return tuple(slice(span.start, span.stop) for span in spans)


class Table:
    """One dict of each holder, beside an array with a line for each holder and a column for each key.

    Whole amounts of the `counted` keys appear as ints. The `loose` ones may hold any object, for which the
    array has NaN. `place` gives the lines and columns, if they are not the first.
    """

    def __init__(
        self,
        array: str,
        holders: Sequence[Any],
        attribute: str,
        keys: Sequence[Any],
        counted: Collection[Any] = (),
        loose: Collection[Any] = (),
        place: tuple[Sequence[int], Sequence[int]] | None = None,
    ) -> None:
        self.array, self.holders, self.attribute = array, holders, attribute
        self.keys, self.counted, self.loose, self._zeros = list(keys), counted, loose, [0] * len(keys)
        self._place = _index(*(place or (range(len(holders)), range(len(keys)))))
        self._is_placed = place is not None
        self.agreed: list[list[Any]] = []
        self.loaded: bytes | None = None
        """The array's bytes while it has `agreed`: the quickest way to see that nothing changed."""
        self._copies: list[Any] | None = None
        """Of the holders' dicts, or of a field's values, while they agree: the same for the other way."""
        self._is_field, self._is_in_state = attribute == "state", attribute in ("state", *_PARTS_OF_STATE)
        getter: Any = itemgetter if self._is_in_state else attrgetter
        self._read = getter(self.keys[0] if self._is_field else attribute)

    def _parts(self) -> list[Any]:
        return [*map(self._read, map(_STATE, self.holders) if self._is_in_state else self.holders)]

    def _agree(self) -> None:
        try:
            parts = self._parts()
            self._copies = parts if self._is_field else [*map(dict, parts)]
        except (KeyError, TypeError, ValueError):
            self._copies = None

    def forget(self) -> None:
        self.agreed, self._copies, self.loaded = [], None, None

    def _grid(self, world: Any) -> Array:
        array = world._named[self.array]
        return array.reshape(array.shape[1] if self._is_placed else len(self.holders), -1)

    def store(self, world: Any) -> None:
        try:
            if self._parts() == self._copies:
                return
        except (KeyError, ValueError):
            pass
        self._agree()
        keys, attribute, zeros = self.keys, self.attribute, self._zeros
        try:
            values = [[*map(getattr(holder, attribute).get, keys, zeros)] for holder in self.holders]
            if values == self.agreed:
                return
            self._grid(world)[self._place] = [[*map(float, line)] for line in values]
        except (TypeError, ValueError, KeyError, AttributeError, OverflowError):
            self._copies = None
            values = [[self._number(holder, key) for key in keys] for holder in self.holders]
            self._grid(world)[self._place] = values
        self.agreed, self.loaded = values, world._named[self.array].tobytes()

    def _number(self, holder: Any, key: Any) -> float:
        whose = f"agent {holder.idx}'s {self.attribute}" if hasattr(holder, "idx") else self.attribute
        try:
            value = getattr(holder, self.attribute).get(key, 0)
        except (KeyError, AttributeError):
            raise ContractError(f"{whose} must be a dict with numbers for {self.keys}") from None
        if key in self.loose and not isinstance(value, numbers.Real):
            return math.nan
        try:
            return float(np.asarray(value).item())
        except (TypeError, ValueError, OverflowError):
            raise ContractError(f"{whose}[{key!r}] must be a number, not {reprlib.repr(value)}") from None

    def load(self, world: Any) -> None:
        values, self.loaded = self._grid(world)[self._place].tolist(), world._named[self.array].tobytes()
        if values == self.agreed:
            return
        agreed = self.agreed or [[None] * len(self.keys)] * len(values)
        copies = self._copies
        for place, line in enumerate(values):
            if line != agreed[place]:
                table = getattr(self.holders[place], self.attribute)
                for key, value, old in zip(self.keys, line, agreed[place], strict=True):
                    if value != old and (value == value or key not in self.loose):
                        table[key] = value = (
                            int(value) if key in self.counted and value.is_integer() else value
                        )
                        if copies is not None:
                            (copies if self._is_field else copies[place])[
                                place if self._is_field else key
                            ] = value
        self.agreed = values


class StateSync:
    def __init__(self, world: Any) -> None:
        self._world = world
        self._tables: dict[tuple[str, str], Table] = {}
        self._places: list[list[int]] = []
        self.in_objects = True

    def link(self, table: Table, group: str = "") -> None:
        """It replaces the table of the same array and group."""
        if table.keys and table.holders:
            self._tables[table.array, group] = table

    def lend(self, key: Any, read: Callable[[], Any], write: Callable[[Any, bool], None]) -> Any:
        """A copy of something in the arrays. If it is changed, it is written back before kernels run."""
        if not self.in_objects:
            return read()
        loans = self._world._cache.setdefault("loans", {})
        if key not in loans:
            value = read()
            loans[key] = value, fingerprint(value), write
        return loans[key][0]

    def take_over(self, key: Any, value: Any, write: Callable[[Any, bool], None]) -> None:
        """Treat a value that was assigned as if it had been lent, and changed."""
        if self.in_objects:
            self._world._cache.setdefault("loans", {})[key] = value, None, write

    def write_back(self, recall: bool = False) -> None:
        """With `recall`, what was lent goes stale, as it must before anything writes to the arrays."""
        cache = self._world._cache
        for value, before, write in list((cache.pop if recall else cache.get)("loans", {}).values()):
            if fingerprint(value) != before:
                write(value, recall)

    def to_arrays(self) -> None:
        if self.in_objects:
            if "loans" in self._world._cache:
                self.write_back(recall=True)
            for table in self._tables.values():
                table.store(self._world)
            self.store_places()
            # Layers are live, so there is no telling whether anyone wrote to them.
            self._world.arrays.map_edited[0] = True
            self.in_objects = False

    def to_objects(self) -> None:
        if not self.in_objects:
            self._world._cache.pop("loans", None)
            arrays = self._world._named
            for table in self._tables.values():
                if arrays[table.array].tobytes() != table.loaded:
                    table.load(self._world)
            places = arrays["loc"].tolist()[0]
            if places != self._places:
                for agent, place in zip(self._world.agents, places, strict=True):
                    agent.state["loc"] = list(place)
                self._places = places
            self.in_objects = True

    def forget(self) -> None:
        """Take the arrays as the truth, whatever the objects hold."""
        for table in self._tables.values():
            table.forget()
        self._places, self.in_objects = [], False

    def store_places(self) -> None:
        places = [agent.state.get("loc") for agent in self._world.agents]
        if {*map(type, places)} != {list} or places != self._places:
            self._places = [self._checked(index, place) for index, place in enumerate(places)]
            self._world.arrays.loc[0] = self._places

    def _checked(self, index: int, place: Any) -> list[int]:
        try:
            row, col = map(int, place)
            if self._world.is_valid(row, col) or row == col == OFF_MAP:
                return [row, col]
        except (TypeError, ValueError, OverflowError):
            pass
        raise ContractError(f"agent {index}'s loc must be on the map or [-1, -1], not {reprlib.repr(place)}")
