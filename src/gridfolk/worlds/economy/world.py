"""Any registered scenario on the engine's World contract."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from gridfolk._base.errors import GridfolkError, InputError, PluginError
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
from gridfolk.plugins import functions_of, names_in
from gridfolk.worlds.economy.api.actions import decode_actions
from gridfolk.worlds.economy.api.agents import BaseAgent
from gridfolk.worlds.economy.api.contract import PLANNER
from gridfolk.worlds.economy.api.environment import BaseEnvironment
from gridfolk.worlds.economy.api.module import Route, route_of
from gridfolk.worlds.economy.api.options import argument_table
from gridfolk.worlds.economy.api.terrain import is_accessible
from gridfolk.worlds.economy.api.world import TAX_DAY
from gridfolk.worlds.economy.builtin_components.gather import MOVES
from gridfolk.worlds.economy.builtin_components.saez import UNPOOLED
from gridfolk.worlds.economy.builtin_components.tax import PeriodicBracketTax
from gridfolk.worlds.economy.builtin_components.tax_options import SAEZ
from gridfolk.worlds.economy.builtin_scenarios.wood_and_stone import WoodAndStoneOptions
from gridfolk.worlds.economy.presets import EconomyOptions, ScenarioConfig, learner_defaults
from gridfolk.worlds.economy.render import action_labels, scene_of
from gridfolk.worlds.economy.runtime import driver
from gridfolk.worlds.economy.runtime.atoms import Atoms
from gridfolk.worlds.economy.runtime.batch_observer import BatchObserver
from gridfolk.worlds.economy.runtime.calls import is_shipped
from gridfolk.worlds.economy.runtime.carried import Carried
from gridfolk.worlds.economy.runtime.compiled import economy_program
from gridfolk.worlds.economy.runtime.driver import SCENARIO, Stage, modules_of
from gridfolk.worlds.economy.runtime.instances import Instances
from gridfolk.worlds.economy.runtime.metrics import measure_rows
from gridfolk.worlds.economy.runtime.observer import Observations, undeclared
from gridfolk.worlds.economy.runtime.passes import passes_of
from gridfolk.worlds.economy.schedules import in_episodes

_POOLED_SAMPLES = 2000


class Economy(World):
    """An economy, in which a scenario and its components make the rules.

    The groups are `agents` ("0", "1", ...) or one for each class, and `planner` ("p") if it has any actions.
    Observing is part of `reset` and `advance`, because rewards are computed after observations.
    """

    Options = EconomyOptions
    parallel_env = "gridfolk.worlds.economy.env:EconomyParallelEnv"

    def __init__(self, config: ScenarioConfig) -> None:
        super().__init__(config.options)
        self._instances = instances = Instances(config.build)
        env, compact = instances.prototype, config.options.observation == "compact"
        for method in ("reset", "step", "parse_actions", "metrics"):
            if getattr(type(env), method) is not getattr(BaseEnvironment, method):
                name = f"{type(env).__name__}.{method}"
                warnings.warn(
                    f"a batch never calls {name}; move its work into the scenario's methods", stacklevel=2
                )
        self._observer = BatchObserver(env, _first_observations(config) if undeclared(env) else {}, compact)
        self._atoms, self._carried, self._resolved = Atoms(env), Carried(instances), config.resolved(env)
        _warn_of_unused(self._resolved)
        members = dict(env.world._groups)
        if not env.world.planner._table.sizes:
            del members[PLANNER]
        self.spec = WorldSpec(
            groups=tuple(self._group(name, agents) for name, agents in members.items()),
            horizon=env.episode_length,
            horizon_is_final=True,
            atoms=tuple(self._atoms.of_world),
            agent_atoms=tuple(self._atoms.of_agent),
            family="economy",
            remembers_episodes=True,
            spectators=() if PLANNER in members else (env.world.planner.agent_name,),
        )
        # Logging a component's events costs a Python call for each world, so it is done only for a reader.
        named = _names_in_users_code(env)
        on_arrays = [c for c in env.components if route_of(c, "component_step") is not Route.PYTHON]
        self._read_logs = {c.name for c in on_arrays if not named.isdisjoint(c._log_names)}
        instances.per_world, instances.unlogged = (
            bool(self._read_logs),
            {c.name for c in on_arrays} - self._read_logs,
        )
        observing = driver.observing_stages(env, self._observer)
        self.advance = passes_of(stepping := self._step_stages(), instances)
        instances.make_program = partial(economy_program, stepping, instances, self._observer, self._atoms)
        starting = [_own_stage(self._begin_logs), *driver.reset_stages(env), *observing]
        self.reset = [Compiled(_begin_episode), *passes_of(starting, instances)]
        self._observe_again = passes_of(observing, instances)
        if config.options.pool_saez_samples:
            self._saez_tax(env)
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

    @classmethod
    def options_in_episodes(cls, options: Any, played: int, episodes: float) -> Any:
        return in_episodes(options, played, episodes)

    def _group(self, name: str, agents: list[BaseAgent]) -> Group:
        table = agents[0]._table
        actions = spaces.MultiDiscrete(table.heads) if table.multi else spaces.Discrete(table.heads[0])
        named = (
            MOVES[k - 1] if sub == "Gather" and k <= len(MOVES) else f"{sub}:{k}" for sub, k in table.choices
        )
        names = tuple(agent.agent_name for agent in agents)
        by_head = (f"{sub}:{k or 'noop'}" for sub, m in table.sizes.items() for k in range(m + 1))
        action_names = tuple(by_head) if table.multi else ("noop", *named)
        return Group(
            name,
            names,
            self._observer.space(name),
            actions,
            action_names,
            masked=True,
            planner=name == PLANNER,
        )

    def _step_stages(self) -> list[Stage]:
        env, atoms = self._instances.prototype, self._atoms
        labels: dict[str, driver.Run] = {"python": atoms.label_one_world, "batch": atoms.label_rows}
        dense = bool(env.dense_log_frequency)

        def logger(index: int) -> Any:
            is_read = modules_of(env)[index].name in self._read_logs
            return partial(self._log_events, index, is_read) if is_read or dense else None

        return [
            Stage(SCENARIO, "decode_actions", Route.KERNELS, self._decoding),
            *[_own_stage(self._log_before_step)] * dense,
            *driver.step_stages(env, self._observer, logger),
            *(
                driver.stage(env, at, "generate_labels", **labels)
                for at, m in enumerate(modules_of(env))
                if m.atoms
            ),
            Stage(SCENARIO, "note_end", Route.KERNELS, self._noting_end),
            _own_stage(driver.require_finite_rewards),
            *[_own_stage(self._log_after_step)] * dense,
        ]

    def _decoding(self, env: BaseEnvironment, state: Arrays) -> Calls:
        for group in self.spec.groups:
            table, choice = (
                env.world._groups[group.name][0]._table,
                "planner_choice" if group.planner else "choice",
            )
            lines = np.arange(len(group.agents)) + (0 if group.planner else group.first)
            heads = np.array([table.column(name) for name in table.sizes if table.multi], np.int64)
            yield decode_actions, state.head_action, group.first, state[choice], lines, heads, table.lookup()

    def _noting_end(self, env: BaseEnvironment, state: Arrays) -> Calls:
        yield _note_end, state.step_count, state.just_ended, self.spec.horizon

    def _logging(self, state: Arrays) -> Any:
        """The driver of a batch of one world, while it keeps a dense log."""
        instances = self._instances
        is_logging = len(state.rng) == 1 and (instances.envs or [instances.prototype])[0]._driver.logging
        return instances.view(state, 0)._driver if is_logging else None

    def _begin_logs(self, env: BaseEnvironment, state: Arrays, rows: Rows) -> None:
        envs = self._instances.envs
        for instance in [envs[row] for row in rows.tolist()] if envs else [env]:
            for component in instance.components:
                component._clear_log()
        if env.dense_log_frequency and len(state.rng) == 1:
            self._instances.view(state, 0)._driver.begin_log()

    def _log_before_step(self, env: BaseEnvironment, state: Arrays, rows: Rows) -> None:
        if logging := self._logging(state):
            logging.log_before_step(state.step_count.item() - 1)

    def _log_events(self, index: int, is_read: bool, component: Any, state: Arrays, rows: Rows) -> None:
        for row in rows.tolist() if is_read or self._logging(state) else ():
            modules_of(self._instances.attached(state, row))[index]._log_step()

    def _log_after_step(self, env: BaseEnvironment, state: Arrays, rows: Rows) -> None:
        if logging := self._logging(state):
            logging.log_after_step(dict(zip(self.spec.agents, state.reward[0].tolist(), strict=True)))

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
        if count > 1 and self._instances.prototype.dense_log_frequency:
            warnings.warn(
                "the option dense_log_frequency has no effect in a batch of several worlds", stacklevel=1
            )
        return {
            **self._instances.allocate(count),
            **self._observer.allocate(count),
            "just_ended": np.zeros(count, bool),
        }

    def observations(self, arrays: Arrays) -> dict[str, Any]:
        return {group.name: self._observer.views(arrays, group.name) for group in self.spec.groups}

    def view(self, arrays: Arrays, row: int) -> BaseEnvironment:
        # Its layers are live.
        arrays.map_edited[row] = True
        return self._instances.view(arrays, row)

    def tiles(self, arrays: Arrays, row: int) -> Scene:
        return scene_of(self._instances.prototype, arrays, row)

    def action_labels(self, group: Group) -> list[list[str]]:
        labels = action_labels(self._instances.prototype)
        return [[labels.get(name, name) for name in names] for names in group.names_by_head]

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
        return list(dict.fromkeys(map(type, (*modules_of(model), *model.all_agents))))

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
    reasons = dict.fromkeys(("flatten_masks", "collate_agent_step_and_reset_data"), "in a batch")
    if not options["dense_log_frequency"]:
        reasons["world_dense_log_frequency"] = "in a batch without dense_log_frequency"
    if options["observation"] == "compact":
        reasons["flatten_observations"] = "on compact observations"
    elif options.get("full_observability") and "mobile_agent_observation_range" in options:
        reasons["mobile_agent_observation_range"] = "with full_observability"
    for row in (*argument_table(BaseEnvironment), *WoodAndStoneOptions.table()):
        if row.name in reasons and options[row.name] != row.default:
            warnings.warn(f"the option {row.name} has no effect {reasons[row.name]}", stacklevel=1)


def _own_stage(run: Any) -> Stage:
    return Stage(SCENARIO, run.__name__.lstrip("_"), Route.BATCH, run)


def _names_in_users_code(env: BaseEnvironment) -> set[str]:
    functions = (function for module in modules_of(env) for _, function in functions_of(type(module)))
    return {
        name for function in functions if not is_shipped(function) for name in names_in(function.__code__)
    }


def _first_observations(config: ScenarioConfig) -> dict[str, Observations]:
    """What users' methods observe at the reset of a spare instance, by prefix."""
    spare = config.build()
    try:
        return spare._driver.start()
    except GridfolkError:
        raise
    except Exception as error:
        raise PluginError.caused_by(f"resetting {type(spare).__name__}", error) from error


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
