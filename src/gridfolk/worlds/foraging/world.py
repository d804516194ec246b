"""Foraging on the World contract."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from gridfolk._base.settings import SettingRow
from gridfolk.engine import (
    Array,
    Arrays,
    Compiled,
    Group,
    Pass,
    Rows,
    Scene,
    World,
    WorldSpec,
    kernel,
    layout_option,
    warn_of_unused,
)
from gridfolk.worlds.foraging.compact import compact_observation
from gridfolk.worlds.foraging.observations import grid_observation, vector_observation
from gridfolk.worlds.foraging.options import ForagingOptions
from gridfolk.worlds.foraging.render import scene_of
from gridfolk.worlds.foraging.reset import layout_start, random_start
from gridfolk.worlds.foraging.rules import play_step
from gridfolk.worlds.foraging.state import ACTION_NAMES, AGENT_ATOMS, ATOMS, LEVEL, allocate_state


class Foraging(World):
    """Level-Based Foraging. Plug-ins can read `players` and `foods`, both int32 rows of (row, col, level)."""

    Options = ForagingOptions
    options: ForagingOptions
    gymnasium_env = "gridfolk.worlds.foraging.env:ForagingEnv"

    def __init__(self, options: ForagingOptions) -> None:
        super().__init__(options)
        warn_of_unused(
            options, ["grid_observation"], options.observation == "compact", "on compact observations"
        )
        warn_of_unused(options, ["min_food_level"], options.force_coop, "with force_coop")
        if options.observation == "compact":
            self._space, observe = compact_observation(options)
        else:
            self._space, observe = (grid_observation if options.grid_observation else vector_observation)(
                options
            )
        names = tuple(f"player_{index}" for index in range(options.players))
        actions = spaces.Discrete(len(ACTION_NAMES))
        self.spec = WorldSpec(
            groups=(Group("agents", names, self._space, actions, ACTION_NAMES, idle_action=None),),
            horizon=options.max_episode_steps,
            cooperative=True,
            atoms=ATOMS,
            agent_atoms=AGENT_ATOMS,
            family="foraging",
        )
        levels = {"player_levels": options.player_levels, "food_levels": options.food_levels}
        self.reset = [
            Compiled(random_start, **levels, force_coop=options.force_coop, version=options.spawn_version)
        ]
        self.advance = [Compiled(play_step, normalize=options.normalize_reward, penalty=options.penalty)]
        self.observe = [observe]

    @classmethod
    def create(cls, world_id: str, options: Mapping[str, Any]) -> Self:
        return cls(ForagingOptions.for_id(world_id, options))

    @classmethod
    def option_table(cls, world_id: str) -> list[SettingRow]:
        implied = ForagingOptions.for_id(world_id, {})
        return [row._replace(default=getattr(implied, row.name)) for row in ForagingOptions.table()]

    @classmethod
    def learner_defaults(cls, world_id: str, learner: str) -> dict[str, Any]:
        # Only haste makes players agree on a food: at 0.99 they learn several times more slowly.
        if learner in ("ippo", "mappo"):
            small_and_fresh = {"hidden_layers": [64, 64], "n_steps": 16, "minibatch_size": 1024, "epochs": 1}
            return {"gamma": 0.95, **small_and_fresh}
        # One step towards a food must change Q by more than its noise, or greedy players learn nothing.
        sharper = {"gamma": 0.92, "reward_multiplier": 32, "action_gap": 0.9, "hidden_layers": [64, 64]}
        # Greedy players who block each other would do so for ever.
        exploring = {"epsilon_share": 0.3, "min_epsilon": 0.1, "eval_epsilon": 0.05}
        return sharper | exploring if learner in ("pqn", "vdn", "qmix") else {"gamma": 0.95}

    def allocate(self, count: int) -> dict[str, Array]:
        obs = np.zeros((count, self.options.players, *self._space.shape), np.float32)
        return {**allocate_state(self.options, count), "obs": obs}

    def fixed_start(self, options: Mapping[str, Any]) -> Pass | None:
        layout = layout_option(options)
        return None if layout is None else layout_start(layout, self.options)

    def positions(self, arrays: Arrays) -> Array:
        return arrays.players[:, :, :LEVEL]

    def metrics(self, arrays: Arrays, rows: Rows) -> dict[str, Array]:
        cleared, collected = np.empty(len(rows), bool), np.empty(len(rows))
        _measure(rows, arrays.foods, arrays.food_total, cleared, collected)
        return {"cleared": cleared, "food_collected": collected}

    def tiles(self, arrays: Arrays, row: int) -> Scene:
        return scene_of(self.options, arrays, row)


@kernel(vectorize=False)
def _measure(rows: Rows, foods: Array, food_total: Array, cleared: Array, collected: Array) -> None:
    for at in range(len(rows)):
        left = 0
        for food in range(foods.shape[1]):
            left += foods[rows[at], food, LEVEL]
        cleared[at], collected[at] = left == 0, 1 - left / max(food_total[rows[at]], 1)
