"""What holds for every registered learner: it runs or is refused, resumes exactly, and beats random play."""

import numpy as np
import pytest
import torch
from small_worlds import CORRIDOR, MATRIX, RELAY, play, prepare, run, train

from gridfolk import InputError
from gridfolk._base.storage import hash_arrays, load_tree, save_tree
from gridfolk.learners import list_learners
from gridfolk.learners.assignment import LEARNERS

CHEMISTRY = "chemistry__two_metabolic_cycles"
FAMILIES = {
    "Foraging-8x8-2p-3f-v3": {"max_episode_steps": 5},
    "PredatorPrey-v0": {"max_steps": 5},
    CHEMISTRY: {"num_players": 4, "max_episode_steps": 5, "objective": {"name": "FoodThenXY"}},
    "GatherTradeBuild-v0": {"episode_length": 5},
}
REFUSED = {
    ("mixed", "Foraging-8x8-2p-3f-v3"): "needs a world with two groups",
    ("mixed", CHEMISTRY): "needs a world with two groups",
    ("mixed", "GatherTradeBuild-v0"): "Use vdn or qmix",
    ("cql", "GatherTradeBuild-v0"): "Use vdn or qmix",
    ("nash_q", "GatherTradeBuild-v0"): "outputs, and the limit is 65,536. Use mappo",
}
TINY = {"hidden_layers": [8], "n_steps": 4, "batch_size": 16, "min_replay_size": 8, "replay_ratio": 2}
BOTH_ENDS = "F (player_i_a & F player_i_b)"


def tiny(name, **settings):
    known = LEARNERS.get(name).Settings.model_fields
    if name in ("vdn", "qmix", "pr2", "nash_q"):
        known = known.keys() - (
            ["n_steps"] if settings.get("replay") else ["batch_size", "min_replay_size", "replay_ratio"]
        )
    return {"name": name, **{key: value for key, value in TINY.items() if key in known}, **settings}


def policy(collector):
    return [hash_arrays(learner.weights()) for learner in collector.learners]


@pytest.mark.parametrize("world_id", FAMILIES)
@pytest.mark.parametrize("name", list_learners())
def test_it_trains_on_every_family_or_is_refused(name, world_id):
    options = FAMILIES[world_id]
    if (name, world_id) in REFUSED:
        with pytest.raises(InputError, match=REFUSED[name, world_id]):
            prepare(world_id, tiny(name), 32, num_envs=4, **options)
        return
    collector = prepare(world_id, tiny(name), 32, num_envs=4, **options)
    untrained = policy(collector)
    changed = [before != after for before, after in zip(untrained, policy(run(collector, 32)), strict=True)]
    assert set(changed) == {name != "random"}
    assert np.isfinite(play(collector.learners, world_id, 2, **options)[1]).all()


FORMS = [
    tiny("iql", alpha_power=0.8, averaging=0.1, epsilon_decay=0.9),
    tiny("cql"),
    tiny("pr2"),
    tiny("nash_q", alpha_power=0.8),
    tiny("dqn", averaging=0.1, share=False, buffer_size=40),
    tiny("vdn", replay=True, recurrent=True, sequence_length=3, burn_in=1),
    tiny("qmix", replay=True, team_reward=True),
    tiny("pr2", replay=True, tabular=False, pairwise=True),
    tiny("nash_q", replay=True, tabular=False),
    tiny("nash_q", replay=True, pairwise=True, recurrent=True, sequence_length=3, burn_in=1),
    tiny("pqn", averaging=0.1, share=False),
    tiny("vdn", recurrent=True),
    tiny("qmix", team_reward=True),
    tiny("pr2", tabular=False, pairwise=True),
    tiny("nash_q", tabular=False),
    tiny("nash_q", pairwise=True),
]


@pytest.mark.parametrize("settings", FORMS, ids=lambda settings: settings["name"])
def test_a_q_learner_resumes_exactly_whether_or_not_it_is_evaluated(settings, tmp_path):
    options = {"objective": BOTH_ENDS, "agents": 3, "horizon": 9}

    def fresh():
        return prepare(CORRIDOR, settings | {"cer": True, "novelty": True}, 160, num_envs=4, **options)

    whole, first, second = run(fresh(), 160), run(fresh(), 76), fresh()
    play(first.learners, CORRIDOR, 3, **options)
    save_tree(tmp_path / "checkpoint", first.state_dict())
    second.load_state_dict(load_tree(tmp_path / "checkpoint"))
    assert policy(run(second, 160)) == policy(whole)
    assert second.learners[0].log.drain() == whole.learners[0].log.drain()

    loaded = fresh().learners
    loaded[0].load_weights(whole.learners[0].weights())
    assert np.array_equal(*(play(each, CORRIDOR, 30, **options) for each in (loaded, whole.learners)))


@pytest.mark.parametrize(
    ("saved", "loading"), [("iql", "pr2"), ("pr2", "iql"), ("iql", "dqn"), ("dqn", "iql")]
)
def test_the_weights_of_another_learner_are_refused(saved, loading):
    weights = train(MATRIX, tiny(saved), 20).learners[0].weights()
    with pytest.raises(InputError, match="the stored policy does not fit"):
        prepare(MATRIX, tiny(loading), 20).learners[0].load_weights(weights)


@pytest.mark.parametrize("name", ["dqn", "qmix", "pr2"])
def test_convolutions_read_maps(name):
    options = {"grid_observation": True, "max_episode_steps": 5}
    (learner,) = train("Foraging-8x8-2p-3f-v3", tiny(name, conv=True), 32, num_envs=4, **options).learners
    assert any("convolutions" in key for key in learner.weights()) and "loss" in learner.log.drain()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("settings", FORMS[4:], ids=lambda settings: settings["name"])
def test_a_q_learner_trains_on_a_gpu(settings):
    options = {"objective": BOTH_ENDS, "agents": 3}
    (learner,) = train(
        CORRIDOR, settings | {"cer": True, "device": "cuda"}, 160, num_envs=4, **options
    ).learners
    learner.load_state_dict(learner.state_dict())
    assert learner.settings.backend == "torch" and np.isfinite(learner.log.drain()["loss"])
    assert play([learner], CORRIDOR, 2, **options)[1].shape == (2, 3)


@pytest.mark.parametrize(
    ("world_id", "settings", "message"),
    [
        (
            CHEMISTRY,
            {"name": "nash_q", "tabular": True},
            r"16,384 values each.*24\.4 GiB.*Use tabular: false",
        ),
        (CHEMISTRY, {"name": "dqn", "buffer_size": 10**8}, r"a replay of .* GiB.*smaller buffer_size"),
        (MATRIX, {"name": "iql", "capacity": 10**9}, r"1,000,000,000 keys.*GiB"),
        (RELAY, {"name": "nash_q", "tabular": True}, "several action heads needs tabular: false"),
        (MATRIX, {"name": "pr2", "tabular": True, "recurrent": True}, "recurrent: needs a network"),
        (MATRIX, {"name": "pr2", "tau": 0}, "tau: must be above 0"),
        (CHEMISTRY, {"name": "dqn", "cer": True, "team_reward": True}, "needs team_reward: false"),
    ],
)
def test_what_cannot_work_is_refused_before_training(world_id, settings, message):
    with pytest.raises(InputError, match=message):
        prepare(world_id, settings, 200_000, num_envs=4, **FAMILIES.get(world_id, {}))


@pytest.mark.parametrize("name", ["pr2", "nash_q"])
def test_a_table_is_the_default_only_where_states_are_few(name):
    small, large = (
        prepare(CORRIDOR, {"name": name, "lr": 0.1}, 10),
        prepare("Foraging-8x8-2p-3f-v3", name, 10),
    )
    assert small.learners[0].notes[0] == "values are kept in a table (tabular: true)"
    assert small.learners[0].notes[-1] == "lr has no effect: values are kept in a table"
    assert large.learners[0].notes[0] == "values are kept in a network (tabular: false)"


SMALL_CHASE = {"size": 5, "predators": 2, "prey": 1, "obstacle_percentage": 0, "max_steps": 8}
BUDGETS = {"iql": 400_000, "cql": 1_000_000, "mixed": 1_000_000, "dqn": 30_000, "vdn": 30_000, "qmix": 30_000}


def predators_returns(learner, steps, worlds):
    options = SMALL_CHASE | {"observation": "relative"}
    collector = train(
        "PredatorPrey-v0", {"predator": learner, "prey": "random"}, steps, num_envs=worlds, **options
    )
    return play(collector.learners, "PredatorPrey-v0", 2000, **options)[1][:, :2].sum(axis=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "tabular"),
    [
        (name, tabular)
        for name in list_learners()
        for tabular in {"random": [], "pr2": [True, False], "nash_q": [True, False]}.get(name, [None])
    ],
)
def test_its_defaults_beat_random_predators(name, tabular):
    learner = {"name": name} | ({} if tabular is None else {"tabular": tabular})
    steps = BUDGETS.get(name) or {None: 150_000, True: 1_000_000, False: 30_000}[tabular]
    learned, chance = predators_returns(learner, steps, steps // 1000), predators_returns("random", 1, 1)
    assert learned.mean() > chance.mean() + 10 * chance.std() / np.sqrt(len(chance))
