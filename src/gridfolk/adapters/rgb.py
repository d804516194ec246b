"""Pixel observations for any world: drawn from layers of ids with a palette, or from the world's picture."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo.utils.wrappers import BaseParallelWrapper

from gridfolk._base.errors import InputError, InputTypeError
from gridfolk._base.settings import whole_in_range
from gridfolk.adapters.pettingzoo import ByAgent, GridfolkParallelEnv
from gridfolk.engine import Array, Compiled, Rows, as_rows, kernel
from gridfolk.rendering import draw

__all__ = ["Palette", "RGBObservationWrapper"]

_CHANNELS = 3
_MOST_IDS = 256
_LARGEST_CELL = 64
_BLANK, _PARTIAL, _OPAQUE = range(3)
_WITH_OBJECTIVE = {"observation", "monitor", "time_left"}


class Palette:
    """Square tiles for layers of ids, by the layer's name, from the bottom layer up.

    A layer's tiles are uint8 (ids, cell, cell, 4), in RGBA. A pixel whose alpha is 0 shows what lies
    under it, which for the bottom layer is black; any other is opaque.
    """

    def __init__(self, tiles: Mapping[str, Any]) -> None:
        stacks = {name: np.asarray(stack) for name, stack in tiles.items()}
        if not stacks:
            raise InputError("a palette needs at least one layer")
        self.cell = int(next((stack.shape[1] for stack in stacks.values() if stack.ndim == 4), 1))
        self._tables: dict[str, dict[str, Array]] = {}
        for name, stack in stacks.items():
            if (stack.dtype, stack.shape[1:]) != (np.uint8, (self.cell, self.cell, 4)) or not stack.size:
                wanted = f"uint8 (ids, {self.cell}, {self.cell}, 4)"
                raise InputError(f"tiles must be {wanted}, not {stack.dtype} {stack.shape}", [name])
            if len(stack) > _MOST_IDS:
                raise InputError(f"a layer has at most {_MOST_IDS} tiles, not {len(stack)}", [name])
            self._tables[name] = _tile_tables(stack, bottom=not self._tables)

    @property
    def layers(self) -> tuple[str, ...]:
        return tuple(self._tables)

    def space(self, size: tuple[int, ...]) -> spaces.Box:
        """The space of the pictures of layers with so many rows and columns."""
        return _picture_space(size, self.cell)

    def paint(self, layers: Mapping[str, Array]) -> Array:
        """A new uint8 (rows * cell, cols * cell, 3) picture of integer layers (rows, cols)."""
        checked = {name: self._checked(name, layers) for name in self._tables}
        if len(sizes := {ids.shape for ids in checked.values()}) > 1:
            raise InputError(f"layers must have one shape, not {sorted(sizes)}")
        height, width = sizes.pop()
        picture = np.empty((height * self.cell, width * self.cell, _CHANNELS), np.uint8)
        for name, ids in checked.items():
            _paint_layer(as_rows(0), ids[None, None], picture[None, None], **self._tables[name])
        return picture

    def passes(self, sources: Mapping[str, str], target: str) -> list[Compiled]:
        """The same painting as a world's `observe` passes.

        `sources` names each layer's array, uint8 (B, N, rows, cols), and `target` that of the pictures.
        """
        return [
            Compiled(_paint_layer, ids=sources[name], pictures=target, **tables)
            for name, tables in self._tables.items()
        ]

    def _checked(self, name: str, layers: Mapping[str, Array]) -> Array:
        if name not in layers:
            raise InputError("this layer is missing", [name])
        ids, count = np.asarray(layers[name]), len(self._tables[name]["kinds"])
        if ids.ndim != 2 or ids.dtype.kind not in "biu" or not ids.size:
            raise InputError(f"must be integers (rows, cols), not {ids.dtype} {ids.shape}", [name])
        if ids.min() < 0 or ids.max() >= count:
            raise InputError(f"ids must be from 0 to {count - 1}, not {ids.min()} to {ids.max()}", [name])
        return np.array(ids, np.uint8, order="C")


class RGBObservationWrapper(BaseParallelWrapper):
    """Turns a `ParallelEnv`'s observations into uint8 (height, width, 3), and changes nothing else.

    With a `palette`, each agent gets its own observation's layers, painted. Without one, every agent of a
    gridfolk env gets the picture of the whole world, at `cell` pixels a cell. An objective's `monitor` and
    `time_left` stay beside the picture.
    """

    def __init__(self, env: Any, palette: Palette | None = None, cell: int = 8) -> None:
        super().__init__(env)
        self.palette = palette
        self.cell = whole_in_range("cell", cell, 1, _LARGEST_CELL) if palette is None else palette.cell
        if palette is None and not isinstance(getattr(env, "unwrapped", None), GridfolkParallelEnv):
            raise InputTypeError(f"{type(env).__name__} is not a gridfolk ParallelEnv, so it needs a palette")
        self.observation_spaces = {
            agent: self._space_of(env.observation_space(agent)) for agent in env.possible_agents
        }

    def __getattr__(self, name: str) -> Any:
        # Copying and unpickling look for attributes before there is an env to ask.
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env, name)

    def layers(self, observation: Mapping[str, Array]) -> Mapping[str, Array]:
        """The ids that the palette paints for one agent. By default, the observation's own entries."""
        return observation

    def observation_space(self, agent: str) -> spaces.Space:
        self.env.observation_space(agent)  # refuses an unknown agent
        return self.observation_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        observations, infos = self.env.reset(seed=seed, options=options)
        return self._drawn(observations), infos

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ...]:
        observations, *rest = self.env.step(actions)
        return self._drawn(observations), *rest

    def render(self, *mode: str) -> Any:
        return self.env.render(*mode)

    def _space_of(self, space: Any) -> spaces.Space:
        parts = space.spaces if isinstance(space, spaces.Dict) else {}
        if parts.keys() == _WITH_OBJECTIVE:
            return spaces.Dict(list({**parts, "observation": self._space_of(parts["observation"])}.items()))
        if self.palette is None:
            batch = self.env.unwrapped.batch
            scene = batch.world.tiles(batch.arrays, 0)
            return _picture_space((scene.height, scene.width), self.cell)
        if not parts.keys() >= set(self.palette.layers):
            wanted = ", ".join(self.palette.layers)
            raise InputError(f"pixels are drawn from structured observations with {wanted}, not from {space}")
        return self.palette.space(parts[self.palette.layers[0]].shape or ())

    def _drawn(self, observations: ByAgent) -> ByAgent:
        whole = None
        if self.palette is None:
            whole = draw(replace(self.env.unwrapped.batch.scene(), caption=""), self.cell)
        return {agent: self._picture(obs, whole) for agent, obs in observations.items()}

    def _picture(self, obs: Any, whole: Any) -> Any:
        if isinstance(obs, dict) and obs.keys() == _WITH_OBJECTIVE:
            return {**obs, "observation": self._picture(obs["observation"], whole)}
        return whole.copy() if self.palette is None else self.palette.paint(self.layers(obs))


def _picture_space(size: tuple[int, ...], cell: int) -> spaces.Box:
    return spaces.Box(0, 255, (*(side * cell for side in size), _CHANNELS), np.uint8)


def _tile_tables(stack: Array, bottom: bool) -> dict[str, Array]:
    """Each line of a tile as one run of bytes: its colours, and a mask of what it leaves showing."""
    count, cell = stack.shape[:2]
    solid = (stack[..., 3:] > 0).repeat(_CHANNELS, axis=-1).reshape(count, cell, -1)
    kinds = np.where(solid.all(axis=(1, 2)) | bottom, _OPAQUE, solid.any(axis=(1, 2)) * _PARTIAL)
    colors = np.ascontiguousarray(stack[..., :3].reshape(solid.shape) * solid)
    return {"colors": colors, "holes": np.where(solid, 0, 255).astype(np.uint8, order="C"), "kinds": kinds}


@kernel
def _paint_layer(rows: Rows, ids: Array, pictures: Array, colors: Array, holes: Array, kinds: Array) -> None:
    (agents, height, width), (cell, run) = ids.shape[1:], colors.shape[1:]
    strips = pictures.reshape((len(pictures), agents, height, cell, width, run))
    for world in rows:
        for agent in range(agents):
            for row in range(height):
                for col in range(width):
                    tile, strip = ids[world, agent, row, col], strips[world, agent, row]
                    if kinds[tile] == _OPAQUE:
                        for line in range(cell):
                            for at in range(run):
                                strip[line, col, at] = colors[tile, line, at]
                    elif kinds[tile] == _PARTIAL:
                        for line in range(cell):
                            for at in range(run):
                                under = strip[line, col, at] & holes[tile, line, at]
                                strip[line, col, at] = under | colors[tile, line, at]
