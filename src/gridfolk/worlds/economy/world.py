"""Any registered scenario on the engine's World contract."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from gridfolk._base.errors import InputError
from gridfolk._base.settings import SettingRow
from gridfolk._base.trees import Tree
from gridfolk.engine import (
    Array,
    Arrays,
    Calls,
    Cell,
    Compiled,
    Group,
    Pass,
    Rows,
    Scene,
    World,
    WorldSpec,
    bind,
    kernel,
    layout_option,
    read_cells,
)
from gridfolk.worlds.economy.api.actions import decode_actions
from gridfolk.worlds.economy.api.agents import BaseAgent
from gridfolk.worlds.economy.api.component import BaseComponent
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER, batch_array, method_error, number_for_each
from gridfolk.worlds.economy.api.environment import BaseEnvironment, parts_of
from gridfolk.worlds.economy.api.module import call_reading
from gridfolk.worlds.economy.api.options import argument_table
from gridfolk.worlds.economy.api.terrain import is_accessible
from gridfolk.worlds.economy.api.world import TAX_DAY
from gridfolk.worlds.economy.builtin_components.gather import MOVES
from gridfolk.worlds.economy.builtin_components.saez import UNPOOLED
from gridfolk.worlds.economy.builtin_components.tax import PeriodicBracketTax
from gridfolk.worlds.economy.builtin_components.tax_options import SAEZ
from gridfolk.worlds.economy.builtin_scenarios.wood_and_stone import WoodAndStoneOptions
from gridfolk.worlds.economy.presets import EconomyOptions, ScenarioConfig, learner_defaults
from gridfolk.worlds.economy.render import scene_of
from gridfolk.worlds.economy.runtime.atoms import Atoms
from gridfolk.worlds.economy.runtime.batch_observer import BatchObserver
from gridfolk.worlds.economy.runtime.carried import Carried
from gridfolk.worlds.economy.runtime.instances import Instances
from gridfolk.worlds.economy.runtime.masks import mask_one_world, mask_rows, masking
from gridfolk.worlds.economy.runtime.metrics import measure_rows
from gridfolk.worlds.economy.runtime.stages import SCENARIO, Stage, own_stage, passes_of, stage

_POOLED_SAMPLES = 2000


class Economy(World):
    """An economy, in which a scenario and its components make the rules.

    The groups are `agents` ("0", "1", ...) and, if it has any actions, `planner` ("p"). Observing is
    part of `reset` and `advance`, because rewards are computed after observations.
    """

    Options = EconomyOptions

    def __init__(self, config: ScenarioConfig) -> None:
        super().__init__(config.options)
        self._instances = instances = Instances(config.build)
        model = instances.prototype
        for method in ("reset", "step"):
            if getattr(type(model), method) is not getattr(BaseEnvironment, method):
                name = f"{type(model).__name__}.{method}"
                warnings.warn(
                    f"a batch never calls {name}; move its work into the scenario's methods", stacklevel=2
                )
        self._observer, self._atoms = BatchObserver(instances, config), Atoms(model)
        self._carried, self._resolved = Carried(instances), config.resolved(model)
        _warn_of_unused(self._resolved)
        members = {AGENTS: model.world.agents, PLANNER: [model.world.planner]}
        if not model.world.planner._table.sizes:
            del members[PLANNER]
        self.spec = WorldSpec(
            groups=tuple(self._group(name, agents) for name, agents in members.items()),
            horizon=model.episode_length,
            horizon_is_final=True,
            atoms=tuple(self._atoms.of_world),
            agent_atoms=tuple(self._atoms.of_agent),
            family="economy",
            remembers_episodes=True,
            spectators=() if PLANNER in members else (model.world.planner.agent_name,),
        )
        self._lookups = [agents[0]._table.lookup() for agents in members.values()]
        self.reset = [Compiled(_begin_episode), *passes_of(self._reset_stages(), instances)]
        self.advance = passes_of(self._step_stages(), instances)
        self._observe_again = passes_of(self._observing_stages(), instances)
        if config.options.pool_saez_samples:
            self._saez_tax(model)
            self.advance.append(self._pool_saez_samples)

    @classmethod
    def create(cls, world_id: str, options: Mapping[str, Any]) -> Self:
        return cls(ScenarioConfig.of(world_id, options))

    @classmethod
    def option_table(cls, world_id: str) -> list[SettingRow]:
        return ScenarioConfig.of(world_id, {}).table()

    @classmethod
    def learner_defaults(cls, world_id: str, learner: str) -> dict[str, Any]:
        return learner_defaults(world_id, learner)

    def _group(self, name: str, agents: list[BaseAgent]) -> Group:
        table = agents[0]._table
        actions = spaces.MultiDiscrete(table.heads) if table.multi else spaces.Discrete(table.heads[0])
        named = (
            MOVES[k - 1] if sub == "Gather" and k <= len(MOVES) else f"{sub}:{k}" for sub, k in table.choices
        )
        names = tuple(agent.agent_name for agent in agents)
        action_names = () if table.multi else ("noop", *named)
        return Group(
            name,
            names,
            self._observer.space(name),
            actions,
            action_names,
            masked=True,
            planner=name == PLANNER,
        )

    def _reset_stages(self) -> list[Stage]:
        instances = self._instances
        stages = [
            stage(instances, SCENARIO, method) for method in ("reset_starting_layout", "reset_agent_states")
        ]
        for index, component in enumerate(instances.prototype.components, 1):
            name = f"{type(component).__name__}.reset"
            if _resets_only_arrays(component):
                stages += [
                    Stage(index, name, _fill_fields),
                    stage(instances, index, "additional_reset_steps"),
                ]
            else:
                stages.append(Stage(index, name, lambda own, state, row: own.reset(), False, False, False))
        return [*stages, stage(instances, SCENARIO, "additional_reset_steps"), *self._observing_stages()]

    def _step_stages(self) -> list[Stage]:
        instances, atoms, parts = self._instances, self._atoms, parts_of(self._instances.prototype)
        return [
            own_stage("Economy.decode_actions", self._decoding),
            *(stage(instances, index, "component_step", calls=_stepping) for index in range(1, len(parts))),
            stage(instances, SCENARIO, "scenario_step", calls=_stepping),
            *self._observing_stages(),
            stage(instances, SCENARIO, "compute_reward", _pay_one_world, _pay_rows, _rewarding),
            *(
                stage(instances, index, "generate_labels", atoms.label_one_world, atoms.label_rows)
                for index, part in enumerate(parts)
                if part.atoms
            ),
            own_stage("Economy.note_end", self._noting_end),
            Stage(SCENARIO, "Economy.check_rewards", _require_finite_rewards),
        ]

    def _decoding(self, env: BaseEnvironment, state: Arrays) -> Calls:
        for group, choice, lookup in zip(
            self.spec.groups, (state.choice, state.planner_choice), self._lookups, strict=False
        ):
            yield decode_actions, state.head_action, choice, group.first, lookup

    def _noting_end(self, env: BaseEnvironment, state: Arrays) -> Calls:
        yield _note_end, state.step_count, state.just_ended, self.spec.horizon

    def _observing_stages(self) -> list[Stage]:
        masks = [
            stage(
                self._instances,
                index,
                "generate_masks",
                lambda own, state, row: mask_one_world(own),
                mask_rows,
                masking,
            )
            for index in range(1, len(self._instances.prototype.components) + 1)
        ]
        return [*self._observer.stages(), *masks, self._observer.last_stage()]

    def _saez_tax(self, env: BaseEnvironment) -> PeriodicBracketTax:
        for component in env.components:
            if isinstance(component, PeriodicBracketTax) and component.tax_model == SAEZ:
                return component
        raise InputError("needs a PeriodicBracketTax with tax_model saez", ["pool_saez_samples"])

    def _pool_saez_samples(self, arrays: Arrays, rows: Rows) -> None:
        if not arrays.labels[rows, TAX_DAY].any():
            return
        tax = self._saez_tax(self._instances.prototype)
        pooled = tax._newest_samples(arrays, -(-_POOLED_SAMPLES // len(arrays.rng)))
        tax._own(arrays).saez_counts[:, UNPOOLED] = 0
        for env in (self._instances.prototype, *self._instances.envs):
            self._saez_tax(env)._global_buffer = pooled
        self._instances.review_all()

    def allocate(self, count: int) -> dict[str, Array]:
        own = {"just_ended": np.zeros(count, bool)}
        return {**self._instances.allocate(count), **self._observer.layout.allocate(count), **own}

    def observations(self, arrays: Arrays) -> dict[str, Any]:
        return {group.name: self._observer.views(arrays, group.name) for group in self.spec.groups}

    def view(self, arrays: Arrays, row: int) -> BaseEnvironment:
        # Its layers are live.
        arrays.map_edited[row] = True
        return self._instances.view(arrays, row)

    def tiles(self, arrays: Arrays, row: int) -> Scene:
        return scene_of(self._instances.prototype, arrays, row)

    def positions(self, arrays: Arrays) -> Array | None:
        planners = len(self.spec.agents) - arrays.loc.shape[1]
        return (
            np.pad(arrays.loc, ((0, 0), (0, planners), (0, 0))) if arrays.layers[0, ..., 0].size > 1 else None
        )

    def metrics(self, arrays: Arrays, rows: Rows) -> dict[str, Array]:
        return measure_rows(self._instances, arrays, rows)

    def fixed_start(self, options: Mapping[str, Any]) -> Pass | None:
        if (layout := layout_option(options)) is None:
            return None
        world = self._instances.prototype.world
        cells = read_cells(layout, {"players": world.n_agents}, world.world_size, "[row, col]")
        return partial(self._place_players, cells["players"]) if cells else None

    def _place_players(self, cells: list[Cell], arrays: Arrays, rows: Rows) -> None:
        """The map is known only now, since a reset may draw it."""
        solid = self._instances.prototype.world._layers.solid
        for row in rows.tolist():
            for agent, cell in enumerate(cells):
                if not is_accessible(arrays.layers[row], arrays.owners[row], solid, agent, *cell):
                    cause = f"cell {cell} holds water or another solid landmark"
                    raise InputError(cause, ["layout", "players", agent])
        arrays.loc[rows] = cells
        for observe in self._observe_again:
            bind(observe, arrays)(rows)

    def resolved_options(self) -> Mapping[str, Any]:
        return self._resolved

    def plugins(self) -> Sequence[Any]:
        model = self._instances.prototype
        return list(dict.fromkeys(map(type, (*parts_of(model), *model.all_agents))))

    def carried_state(self, arrays: Arrays, row: int) -> Tree:
        return self._carried.capture(arrays, row)

    def load_carried_state(self, arrays: Arrays, state: Tree) -> None:
        self._carried.load(arrays, state)

    def state_dict(self, arrays: Arrays) -> Tree:
        return self._instances.state_dict(arrays)

    def load_state_dict(self, arrays: Arrays, state: Tree) -> None:
        self._instances.load_state_dict(arrays, state)


def _warn_of_unused(options: Mapping[str, Any]) -> None:
    """Of those options that a batch, or its kind of observation, has no use for."""
    logs = ("dense_log_frequency", "world_dense_log_frequency")
    reasons = dict.fromkeys((*logs, "flatten_masks", "collate_agent_step_and_reset_data"), "in a batch")
    if options["observation"] == "compact":
        reasons["flatten_observations"] = "on compact observations"
    elif options.get("full_observability") and "mobile_agent_observation_range" in options:
        reasons["mobile_agent_observation_range"] = "with full_observability"
    for row in (*argument_table(BaseEnvironment), *WoodAndStoneOptions.table()):
        if row.name in reasons and options[row.name] != row.default:
            warnings.warn(f"the option {row.name} has no effect {reasons[row.name]}", stacklevel=1)


def _resets_only_arrays(component: BaseComponent) -> bool:
    """Whether `reset` does no more than write numbers into declared fields, before its hook."""
    world = component.world
    if getattr(component.reset, "__func__", None) is not BaseComponent.reset:
        return False
    fields = component.get_additional_state_fields(world.agents[0].name) or {}
    return fields.keys() <= {*world._fields} and not component.get_additional_state_fields(world.planner.name)


def _fill_fields(component: BaseComponent, state: Arrays, rows: Rows) -> None:
    for field, value in (component.get_additional_state_fields(component.world.agents[0].name) or {}).items():
        state[field][rows] = value


def _stepping(part: Any, state: Arrays) -> Calls:
    yield from part._stepping(state)


def _rewarding(env: Any, state: Arrays) -> Calls:
    yield from env._rewarding(state, state.reward)


def _pay_one_world(env: BaseEnvironment, state: Arrays, row: int) -> None:
    paid = number_for_each(env, "compute_reward", env.compute_reward(), list(env._driver.agents))
    state.reward[row] += paid[: state.reward.shape[1]]


def _pay_rows(env: Any, state: Arrays, rows: Rows) -> None:
    method, shape = "compute_reward_batch", (len(rows), env.num_agents)
    paid = batch_array(env, method, "the rewards", call_reading(env, method, state, rows), shape)
    _add_rewards(rows, np.ascontiguousarray(paid, np.float64), state.reward)


def _require_finite_rewards(env: BaseEnvironment, state: Arrays, rows: Rows) -> None:
    if (agent := _first_not_finite(rows, state.reward)) >= 0:
        what = f"gave agent {env.all_agents[agent].idx} a number that is not finite"
        raise method_error(env, "compute_reward_batch", what)


@kernel(vectorize=False)
def _add_rewards(rows: Rows, paid: Array, reward: Array) -> None:
    for line in range(len(rows)):
        for agent in range(reward.shape[1]):
            reward[rows[line], agent] += paid[line, agent]


@kernel(vectorize=False)
def _first_not_finite(rows: Rows, reward: Array) -> int:
    """An agent's index, or -1."""
    for world in rows:
        for agent in range(reward.shape[1]):
            if not np.isfinite(reward[world, agent]):
                return agent
    return -1


@kernel(vectorize=False)
def _begin_episode(
    rows: Rows, completions: Array, just_ended: Array, choice: Array, planner_choice: Array
) -> None:
    """An episode is counted only now, so that its metrics are taken with the count that it was played at."""
    for world in rows:
        completions[world] += just_ended[world]
        just_ended[world] = False
        for chosen in (choice[world], planner_choice[world]):
            for index in range(chosen.size):
                chosen.flat[index] = 0


@kernel(vectorize=False)
def _note_end(rows: Rows, step_count: Array, just_ended: Array, horizon: int) -> None:
    for world in rows:
        just_ended[world] = step_count[world] >= horizon
