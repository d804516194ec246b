"""`world.maps`: the layers of one world, by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.settings import as_real, as_whole, section
from gridfolk.engine import Array
from gridfolk.worlds.economy.api.agents import BaseAgent
from gridfolk.worlds.economy.api.entities import Layers
from gridfolk.worlds.economy.api.terrain import NO_OWNER, OFF_MAP, is_accessible, map_accessibility


class Maps:
    """Layers of non-negative "health". Coin always has one, though `keys()` need not list it."""

    def __init__(self, world: Any, layers: Layers) -> None:
        self._world, self._layers = world, layers
        self.size = list(world.world_size)
        self.sz_h, self.sz_w = self.size

    def channel(self, entity_name: str) -> int:
        """Where a layer lies on the last axis of `state.layers`, for batch methods."""
        return self._layers.channel_of(entity_name)

    def plane(self, entity_name: str) -> int:
        """Where a private landmark's owners lie on the second axis of `state.owners`."""
        self.channel(entity_name)
        if entity_name not in self._layers.private:
            raise InputError(f"{entity_name} is not a private landmark, so it has no owners")
        return self._layers.private[entity_name]

    def get(self, entity_name: str, owner: bool = False) -> Array:
        """The live layer, or with `owner` the live owners of a private landmark."""
        if owner:
            return self._owners(entity_name)
        return self._world.arrays.layers[0, :, :, self.channel(entity_name)]

    def set(self, entity_name: str, map_state: Any) -> None:
        """Replace a layer. A private landmark takes `{"owner": array, "health": array}`."""
        layer = self.get(entity_name)
        if entity_name not in self._layers.private:
            layer[...] = np.maximum(self._grid(entity_name, map_state), 0)
            return
        owner, health = self._owned_grids(entity_name, map_state)
        health = np.maximum(health, 0)
        if not np.isin(owner[health > 0], range(self._world.n_agents)).all():
            raise InputError(f"every {entity_name} needs an owner from 0 to {self._world.n_agents - 1}")
        self._owners(entity_name)[...] = np.where(health > 0, owner, NO_OWNER)
        layer[...] = health

    def set_add(self, entity_name: str, map_state: Any) -> None:
        layer = self.get(entity_name)
        if entity_name not in self._layers.private:
            self.set(entity_name, layer + self._grid(entity_name, map_state))
            return
        owner, health = self._owned_grids(entity_name, map_state)
        present = self._owners(entity_name)
        if ((health != 0) & (layer > 0) & (owner != present)).any():
            raise InputError(f"cannot add to a {entity_name} of another agent")
        self.set(entity_name, {"owner": np.where(layer > 0, present, owner), "health": layer + health})

    def get_point(self, entity_name: str, r: int, c: int, owner: bool = False) -> Any:
        return self.get(entity_name, owner)[self._cell(r, c)].item()

    def set_point(self, entity_name: str, r: int, c: int, val: float, owner: int | None = None) -> None:
        layer, cell = self.get(entity_name), self._cell(r, c)
        with section("val"):
            health = max(0.0, as_real(np.asarray(val).item() * 1.0 if np.size(val) == 1 else val))
        if entity_name in self._layers.private:
            owners = self._owners(entity_name)
            if owner not in range(self._world.n_agents):
                raise InputError(f"a {entity_name} needs a mobile agent's index, not {owner!r}", ["owner"])
            if layer[cell] > 0 and owners[cell] not in (owner, NO_OWNER):
                raise InputError(f"the {entity_name} at {cell} belongs to agent {owners[cell]}, not {owner}")
            owners[cell] = owner if health else NO_OWNER
        layer[cell] = health

    def set_point_add(self, entity_name: str, r: int, c: int, value: float, owner: int | None = None) -> None:
        self.set_point(entity_name, r, c, self.get_point(entity_name, r, c) + value, owner)

    def clear(self, entity_name: str | None = None) -> None:
        """Empty one layer, or all. Agents stay where they are."""
        for name in self._layers.channel if entity_name is None else [entity_name]:
            self.get(name)[...] = 0
            if name in self._layers.private:
                self._owners(name)[...] = NO_OWNER

    def keys(self) -> list[str]:
        return list(self._layers.listed)

    def values(self) -> list[Any]:
        return list(self.state_dict.values())

    def items(self) -> list[tuple[str, Any]]:
        return list(self.state_dict.items())

    @property
    def state_dict(self) -> dict[str, Any]:
        return {
            name: {"owner": self._owners(name), "health": self.get(name)}
            if name in self._layers.private
            else self.get(name)
            for name in self._layers.listed
        }

    @property
    def state(self) -> Array:
        """A new float32 (layers, H, W)."""
        return self._world.arrays.layers[0, :, :, :-1].transpose(2, 0, 1).astype(np.float32, order="C")

    @property
    def owner_state(self) -> Array:
        """A new int16 (private landmarks, H, W)."""
        return self._world.arrays.owners[0].copy()

    @property
    def empty(self) -> Array:
        """Where every layer is zero. Agents do not count."""
        return np.asarray((self._world.arrays.layers[0] <= 0).all(axis=2))

    @property
    def unoccupied(self) -> Array:
        return self._world.loc_map < 0

    @property
    def accessibility(self) -> Array:
        """bool (agents, H, W)."""
        arrays, result = self._world.arrays, np.empty((self._world.n_agents, *self.size), bool)
        map_accessibility(arrays.layers[0], arrays.owners[0], self._layers.solid, result)
        return result

    def is_accessible(self, r: int, c: int, agent_id: int) -> bool:
        arrays, solid = self._world.arrays, self._layers.solid
        return bool(is_accessible(arrays.layers[0], arrays.owners[0], solid, int(agent_id), int(r), int(c)))

    def set_agent_loc(self, agent: BaseAgent, r: int, c: int) -> None:
        """Put an agent on any cell of the map, whatever is there."""
        agent.state["loc"] = list(self._cell(r, c))

    def clear_agent_loc(self, agent: BaseAgent | None = None) -> None:
        for cleared in self._world.agents if agent is None else [agent]:
            cleared.state["loc"] = [OFF_MAP, OFF_MAP]

    def _owners(self, name: str) -> Array:
        return self._world.arrays.owners[0, self.plane(name)]

    def _cell(self, r: int, c: int) -> tuple[int, int]:
        cell = as_whole(r), as_whole(c)
        if not self._world.is_valid(*cell):
            raise InputError(f"cell {cell} is off the {self.sz_h} x {self.sz_w} map")
        return cell

    def _grid(self, name: str, values: Any) -> Array:
        grid = np.asarray(values)
        if grid.dtype.kind not in "biuf" or list(grid.shape) != self.size:
            wanted = f"numbers of shape {tuple(self.size)}"
            raise InputError(f"layer {name} needs {wanted}, not {grid.dtype} of shape {grid.shape}")
        if not np.isfinite(grid).all():
            raise InputError(f"layer {name} needs finite numbers")
        return grid

    def _owned_grids(self, name: str, values: Any) -> tuple[Array, Array]:
        if not isinstance(values, Mapping) or not {"owner", "health"} <= values.keys():
            raise InputError(f"{name} is a private landmark; give it a dict with 'owner' and 'health'")
        return self._grid(name, values["owner"]), self._grid(name, values["health"])
