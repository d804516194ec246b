"""`GridWorldEnv`: one world of ordinary Python objects, stepped by the kernels that step a batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from gridfolk._base.errors import InputError, InputTypeError
from gridfolk._base.peers import PeerMembers
from gridfolk._base.settings import as_real, section, whole_in_range
from gridfolk.engine import Array, layout_option
from gridfolk.plugins import refuse_ignored_overrides
from gridfolk.rendering import RENDER_MODES, Viewer, checked_mode
from gridfolk.rewards import checked_rewards
from gridfolk.worlds.predator_prey.actions.base import ActionSpace
from gridfolk.worlds.predator_prey.actions.built_in import DEFAULT_ACTIONS, DiscreteActionSpace
from gridfolk.worlds.predator_prey.actions.moves import moves_of
from gridfolk.worlds.predator_prey.core.agent import Agent
from gridfolk.worlds.predator_prey.core.sync import Row, load_layout, load_step, shape_of
from gridfolk.worlds.predator_prey.observations.distances import DefaultObservation
from gridfolk.worlds.predator_prey.render import MAX_WINDOW, scene_of, square_picture
from gridfolk.worlds.predator_prey.reset import obstacle_count, place_layout, random_start, read_layout
from gridfolk.worlds.predator_prey.rewards.built_in import BaseReward
from gridfolk.worlds.predator_prey.rules import move_and_capture
from gridfolk.worlds.predator_prey.state import ONLY_ROW

__all__ = ["GridWorldEnv"]

ByAgent = dict[str, Any]
_DEFAULT_OBSERVATION = DefaultObservation()


class GridWorldEnv(PeerMembers):
    """Predators chase prey among obstacles. It has PPAGE's interface.

    Between steps you may move agents and obstacles, and change any attribute; the next call sees it.
    Four hooks, all None at first, decide the rest:

    - `reward_fn(env)` gives `{name: float}`. Without it nobody is paid.
    - `observation_builder(env)` gives `{name: observation}`. Without it agents get the default one.
    - `observation_encoder(observation, env)` gives a vector. It is there for learners.
    - `action_space_plugin` is an `ActionSpace`. Without it actions are those of `discrete_5`.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": 4}
    # Copies of the state, which `gridfolk check` does not count as writes to the world.
    _scratch = ("_row",)
    spec = None
    ABSENT = {
        "np_random np_random_seed": "use `rng`",
        "get_wrapper_attr has_wrapper_attr set_wrapper_attr": "use the attribute itself; wrappers pass it on",
        "window clock _render_frame": "use `render()`",
        "_agents_location": "use each agent's `_agent_location`",
        "_initialize_obstacles _num_obstacles": 'use `_obstacle_location`, or reset with a `"layout"`',
    }
    _UNCALLED = {
        "_initialize_obstacles": "override `reset`, and set `_obstacle_location` there",
        "_same_role": "the rules are compiled; see `allow_cell_sharing`",
        "_render_frame": "override `render`",
    }

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        refuse_ignored_overrides(cls)

    def __init__(
        self,
        agents: Sequence[Agent],
        render_mode: str | None = None,
        size: int = 5,
        perc_num_obstacle: float = 30.0,
        window_size: int = 600,
        seed: int | None = None,
        capture_threshold: int = 1,
        max_steps: int | None = None,
        allow_cell_sharing: bool = True,
        block_agents_by_obstacles: bool = True,
    ) -> None:
        if not isinstance(agents, Sequence) or not all(hasattr(agent, "agent_name") for agent in agents):
            raise InputTypeError("must be a list of Agent objects", ["agents"])
        self.agents = agents
        self.render_mode = None if render_mode is None else checked_mode(render_mode)
        self.size = size
        self.perc_num_obstacle = _checked_percentage(perc_num_obstacle)
        self.window_size = whole_in_range("window_size", window_size, 1, MAX_WINDOW)
        self.capture_threshold = whole_in_range("capture_threshold", capture_threshold, 0)
        self.max_steps = None if max_steps is None else whole_in_range("max_steps", max_steps, 0)
        self.allow_cell_sharing = allow_cell_sharing
        self.block_agents_by_obstacles = block_agents_by_obstacles

        self.reward_fn: Callable[[Any], Mapping[str, float]] | None = None
        self.observation_builder: Callable[[Any], ByAgent] | None = None
        self.observation_encoder: Callable[[Any, Any], Array] | None = None
        self.action_space_plugin: ActionSpace | None = None
        self.action_space: spaces.Discrete = spaces.Discrete(DiscreteActionSpace.n_actions)
        self.rng = _generator(seed)
        self._unseeded_rng = self.rng if seed is None else None

        self._obstacle_location: list[Array] = []
        self._episode_steps = self._captures_total = self._captures_this_step = 0
        self._captured_agents: list[str] = []
        self._captured_this_step: list[str] = []
        self._capturing_predators: set[str] = set()
        self._base = BaseReward()
        self._viewer: Viewer | None = None
        self._row = Row(self, 0)
        self.size = self._row.size

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Copies of an env that was never seeded or reset must not all play the same episodes."""
        vars(self).update(state)
        if state.get("_unseeded_rng") is not None and self._unseeded_rng is self.rng:
            self.rng = self._unseeded_rng = _generator(None)

    @property
    def unwrapped(self) -> Self:
        return self

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        """Start from `options["layout"]` or at random, and return `(observations, infos)`.

        A seed restarts the generator.
        """
        if options is not None and not isinstance(options, Mapping):
            raise InputTypeError(f"must be a dict, not {type(options).__name__}", ["options"])
        size = self._fitted_row(len(self._row.obstacles[0])).size
        obstacles = obstacle_count(size, _checked_percentage(self.perc_num_obstacle), len(self.agents))
        if (layout := layout_option(options or {})) is not None:
            cells = read_layout(layout, self._row.role[0].tolist(), size, None)
            obstacles = len(layout["obstacles"]) if "obstacles" in layout else obstacles
        row, self._unseeded_rng = self._fitted_row(obstacles), None
        if seed is not None:
            self.rng = _generator(seed)
        row.rng[0] = self.rng.integers(2**64, dtype=np.uint64)
        records = row.captured, row.just_captured, row.capturing, row.captures
        random_start(ONLY_ROW, row.rng, row.board, row.position, row.start, row.obstacles, *records)
        if layout is not None:
            place_layout(
                ONLY_ROW, row.rng, row.board, row.position, row.start, row.obstacles, *cells.values()
            )
        load_layout(self, row, 0)
        load_step(self, row, 0)
        self._episode_steps = 0
        if self.render_mode == "human":
            self.render()
        return self._build_observations(), self._get_info()

    def step(self, actions: Mapping[str, Any]) -> dict[str, Any]:
        """Play `{name: action}`. Returns `obs`, `reward`, `terminated`, `truncated` and `info` in a dict."""
        row = self._as_row()
        row.move[0] = moves_of(self.action_space_plugin or DEFAULT_ACTIONS, actions, row.names)
        records = (
            row.captured,
            row.just_captured,
            row.capturing,
            row.capture_rank,
            row.captures,
            row.terminated,
        )
        rules = (
            bool(self.allow_cell_sharing),
            bool(self.block_agents_by_obstacles),
            float(self.capture_threshold),
        )
        move_and_capture(ONLY_ROW, row.move, row.role, row.board, row.position, *records, *rules)
        load_step(self, row, 0)
        self._episode_steps += 1
        terminated = row.terminated.item()
        if self.reward_fn is None:
            reward = dict.fromkeys(row.names, 0.0)
        else:
            reward = checked_rewards(self.reward_fn, self.reward_fn(self), row.names)
        if self.render_mode == "human":
            self.render()
        return {
            "obs": self._build_observations(),
            "reward": reward,
            "terminated": terminated,
            "truncated": self.max_steps is not None and bool(self._episode_steps >= self.max_steps),
            "info": self._get_info(),
        }

    def base_reward(self) -> dict[str, float]:
        """The world's own reward for the latest step, whatever `reward_fn` pays."""
        return self._base.compute(self)

    def render(self) -> Array | str | None:
        """A picture `window_size` pixels square: returned as uint8 RGB, or shown in a window."""
        if self.render_mode is None:
            return None
        mode = checked_mode(self.render_mode)
        if self._viewer is None or self._viewer.render_mode != mode:
            self.close()
            self._viewer = Viewer(mode, 4, "gridfolk: predator-prey")
        scene = scene_of(self.agents, self._as_row(), 0)
        if mode == "ansi":
            return self._viewer.show(scene)
        picture = square_picture(scene, whole_in_range("window_size", self.window_size, 1, MAX_WINDOW))
        if mode == "rgb_array":
            return picture
        self._viewer.show_image(picture)
        return None

    def close(self) -> None:
        if self._viewer is not None:
            self._viewer.close()

    def _default_observations(self) -> ByAgent:
        return _DEFAULT_OBSERVATION.build(self)

    def _build_observations(self) -> ByAgent:
        return (
            self._default_observations()
            if self.observation_builder is None
            else self.observation_builder(self)
        )

    def _get_info(self) -> ByAgent:
        return {agent.agent_name: agent._get_info() for agent in self.agents}

    def _as_row(self) -> Row:
        """The env as it is now, in the form that kernels take."""
        row = self._fitted_row(len(self._obstacle_location))
        row.store(self)
        return row

    def _fitted_row(self, obstacles: int) -> Row:
        if self._row.shape != shape_of(self, obstacles):
            self._row = Row(self, obstacles)
        return self._row


def _generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else whole_in_range("seed", seed, 0))


def _checked_percentage(percentage: object) -> float:
    with section("perc_num_obstacle"):
        if (number := as_real(percentage)) < 0:
            raise InputError(f"must be at least 0, not {number:g}")
    return number
