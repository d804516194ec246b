"""Keeps the dicts that users see equal to the arrays that kernels see.

At any moment one side holds the truth. Only what has changed is copied, so a value that no kernel
touched keeps its Python type, and dicts are updated in place, so references to them stay good.
"""

import reprlib
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from gridfolk.engine import Array
from gridfolk.plugins import ContractError
from gridfolk.worlds.economy.api.terrain import OFF_MAP

if TYPE_CHECKING:
    from gridfolk.worlds.economy.api.world import World


class _Table:
    """One dict of each holder, beside an array with a line for each holder and a column for each key."""

    def __init__(
        self,
        array: str,
        holders: Sequence[Any],
        attribute: str,
        keys: Sequence[Any],
        counted: Collection[Any],
    ) -> None:
        self.array, self.holders, self.attribute = array, holders, attribute
        self.keys, self.counted, self._zeros = list(keys), counted, [0] * len(keys)
        self.agreed: list[list[Any]] = []
        self._loaded = b""
        """The array's bytes when `load` last made `agreed`: the quickest way to see that nothing changed."""

    def _cells(self, world: "World") -> Array:
        return world.arrays[self.array].reshape(len(self.holders), -1)[:, : len(self.keys)]

    def store(self, world: "World") -> None:
        keys, attribute, zeros = self.keys, self.attribute, self._zeros
        try:
            values = [[*map(getattr(holder, attribute).get, keys, zeros)] for holder in self.holders]
            if values != self.agreed:
                self._cells(world)[...] = [[*map(float, line)] for line in values]
                self.agreed, self._loaded = values, b""
        except (TypeError, ValueError, KeyError, AttributeError, OverflowError) as error:
            raise ContractError(
                f"every {attribute} must be a dict with numbers for {keys}: {error}"
            ) from error

    def load(self, world: "World") -> None:
        stored = world.arrays[self.array].tobytes()
        if stored == self._loaded and self.agreed:
            return
        values, self._loaded = self._cells(world).tolist(), stored
        if values == self.agreed:
            return
        agreed = self.agreed or [[None] * len(self.keys)] * len(values)
        for holder, line, before in zip(self.holders, values, agreed, strict=True):
            if line != before:
                table = getattr(holder, self.attribute)
                for key, value, old in zip(self.keys, line, before, strict=True):
                    if value != old:
                        table[key] = int(value) if key in self.counted and value.is_integer() else value
        self.agreed = values


class StateSync:
    def __init__(self, world: "World") -> None:
        self._world = world
        self._tables: list[_Table] = []
        self._places: list[list[int]] = []
        self.in_objects = True

    def link(
        self,
        array: str,
        holders: Sequence[Any],
        attribute: str,
        keys: Sequence[Any],
        counted: Collection[Any] = (),
    ) -> None:
        """StateSync each holder's dict `attribute`. Whole amounts of the `counted` keys appear as ints."""
        if keys:
            self._tables.append(_Table(array, holders, attribute, keys, counted))

    def to_arrays(self) -> None:
        if self.in_objects:
            for table in self._tables:
                table.store(self._world)
            self.store_places()
            # Layers are live, so there is no telling whether anyone wrote to them.
            self._world.arrays.map_edited[0] = True
            self.in_objects = False

    def to_objects(self) -> None:
        if not self.in_objects:
            for table in self._tables:
                table.load(self._world)
            places = self._world.arrays.loc[0].tolist()
            if places != self._places:
                for agent, place in zip(self._world.agents, places, strict=True):
                    agent.state["loc"] = list(place)
                self._places = places
            self.in_objects = True

    def forget(self) -> None:
        """Take the arrays as the truth, whatever the faces hold."""
        for table in self._tables:
            table.agreed = []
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
