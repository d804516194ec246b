"""From options to plug-ins, and to a single env that has them in its hooks."""

from collections.abc import Mapping
from typing import Any, TypeVar

from gridfolk._base.errors import InputError
from gridfolk._base.settings import section
from gridfolk.engine import Array
from gridfolk.plugins import build_plugin, unknown_params
from gridfolk.worlds.predator_prey.actions.base import ActionSpace
from gridfolk.worlds.predator_prey.core.gridworld import GridWorldEnv
from gridfolk.worlds.predator_prey.observations.base import ObservationBuilder
from gridfolk.worlds.predator_prey.observations.radius import DEFAULT_RADIUS, LocalRadiusObservation
from gridfolk.worlds.predator_prey.options import SIDES, PredatorPreyOptions
from gridfolk.worlds.predator_prey.registry.action_registry import ACTION_SPACES
from gridfolk.worlds.predator_prey.registry.observation_registry import OBSERVATIONS
from gridfolk.worlds.predator_prey.rewards.built_in import BaseReward
from gridfolk.worlds.predator_prey.rewards.kernels import BaseAmounts

Env = TypeVar("Env", bound=GridWorldEnv)


class ObservationBySide:
    """Gives each side the observation of a builder of its own.

    `encode` is not told whose observation it gets. It knows the latest ones, and takes any other for a
    predator's, which makes no difference to the built-in builders.
    """

    def __init__(self, builders: Mapping[str, ObservationBuilder], sides: Mapping[str, str]) -> None:
        self._builders, self._sides = builders, sides
        self._latest: dict[str, Any] = {}

    def build(self, env: Any) -> dict[str, Any]:
        built = {side: builder.build(env) for side, builder in self._builders.items()}
        self._latest = {name: built[side][name] for name, side in self._sides.items()}
        return dict(self._latest)

    def encode(self, observation: Any, env: Any) -> Array:
        sides = (self._sides[name] for name, latest in self._latest.items() if latest is observation)
        return self._builders[next(sides, SIDES[0])].encode(observation, env)


def action_space(options: PredatorPreyOptions) -> ActionSpace:
    with section("actions"):
        space = ACTION_SPACES.get(options.actions)
    with section("action_params"):
        built: ActionSpace = _built(space, options.action_params)
    return built


def observation_builder(options: PredatorPreyOptions, side: str) -> ObservationBuilder:
    with section("observation"):
        builder = OBSERVATIONS.get(options.observation)
    side_params = getattr(options.per_agent, side)
    params: dict[str, Any] = {}
    # A subclass may have a default of its own.
    if options.local_radius != DEFAULT_RADIUS and issubclass(builder, LocalRadiusObservation):
        params["radius"] = options.local_radius
    for layer in (options.observation_params, side_params):
        replaced = {key.lower() for key in layer}
        params = {key: value for key, value in params.items() if key.lower() not in replaced} | layer
    try:
        built: ObservationBuilder = _built(builder, params)
    except InputError as error:
        is_of_side = error.key and str(error.key[0]).lower() in map(str.lower, side_params)
        raise error.under(*(("per_agent", side) if is_of_side else ("observation_params",))) from None
    return built


def uses_local_radius(options: PredatorPreyOptions) -> bool:
    """Whether the observation has a radius, which the params of some side leave open."""
    params = [(*options.observation_params, *getattr(options.per_agent, side)) for side in SIDES]
    left_open = any("radius" not in map(str.lower, keys) for keys in params)
    return left_open and issubclass(OBSERVATIONS.get(options.observation), LocalRadiusObservation)


def sides_share_observation(options: PredatorPreyOptions) -> bool:
    return options.per_agent.predator == options.per_agent.prey


def single_env(kind: type[Env], options: PredatorPreyOptions, **more: Any) -> Env:
    """An env with every hook set but `reward_fn`."""
    env = kind(
        options.agents(),
        size=options.size,
        perc_num_obstacle=options.obstacle_percentage,
        capture_threshold=options.capture_threshold,
        max_steps=options.max_steps,
        allow_cell_sharing=options.allow_cell_sharing,
        block_agents_by_obstacles=options.block_agents_by_obstacles,
        **more,
    )
    builder: ObservationBuilder | ObservationBySide = observation_builder(options, SIDES[0])
    if not sides_share_observation(options):
        sides = {agent.agent_name: side for side in SIDES for agent in options.side(side)}
        builder = ObservationBySide({side: observation_builder(options, side) for side in SIDES}, sides)
    env.observation_builder, env.observation_encoder = builder.build, builder.encode
    env.action_space_plugin = action_space(options)
    env._base = BaseReward(**{amount: getattr(options, amount) for amount in BaseAmounts.model_fields})
    return env


def _built(plugin: type, params: Mapping[str, Any]) -> Any:
    for unknown in unknown_params(plugin, params):
        raise unknown
    return build_plugin(plugin, params)
