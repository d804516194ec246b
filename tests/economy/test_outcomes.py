import json

import numpy as np
import pytest
from small_economies import Drizzle

import gridfolk
from gridfolk.cli import main
from gridfolk.worlds import economy

WORLD = "GatherTradeBuild-v0"
SHORT = {"observation": "compact", "episode_length": 40, "PeriodicBracketTax": {"period": 10}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    experiment = {
        "world": WORLD,
        "options": {**SHORT, "starting_agent_coin": 10},
        "steps": 320,
        "num_envs": 4,
    }
    settings = {"learner": {"name": "ippo", "n_steps": 40}, "evaluation": {"episodes": 1, "checkpoints": 0}}
    gridfolk.train({**experiment, **settings, "pictures": False}, folder, quiet=True)
    return folder


def play(env, policy):
    observations, infos = env.reset(seed=0)
    paid = []
    while env.agents:
        observations, rewards, _, _, infos = env.step(policy(observations, infos))
        paid.append(rewards)
    return paid


def test_outcomes_by_skill_agree_with_the_dense_log():
    env = gridfolk.make(WORLD, **SHORT, starting_agent_coin=30, dense_log_frequency=1)
    batch, rows = env.batch, np.arange(1)
    env.reset(seed=1)
    batch.arrays.inventory[0, :-1, 1:] = 9
    stream = np.random.default_rng(0)
    while env.agents:
        actions = {name: int(stream.choice([1, 5, 16, 46, 47, 48, 49])) for name in "0123"}
        env.step({**actions, "p": np.full(7, 8)})
    metrics, log = batch.world.metrics(batch.arrays, rows), env.previous_episode_dense_log
    last, trades = log["states"][-1], [trade for step in log["Trade"] for trade in step]
    for rank, idx in enumerate(sorted(range(4), key=lambda idx: last[str(idx)]["build_payment"])):
        bills = [day[str(idx)] for day in log["PeriodicTax"] if day]
        expected = {
            "income": sum(bill["income"] for bill in bills),
            "tax_paid": sum(bill["tax_paid"] for bill in bills),
            "labor": last[str(idx)]["endogenous"]["Labor"],
            "utility": metrics[f"util/{idx}"][0],
            "houses": sum(house["builder"] == idx for step in log["Build"] for house in step),
            "trades": sum(idx in (trade["buyer"], trade["seller"]) for trade in trades),
        }
        assert all(expected.values())
        assert {name: metrics[f"{name}_by_skill/{rank}"][0] for name in expected} == pytest.approx(expected)


def test_a_users_scenario_gets_social_metrics_and_their_plot():
    economy.scenarios.add(Drizzle)
    batch = gridfolk.make_batch("drizzle", 2, world_size=[4, 4], n_agents=2)
    batch.reset()
    batch.arrays.inventory[:, :2, 0] = [[3, 3], [8, 0]]
    metrics = batch.world.metrics(batch.arrays, np.arange(2))
    assert metrics["social/productivity"].tolist() == [6, 8]
    assert metrics["social/equality"] == pytest.approx([1, 0], abs=1e-9)
    axes = economy.plot_equality_and_productivity(batch.world.view(batch.arrays, 0)).axes[0]
    assert axes.collections[0].get_offsets().tolist() == [[6, 1]]


def test_load_env_logs_a_trained_policy(run):
    env = gridfolk.load_env(run, dense_log_frequency=1)
    paid = play(env, gridfolk.load_policy(run))
    log = env.previous_episode_dense_log
    assert log["rewards"] == [pytest.approx(rewards) for rewards in paid]
    assert [len(log[key]) for key in ("states", "actions", "Gather", "PeriodicTax")] == [41, 40, 40, 40]
    with pytest.raises(gridfolk.GridfolkError, match="dense_log_frequency=1"):
        economy.save_episode_log(gridfolk.load_env(run), run / "none.lz4")


def test_eval_logs_the_episode_that_it_scores(run, tmp_path, capsys):
    assert main(["eval", str(run), "--json", "--dense-log", str(tmp_path / "a.lz4")]) == 0
    scores = gridfolk.evaluate(run, dense_log=tmp_path / "b.lz4")
    log = economy.load_episode_log(tmp_path / "a.lz4")
    assert json.loads(capsys.readouterr().out) == scores and log == economy.load_episode_log(
        tmp_path / "b.lz4"
    )
    assert {name: sum(paid[name] for paid in log["rewards"]) for name in "0123p"} == pytest.approx(
        scores["return"], rel=1e-4
    )


def test_other_worlds_refuse_a_dense_log(tmp_path):
    with pytest.raises(gridfolk.GridfolkError, match="only economies keep a dense log"):
        gridfolk.evaluate("Foraging-8x8-2p-3f-v3", dense_log=tmp_path / "log.lz4")
