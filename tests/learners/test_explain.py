import numpy as np
import pytest
from small_worlds import CORRIDOR, RELAY, prepare, train

SMALL = {"hidden_layers": [8]}


@pytest.mark.parametrize("learner", [{"name": "ippo"} | SMALL, {"name": "dqn"} | SMALL, "random"], ids=str)
def test_an_explanation_rules_out_illegal_actions_and_names_the_one_played(learner):
    collector = train(RELAY, learner, 20, num_envs=4)
    percept, starts = collector.batch.latest, np.ones(4, bool)
    for player in collector.learners:
        group = player.task.group
        told, mask = player.explain(percept, starts)[group.name], percept.action_mask[group.name]
        if "q" in told:
            assert np.array_equal(np.isfinite(told["q"]), mask)
            played = player.actor(4, 0)(percept, starts)[group.name].reshape(*mask.shape[:2], -1)
            taken = np.take_along_axis(told["q"], played + np.cumsum([0, *group.heads[:-1]]), -1)
            assert taken.sum(-1) == pytest.approx(told["value"])
        else:
            assert np.array_equal(told["probabilities"] > 0, mask)
            assert told["probabilities"].sum(-1) == pytest.approx(len(group.heads))


@pytest.mark.parametrize("name", ["ippo", "dqn"])
def test_without_the_index_a_policy_fits_a_team_of_another_size(name):
    two, three = (
        prepare(CORRIDOR, SMALL | {"name": name, "agent_index": False}, 20, seed=agents, agents=agents)
        for agents in (2, 3)
    )
    three.learners[0].load_weights(two.learners[0].weights())
    np.testing.assert_equal(three.learners[0].weights(), two.learners[0].weights())
