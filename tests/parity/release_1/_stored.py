"""Run folders, a sweep, snapshots and an economy log, stored by a release and opened by a later one."""

import functools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gridfolk
from gridfolk import experiments
from gridfolk.worlds import economy

STEPS_REPLAYED = 60


def record(folder, plan):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for name, experiment in plan["runs"].items():
            gridfolk.train(experiment, out=root / name, quiet=True)
            save(root / f"{name}.played", play(root / name))
        for name, experiment in plan["stopped"].items():
            stop_early(experiment, root / name)
        for name, experiment in plan["sweeps"].items():
            experiments.sweep(experiment, out=root / name, workers=1, quiet=True)
        for name, made in plan["snapshots"].items():
            batch = gridfolk.make_batch(**made)
            batch.reset()
            for _ in range(15):
                batch.step(batch.sample_actions())
            snapshot = batch.snapshot()
            save(
                root / f"{name}.snapshot",
                {"snapshot": snapshot, "next": [one_step(batch) for _ in range(15)]},
            )
        if plan.get("log"):
            env = economy.make_env_instance(**plan["log"])
            env.reset(force_dense_logging=True)
            for _ in range(env.episode_length):
                env.step()
            economy.save_episode_log(env, str(root / "episode.lz4"))
            save(root / "episode.keys", sorted(economy.load_episode_log(str(root / "episode.lz4"))))
        for picture in (*root.rglob("*.gif"), *root.rglob("*.png"), *root.rglob("*.previous.*")):
            picture.unlink()
        shutil.make_archive(str(folder / "stored"), "xztar", root)


def checks(root, plan):
    for name in plan["runs"]:
        yield f"{name} plays as it did", functools.partial(plays_the_same, root, name)
        yield f"{name} extends", functools.partial(extends, root / name)
    for name in plan["stopped"]:
        yield f"{name} resumes", functools.partial(resumes, root / name)
    for name, experiment in plan["sweeps"].items():
        yield f"{name} grows and reports", functools.partial(grows, root / name, experiment)
    for name, made in plan["snapshots"].items():
        yield f"{name} restores", functools.partial(restores, root / f"{name}.snapshot", made)
    if plan.get("log"):
        yield "the economy log opens", functools.partial(log_opens, root)


def play(run, taken=None):
    """Choices are kept only where they do not depend on the policy's seed."""
    env, policies = gridfolk.load_env(run), [gridfolk.load_policy(run, seed=seed) for seed in range(3)]
    steps, episode = [], 0
    env.reset(seed=0)
    while len(steps) < STEPS_REPLAYED:
        observations, _ = env.reset(seed=(episode := episode + 1))
        for policy in policies:
            policy.reset()
        while env.agents and len(steps) < STEPS_REPLAYED:
            choices = [
                {agent: np.asarray(a).tolist() for agent, a in each(observations).items()}
                for each in policies
            ]
            actions = choices[0] if taken is None else taken[len(steps)]["actions"]
            observations, rewards, *_ = env.step({agent: np.asarray(a)[()] for agent, a in actions.items()})
            sure = [agent for agent in actions if all(each[agent] == choices[0][agent] for each in choices)]
            steps.append(
                {"actions": choices[0], "sure": sure, "rewards": {k: float(v) for k, v in rewards.items()}}
            )
    return steps


def plays_the_same(root, name):
    old = load(root / f"{name}.played")
    new = play(root / name, old)
    same = [
        now["actions"][agent] == then["actions"][agent]
        for then, now in zip(old, new, strict=False)
        for agent in then["sure"]
    ]
    assert len(same) >= 20 and np.mean(same) >= 0.9, f"{sum(same)} of {len(same)} choices are the same"
    for then, now in zip(old, new, strict=False):
        np.testing.assert_allclose(
            [now["rewards"][k] for k in then["rewards"]], [*then["rewards"].values()], atol=1e-4
        )


def extends(run):
    before, rows = json.loads((run / "result.json").read_text()), steps_in_metrics(run)
    after = gridfolk.train(run, overrides={"steps": before["steps"] * 3 // 2}, quiet=True)
    assert (
        after["steps_played"] > before["steps_played"] and after["policy_sha256"] != before["policy_sha256"]
    )
    assert set(before) <= set(after), set(before) - set(after)
    assert len(set(rows) & set(steps_in_metrics(run))) >= len(rows) - 1, "rows of metrics.csv were lost"


def stop_early(experiment, run):
    source = run.with_suffix(".yaml")
    source.write_text(json.dumps({**experiment, "checkpoint_seconds": 0.05}))
    process = subprocess.Popen(
        [sys.executable, "-m", "gridfolk", "train", source, "--out", run], stderr=subprocess.DEVNULL
    )
    while not (run / "checkpoint.previous.safetensors").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    assert not (run / "result.json").exists()


def resumes(run):
    """With the very file that started it, whatever the defaults have become."""
    source = run.with_suffix(".yaml")
    result = gridfolk.train(source, out=run, quiet=True)
    assert result["steps_played"] >= json.loads(source.read_text())["steps"]


def grows(folder, experiment):
    before = {path: path.read_text() for path in folder.rglob("result.json")}
    runs = experiments.sweep(
        experiment, out=folder, overrides={"sweep.seed": [0, 1, 2]}, workers=1, quiet=True
    )
    assert all(run.error is None for run in runs) and len(runs) > len(before)
    assert all(json.loads(path.read_text())["policy_sha256"] in text for path, text in before.items())
    experiments.report(folder)
    assert len((folder / "report" / "runs.csv").read_text().splitlines()) == len(runs) + 1


def one_step(batch, actions=None):
    actions = actions or {group: np.array(each) for group, each in batch.sample_actions().items()}
    step = batch.step(actions)
    seen = {
        f"{g}/{k}": v
        for g, obs in step.obs.items()
        for k, v in (obs if isinstance(obs, dict) else {"": obs}).items()
    }
    sums = {key: np.asarray(value, float).reshape(len(value), -1).sum(1) for key, value in seen.items()}
    return {
        "actions": actions,
        "figures": {**sums, **{group: np.array(r) for group, r in step.reward.items()}},
    }


def restores(path, made):
    stored, batch = load(path), gridfolk.make_batch(**made)
    batch.restore(stored["snapshot"])
    for then in stored["next"]:
        now = one_step(batch, then["actions"])
        for key, figure in then["figures"].items():
            np.testing.assert_allclose(now["figures"][key], figure, rtol=1e-4, atol=1e-4, err_msg=key)


def log_opens(root):
    assert set(load(root / "episode.keys")) <= set(economy.load_episode_log(str(root / "episode.lz4")))


def steps_in_metrics(run):
    return [line.split(",")[0] for line in (run / "metrics.csv").read_text().splitlines()[1:]]


def save(path, tree):
    def plain(value):
        if isinstance(value, np.generic):
            return value.item()
        return {"dtype": value.dtype.str, "shape": value.shape, "hex": value.tobytes().hex()}

    path.write_text(json.dumps(tree, default=plain))


def load(path):
    def array(part):
        if part.keys() != {"dtype", "shape", "hex"}:
            return part
        return np.frombuffer(bytes.fromhex(part["hex"]), part["dtype"]).reshape(part["shape"]).copy()

    return json.loads(path.read_text(), object_hook=array)
