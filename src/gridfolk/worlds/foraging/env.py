"""Foraging's Gymnasium env, with the members that code written for lbforaging reads and writes."""

import math
from enum import IntEnum
from itertools import product
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.limits import MAX_HORIZON, check_memory
from gridfolk._base.peers import PeerMembers, PeerSettings
from gridfolk._base.settings import whole_in_range
from gridfolk.adapters import PeerGymnasiumEnv
from gridfolk.assembly import Batch
from gridfolk.engine import Array, as_rows, bind, is_list
from gridfolk.plugins import refuse_ignored_overrides
from gridfolk.worlds.foraging.options import MAX_LEVEL, ForagingOptions
from gridfolk.worlds.foraging.reset import place_layout
from gridfolk.worlds.foraging.rules import is_valid_action
from gridfolk.worlds.foraging.state import COL, COL_MOVE, LEVEL, ROW, ROW_MOVE

_TUPLE_BYTES, _ENTRY_BYTES = 48, 8
_ONLY_WORLD = as_rows(np.zeros(1, int))
_POSITIONAL = (
    "min_player_level max_player_level min_food_level max_food_level field_size max_num_food sight "
    "max_episode_steps force_coop normalize_reward grid_observation observe_agent_levels penalty render_mode"
)


class Action(IntEnum):
    NONE, NORTH, SOUTH, WEST, EAST, LOAD = range(6)


class Player(PeerMembers):
    """A view of one player. Its position and level can be set. Its rewards are the world's own."""

    name = "Player"
    ABSENT = {
        "controller set_controller step history": "choose its actions yourself, and give them to `env.step`",
        "setup": "set `position` and `level`",
        "current_step": "use `env.current_step`",
    }

    def __init__(self, batch: Batch, index: int) -> None:
        self._batch, self._index = batch, index
        self.field_size: tuple[int, int] = batch.world.options.field_size

    @property
    def position(self) -> tuple[int, int]:
        player = self._batch.arrays.players[0, self._index]
        return int(player[ROW]), int(player[COL])

    @position.setter
    def position(self, cell: Any) -> None:
        if not is_list(cell) or len(cell) != 2:
            raise InputError(f"must be (row, col), not {cell!r}", ["position"])
        self._batch.arrays.players[0, self._index, :LEVEL] = [
            whole_in_range("position", at, 0, side - 1)
            for at, side in zip(cell, self.field_size, strict=True)
        ]

    @property
    def level(self) -> int:
        return int(self._batch.arrays.players[0, self._index, LEVEL])

    @level.setter
    def level(self, level: int) -> None:
        self._batch.arrays.players[0, self._index, LEVEL] = whole_in_range("level", level, 1, MAX_LEVEL)

    @property
    def reward(self) -> float:
        return float(self._batch.arrays.reward[0, self._index])

    @property
    def score(self) -> float:
        return float(self._batch.arrays.score[0, self._index])

    def __repr__(self) -> str:
        return f"Player(position={self.position}, level={self.level}, score={self.score:g})"


class ForagingEnv(PeerSettings, PeerGymnasiumEnv):
    """Made from an id, or from lbforaging's arguments.

    As in lbforaging, the step limit is reported as termination, unless `truncate_at_limit` is set.
    """

    action_set = list(Action)[1:]
    ABSENT = {
        "spawn_food spawn_players from_obs": 'write to `field` and `players`, or reset with a `"layout"`',
        "Observation PlayerObservation _make_obs": "read `field` and `players`, or call `_make_gym_obs()`",
        "_valid_actions _is_valid_action": "use `get_valid_actions()`",
        "viewer": 'make the env with `render_mode="human"`',
        "logger": "invalid actions are not logged; see `get_valid_actions()`",
    }
    _UNCALLED = {
        "spawn_food spawn_players": "override `reset`, and write to `field` and `players` there",
        "_make_obs _make_gym_obs": "change the observations in `reset` and `step`, or in a wrapper",
        "_is_valid_action _gen_valid_moves adjacent_food adjacent_food_location adjacent_players": (
            "the rules are compiled, so change the actions in `step`, or write a world of your own"
        ),
    }
    n_agents: int
    field_size: tuple[int, int]
    max_num_food: int

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        refuse_ignored_overrides(cls)

    def __init__(self, world_id: str | int | None = None, *arguments: Any, **options: Any) -> None:
        if not isinstance(world_id, str):
            positional = {} if world_id is None else {"players": world_id}
            options = dict(**positional, **dict(zip(_POSITIONAL.split(), arguments, strict=False)), **options)
            for name in ("players", "field_size", "max_num_food", "sight"):
                if name not in options:
                    raise InputError("is required, unless the first argument is a world's id", [name])
            # All else that this id implies is a default.
            world_id, arguments = "Foraging-8x8-2p-1f-v3", arguments[len(_POSITIONAL.split()) :]
        super().__init__(world_id, *arguments, **options)
        settings: ForagingOptions = self.batch.world.options
        self.players = [Player(self.batch, index) for index in range(self.n_agents)]
        self._field: Array | None = None
        self._unedited_field = b""
        copied = ("field_size", "sight", "max_num_food", "force_coop", "penalty")
        private = ("max_episode_steps", "grid_observation", "normalize_reward", "observe_agent_levels")
        self._show_settings(
            {name: getattr(settings, name) for name in copied}
            | {f"_{name}": getattr(settings, name) for name in private}
            | dict(zip(("rows", "cols"), settings.field_size, strict=True))
            | dict(zip(("min_player_level", "max_player_level"), settings.player_levels.T, strict=True))
            | dict(zip(("min_food_level", "max_food_level"), settings.food_levels.T, strict=True))
            | ({"max_food_level": None} if settings.max_food_level is None else {})
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._show_field()  # drops what was written to it
        result = super().reset(seed=seed, options=options)
        self._show_field()
        return result

    def step(self, action: Any) -> Any:
        self._store_field()
        result = super().step(action)
        self._show_field()
        return result

    def render(self) -> Any:
        self._store_field()
        return super().render()

    @property
    def current_step(self) -> int:
        return int(self.batch.arrays.step_count[0])

    @current_step.setter
    def current_step(self, step: int) -> None:
        self.batch.arrays.step_count[0] = whole_in_range("current_step", step, 0, MAX_HORIZON)

    @property
    def game_over(self) -> bool:
        return any(self._single.ends())

    _game_over = game_over

    @property
    def field(self) -> Array:
        """int32 (rows, cols): the level of the food on each cell, or 0. The next call sees what you write."""
        if self._field is None:
            self._field = np.zeros(self.field_size, np.int32)
        elif self._field_is_edited():
            return self._field
        self._show_field()
        return self._field

    @field.setter
    def field(self, levels: Any) -> None:
        if np.shape(levels) != self.field_size:
            raise InputError(f"must have the shape {self.field_size}, not {np.shape(levels)}", ["field"])
        self.field[...] = levels

    @property
    def _food_spawned(self) -> int:
        """What rewards are divided by. As in lbforaging, writing to `field` leaves it alone."""
        return int(self.batch.arrays.food_total[0])

    @_food_spawned.setter
    def _food_spawned(self, total: int) -> None:
        self.batch.arrays.food_total[0] = whole_in_range("_food_spawned", total, 0)

    def neighborhood(self, row: int, col: int, distance: int = 1, ignore_diag: bool = False) -> Any:
        """The square of `field` around a cell; with `ignore_diag`, the sum of its middle row and column."""
        rows, cols = (slice(max(at - distance, 0), at + distance + 1) for at in (row, col))
        return (
            self.field[rows, col].sum() + self.field[row, cols].sum()
            if ignore_diag
            else self.field[rows, cols]
        )

    def adjacent_food(self, row: int, col: int) -> int:
        return sum(int(self.field[cell]) for cell in self._cells_beside(row, col))

    def adjacent_food_location(self, row: int, col: int) -> tuple[int, int] | None:
        return next((cell for cell in self._cells_beside(row, col) if self.field[cell]), None)

    def adjacent_players(self, row: int, col: int) -> list[Player]:
        return [player for player in self.players if player.position in self._cells_beside(row, col)]

    def get_valid_actions(self) -> list[tuple[Action, ...]]:
        """Every joint action in which no player's choice would be turned into none."""
        self._store_field()
        board = self.batch.arrays.board
        valid = [
            [action for action in Action if is_valid_action(board, 0, *player.position, action.value)]
            for player in self.players
        ]
        size = min(math.prod(map(len, valid)), 2**64) * (_TUPLE_BYTES + _ENTRY_BYTES * self.n_agents)
        check_memory(size, "the list of joint actions", "Use fewer players")
        return list(product(*valid))

    def _make_gym_obs(self) -> tuple[Any, ...]:
        """The observations of the state as it is now."""
        self._store_field()
        for observe in self.batch.world.observe:
            bind(observe, self.batch.arrays)(_ONLY_WORLD)
        return tuple(self._single.observations(self.batch.latest))

    def _gen_valid_moves(self) -> bool:
        self._store_field()
        return True

    test_make_gym_obs, test_gen_valid_moves = _make_gym_obs, _gen_valid_moves

    def _cells_beside(self, row: int, col: int) -> list[tuple[int, int]]:
        cells = [(row + int(ROW_MOVE[move]), col + int(COL_MOVE[move])) for move in self.action_set[:4]]
        return [(y, x) for y, x in cells if 0 <= y < self.field_size[0] and 0 <= x < self.field_size[1]]

    def _field_is_edited(self) -> bool:
        return self._field is not None and self._field.tobytes() != self._unedited_field

    def _show_field(self) -> None:
        """An env whose `field` nobody has asked for keeps none."""
        if self._field is not None:
            foods = self.batch.arrays.foods[0]
            foods = foods[foods[:, LEVEL] > 0]
            self._field[...] = 0
            self._field[foods[:, ROW], foods[:, COL]] = foods[:, LEVEL]
            self._unedited_field = self._field.tobytes()

    def _store_field(self) -> None:
        if not self._field_is_edited():
            return
        field, arrays = self.field, self.batch.arrays
        foods = np.column_stack([np.argwhere(field), field[field != 0]]).astype(np.int32)
        if len(foods) > self.max_num_food:
            raise InputError(f"has {len(foods)} foods, but max_num_food is {self.max_num_food}", ["field"])
        for level in foods[:, LEVEL]:
            whole_in_range("field", level, 0, MAX_LEVEL)
        # The total and the scores are to stay, so the kernel gets copies.
        totals = arrays.food_total.copy(), arrays.score.copy()
        place_layout(
            _ONLY_WORLD, arrays.board, arrays.players, arrays.foods, *totals, arrays.players[0], foods
        )
        self._show_field()
