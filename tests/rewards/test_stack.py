from pathlib import Path

import numpy as np
import pytest

import gridfolk
from gridfolk.rewards import RewardFunction, get_reward_function, register_reward
from gridfolk.worlds.predator_prey import PredatorDistanceReward

EXAMPLE = Path(__file__).parents[2] / "examples" / "team_proximity.py"
WORLDS = [
    "PredatorPrey-v0",
    "Foraging-8x8-2p-3f-v3",
    "chemistry__two_metabolic_cycles",
    "GatherTradeBuild-v0",
]


class Wage(RewardFunction):
    def compute(self, env):
        return {agent.agent_name: self.weight * self.params.get("coins", 1) for agent in env.agents}


class EpisodeStatistics(RewardFunction):
    """The number of times that this instance has been called."""

    calls = 0

    def compute(self, env):
        self.calls += 1
        return {env.agents[0].agent_name: self.calls}


def shaped(*classes, world="PredatorPrey-v0", count=2, base=True, entry=None, **options):
    for cls in classes:
        register_reward(cls.__name__.lower(), cls)
    shaping = [{"name": cls.__name__.lower(), **(entry or {})} for cls in classes]
    batch = gridfolk.make_batch(
        world, count, rewards={"base": {"enabled": base}, "shaping": shaping}, **options
    )
    batch.reset()
    return batch


def play(batch):
    return batch.step(batch.sample_actions())


def giving(compute, method="compute"):
    return type("Faulty", (Wage,), {method: staticmethod(compute)})


@pytest.mark.parametrize("world", WORLDS)
def test_shaping_adds_to_the_reward_of_any_world(world):
    step = play(shaped(Wage, world=world, entry={"weight": 0.5}))
    assert list(step.terms) == ["base", "wage"]
    assert (step.terms["wage"].all == 0.5).all()
    assert (step.reward.all == step.world_reward.all + 0.5).all()


def test_a_disabled_base_is_still_reported():
    step = play(shaped(Wage, base=False))
    assert (step.reward.all == 1).all()
    assert step.world_reward["predator"].all()


def test_base_can_be_weighted_as_a_shaping_term():
    rewards = {"base": {"enabled": False}, "shaping": [{"name": "base", "weight": 0.25}]}
    batch = gridfolk.make_batch("PredatorPrey-v0", 200, rewards=rewards, size=3)
    batch.reset()
    step = play(batch)
    assert step.terminated.any()
    assert (step.reward.all == step.world_reward.all / 4).all()


@pytest.mark.parametrize(
    ("applies_to", "paid"),
    [("prey", [0, 0, 1, 1]), ("Predator_2", [0, 1, 0, 0]), (["predator", "prey_2"], [1, 1, 0, 1])],
)
def test_applies_to_takes_groups_and_agents(applies_to, paid):
    assert play(shaped(Wage, base=False, entry={"applies_to": applies_to})).reward.all[0].tolist() == paid


@pytest.mark.parametrize("entry", [{"coins": 3}, {"params": {"coins": 3}}, {"Weight": "3"}])
def test_parameters_reach_the_constructor(entry):
    assert (play(shaped(Wage, base=False, entry=entry)).reward.all == 3).all()


def test_a_term_is_paid_in_every_sub_step():
    batch = shaped(Wage, base=False, prey_speed=3, capture_threshold=9)
    assert (play(batch).reward.all == 3).all()


def test_a_term_listed_twice_is_paid_and_reported_twice():
    assert list(play(shaped(Wage, Wage)).terms) == ["base", "wage", "wage_1"]


def test_each_world_has_its_own_instance_which_snapshots_keep():
    batch = shaped(EpisodeStatistics, base=False, count=3)
    play(batch)
    saved = batch.snapshot()
    assert play(batch).reward.all.tolist() == [[2, 0, 0, 0]] * 3
    batch.restore(saved)
    assert play(batch).reward.all.tolist() == [[2, 0, 0, 0]] * 3


def test_compute_sees_the_last_state_of_an_episode_and_not_the_next_start():
    def compute(env):
        return dict.fromkeys(env._captured_this_step, env._episode_steps)

    step = play(shaped(giving(compute), base=False, count=100, size=3))
    assert step.terminated.any()
    assert (step.reward["prey"].any(axis=1) == step.terminated).all()


def test_what_a_reward_writes_does_not_reach_the_batch():
    def compute(env):
        env.agents[0]._agent_location[:] = -7
        env._obstacle_location[0][:] = -7
        env.agents.pop()
        return {}

    meddled, plain = shaped(giving(compute)), shaped()
    for _ in range(3):
        assert (play(meddled).obs["prey"] == play(plain).obs["prey"]).all()


def test_a_subclass_of_a_built_in_is_not_bypassed_by_the_batch_method():
    class Shifted(PredatorDistanceReward):
        def compute(self, env):
            return {name: paid + self.params["by"] for name, paid in super().compute(env).items()}

    shifted, plain = shaped(Shifted, entry={"by": 1}), shaped(PredatorDistanceReward)
    assert (play(shifted).reward.all == play(plain).reward.all + 1).all()
    assert (list(shifted.python_passes), plain.python_passes) == (["Shifted.compute"], {})


def test_random_draws_repeat_for_a_seed():
    noise = giving(lambda env: {"prey_1": np.random.random(), "prey_2": env.rng.random()})
    first, again, other = (play(shaped(noise, seed=seed)).terms["faulty"]["prey"] for seed in (1, 1, 2))
    assert (first == again).all()
    assert len({*first.ravel(), *other.ravel()}) == 8


def test_the_examples_two_forms_agree():
    both = gridfolk.load_plugin(EXAMPLE).TeamProximity
    slow = type("Slow", (both,), {"compute": both.compute})
    batch = shaped(both, slow, count=8, predators=4, size=6, prey_speed=2, entry={"weight": 1.5, "radius": 2})
    paid = set()
    for _ in range(30):
        terms = play(batch).terms
        assert (terms["teamproximity"].all == terms["slow"].all).all()
        paid.update(terms["slow"].all.ravel())
    assert {0, 1.5, 3, 6} <= paid
    assert list(batch.python_passes) == ["Slow.compute"]


def test_a_reward_is_built_by_name():
    register_reward("wage", Wage)
    reward = get_reward_function("Wage", 2, coins=3)
    assert (type(reward), reward.weight, reward.params) == (Wage, 2.0, {"coins": 3})


class Strict(Wage):
    def __init__(self, weight, radius=1):
        super().__init__(weight)


@pytest.mark.parametrize(
    ("rewards", "message"),
    [
        ({"shaping": [{"name": "survivle"}]}, "shaping.0.name: .*did you mean 'survival'"),
        ({"shaping": [{"name": "survival", "weight": "much"}]}, "shaping.0.weight: must be a finite number"),
        ({"shaping": [{"name": "survival", "applies_to": "pray"}]}, "applies_to: .*did you mean 'prey'"),
        ({"shaping": [{"name": "survival", "applies_to": []}]}, "names nobody"),
        ({"shaping": [{"name": "survival", "params": {"radius": 1}}]}, "0.params.radius: unknown key"),
        ({"shaping": [{"name": "strict", "radios": 1}]}, "0.radios: .*did you mean 'radius'"),
        ({"shaping": [{"name": "strict", "radius": 1, "params": {"radius": 2}}]}, "not both"),
        ({"shaping": [{"name": "abstract"}]}, "must define compute"),
        ({"shaping": [{"name": "base"}]}, "paid twice"),
        ({"base": {"enabled": False}, "shaping": [{"name": "base"}] * 2}, "shaping.1.name: .*paid twice"),
        ({"base": {"enable": False}}, "did you mean 'enabled'"),
    ],
)
def test_mistakes_name_their_key(rewards, message):
    register_reward("strict", Strict)
    register_reward("abstract", type("Abstract", (RewardFunction,), {}))
    with pytest.raises(gridfolk.InputError, match=message):
        gridfolk.make_batch("PredatorPrey-v0", rewards=rewards)


def test_a_misspelt_weight_does_not_pass_as_a_parameter_unseen():
    with pytest.warns(UserWarning, match="did you mean 'weight'"):
        shaped(Wage, entry={"wieght": 2})


def test_a_reward_for_one_family_is_refused_by_the_others():
    with pytest.raises(gridfolk.InputError, match="works only in predator_prey worlds"):
        shaped(PredatorDistanceReward, world=WORLDS[1])


def divide_by_zero(env):
    hunted = env.agents[2]
    return {hunted.agent_name: 1 / 0}


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda env: {"prey_2": np.float32("nan")}, "gave prey_2 nan, which is not a finite number"),
        (lambda env: {"prey_2": 10**400}, "gave prey_2 1000"),
        (lambda env: {"prey_2": "1"}, "gave prey_2 '1'"),
        (lambda env: {"prey_3": 1.0}, "paid 'prey_3', which is no agent"),
        (lambda env: None, "gave None, not a dict"),
        (lambda env: env.step({}), "must not call env.step"),
        (divide_by_zero, r"ZeroDivisionError: division by zero \(while hunted was prey_1\)"),
    ],
)
def test_a_fault_is_named_with_file_line_and_agent(compute, message):
    with pytest.raises(gridfolk.PluginError, match=rf"test_stack.py, line \d+: .*{message}"):
        play(shaped(giving(compute)))


@pytest.mark.parametrize(
    ("compute_batch", "message"),
    [
        (lambda state, rows: np.zeros(len(rows)), r"shape \(2,\), not numbers of shape \(2, 4\)"),
        (lambda state, rows: np.full((2, 4), [0, 0, np.inf, 0]), "gave prey_1 inf"),
        (lambda state, rows: state.positions, "did you mean 'position'"),
    ],
)
def test_a_fault_of_a_batch_method_is_named_too(compute_batch, message):
    with pytest.raises(gridfolk.PluginError, match=rf"test_stack.py, line \d+: .*{message}"):
        play(shaped(giving(compute_batch, "compute_batch")))
