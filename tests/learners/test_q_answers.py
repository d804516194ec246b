"""What each Q-learner must learn in games whose answers are known."""

import numpy as np
import pytest
import small_worlds as games
from small_worlds import CORRIDOR, GRID, MATRIX, RELAY, TREADMILL, TWO_STEP, GridGame, play, train

import gridfolk

SMALL = {"hidden_layers": [32, 32], "batch_size": 64, "replay_ratio": 4, "lr": 5e-3}
NEURAL = {"tabular": False, **SMALL}
BOTH_ENDS = "F (player_i_a & F player_i_b)"


def outcomes(learner, payoffs, seeds=10, steps=5000, **options):
    """The greedy joint action after training, for each seed."""
    options["payoffs"] = payoffs
    runs = (train(MATRIX, learner, steps, seed, num_envs=100, **options) for seed in range(seeds))
    return [tuple(play(collector.learners, MATRIX, **options)[0][0].tolist()) for collector in runs]


def frame_at(learner, world_id, obs=None, monitor=None, **options):
    """The frame of a world's start, or of another observation and monitor state."""
    batch = gridfolk.make_batch(world_id, with_state=True, **options)
    percept = batch.reset()
    for name, value in (("obs", obs), ("global_state", obs), ("monitor", monitor)):
        if value is not None:
            batch.arrays[name][...] = value
    return learner.frame(percept)


def action_values(learner, frame):
    """(agents, actions), in the units of the reward."""
    scores = learner.scores(frame, learner.actor(1, 0), np.ones(1, bool))[0]
    return scores * getattr(learner, "reward_scale", 1)


@pytest.mark.parametrize(
    ("payoffs", "iql", "pr2", "counting_pr2", "nash_q"),
    [
        (games.COORDINATION, {(0, 0)}, (0, 0), None, (0, 0)),
        (games.PRISONERS_DILEMMA, {(1, 1)}, (1, 1), None, (1, 1)),
        (games.STAG_HUNT, {(1, 1)}, (0, 0), (1, 1), (0, 0)),
        (games.CLIMBING, {(2, 2), (1, 2)}, (0, 0), (2, 2), (0, 0)),
        (games.SADDLE, {(0, 1)}, (1, 1), (0, 1), (0, 1)),
    ],
    ids=["coordination", "prisoner's dilemma", "stag hunt", "climbing", "zero-sum"],
)
def test_tables_in_matrix_games(payoffs, iql, pr2, counting_pr2, nash_q):
    assert sum(outcome in iql for outcome in outcomes("iql", payoffs)) >= 9
    assert outcomes("pr2", payoffs).count(pr2) >= 9
    assert outcomes("nash_q", payoffs).count(nash_q) >= 9
    if counting_pr2:
        assert outcomes({"name": "pr2", "tau": float("inf")}, payoffs).count(counting_pr2) >= 9


@pytest.mark.parametrize("pairwise", [False, True])
def test_pr2_is_never_optimistic_about_another_group(pairwise):
    learner = {"name": "pr2", "pairwise": pairwise}
    assert outcomes(learner, games.SADDLE, own_groups=True).count((0, 1)) >= 9


@pytest.mark.parametrize(("needs_all", "choice"), [(False, 0), (True, 1)])
def test_pairwise_pr2_finds_the_stag_unless_it_needs_all_four_at_once(needs_all, choice):
    stag = np.indices((2,) * 4) == 0
    share = (stag.sum(axis=0) - 1) / 3
    payoffs = np.where(stag, 4 * (share == 1 if needs_all else share), 3).tolist()
    assert outcomes({"name": "pr2", "pairwise": True, "tau": 0.2}, payoffs).count((choice,) * 4) >= 9


@pytest.mark.parametrize(
    ("learner", "payoffs", "outcome"),
    [
        ({"name": "dqn", **SMALL}, games.PRISONERS_DILEMMA, (1, 1)),
        ({"name": "dqn", **SMALL, "share": False, "dueling": False}, games.SADDLE, (0, 1)),
        ({"name": "vdn", **SMALL}, games.PRISONERS_DILEMMA, (0, 0)),
        ({"name": "pr2", **NEURAL}, games.STAG_HUNT, (0, 0)),
        ({"name": "pr2", **NEURAL, "tau": "inf"}, games.STAG_HUNT, (1, 1)),
        ({"name": "nash_q", **NEURAL}, games.CLIMBING, (0, 0)),
        ({"name": "nash_q", **NEURAL, "pairwise": True}, games.PRISONERS_DILEMMA, (1, 1)),
        ("cql", games.PRISONERS_DILEMMA, (0, 0)),
    ],
)
def test_other_learners_in_matrix_games(learner, payoffs, outcome):
    assert outcomes(learner, payoffs, seeds=1, steps=3000) == [outcome]


def test_cql_acts_on_the_mean_over_the_others_actions():
    assert outcomes("cql", games.CLIMBING, seeds=1) == [(2, 2)]


def test_mixed_trains_each_side_on_its_own_reward():
    assert outcomes("mixed", games.PRISONERS_DILEMMA, seeds=1, own_groups=True) == [(1, 1)]
    learners = train(RELAY, {"name": "mixed", "predator_algo": "iql", "prey_algo": "cql"}, 20).learners
    assert [learner.execution for learner in learners] == ["greedy", "centralised"]


def test_nash_q_plays_a_mixed_equilibrium():
    payoffs = games.zero_sum([[3, 0], [0, 1]])
    actions, _ = play(train(MATRIX, "nash_q", 5000, payoffs=payoffs).learners, MATRIX, 2000, payoffs=payoffs)
    assert actions.mean(axis=0) == pytest.approx([0.75, 0.75], abs=0.03)


@pytest.mark.parametrize(
    ("name", "first_step", "game_b", "earned"),
    [("iql", [6.93, 4.455], [0.5, 4.5], 7), ("vdn", [6.93, 6.435], None, 7), ("qmix", [6.93, 7.92], None, 8)],
)
def test_the_two_step_game(name, first_step, game_b, earned):
    own = {"alpha_power": 0.8} if name == "iql" else {"hidden_layers": [32], "lr": 3e-3, "batch_size": 500}
    steps = 200_000 if name == "iql" else 25_000
    (learner,) = train(TWO_STEP, {"name": name, "min_epsilon": 1, **own}, steps, num_envs=500).learners
    assert play([learner], TWO_STEP)[1].tolist() == [[earned, earned]]
    if name == "iql":
        assert action_values(learner, frame_at(learner, TWO_STEP))[0] == pytest.approx(first_step, abs=0.1)
        assert action_values(learner, frame_at(learner, TWO_STEP, 2))[0] == pytest.approx(game_b, abs=0.1)
        return
    assert team_values(learner, 0)[:, 0] == pytest.approx(first_step, abs=0.3)
    fit = [[-1.5, 2.5], [2.5, 6.5]] if name == "vdn" else [[0, 1], [1, 8]]
    assert team_values(learner, 2) == pytest.approx(np.array(fit), abs=0.3)


def team_values(learner, stage):
    """The team's value of each joint action in the two-step game."""
    frame = frame_at(learner, TWO_STEP, stage)
    first, second = action_values(learner, frame) / learner.reward_scale
    pairs = learner.tensor(np.stack(np.meshgrid(first, second, indexing="ij"), -1))
    mixed = learner.mix(learner.online, pairs, frame, frame["monitor"][None])
    return mixed.detach().numpy()[..., 0] * learner.reward_scale


def grid_game_start(game, seed):
    """Nash-Q's values at the start after random play: (agents, first's action, second's action)."""
    settings = {"name": "nash_q", "min_epsilon": 1, "alpha_power": 0.8}
    (learner,) = train(GRID, settings, 10**6, seed, num_envs=5000, game=game, random_starts=True).learners
    frame = frame_at(learner, GRID, game=game)
    return learner.table["values"][learner.rows(frame)[0, 0]].reshape(2, 4, 4), learner


SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))]


@pytest.mark.parametrize("seed", SEEDS)
def test_nash_q_in_the_first_grid_game(seed):
    values, learner = grid_game_start(1, seed)
    left, right, up = GridGame.LEFT, GridGame.RIGHT, GridGame.UP
    assert values[:, right, left] == pytest.approx(95.06, abs=0.01)
    assert values[:, [right, up, up], [up, left, up]] == pytest.approx(97.03, abs=0.01)
    assert (play([learner], GRID, 20)[1] == 100).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_nash_q_in_the_second_grid_game(seed):
    values, learner = grid_game_start(2, seed)
    first, second = play([learner], GRID, game=2)[0][0]
    worth = {(GridGame.RIGHT, GridGame.UP): [98.01, 49.005], (GridGame.UP, GridGame.LEFT): [49.005, 98.01]}
    assert values[:, first, second] == pytest.approx(worth[first, second], abs=2.5)


def corridor_value(learner, monitor):
    frame = frame_at(learner, CORRIDOR, 3, monitor, objective=BOTH_ENDS)
    if not learner.central:
        return action_values(learner, frame).max()
    if hasattr(learner, "table"):
        return learner.table["values"][learner.rows(frame)].max()
    return learner.predict(frame, learner.actor(1, 0), np.ones(1, bool)).max().item()


@pytest.mark.parametrize("cer", [False, True])
def test_the_corridors_start_is_worth_eight_discounts(cer):
    settings = {"name": "iql", "gamma": 0.9, "cer": cer, "alpha": 0.5, "min_epsilon": 0.5}
    (learner,) = train(CORRIDOR, settings, 20_000, num_envs=200, objective=BOTH_ENDS).learners
    assert corridor_value(learner, 0) == pytest.approx(0.9**8, abs=1e-4)


@pytest.mark.parametrize("name", ["iql", "cql", "pr2", "nash_q"])
@pytest.mark.parametrize(("cer", "value"), [(False, 0), (True, 0.81)])
def test_only_cer_learns_a_stage_that_the_data_never_reaches(name, cer, value):
    settings = {"name": name, "gamma": 0.9, "cer": cer, "min_epsilon": 1}
    (learner,) = train(CORRIDOR, settings, 6000, num_envs=200, objective=BOTH_ENDS, leftmost=1).learners
    assert corridor_value(learner, 1) == pytest.approx(value, abs=1e-3)
    assert corridor_value(learner, 0) == 0


@pytest.mark.parametrize(
    "own", [{"name": "dqn"}, {"name": "vdn"}, {"name": "pr2", **NEURAL}, {"name": "nash_q", **NEURAL}]
)
def test_networks_learn_that_stage_too(own):
    settings = {**SMALL, **own, "gamma": 0.9, "cer": True, "min_epsilon": 1}
    (learner,) = train(CORRIDOR, settings, 4000, objective=BOTH_ENDS, leftmost=1).learners
    assert corridor_value(learner, 0) < 0.3 and corridor_value(learner, 1) == pytest.approx(0.81, abs=0.1)


@pytest.mark.parametrize("learner", ["iql", "cql", "pr2", "nash_q", {"name": "dqn", **SMALL}])
def test_a_time_limit_does_not_end_the_return(learner):
    settings = {
        "gamma": 0.9,
        "min_epsilon": 1,
        **({"name": learner} if isinstance(learner, str) else learner),
    }
    (trained,) = train(TREADMILL, settings, 6000).learners
    frame = frame_at(trained, TREADMILL)
    values = (
        trained.table["values"][trained.rows(frame)] if trained.central else action_values(trained, frame)
    )
    assert values.max() == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize(
    "learner",
    [
        *("iql", "cql", "mixed", "pr2"),
        {"name": "pr2", "pairwise": True},
        {"runners": "nash_q", "planner": "iql"},
        *({"name": name, **SMALL} for name in ("dqn", "vdn", "qmix", "nash_q")),
        {"name": "pr2", **NEURAL},
        {"name": "pr2", **NEURAL, "pairwise": True, "double_dqn": False},
        {"runners": {"name": "nash_q", **NEURAL}, "planner": "iql"},
    ],
    ids=str,
)
def test_masks_heads_dicts_and_absent_agents(learner):
    steps, worlds = (10_000, 200) if learner == "cql" else (2000, 50)
    collector = games.prepare(RELAY, learner, steps, num_envs=worlds)
    while collector.steps_done < steps:
        assert collector.step().reward.max() <= 1, "the masked action pays 100"
    assert play(collector.learners, RELAY, 20)[1].mean(axis=0).tolist() == [3, 1, 3]


@pytest.mark.parametrize(("recurrent", "remembers"), [(False, False), (True, True)])
def test_a_gru_remembers_a_cue(recurrent, remembers):
    runners = {"name": "dqn", **SMALL, "recurrent": recurrent, "sequence_length": 4, "burn_in": 2}
    collector = train(RELAY, {"runners": runners, "planner": "random"}, 3000, num_envs=50, memory=True)
    assert (play(collector.learners, RELAY, 20, memory=True)[1][:, 0] == 3).all() == remembers


FRESH = {"hidden_layers": [32, 32], "n_steps": 2, "minibatch_size": 100, "lr": 5e-3}


@pytest.mark.parametrize(
    ("learner", "payoffs", "outcome"),
    [
        ({"name": "pqn"}, games.PRISONERS_DILEMMA, (1, 1)),
        ({"name": "vdn"}, games.PRISONERS_DILEMMA, (0, 0)),
        ({"name": "pr2", "tabular": False}, games.STAG_HUNT, (0, 0)),
        ({"name": "pr2", "tabular": False, "tau": "inf"}, games.STAG_HUNT, (1, 1)),
        ({"name": "nash_q", "tabular": False}, games.CLIMBING, (0, 0)),
        ({"name": "nash_q", "pairwise": True}, games.PRISONERS_DILEMMA, (1, 1)),
        ({"name": "nash_q", "pairwise": True}, games.SADDLE, (0, 1)),
    ],
)
def test_learners_without_replay_in_matrix_games(learner, payoffs, outcome):
    assert outcomes(FRESH | learner | {"epsilon_share": 0.8}, payoffs, seeds=1, steps=10_000) == [outcome]


@pytest.mark.parametrize(("name", "earned"), [("vdn", 7), ("qmix", 8)])
def test_without_replay_only_qmix_finds_the_two_step_games_best_payoff(name, earned):
    settings = FRESH | {"name": name, "min_epsilon": 1, "q_lambda": 0, "minibatch_size": 200}
    (learner,) = train(TWO_STEP, settings, 60_000, num_envs=100).learners
    assert play([learner], TWO_STEP)[1].tolist() == [[earned, earned]]


@pytest.mark.parametrize("cer", [False, True])
def test_pqn_values_the_corridors_start_at_eight_discounts(cer):
    settings = FRESH | {"name": "pqn", "gamma": 0.9, "cer": cer, "n_steps": 8, "min_epsilon": 0.01}
    (learner,) = train(CORRIDOR, settings, 60_000, num_envs=50, objective=BOTH_ENDS).learners
    assert corridor_value(learner, 0) == pytest.approx(0.9**8, abs=0.03)


def test_a_reward_multiplier_changes_what_the_network_holds_and_not_the_values():
    settings = FRESH | {"name": "pqn", "gamma": 0, "reward_multiplier": 4}
    (learner,) = train(TREADMILL, settings, 20_000, num_envs=100).learners
    assert learner.reward_scale == 0.25
    assert action_values(learner, frame_at(learner, TREADMILL)).max() == pytest.approx(1, abs=0.03)


def test_without_replay_a_time_limit_does_not_end_the_return():
    (learner,) = train(TREADMILL, FRESH | {"name": "pqn", "gamma": 0.9}, 60_000, num_envs=100).learners
    assert action_values(learner, frame_at(learner, TREADMILL)).max() == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize("name", ["pqn", "vdn", "qmix"])
def test_an_action_gap_keeps_the_best_value_and_widens_its_lead(name):
    payoffs, values = [[[1, 0.75], [0.75, 0.5]]] * 2, []
    for gap in (0, 0.5):
        settings = {"name": name, "action_gap": gap, "hidden_layers": [16], "n_steps": 2, "lr": 1e-2}
        (learner,) = train(
            MATRIX, settings | {"min_epsilon": 1}, 60_000, num_envs=100, payoffs=payoffs
        ).learners
        steps, own = (
            learner.rollout.arrays,
            action_values(learner, frame_at(learner, MATRIX, payoffs=payoffs)),
        )
        mixing = {key: steps[key][0, :2] for key in ("active", "mixer") if key in steps}
        if name != "qmix" or gap:
            values.append(learner.combined(np.ascontiguousarray(own.T, np.float32), mixing)[:, 0])
    # Alone, an agent averages over its partner's random actions.
    best, worst = (0.875, 0.625) if name == "pqn" else (1, 0.5)
    assert values[-1] == pytest.approx([best, best - 2 * (best - worst)], abs=0.05)
    assert name == "qmix" or values[0] == pytest.approx([best, worst], abs=0.05)


def test_eval_epsilon_is_the_chance_of_a_random_action_outside_training():
    learner = {"name": "iql", "eval_epsilon": 0.5}
    (trained,) = train(MATRIX, learner, 5000, num_envs=100, payoffs=games.PRISONERS_DILEMMA).learners
    percept = gridfolk.make_batch(MATRIX, 2000, payoffs=games.PRISONERS_DILEMMA).reset()
    (actions,) = trained.actor(2000, 0)(percept, np.ones(2000, bool)).values()
    assert actions.mean() == pytest.approx(0.75, abs=0.03) and trained.execution == "epsilon-greedy"


def test_a_reward_multiplier_takes_effect_on_loaded_weights():
    def prepared(multiplier):
        return games.prepare(CORRIDOR, {"name": "pqn", "n_steps": 2, "reward_multiplier": multiplier}, 100)

    collector = prepared(8)
    collector.learners[0].load_weights(prepared(2).learners[0].weights())
    assert collector.learners[0].reward_scale == 1 / 2
    games.run(collector, 100)
    assert collector.learners[0].reward_scale == 1 / 8
