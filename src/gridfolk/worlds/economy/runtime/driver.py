"""The order of a reset and of a step, for a single environment and for a batch, as lists of stages."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gridfolk.engine import Array, Arrays, Calls, Rows, kernel
from gridfolk.worlds.economy.api.component import BaseComponent
from gridfolk.worlds.economy.api.contract import PLANNER, batch_array, method_error, number_for_each
from gridfolk.worlds.economy.api.module import Route, call_reading, is_built_in, route_of
from gridfolk.worlds.economy.runtime.calls import KernelPlan, bound_calls
from gridfolk.worlds.economy.runtime.masks import (
    has_usual_subspaces,
    mask_one_world,
    mask_rows,
    masking,
    selecting_masks,
)
from gridfolk.worlds.economy.runtime.observer import Observer, by_prefix

SCENARIO = 0
"""The scenario's index in `modules_of`. The components follow."""
Run = Callable[..., Any]


class Stage(NamedTuple):
    """One method of one module.

    `run` takes the module and the arrays. On the Python route it also takes a row, and on the batch route
    the rows. On the kernels' route it yields their calls.
    """

    module: int
    method: str
    route: Route
    run: Run
    built_in: bool = True


def modules_of(env: Any) -> list[Any]:
    return [env, *env.components]


def stage(env: Any, index: int, method: str, **runs: Run) -> Stage:
    """A method that returns something needs `runs`, by route, which put that into the arrays."""
    module = modules_of(env)[index]
    route = route_of(module, method)
    usual: dict[str, Run] = {
        "python": lambda module, state, row: getattr(module, method)(),
        "batch": lambda module, state, rows: getattr(module, f"{method}_batch")(state, rows),
        "kernels": lambda module, state: bound_calls(
            module, getattr(type(module), f"{method}_kernels"), state, {}
        ),
    }
    if route is Route.KERNELS and method == "generate_masks" and not has_usual_subspaces(module):
        route = Route.BATCH
    return Stage(index, method, route, (usual | runs)[route.name.lower()], is_built_in(module, method))


def plan_of_stages(stages: Sequence[Stage], env: Any, state: Arrays) -> KernelPlan:
    """Neighbouring stages of kernels, as one chain."""
    modules = modules_of(env)

    def calls() -> Calls:
        for stage in stages:
            yield from stage.run(modules[stage.module], state)

    return KernelPlan([modules[index] for index in sorted({stage.module for stage in stages})], calls)


def reset_stages(env: Any) -> list[Stage]:
    """Those that start an episode. `observing_stages` follow."""
    stages = [stage(env, SCENARIO, "reset_starting_layout"), stage(env, SCENARIO, "reset_agent_states")]
    for index, component in enumerate(env.components, 1):
        if _resets_only_arrays(component):
            stages += [
                Stage(index, "reset", Route.BATCH, _fill_fields),
                stage(env, index, "additional_reset_steps"),
            ]
        else:
            stages.append(
                Stage(index, "reset", Route.PYTHON, lambda module, state, row: module.reset(), False)
            )
    return [*stages, stage(env, SCENARIO, "additional_reset_steps")]


def observing_stages(env: Any, observer: Observer) -> list[Stage]:
    ways: dict[str, Run] = {
        "python": observer.observe_one_world,
        "batch": observer.observe_rows,
        "kernels": observer.observing,
    }
    masks: dict[str, Run] = {"python": mask_one_world, "batch": mask_rows, "kernels": masking}
    return [
        *(
            stage(
                env,
                index,
                "generate_observations",
                **{route: partial(run, prefix) for route, run in ways.items()},
            )
            for index, prefix in enumerate(by_prefix(env))
        ),
        *(stage(env, index, "generate_masks", **masks) for index in range(1, len(env.components) + 1)),
        Stage(SCENARIO, "select_masks", Route.KERNELS, selecting_masks),
        Stage(SCENARIO, "observe", Route.KERNELS, observer.finishing),
    ]


def step_stages(env: Any, observer: Observer, logger: Callable[[int], Run | None]) -> list[Stage]:
    """`logger` gives, for a component's index, what logs a step that it took on arrays, if anything does."""
    stages = []
    for index, component in enumerate(env.components, 1):
        stages.append(stage(env, index, "component_step"))
        if stages[-1].route is not Route.PYTHON and component._is_logged() and (log := logger(index)):
            stages.append(Stage(index, "dense_log_entry", Route.BATCH, log))
    return [
        *stages,
        stage(env, SCENARIO, "scenario_step"),
        *observing_stages(env, observer),
        stage(env, SCENARIO, "compute_reward", python=_reward_one_world, batch=_reward_rows),
    ]


def steps_with_user_code(env: Any) -> bool:
    methods = [(env, method) for method in ("scenario_step", "generate_observations", "compute_reward")]
    for component in env.components:
        methods += [
            (component, method) for method in ("component_step", "generate_observations", "generate_masks")
        ]
    return not all(is_built_in(module, method) for module, method in methods)


def _state_fields(component: BaseComponent) -> dict[str, Any]:
    """By group."""
    names = {group: component._name_for(agents[0]) for group, agents in component.world._groups.items()}
    return {group: component.get_additional_state_fields(name) or {} for group, name in names.items() if name}


def _resets_only_arrays(component: BaseComponent) -> bool:
    """Whether `reset` does no more than write numbers into declared fields, before its hook."""
    if getattr(component.reset, "__func__", None) is not BaseComponent.reset:
        return False
    fields = _state_fields(component)
    return not fields.pop(PLANNER) and all(
        names.keys() <= {*component.world._fields} for names in fields.values()
    )


def _fill_fields(component: BaseComponent, state: Arrays, rows: Rows) -> None:
    for group, fields in _state_fields(component).items():
        for field, value in fields.items():
            state[field][rows, component.world._classes[group]] = value


def _reward_one_world(env: Any, state: Arrays, row: int) -> None:
    rewards = number_for_each(env, "compute_reward", env.compute_reward(), list(env._driver.agents))
    state.reward[row] += rewards[: state.reward.shape[1]]


def _reward_rows(env: Any, state: Arrays, rows: Rows) -> None:
    method, shape = "compute_reward_batch", (len(rows), env.num_agents)
    rewards = batch_array(env, method, "the rewards", call_reading(env, method, state, rows), shape)
    state.reward[rows] += rewards[:, : state.reward.shape[1]]


def require_finite_rewards(env: Any, state: Arrays, rows: Rows) -> None:
    if (agent := _first_not_finite(rows, state.reward)) >= 0:
        what = f"gave agent {env.all_agents[agent].idx} a number that is not finite"
        raise method_error(env, "compute_reward_batch", what)


@kernel(vectorize=False)
def _first_not_finite(rows: Rows, reward: Array) -> int:
    """An agent's index, or -1."""
    for world in rows:
        for agent in range(reward.shape[1]):
            if not np.isfinite(reward[world, agent]):
                return agent
    return -1
