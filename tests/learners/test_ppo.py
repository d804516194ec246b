import numpy as np
import pytest
import torch
from gymnasium import spaces
from small_worlds import CORRIDOR, MATRIX, RELAY, SmallWorld, play, players, prepare, run, thread_safe, train

import gridfolk
from gridfolk.engine import Group, WorldSpec, kernel, random_below
from gridfolk.learners.rollout import advantages, minibatches

SMALL = {"hidden_layers": [32], "n_steps": 16, "lr": 1e-2}
BOTH_ENDS = "F (player_i_a & F player_i_b)"


@kernel
def _toss(rows, rng, coin):
    for world in rows:
        coin[world] = random_below(rng, world, 2)


class HiddenCoin(SmallWorld):
    """One step, which pays a fair coin that only the global state shows."""

    def __init__(self, options):
        super().__init__(options)
        group = Group("agents", players(1), spaces.Box(0, 1, (1,), np.int8), spaces.Discrete(2))
        self.spec = WorldSpec((group,), horizon=1, state_space=spaces.Box(0, 1, (1,)))
        self.reset, self.advance = [_toss], [self.pay]

    def allocate(self, count):
        return {"coin": np.zeros(count, np.int8), "obs": np.ones((count, 1, 1), np.int8)}

    def global_state(self, arrays, rows):
        return arrays.coin[rows, None].astype(np.float32)

    @thread_safe
    def pay(self, arrays, rows):
        arrays.reward[rows, 0], arrays.terminated[rows] = arrays.coin[rows], True


class Pension(HiddenCoin):
    """One state that pays 1 a step, until the time limit."""

    @thread_safe
    def pay(self, arrays, rows):
        arrays.reward[rows] = 1


class Lever(HiddenCoin):
    """One step, in which action 1 makes `b` true."""

    def __init__(self, options):
        super().__init__(options)
        self.spec = WorldSpec(self.spec.groups, horizon=1, agent_atoms=("a", "b"))

    @thread_safe
    def pay(self, arrays, rows):
        arrays.agent_labels[rows, 0, 1], arrays.terminated[rows] = arrays.action[rows, 0] == 1, True


def arena_of(world_class, learner, steps, **options):
    return prepare(f"{__name__}:{world_class.__name__}", SMALL | learner, steps, num_envs=64, **options)


def seen_a(batch):
    monitor = batch.objective.monitors[0]
    return int(monitor.table[0, 1 << monitor.atoms.index("player_i_a")])


def values(collector, monitor=None):
    (learner,), percept = collector.learners, collector.batch.latest
    fields = learner.inputs.fields(percept)
    if monitor is not None:
        fields["monitor"] = np.full_like(fields["monitor"], monitor)
    return learner.predict(fields, None).value[:, 0]


@pytest.mark.parametrize(
    ("bootstrap", "expected"), [(0, (0.1732, 0.31, 0.5)), (1, (0.40648, 0.634, 0.95))], ids=["ended", "cut"]
)
def test_advantages_bootstrap_at_a_time_limit_but_not_at_a_termination(bootstrap, expected):
    # The fourth step is of the next episode, and must not leak into the first three.
    found = advantages_of([0, 0, 1, 50], bootstrap=[1, 1, bootstrap, 1], ended=[False, False, True, False])
    assert found[:3] == pytest.approx(expected)


def advantages_of(reward, **more):
    steps = {
        "reward": reward,
        "value": [0.5] * 4,
        "last_value": [0.5] * 4,
        "bootstrap": [1] * 4,
        "ended": [False] * 4,
    } | more
    arrays = {
        name: np.array(part, bool if isinstance(part[0], bool) else np.float32)[:, None, None]
        for name, part in steps.items()
    }
    return advantages(arrays, gamma=0.9, lam=0.8).ravel()


def test_steps_without_a_choice_hand_their_reward_to_the_choice_before():
    found = advantages_of([0, 1, 2, 3], valued=[True, False, False, True])
    last = 3 + 0.9 * 0.5 - 0.5
    assert found == pytest.approx([0.9 * 1 + 0.9**2 * 2 + 0.9**3 * (0.5 + 0.8 * last) - 0.5, 0, 0, last])


def test_minibatches_are_whole_sequences_of_one_size_and_cover_every_useful_step():
    number = np.arange(8 * 3 * 2).reshape(8, 3, 2)
    useful = number % 2 == 0
    batches = [
        number.reshape(-1, 1)[rows] for rows in minibatches(useful, 4, 1, 16, np.random.default_rng(0), True)
    ]
    assert [batch.shape for batch in batches] == [(4, 4, 1)] * 2
    assert all((np.diff(batch, axis=0) == 6).all() for batch in batches)
    assert set(np.ravel(batches)) == set(number[useful])


@pytest.mark.parametrize("name", ["ippo", "mappo"])
@pytest.mark.parametrize("share", [True, False])
def test_the_first_ratio_is_one_with_masks_heads_and_memory(name, share):
    settings = {"name": name, "recurrent": True, "share": share, "n_steps": 32, "epochs": 1}
    for learner in train(
        RELAY, SMALL | settings | {"clip": 1e-5}, 5 * 32 * 8, num_envs=8, memory=True
    ).learners:
        assert learner.log.drain()["clip_fraction"] == 0


@pytest.mark.parametrize("name", ["ippo", "mappo", "a2c", "a3c", "actor_critic"])
def test_both_prisoners_defect(name):
    collector = train(
        MATRIX, {"name": name, "hidden_layers": [32], "lr": 1e-2, "n_steps": 2}, 5000, num_envs=32
    )
    assert play(collector.learners, MATRIX, 200)[0].mean() > 0.95


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_learns_with_masks_heads_and_a_leaver_and_never_takes_the_masked_prize(precision):
    collector = train(RELAY, SMALL | {"precision": precision}, 15_000, num_envs=32)
    returns = play(collector.learners, RELAY, 300)[1]
    assert returns.mean(axis=0) == pytest.approx([3, 1, 3], abs=0.15)
    assert returns.max() <= 3


def test_only_a_gru_remembers_the_cue():
    def runner_return(recurrent):
        collector = train(RELAY, SMALL | {"recurrent": recurrent}, 15_000, num_envs=32, memory=True)
        return play(collector.learners, RELAY, 300, memory=True)[1][:, 0].mean()

    assert runner_return(False) < 2.3 < 2.85 < runner_return(True)


def test_only_mappos_critic_sees_the_hidden_coin():
    central = run(arena_of(HiddenCoin, {"name": "mappo"}, 40_000), 40_000)
    assert values(central) == pytest.approx(central.batch.arrays.coin, abs=0.05)
    assert values(run(arena_of(HiddenCoin, {}, 40_000), 40_000)) == pytest.approx(0.5, abs=0.06)


def test_a_time_limit_does_not_end_the_return():
    collector = run(arena_of(Pension, {"gamma": 0.9, "n_steps": 1, "epochs": 1}, 25_000), 25_000)
    assert values(collector) == pytest.approx(10, abs=0.2)


def test_popart_leaves_predictions_alone():
    collector = arena_of(HiddenCoin, {"name": "mappo", "popart": True}, 100)
    model = collector.learners[0]
    model.rescale(np.array([100.0, 300.0]))
    assert model.scale() == pytest.approx((200, 100))
    before = values(collector)
    model.rescale(np.array([0.0, 1.0]))
    assert model.scale()[0] < 100
    assert values(collector) == pytest.approx(before, abs=1e-3)


def test_the_critic_learns_an_imagined_state_from_weighted_real_steps():
    settings = {"cer": True, "cer_starts": 0, "shared_trunk": False, "lr": 1e-12, "critic_lr": 1e-2}
    collector = arena_of(Lever, settings, 40_000, objective=BOTH_ENDS)
    (learner,) = collector.learners
    # Action 1 gets probability 0.1 at the start, and 0.8 once `a` has been seen.
    weights = {name: array * ("actor" not in name) for name, array in learner.weights().items()}
    weights["actor.copies.0.first.weight"][
        0, seen_a(collector.batch) - collector.batch.objective.num_states
    ] = 1
    weights["actor.copies.0.output.bias"][1] = np.log(0.1 / 0.9)
    weights["actor.copies.0.output.weight"][1, 0] = np.log(0.8 / 0.2) - np.log(0.1 / 0.9)
    learner.load_weights(weights)
    run(collector, 40_000)
    assert values(collector, seen_a(collector.batch)) == pytest.approx(0.8, abs=0.06)
    assert values(collector, 0) == pytest.approx(0, abs=0.05)
    assert learner.log.drain()["cer_capped"] == 0


def test_counterfactual_starts_are_flagged_and_fade_out():
    collector = arena_of(Lever, {"cer": True}, 64 * 100, objective=BOTH_ENDS)
    shares = []
    for _ in range(101):
        transition = collector.step()
        assert not transition.step.final.satisfied.all[~transition.altered].any()
        shares.append(transition.altered.mean())
    # A quarter of episodes draw a state, and half of those draw the ordinary start.
    assert np.mean(shares[:80]) == pytest.approx(0.125, abs=0.02)
    assert shares[-1] == 0


def test_counterfactual_starts_teach_a_stage_that_play_never_reaches():
    collector = train(CORRIDOR, SMALL | {"cer": True}, 12_000, num_envs=32, objective=BOTH_ENDS, leftmost=1)
    batch, actor = collector.batch, collector.learners[0].actor(32, 0)
    batch.reset()
    batch.objective.start_in(batch.arrays, np.arange(32), seen_a(batch))
    assert actor(batch.latest, np.ones(32, bool))["agents"].mean() > 0.9


def test_meets_a_two_stage_objective():
    collector = train(CORRIDOR, SMALL, 20_000, num_envs=32, objective=BOTH_ENDS)
    assert play(collector.learners, CORRIDOR, 200, objective=BOTH_ENDS)[1].mean() > 0.95


@pytest.mark.parametrize(
    ("world", "options", "learner"),
    [
        ("Foraging-5x5-2p-1f-v3", {"grid_observation": True, "sight": 2}, {"conv": True}),
        ("chemistry__two_metabolic_cycles", {"observation": "rgb", "num_players": 2}, {}),
    ],
    ids=["map", "pixels"],
)
def test_convolutions_are_trained(world, options, learner):
    collector = prepare(world, SMALL | learner, 64, num_envs=2, **options)
    name = "actor.copies.0.maps.convolutions.0.0.weight"
    before = collector.learners[0].weights()[name]
    assert not np.array_equal(run(collector, 64).learners[0].weights()[name], before)


@pytest.mark.parametrize("name", ["ippo", "mappo"])
@pytest.mark.parametrize("gru", [False, True])
def test_resumes_exactly_in_mid_rollout_with_every_option_on(name, gru):
    settings = SMALL | {"name": name, "cer": True, "novelty": True, "recurrent": gru, "discount_actor": True}
    first, second = (prepare(CORRIDOR, settings, 600, num_envs=8, objective=BOTH_ENDS) for _ in range(2))
    second.load_state_dict(run(first, 8 * 21).state_dict())
    ends = [run(collector, 600).learners[0] for collector in (first, second)]
    np.testing.assert_equal(ends[0].weights(), ends[1].weights())
    assert ends[0].log.drain() == ends[1].log.drain()


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        ({"recurrent": True, "n_steps": 20}, "n_steps: must be a multiple of 16"),
        ({"critic_lr": 0.1}, "needs a separate critic"),
        ({"name": "mappo", "shared_trunk": True}, "must not see the state"),
        ({"lr": 0.1, "learning_rate": 0.1}, "lr: is given twice"),
        ({"epoch": 2}, "did you mean 'epochs'"),
        ({"device": "tpu"}, "must be cpu, cuda or cuda:N"),
        ({"device": "cuda:99"}, "finds no GPU 'cuda:99'"),
    ],
)
def test_settings_that_cannot_work_are_refused(learner, message):
    with pytest.raises(gridfolk.InputError, match=message):
        prepare(MATRIX, learner, 100)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_learns_on_a_gpu():
    collector = train(RELAY, SMALL | {"device": "cuda", "recurrent": True}, 15_000, num_envs=32)
    assert play(collector.learners, RELAY, 300)[1].mean(axis=0) == pytest.approx([3, 1, 3], abs=0.15)
