"""Foraging's Gymnasium env, with the attributes that code written for lbforaging reads."""

import math
from itertools import product
from typing import Any

import numpy as np

from gridfolk._base.limits import check_memory
from gridfolk._base.settings import as_whole
from gridfolk.adapters import GridfolkGymnasiumEnv
from gridfolk.assembly import Batch
from gridfolk.engine import Array
from gridfolk.worlds.foraging.options import ForagingOptions
from gridfolk.worlds.foraging.rules import is_valid_action
from gridfolk.worlds.foraging.state import ACTION_NAMES, COL, LEVEL, ROW

_TUPLE_BYTES, _ENTRY_BYTES = 48, 8


class Player:
    """A read-only view of one player, always up to date. Its rewards are the world's own."""

    def __init__(self, batch: Batch, index: int) -> None:
        self._batch, self._index = batch, index

    @property
    def position(self) -> tuple[int, int]:
        player = self._batch.arrays.players[0, self._index]
        return int(player[ROW]), int(player[COL])

    @property
    def level(self) -> int:
        return int(self._batch.arrays.players[0, self._index, LEVEL])

    @property
    def reward(self) -> float:
        return float(self._batch.arrays.reward[0, self._index])

    @property
    def score(self) -> float:
        return float(self._batch.arrays.score[0, self._index])

    def __repr__(self) -> str:
        return f"Player(position={self.position}, level={self.level}, score={self.score:g})"


class ForagingEnv(GridfolkGymnasiumEnv):
    """As in lbforaging, the step limit is reported as termination, unless `truncate_at_limit` is set."""

    def __init__(self, world_id: str, **options: Any) -> None:
        super().__init__(world_id, **options)
        settings: ForagingOptions = self.batch.world.options
        self.field_size = settings.field_size
        self.rows, self.cols = settings.field_size
        self.sight = settings.sight
        self.max_num_food = settings.max_num_food
        self.players = [Player(self.batch, index) for index in range(self.n_agents)]
        self._max_episode_steps = settings.max_episode_steps
        self._truncate_at_limit = settings.truncate_at_limit

    @property
    def current_step(self) -> int:
        return int(self.batch.arrays.step_count[0])

    @property
    def game_over(self) -> bool:
        return any(self._single.ends())

    @property
    def field(self) -> Array:
        """A read-only int32 (rows, cols): the level of the food on each cell, or 0."""
        foods = self.batch.arrays.foods[0]
        foods = foods[foods[:, LEVEL] > 0]
        field = np.zeros(self.field_size, np.int32)
        field[foods[:, ROW], foods[:, COL]] = foods[:, LEVEL]
        field.flags.writeable = False
        return field

    def get_valid_actions(self) -> list[tuple[int, ...]]:
        """Every joint action in which no player's choice would be turned into none."""
        board, actions = self.batch.arrays.board, range(len(ACTION_NAMES))
        valid = [
            [action for action in actions if is_valid_action(board, 0, *player.position, action)]
            for player in self.players
        ]
        size = min(math.prod(map(len, valid)), 2**64) * (_TUPLE_BYTES + _ENTRY_BYTES * self.n_agents)
        check_memory(size, "the list of joint actions", "Use fewer players")
        return list(product(*valid))

    def seed(self, seed: int | None = None) -> None:
        """Reseed later starts, without resetting."""
        if seed is not None:
            self.batch.seed(seed)
            self.np_random = np.random.default_rng(as_whole(seed))

    def _ends(self, info: dict[str, Any]) -> tuple[bool, bool]:
        terminated, truncated = self._single.ends()
        return (terminated, truncated) if self._truncate_at_limit else (terminated or truncated, False)
