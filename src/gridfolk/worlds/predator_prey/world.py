"""Predator-prey on the World contract."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from gridfolk._base.trees import Tree
from gridfolk.engine import (
    Array,
    Arrays,
    Compiled,
    Group,
    Observation,
    Pass,
    Rows,
    Scene,
    World,
    WorldSpec,
    layout_option,
    warn_of_unused,
)
from gridfolk.worlds.predator_prey import rules
from gridfolk.worlds.predator_prey.actions.moves import direction_table, move_name
from gridfolk.worlds.predator_prey.hooks import (
    action_space,
    sides_share_observation,
    single_env,
    uses_local_radius,
)
from gridfolk.worlds.predator_prey.observations.runner import ObservationPass
from gridfolk.worlds.predator_prey.observations.shared import describe_agents
from gridfolk.worlds.predator_prey.options import SIDES, PredatorPreyOptions
from gridfolk.worlds.predator_prey.render import scene_of, view_of
from gridfolk.worlds.predator_prey.reset import place_layout, random_start, read_layout
from gridfolk.worlds.predator_prey.rewards.kernels import BaseAmounts, base_rewards
from gridfolk.worlds.predator_prey.state import (
    AGENT_ATOMS,
    ATOMS,
    FAMILY,
    UNLIMITED,
    allocate_state,
    role_of,
)
from gridfolk.worlds.predator_prey.view import WorldView


class PredatorPrey(World):
    """Predators chase prey among obstacles.

    With B worlds, N agents and K obstacles, plug-ins can read:

    | array | type and shape | holds |
    |---|---|---|
    | `position`, `start` | int32 (B, N, 2) | each agent's (x, y), now and at the reset |
    | `obstacles` | int32 (B, K, 2) | each obstacle's (x, y) |
    | `board` | uint8 (B, size, size) | 1 at `[x, y]` where an obstacle is |
    | `captured` | bool (B, N) | the prey captured in this episode |
    | `just_captured`, `capturing` | bool (B, N) | the prey and the predators of this sub-step's captures |
    | `stamina` | int32 (B, N) | the moves that each agent has left |
    """

    Options = PredatorPreyOptions
    options: PredatorPreyOptions
    base_reward_options = tuple(BaseAmounts.model_fields)

    def __init__(self, options: PredatorPreyOptions) -> None:
        super().__init__(options)
        self._agents = options.agents()
        slow = options.substeps == 1
        warn_of_unused(
            options, ["predator_stamina", "prey_stamina"], slow, "on moves unless a speed is above 1"
        )
        blocked = options.block_agents_by_obstacles
        warn_of_unused(options, ["obstacle_penalty"], blocked, "while block_agents_by_obstacles is true")
        for side in SIDES:
            if not (kind := getattr(options, f"{side}_type")).startswith(side):
                warnings.warn(
                    f"{side}_type {kind!r} does not start with {side!r}, so captures and rewards "
                    f"do not treat these agents as {side}; write '{side}_{kind}', or set {side}_prefix",
                    stacklevel=1,
                )
        directions = direction_table(action_space(options))
        if sides_share_observation(options):
            self.observe = [ObservationPass(options, SIDES[0], "obs", self.view)]
        else:
            self.observe = [ObservationPass(options, side, f"{side}_obs", self.view) for side in SIDES]
        self._sights: dict[str, Any] = dict(zip(SIDES, (self.observe[0], self.observe[-1]), strict=True))
        warn_of_unused(options, ["local_radius"], not uses_local_radius(options), "on this observation")
        self.spec = WorldSpec(
            groups=tuple(self._group(side, directions) for side in SIDES),
            horizon=options.max_steps,
            substeps=options.substeps,
            atoms=ATOMS,
            agent_atoms=AGENT_ATOMS,
            state_space=spaces.Box(0, 1, (4 * len(self._agents) + 2 * options.obstacles,), np.float32),
            family=FAMILY,
        )
        self._allowance = np.array([agent.stamina for agent in self._agents], np.int32)
        self.reset = [random_start, Compiled(rules.refill_stamina, allowance=self._allowance)]
        self.advance = self._advance(directions)

    @classmethod
    def learner_defaults(cls, world_id: str, learner: str) -> dict[str, Any]:
        # A chase is short, and fresh steps cost far less than a second pass over old ones.
        small_and_fresh = {"hidden_layers": [64, 64], "n_steps": 16, "minibatch_size": 1024, "epochs": 1}
        return {"gamma": 0.95} | (small_and_fresh if learner in ("ippo", "mappo") else {})

    def allocate(self, count: int) -> dict[str, Array]:
        agents, options = self._agents, self.options
        roles = [role_of(agent.agent_type) for agent in agents]
        observations = {
            sight.target: np.zeros((count, len(agents), *sight.space.shape), np.float32)
            for sight in self._sights.values()
        }
        return {
            **allocate_state(count, options.size, roles, options.obstacles),
            **describe_agents(agents, count),
            **observations,
            "stamina": np.zeros((count, len(agents)), np.int32),
            # The number of this step's sub-steps that each agent moves in.
            "budget": np.zeros((count, len(agents)), np.int32),
        }

    def observations(self, arrays: Arrays) -> dict[str, Observation]:
        return {
            group.name: arrays[self._sights[group.name].target][:, group.members]
            for group in self.spec.groups
        }

    def global_state(self, arrays: Arrays, rows: Rows) -> Array:
        """Agents' cells, who is captured, the share of stamina left, and obstacles' cells; all in [0, 1]."""
        edge = self.options.size - 1
        parts = (
            arrays.position[rows].reshape(len(rows), -1) / edge,
            arrays.captured[rows],
            arrays.stamina[rows] / np.maximum(self._allowance, 1),
            arrays.obstacles[rows].reshape(len(rows), -1) / edge,
        )
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def fixed_start(self, options: Mapping[str, Any]) -> Pass | None:
        if (layout := layout_option(options)) is None:
            return None
        roles = [role_of(agent.agent_type) for agent in self._agents]
        cells = read_layout(layout, roles, self.options.size, self.options.obstacles)
        return Compiled(place_layout, **cells)

    def positions(self, arrays: Arrays) -> Array:
        return arrays.position

    def view(self, arrays: Arrays, row: int) -> WorldView:
        self._view.show(arrays, row)
        return self._view

    def infos(self, arrays: Arrays, row: int) -> list[dict[str, Any]]:
        infos: list[dict[str, Any]] = [{"captured": captured} for captured in arrays.captured[row].tolist()]
        for info, agent, stamina in zip(infos, self._agents, arrays.stamina[row].tolist(), strict=True):
            if agent.stamina != UNLIMITED:
                info["stamina"] = stamina
        return infos

    def metrics(self, arrays: Arrays, rows: Rows) -> dict[str, Array]:
        captures = arrays.captures[rows]
        return {"capture_rate": captures > 0, "captures": captures}

    def tiles(self, arrays: Arrays, row: int) -> Scene:
        caption = f"step {arrays.step_count[row]}   captures {arrays.captures[row]}"
        radii = [self._sights[group.name].radius for group in self.spec.groups for _ in group.agents]
        cells = zip(arrays.position[row].tolist(), radii, strict=True)
        views = [view_of(x, y, radius, self.options.size) for (x, y), radius in cells]
        return replace(scene_of(self._agents, arrays, row), caption=caption, views=views)

    def state_dict(self, arrays: Arrays) -> Tree:
        return {sight.target: sight.state_dict() for sight in self._sights.values()}

    def load_state_dict(self, arrays: Arrays, state: Tree) -> None:
        for sight in self._sights.values():
            sight.load_state_dict(state[sight.target])

    @cached_property
    def _view(self) -> WorldView:
        return single_env(WorldView, self.options, seed=0)

    def _group(self, side: str, directions: Array) -> Group:
        idle = np.flatnonzero(~directions.any(axis=1)).tolist()
        return Group(
            side,
            tuple(agent.agent_name for agent in self.options.side(side)),
            self._sights[side].space,
            spaces.Discrete(len(directions)),
            tuple(move_name(dx, dy) for dx, dy in directions.tolist()),
            idle_action=idle[0] if idle else None,
        )

    def _advance(self, directions: Array) -> list[Pass]:
        options = self.options
        passes: list[Pass] = [Compiled(rules.look_up_moves, directions=directions)]
        if options.substeps > 1:
            speed = np.array([agent.agent_speed for agent in self._agents], np.int32)
            passes.append(Compiled(rules.ration_moves, speed=speed))
        play = Compiled(
            rules.move_and_capture,
            sharing=options.allow_cell_sharing,
            blocking=options.block_agents_by_obstacles,
            threshold=float(options.capture_threshold),
        )
        return [*passes, play, Compiled(base_rewards, amounts=options.scaled()), rules.label_captures]
