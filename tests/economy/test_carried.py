"""What outlives a reset reaches other batches, and snapshots."""

import numpy as np
import pytest

import gridfolk
from gridfolk._base.storage import load_tree
from gridfolk.worlds.economy import BaseComponent, components

WORLD = {"observation": "compact", "episode_length": 10}


@components.add
class Curriculum(BaseComponent):
    name = "Curriculum"
    agent_subclasses = ["BasicMobileAgent"]

    def __init__(self, *args, bonus=1, **kwargs):
        super().__init__(*args, **kwargs)
        self.bonus, self.level, self.stream = bonus, 0, np.random.default_rng(np.random.randint(2**31))
        self.world.declare_array("visits")

    def additional_reset_steps(self):
        self.level += 1
        self.world.era = getattr(self.world, "era", 0) + 1
        self.world.agents[1].age = getattr(self.world.agents[1], "age", 0) + 1
        self.world.arrays.visits[0] += 1

    def get_n_actions(self, agent_cls_name):
        return None

    def get_additional_state_fields(self, agent_cls_name):
        return {}

    def component_step(self):
        self.stream.random()

    def generate_observations(self):
        return {}

    def generate_masks(self, completions=0):
        return {}


def played(steps, num_envs=2, **options):
    batch = gridfolk.make_batch("GatherTradeBuild-v0", num_envs, **WORLD | options)
    batch.reset()
    for _ in range(steps):
        batch.step(batch.sample_actions())
    return batch


def progress(batch, row):
    env = batch.world.view(batch.arrays, row)
    part = env.get_component("Curriculum")
    return part.level, env.world.era, env.world.agents[1].age, batch.arrays.visits[row], part.bonus


@pytest.mark.parametrize(
    "options",
    [
        {"PeriodicBracketTax": {"period": 1, "tax_model": "saez", "tax_annealing_schedule": [0, 0.05]}},
        {"PeriodicBracketTax": {"period": 1, "tax_model": "saez"}, "pool_saez_samples": True},
        {"energy_warmup_constant": 5, "energy_warmup_method": "auto"},
        {"energy_warmup_constant": 5, "Curriculum": {}},
    ],
)
def test_a_new_batch_plays_the_next_episode_of_the_old(options):
    source, target = played(153, 1, **options), played(12, 1, **options)
    target.load_carried_state(source.carried_state())
    source.reset(seed=5)
    target.reset(seed=5)
    assert target.arrays.completions.tolist() == [15]
    for _ in range(10):
        actions = source.sample_actions()
        old, new = source.step(actions), target.step(actions)
        assert np.array_equal(old.reward.all, new.reward.all)
        assert np.array_equal(old.obs["agents"], new.obs["agents"])


def test_an_episode_that_has_just_ended_counts():
    target = played(0, 3)
    target.load_carried_state(played(10, auto_reset=False).carried_state())
    target.reset()
    assert target.arrays.completions.tolist() == [1, 1, 1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("other", [{}, {"n_agents": 6}])
def test_users_state_is_carried_but_not_options_or_streams(other):
    state = played(30, Curriculum={}).carried_state()
    target = played(0, 3, Curriculum={"bonus": 7}, **other)
    for _ in range(2):
        target.load_carried_state(state)
        target.reset(seed=1)
        assert [progress(target, row) for row in range(3)] == [(5, 5, 5, 5, 7)] * 3
    parts = [target.world.view(target.arrays, row).get_component("Curriculum") for row in range(3)]
    assert len({part.stream.random() for part in parts}) == 3


def test_snapshots_hold_what_is_kept_on_the_world():
    snapshot, batch = played(30, Curriculum={}).snapshot(), played(0, Curriculum={})
    batch.restore(snapshot)
    assert progress(batch, 1) == (4, 4, 4, 4, 1)
    del snapshot["world"]["worlds"], snapshot["world"]["model_agents"]  # as release 1 wrote it
    batch.restore(snapshot)
    assert batch.carried_state()["instance"]["component Curriculum"]["level"] == 4


def test_a_snapshot_fits_only_the_same_component_options():
    snapshot = played(1, PeriodicBracketTax={"period": 5}).snapshot()
    played(0, PeriodicBracketTax={"Period": "5", "rate_max": 1}).restore(snapshot)
    with pytest.raises(gridfolk.InputError, match="PeriodicBracketTax.period"):
        played(0, PeriodicBracketTax={"period": 6}).restore(snapshot)


def test_a_decided_objective_does_not_stop_the_count_of_episodes(tmp_path):
    experiment = {"world": "GatherTradeBuild-v0", "options": WORLD, "objective": "X player_i_built"}
    experiment |= {"num_envs": 2, "steps": 60, "evaluation": {"episodes": 1}, "pictures": False}
    assert gridfolk.train(experiment, out=tmp_path, quiet=True)["episodes"] == 6
    assert load_tree(tmp_path / "world_state.safetensors")["last"]["arrays"]["completions"] == 3
