"""Finishing a run: the final evaluations, the pictures, and last of all `result.json`."""

import importlib.metadata
import json
import platform
from typing import Any

from gridfolk._base.files import write_whole
from gridfolk._base.storage import save_tree
from gridfolk._base.trees import Tree
from gridfolk.experiments._evaluation import evaluate_finally
from gridfolk.experiments._folder import RESULT_FORMAT, RunFolder
from gridfolk.experiments._lineup import Lineup, policy_hash, policy_tree
from gridfolk.experiments._pictures import save_curve, save_episode
from gridfolk.experiments._run import restore_lineup
from gridfolk.experiments._trainer import Trainer

_PACKAGES = ("gridfolk", "numpy", "numba", "torch")


def finish(trainer: Trainer, folder: RunFolder) -> dict[str, Any]:
    plan, config = trainer.plan, trainer.plan.config
    lineup, policy = Lineup.of(trainer.arena.learners), policy_tree(trainer.arena.learners)
    best = trainer.best or {"steps": trainer.steps, "policy": policy}
    final = absolute = evaluate_finally(plan, lineup)
    if best["steps"] != trainer.steps:
        absolute = evaluate_finally(plan, restore_lineup(plan, best["policy"]))
    save_tree(folder.policy, policy)
    save_tree(folder.best_policy, best["policy"])
    by_episode = {
        "checkpoints": trainer.checkpoints,
        "final": final.to_tree(),
        "absolute": absolute.to_tree(),
    }
    save_tree(folder.evaluations, by_episode)
    save_curve(folder.curve, trainer.rows, config.world, trainer.arena.batch.num_envs)
    save_episode(folder.episode, plan, lineup, config.seed)
    result = _describe(trainer, policy) | {
        "evaluation": final.summary(),
        "absolute": {"steps": best["steps"], **absolute.summary()},
    }
    write_whole(folder.result, json.dumps(result, indent=2, allow_nan=False) + "\n")
    return result


def _describe(trainer: Trainer, policy: Tree) -> dict[str, Any]:
    config = trainer.plan.config
    learners = {
        group: {"name": assignment.name, "execution": learner.execution}
        for assignment, learner in zip(trainer.plan.assignments, trainer.arena.learners, strict=True)
        for group in assignment.groups
    }
    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {
        "format": RESULT_FORMAT,
        "world": config.world,
        "steps": config.steps or trainer.steps,
        "steps_played": trainer.steps,
        "episodes": trainer.episodes,
        "seed": config.seed,
        "wall_seconds": round(trainer.seconds, 3),
        "policy_sha256": policy_hash(policy),
        "versions": versions | {"python": platform.python_version()},
        "learners": learners,
        "python_passes": list(trainer.arena.batch.python_passes),
        "notes": trainer.all_notes(),
    }
