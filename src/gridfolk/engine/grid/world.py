"""`GridWorld`: the World contract, filled in from a map, some names and a few rules."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from gymnasium import spaces
from pydantic import Field

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.limits import MAX_AGENTS, MAX_HORIZON, check_memory
from gridfolk._base.settings import Settings, Whole, section, whole_in_range
from gridfolk.engine.arrays import Array, Arrays, Observation, Rows
from gridfolk.engine.grid.agents import put_agent, remove_agent, spawn_agents
from gridfolk.engine.grid.cells import COMPASS_MOVES, NOBODY, RELATIVE_MOVES, TURNS, fill, move_table
from gridfolk.engine.grid.maps import Tile, read_map, tile_numbers
from gridfolk.engine.grid.rules import Path, Rule, WorldState, kernels_of, parameter_name, rule
from gridfolk.engine.grid.windows import Window, see_window
from gridfolk.engine.jit.kernels import kernel
from gridfolk.engine.options import layout_option, read_cells
from gridfolk.engine.passes import Compiled, Pass
from gridfolk.engine.random import random_uniform
from gridfolk.engine.scene import AGENT_COLORS, Color, FieldOfView, Scene, Sprite
from gridfolk.engine.simulation import engine_arrays
from gridfolk.engine.spec import Group, WorldSpec
from gridfolk.engine.world import World

BEAM_COLORS: tuple[Color, ...] = ((252, 222, 60), (90, 215, 255))
"""Of the marks 1 and 2."""
_FIRST_RANDOM_END, _RANDOM_END_EVERY = 1099, 100

_MISTAKEN_NAMES = {
    **dict.fromkeys(("max_steps", "horizon"), "the step limit is the option max_steps"),
    "n_agents": "use num_agents",
    "step": "use advance",
}


class GridOptions(Settings):
    max_steps: Whole = Field(100, ge=1, le=MAX_HORIZON, description="step limit")
    observation: Literal["standard", "compact"] = Field("standard", description="`compact` is one vector")


class GridWorld(World):
    """A world on a map. A subclass sets the attributes below, in its body or before `super().__init__`.

    `reset`, `advance` and `observe` may list rules beside other passes. Before `reset` runs, the map and
    `state` are as declared and nobody is placed; after it, those still unplaced are spawned.
    Beside the engine's arrays, a rule can use these of a world with N agents:

    | `world.` | type and shape | holds |
    |---|---|---|
    | `ground` | uint8 (rows, cols) | each cell's tile |
    | `occupant` | int16 (rows, cols) | the agent there, or `NOBODY` |
    | `position`, `facing` | int32 (N, 2), (N,) | each agent's cell and direction |
    | `frozen` | int32 (N,) | an agent neither moves nor turns while this is not 0 |
    | `moved` | bool (N,) | whether the last move took it to another cell |
    | `beams` | uint8 (rows, cols) | the marks of this step's beams |
    | `obs` | (N, ...) | observations; for a `Dict` space, `obs_KEY` |
    """

    Options: ClassVar[type[Settings]] = GridOptions
    map: str = ""
    legend: Mapping[str, Tile] = {".": Tile("floor"), "#": Tile("wall", (58, 58, 64), solid=True)}
    spawn: str = ""
    """The map's characters on which agents start. By default, all."""
    num_agents: int = 2
    actions: Sequence[str] = ("stay", *COMPASS_MOVES)
    window: Window = Window(2, 2, 2)
    observation_space: Any = None
    """One agent's, for a world with its own `observe`. By default, the window."""
    atoms: Sequence[str] = ()
    agent_atoms: Sequence[str] = ()
    counters: Sequence[str] = ()
    """Numbers that start each episode at 0, and are its metrics."""
    state: Mapping[str, Any] = {}
    """More numbers and arrays of one world, as each episode starts."""
    constants: Mapping[str, Any] = {}
    """Numbers and arrays that all worlds share."""
    cooperative: bool = False
    family: str = ""
    observe: Sequence[Pass] = (see_window,)
    _beam_names = ("beam", "second beam")

    def __init__(self, options: Any = None) -> None:
        super().__init__(self.Options.parse({}) if options is None else options)
        with section(type(self).__name__):
            self._read_declarations()
        self.spec = WorldSpec(
            self.groups(),
            horizon=self.horizon() or None,
            cooperative=self.cooperative,
            atoms=tuple(self.atoms),
            agent_atoms=tuple(self.agent_atoms),
            family=self.family,
        )
        self._asked: set[Path] = set()
        only_rules = all(isinstance(step, Rule) for step in self.advance)
        observed_by_rules = all(isinstance(step, Rule) for step in self.observe)
        self._array_names = ["action", *engine_arrays(self.spec, 0), *self.allocate(0)]
        restore = [Compiled(_restore, array=name, start=start.ravel()) for name, start in self._start.items()]
        self.reset = [*restore, *map(self.as_pass, self.reset), self.as_pass(spawn_agents)]
        self.advance, self.observe = (
            list(map(self.as_pass, self.advance)),
            list(map(self.as_pass, self.observe)),
        )
        if ("beams",) in self._asked:
            self.advance.insert(0, self.as_pass(_clear_beams))
        if only_rules:
            self._warn_of_idle_actions()
        if observed_by_rules and self._asked.isdisjoint((name,) for name in self._boxes()):
            warnings.warn(
                "no rule writes the observations; begin observe with *GridWorld.observe", stacklevel=1
            )
        if ("mask",) in self._asked and not any(group.masked for group in self.spec.groups):
            warnings.warn(
                "world.mask has no effect, as `groups` gives no group with masked=True", stacklevel=1
            )

    def _read_declarations(self) -> None:
        for name in ("actions", "atoms", "agent_atoms", "counters"):
            if isinstance(names := getattr(self, name), str) or len(set(names)) < len(names):
                raise InputError(f"must be a list of distinct names, not {names!r}", [name])
        for name in ("reset", "advance", "observe"):
            if callable(getattr(self, name)):
                raise InputError(f"must be a list of rules, as in `{name} = [my_rule]`", [name])
        for name, advice in _MISTAKEN_NAMES.items():
            if isinstance(getattr(type(self), name, None), int | list):
                raise InputError(f"is no attribute of a GridWorld; {advice}", [name])
        with section("legend"):
            numbers = tile_numbers(self.legend)
        if strange := sorted(set(self.spawn) - numbers.keys()):
            raise InputError(f"{strange[0]!r} is not in the legend", ["spawn"])
        with section("map"):
            self.characters = read_map(self.map, numbers)
        ground = np.zeros(self.characters.shape, np.uint8)
        for character, number in numbers.items():
            ground[self.characters == character] = number
        solid = np.array([True, *(tile.solid for tile in self.legend.values())])
        spawn = np.isin(self.characters, list(self.spawn or numbers))
        agents = whole_in_range("num_agents", self.num_agents, 1, MAX_AGENTS)
        if agents > (places := np.count_nonzero(spawn & ~solid[ground])):
            raise InputError(f"{agents} agents do not fit on the map's {places} spawn cells", ["num_agents"])
        self.turning = not TURNS.keys().isdisjoint(self.actions)
        self.window = Window(*(whole_in_range("window", reach, 0) for reach in self.window))
        if self.observation_space is None:
            shape = (*self.window.shape, len(self.legend) + (4 if self.turning else 1))
            check_memory(np.prod(shape, dtype=float) * agents, "the observations", "Use a smaller window")
            self.observation_space = spaces.Box(0, 1, shape, np.uint8)
        tables = {
            "turning": self.turning,
            "window": tuple(self.window),
            "solid": solid,
            "spawn": np.flatnonzero(spawn).astype(np.uint32),
            "moves": move_table(self.actions),
        }
        self.constants = _joined(tables, self.constants, "constants")
        start = {
            "ground": ground,
            "occupant": np.full(ground.shape, NOBODY, np.int16),
            "beams": np.zeros_like(ground),
            "position": np.full((agents, 2), -1, np.int32),
            **{name: np.zeros(agents, np.int32) for name in ("facing", "frozen")},
            "moved": np.zeros(agents, bool),
            "counters": np.zeros(len(self.counters)),
        }
        self._scratch = {
            "eligible": np.zeros(ground.shape, bool),
            "claim": np.zeros(ground.shape, np.int16),
            **{name: np.zeros(agents, np.int32) for name in ("order", "queue")},
            "target": np.zeros(agents, np.uint32),
            "step": np.zeros((agents, 2), np.int32),
        }
        state = _joined(start, self.state, "state", (*self._scratch, "agents", *self._boxes()))
        self._start = {name: np.array(value, order="C") for name, value in state.items()}
        for name, value in self._start.items():
            if value.dtype.kind not in "biuf":
                raise InputError(
                    f"must be a number or an array of numbers, not {state[name]!r}", ["state", name]
                )

    def horizon(self) -> int | None:
        """The step limit. By default, the option `max_steps`."""
        return getattr(self.options, "max_steps", None)

    def groups(self) -> tuple[Group, ...]:
        """By default one, `agents`. Groups' actions must be the first so many of `actions`."""
        space = self.observation_space
        if isinstance(space, spaces.Box) and getattr(self.options, "observation", "") == "compact":
            space = spaces.flatten_space(space)
        names = tuple(f"player_{index}" for index in range(self.num_agents))
        return (Group("agents", names, space, spaces.Discrete(len(self.actions)), tuple(self.actions)),)

    def as_pass(self, step: Pass, **constants: Any) -> Pass:
        """A rule as a pass of this world, with any more `constants` that it needs. Other passes stay."""
        if not isinstance(step, Rule):
            return step
        if len(inspect.signature(step.function).parameters) > 1:
            raise InputError(f"rule {step.__name__} takes more than the world, so only a rule can call it")
        sections: dict[str, Mapping[str, Any]] = {
            "options": dict(self.options),
            "constants": {**self.constants, **constants},
            "legend": {tile.name: number for number, tile in enumerate(self.legend.values(), 1)},
            **{
                name: {entry: index for index, entry in enumerate(getattr(self, name))}
                for name in ("actions", "atoms", "agent_atoms", "counters")
            },
        }
        kernels, arguments = kernels_of(step), {}
        for path, place in kernels.needs.items():
            known = sections[path[0]] if path[1:] else {name: name for name in self._array_names}
            if path[-1] not in known:
                raise InputError(f"{place}: there is no world.{'.'.join(path)}; {suggest(path[-1], known)}")
            value = arguments[parameter_name(path)] = known[path[-1]]
            if path[1:] and not isinstance(value, int | float | tuple | np.number | np.ndarray):
                raise InputError(f"{place}: a rule reads numbers and arrays, and {path[-1]} is {value!r}")
            self._asked.add(path)
        for (name, *_), place in kernels.fractions.items():
            if name in self.state and self._start[name].dtype.kind != "f":
                raise InputError(
                    f"{place}: world.{name} holds whole numbers; for fractions, declare it as 0.0"
                )
        return Compiled(kernels.of_rows, **arguments)

    def _warn_of_idle_actions(self) -> None:
        moves = (*COMPASS_MOVES, *RELATIVE_MOVES, *TURNS)
        unread = [name for name in self.actions if name in moves and ("actions", name) not in self._asked]
        if unread and ("constants", "moves") not in self._asked:
            warnings.warn(
                f"the action {unread[0]!r} may do nothing: advance has no move_in_turn", stacklevel=1
            )
        for name in self.actions[1:]:
            if name not in moves and ("actions", name) not in self._asked:
                cause = f"it is no move, and no rule reads world.actions.{name}"
                warnings.warn(
                    f"the action {name!r} may do nothing: {cause}; {suggest(name, moves)}", stacklevel=1
                )

    def _boxes(self) -> dict[str, Any]:
        space = self.observation_space
        return (
            {f"obs_{key}": box for key, box in space.items()}
            if isinstance(space, spaces.Dict)
            else {"obs": space}
        )

    def allocate(self, count: int) -> dict[str, Array]:
        obs = {
            name: np.zeros((self.num_agents, *box.shape), box.dtype) for name, box in self._boxes().items()
        }
        of_one_world = self._start | self._scratch | obs
        return {name: np.repeat(array[None], count, axis=0) for name, array in of_one_world.items()}

    def observations(self, arrays: Arrays) -> dict[str, Observation]:
        observations: dict[str, Observation] = {}
        for group in self.spec.groups:
            parts = {
                key: arrays[name].reshape(len(arrays.rng), self.num_agents, *box.shape)[:, group.members]
                for name, (key, box) in zip(self._boxes(), group.boxes.items(), strict=True)
            }
            observations[group.name] = parts.get("", parts)
        return observations

    def positions(self, arrays: Arrays) -> Array:
        return arrays.position

    def fixed_start(self, options: Mapping[str, Any]) -> Pass | None:
        """By default a layout is `{"players": [[row, col], ...]}`."""
        layout = layout_option(options)
        if layout is None:
            return None
        cells = read_cells(layout, {"players": self.num_agents}, self.characters.shape, "[row, col]")
        for index, cell in enumerate(cells.get("players", ())):
            if self.constants["solid"][self._start["ground"][cell]]:
                raise InputError(f"cell {cell} is solid", ["layout", "players", index])
        return self.as_pass(put_players, players=np.array(cells["players"])) if cells else None

    def metrics(self, arrays: Arrays, rows: Rows) -> dict[str, Array]:
        return {name: arrays.counters[rows, column] for column, name in enumerate(self.counters)}

    def tiles(self, arrays: Arrays, row: int) -> Scene:
        kinds, ground = list(self.legend.items()), arrays.ground[row]
        colors = [kinds[0][1].color if tile.shape else tile.color for _, tile in kinds]
        picture = np.array(colors, np.uint8)[ground - 1]
        shown = [kinds[number - 1][1] for number in np.unique(ground).tolist() if number > 1]
        legend = {tile.name: tile.color for tile in shown if not tile.shape}
        for bit, (name, color) in enumerate(zip(self._beam_names, BEAM_COLORS, strict=True)):
            if (lit := arrays.beams[row] >> bit & 1 > 0).any():
                picture[lit] = picture[lit] // 2 + np.array(color, np.uint8) // 2
                red, green, blue = (
                    floor // 2 + part // 2 for floor, part in zip(colors[0], color, strict=True)
                )
                legend[name] = red, green, blue
        things = [
            Sprite(y, x, tile.shape, tile.color, glyph=key[:1], size=0.65, name=tile.name)
            for number, (key, tile) in enumerate(kinds, 1)
            if tile.shape
            for y, x in np.argwhere(ground == number).tolist()
        ]
        views = [
            FieldOfView.facing(y, x, facing, *self.window) if y >= 0 else None
            for (y, x), facing in zip(arrays.position[row].tolist(), arrays.facing[row].tolist(), strict=True)
        ]
        agents = [self.agent_sprite(arrays, row, agent) for agent, view in enumerate(views) if view]
        series = dict(zip(self.counters, arrays.counters[row].tolist(), strict=True))
        caption = f"step {arrays.step_count[row]}"
        height, width = ground.shape
        return Scene(height, width, [*things, *agents], picture, caption, legend, views=views, series=series)

    def agent_sprite(self, arrays: Arrays, row: int, agent: int) -> Sprite:
        """How one agent that is on the map is drawn."""
        (y, x), color = arrays.position[row, agent].tolist(), AGENT_COLORS[agent % len(AGENT_COLORS)]
        facing = int(arrays.facing[row, agent]) if self.turning else None
        return Sprite(
            y,
            x,
            "circle",
            color,
            str(agent),
            "P",
            1.0 if self.turning else 0.8,
            facing,
            agent=True,
            index=agent,
        )


def _joined(
    ours: dict[str, Any], theirs: Mapping[str, Any], key: str, reserved: Sequence[str] = ()
) -> dict[str, Any]:
    for name in sorted(theirs.keys() & {*ours, *reserved}):
        raise InputError("GridWorld uses this name; choose another", [key, name])
    return {**ours, **theirs}


@kernel
def _restore(rows: Rows, array: Array, start: Array) -> None:
    entries = array.flat
    for world in rows:
        for index in range(len(start)):
            entries[int(world) * len(start) + index] = start[index]


@rule
def _clear_beams(world: WorldState) -> None:
    fill(world.beams, 0)


@rule
def put_players(world: WorldState) -> None:
    """Move agents to the constant `players`, whose rows are (row, col) or (row, col, facing, ...)."""
    players = world.constants.players
    for agent in range(len(players)):
        remove_agent(world, agent)
    for agent in range(len(players)):
        put_agent(world, agent, (players[agent, 0], players[agent, 1]))
        if players.shape[1] > 2:
            world.facing[agent] = players[agent, 2]


@kernel(vectorize=False)
def end_at_random(
    rows: Rows, rng: Array, step_count: Array, labels: Array, terminated: Array, horizon: int, chance: float
) -> None:
    """Melting Pot's ending: a draw after steps 1099, 1199, ..., short of the limit. It sets atom 0."""
    for world in rows:
        now = int(step_count[world])
        if _FIRST_RANDOM_END <= now < horizon and (now - _FIRST_RANDOM_END) % _RANDOM_END_EVERY == 0:
            terminated[world] = labels[world, 0] = random_uniform(rng, world) < chance
