"""The pieces that Q-learners share: table, replay, exploration, counterfactuals and PR2's partners."""

import numpy as np
import pytest
import small_worlds as games
from small_worlds import CORRIDOR, MATRIX, RELAY, prepare, run, train

from gridfolk import StateError
from gridfolk.learners.q.neural.replay import Replay
from gridfolk.learners.q.pr2.reasoning import Belief, marginals
from gridfolk.learners.q.tabular.table import UNSEEN, Table, digest

BOTH_ENDS = "F (player_i_a & F player_i_b)"


def test_a_table_keeps_its_rows_as_it_grows_and_reads_unseen_keys_as_zeros():
    table = Table({"values": np.zeros(2, np.float32)}, None)
    # These all want the same slot, and the first is the value of an empty one.
    keys = np.arange(3000, dtype=np.uint64) << np.uint64(32)
    for part in np.split(keys, 30):
        rows = table.insert(part, np.ones(100, bool))
        table["values"][rows] = part[:, None] >> np.uint64(32)
    assert len(table) == 3000 and (table["values"][table.find(keys), 0] == np.arange(3000)).all()
    assert table.insert(keys[:2] + np.uint64(1), np.array([False, True])).tolist() == [UNSEEN, 3001]
    assert not table["values"][table.find(keys + np.uint64(2))].any()


def test_a_full_table_raises():
    with pytest.raises(StateError, match="full at its capacity of 3 keys"):
        train(CORRIDOR, {"name": "iql", "capacity": 3}, 1000)


def test_a_digest_follows_values_and_their_order_but_not_their_type():
    boards = np.indices((8,) * 5).reshape(5, -1).T
    assert len(set(digest([boards], (len(boards),), "test").tolist())) == len(boards)
    alike = [np.array([[-0.0, 1]], np.float32), np.array([[0, 1]], np.int8), np.array([[False, True]])]
    # Saved tables are found by these keys, so the number must never change.
    assert {digest([numbers], (1,), "seen").item() for numbers in alike} == {1188385927549828412}


def test_a_replay_pairs_each_step_with_its_own_next_frame_across_endings_and_wrapping():
    replay, random = Replay(worlds=3, size=21, frame_bytes=8, window=2), np.random.default_rng(0)
    clock = np.zeros(3, int)
    for _ in range(40):
        ended = random.random(3) < 0.3
        replay.add({"clock": clock, "ended": ended}, {"clock": clock + 1}, np.ones(3, bool))
        clock = np.where(ended, clock + 100, clock + 1)
        now, after = replay.windows(replay.useful_places(), 0)["clock"]
        assert (after == now + 1).all() and 3 <= len(now) <= 21


def test_a_checkpoint_holds_only_the_filled_part_of_a_replay():
    (learner,) = train(CORRIDOR, {"name": "dqn", "min_replay_size": 1000}, 100).learners
    assert learner.state_dict()["replay"]["arrays"]["obs0"].shape == (6, 20, 1, 1)
    assert learner.state_dict()["replay"]["arrays"]["obs0"].dtype == np.int8


@pytest.mark.parametrize("worlds", [4, 40, 400])
def test_the_number_of_updates_does_not_depend_on_the_batch_of_worlds(worlds):
    settings = {"name": "dqn", "hidden_layers": [4], "min_replay_size": 1, "batch_size": 320}
    assert train(MATRIX, settings, 400, num_envs=worlds).learners[0].state_dict()["updates"] in (9, 10)


def test_epsilon_falls_over_half_the_run_or_after_each_episode():
    by_steps = prepare(MATRIX, "iql", 400)
    chances = [run(by_steps, steps).learners[0].epsilon for steps in (0, 100, 200, 400)]
    assert chances == pytest.approx([1, 0.525, 0.05, 0.05])
    by_episodes = train(MATRIX, {"name": "iql", "epsilon_decay": 0.99}, 100)
    assert by_episodes.learners[0].epsilon == pytest.approx(0.99**100)


@pytest.mark.parametrize("name", ["iql", "cql", "pr2", "nash_q"])
def test_an_empty_table_plays_every_action(name):
    first_actions, _ = games.play(prepare(MATRIX, name, 1).learners, MATRIX, 400)
    assert first_actions.mean(axis=0) == pytest.approx(0.5, abs=0.08)


def test_an_average_is_played_but_leaves_training_as_it_was():
    plain, averaged = (
        train(MATRIX, {"name": "iql", "averaging": share}, 40).learners[0].weights() for share in (0, 0.01)
    )
    assert np.array_equal(plain["values"], averaged["values"])
    assert ((0 < averaged["average"]) & (averaged["average"] < averaged["values"])).all()


def test_keys_that_do_not_come_again_are_noted():
    (learner, _) = train("PredatorPrey-v0", "iql", 1000, observation="absolute", max_steps=1).learners
    assert learner.log.drain()["revisit_rate"] < 0.01 and "most keys came only once" in learner.notes[0]
    assert not train(CORRIDOR, "iql", 2000).learners[0].notes


def imagined(name, formula, agents, real, limit=None):
    """The monitor states that one step is learned from, when it really began in `real`."""
    collector = prepare(
        CORRIDOR, {"name": name, "cer": True}, 10, num_envs=1, objective=formula, agents=agents
    )
    (learner,) = collector.learners
    step = learner.record(collector.step()) | {"monitor": np.array([real], np.int16)}
    outcomes = learner.outcomes(step, step, limit)
    return [tuple(states) for states in np.where(outcomes.counted, outcomes.monitor, -1)[1:, 0].tolist()]


def test_independent_learners_imagine_each_of_their_own_other_undecided_states():
    won = 2
    assert imagined("iql", BOTH_ENDS, 2, [0, won]) == [(-1, 0), (1, 1)]


def test_joint_learners_imagine_every_other_combination():
    assert imagined("vdn", BOTH_ENDS, 2, [0, 1]) == [(0, 0), (-1, -1), (1, 0), (1, 1)]


def test_beyond_a_limit_imagined_states_are_drawn():
    assert len(imagined("vdn", BOTH_ENDS, 7, [0] * 7)) == 64
    long_way = "F (player_i_a & X F (player_i_b & X F (player_i_a & X F (player_i_b & X F player_i_a))))"
    drawn = imagined("dqn", long_way, 1, [0], limit=3)
    assert len(set(drawn)) == 3 and not {(0,), (-1,)} & set(drawn)


def test_cer_keeps_learning_after_the_verdict_and_says_when_that_is_all():
    def ends_early(cer):
        collector = prepare(CORRIDOR, {"name": "iql", "cer": cer}, 400, objective="F player_i_b")
        return any(collector.step().ended.any() for _ in range(20)), collector.learners[0].notes

    assert ends_early(False) == (True, [])
    assert ends_early(True) == (
        False,
        ["cer has no other stage to imagine: it only adds the steps after a verdict"],
    )


def test_cer_leaves_a_planner_without_a_formula_alone():
    runners, planner = train(RELAY, {"name": "iql", "cer": True}, 2000, objective="F player_i_right").learners
    assert "cer does nothing for planner" in planner.notes[0]
    assert games.play([runners, planner], RELAY, objective="F player_i_right")[1].tolist() == [[1, 1, 3]]


def test_m_tilts_towards_good_answers_only_within_the_own_group():
    # Rows are a stranger's actions, and columns a partner's.
    values, counts = np.array([0.5, 0, 1, 2, 4]), np.array([3.0, 3, 1, 1])

    def m(sharpness):
        return marginals(values, counts, Belief((1, 2, 2), np.array([sharpness]), np.zeros(4, np.float32)))

    assert m(0.0) == pytest.approx(0.5 + 0.75 * 0.5 + 0.25 * 3)
    assert m(np.log(2)) == pytest.approx(0.5 + 0.75 * 2 / 3 + 0.25 * 18 / 5)
    assert m(1e6) == pytest.approx(0.5 + 0.75 * 1 + 0.25 * 4)


def test_pr2_attends_to_the_four_nearest_in_order_of_distance():
    collector = prepare("Foraging-15x15-7p-1f-v3", "pr2", 10, num_envs=1)
    collector.batch.arrays.players[0, :, :2] = [(0, 0), (9, 9), (0, 4), (1, 0), (8, 8), (1, 2), (2, 0)]
    partners, active = collector.learners[0].reasoning.partners, np.ones((1, 7), bool)
    assert partners.shape == (4, 1, 6) and partners.choose(active)[0][0, 0].tolist() == [3, 6, 5, 2]
    active[0, 6] = False
    assert partners.choose(active)[0][0, 0].tolist() == [3, 5, 2, 4]


def test_pr2s_default_temperature_is_a_twentieth_of_the_range_of_returns():
    assert train(MATRIX, "pr2", 200, payoffs=games.CLIMBING).learners[0].reasoning.tau == pytest.approx(
        41 / 20
    )
