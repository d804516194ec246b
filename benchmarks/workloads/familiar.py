"""Single worlds. Where there is a peer, the same code drives it and gridfolk: only `package` differs."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np

from worker import Stopwatch

_STEPS = 500
_GATHER_TRADE_BUILD = {
    "scenario_name": "layout_from_file/simple_wood_and_stone",
    "components": [
        ("Build", {"skill_dist": "pareto", "payment_max_skill_multiplier": 3}),
        ("ContinuousDoubleAuction", {"max_num_orders": 5}),
        ("Gather", {"skill_dist": "pareto"}),
        ("PeriodicBracketTax", {}),
    ],
    "n_agents": 4,
    "world_size": [25, 25],
    "episode_length": 1000,
    "fixed_four_skill_and_loc": True,
    "planner_gets_spatial_info": False,
}


def gymnasium_env(watch: Stopwatch, package: str, world: str) -> Iterator[int]:
    """With none of Gymnasium's wrappers on either side."""
    module = import_module(package)
    make = module.make_gymnasium if package == "gridfolk" else import_module("gymnasium").make
    env, random = make(world).unwrapped, np.random.default_rng(0)
    env.reset(seed=0)
    while True:
        drawn = random.integers(env.action_space[0].n, size=(_STEPS, len(env.action_space))).tolist()
        with watch:
            for actions in drawn:
                _, _, terminated, truncated, _ = env.step(actions)
                if terminated or truncated:
                    env.reset()
        yield _STEPS


def grid_world(watch: Stopwatch, package: str) -> Iterator[int]:
    """Each agent's observation is also encoded, as a learner needs it."""
    env, random = _grid_world(package), np.random.default_rng(0)
    names = [agent.agent_name for agent in env.agents]
    env.reset()
    while True:
        drawn = [_random_moves(random, names, env.action_space.n) for _ in range(_STEPS)]
        with watch:
            for actions in drawn:
                result = env.step(actions)
                seen = env.reset()[0] if result["terminated"] or result["truncated"] else result["obs"]
                for name in names:
                    env.observation_encoder(seen[name], env)
        yield _STEPS


def tabular_training(watch: Stopwatch) -> Iterator[int]:
    """ppage's own IQL, one episode at a time."""
    env = _grid_world("ppage")
    learner = import_module("ppage.baselines.registry").get("iql")(env, {"episodes": 1, "seed": 0})
    while True:
        with watch:
            learner.train()
        yield env._episode_steps


def _grid_world(package: str) -> Any:
    """`PredatorPrey-v0`'s defaults, with the base reward and `predator_distance`."""
    agent, world = import_module(f"{package}.core.agent"), import_module(f"{package}.core.gridworld")
    registry = import_module(f"{package}.registry")
    agents = [
        agent.Agent(kind, f"{kind}_{n}", f"{kind}_{n}") for kind in ("predator", "prey") for n in (1, 2)
    ]
    env = world.GridWorldEnv(agents, size=10, perc_num_obstacle=10, max_steps=500, seed=0)
    base, distance = map(registry.get_reward_function, ("base", "predator_distance"))

    def total_reward(env: Any) -> dict[str, float]:
        shaping = distance.compute(env)
        return {name: paid + shaping[name] for name, paid in base.compute(env).items()}

    builder = registry.get_observation_builder("local_radius", radius=3)
    env.reward_fn, env.observation_builder, env.observation_encoder = (
        total_reward,
        builder.build,
        builder.encode,
    )
    env.action_space_plugin = registry.get_action_space("discrete_5")
    return env


def economy(watch: Stopwatch, package: str) -> Iterator[int]:
    """Whole episodes of `GatherTradeBuild-v0`, with legal actions drawn from the masks."""
    env, random = import_module(package).make_env_instance(**_GATHER_TRADE_BUILD), np.random.default_rng(0)
    env.seed(1)
    seen, recording = env.reset(), []
    for _ in range(env.episode_length):
        recording.append({idx: _legal(random, env.get_agent(idx), own) for idx, own in seen.items()})
        seen = env.step(recording[-1])[0]
    while True:
        env.seed(1)
        with watch:
            env.reset()
            for actions in recording:
                env.step(actions)
        yield len(recording)


def _legal(random: np.random.Generator, agent: Any, seen: dict[str, Any]) -> int | list[int]:
    ends = np.cumsum(agent.action_spaces)
    chosen = [int(random.choice(np.flatnonzero(mask))) for mask in np.split(seen["action_mask"], ends[:-1])]
    return chosen if agent.multi_action_mode else chosen[0]


def parallel_env(watch: Stopwatch, world: str, options: dict[str, Any]) -> Iterator[int]:
    """Whole episodes of one of gridfolk's PettingZoo envs, in a world that masks no action."""
    env, random = import_module("gridfolk").make(world, **options), np.random.default_rng(0)
    names = env.possible_agents
    while True:
        drawn = [_random_moves(random, names, env.action_space(names[0]).n) for _ in range(env.max_cycles)]
        with watch:
            env.reset()
            steps = 0
            while env.agents:
                env.step(drawn[steps])
                steps += 1
        yield steps


def _random_moves(random: np.random.Generator, names: list[str], actions: int) -> dict[str, int]:
    return dict(zip(names, random.integers(actions, size=len(names)).tolist(), strict=True))
