"""Finishing a run: the final evaluations and `result.json`."""

import importlib.metadata
import json
import platform
from dataclasses import replace
from typing import Any

from gridfolk._base.files import atomic_write
from gridfolk._base.storage import save_tree
from gridfolk._base.trees import Tree
from gridfolk.experiments.config.fingerprint import Fingerprint
from gridfolk.experiments.evaluation.evaluate import evaluate_finally, notes_on_gaps
from gridfolk.experiments.evaluation.transfer import with_training_world
from gridfolk.experiments.evaluation.weights import policy_hash, policy_tree, restore_learners
from gridfolk.experiments.runs.folder import RESULT_FORMAT, RunFolder
from gridfolk.experiments.runs.run import LAST_STATE_FOR_BEST
from gridfolk.experiments.training.trainer import Trainer

_PACKAGES = ("gridfolk", "numpy", "numba", "torch")


def finish(trainer: Trainer, folder: RunFolder, fingerprint: Fingerprint) -> dict[str, Any]:
    experiment, notes = trainer.reached(), trainer.closing_notes()
    policies, policy = trainer.policies(), policy_tree(trainer.collector.learners)
    best = trainer.best or {"steps": trainer.steps, "policy": policy}
    at_best = replace(experiment, carried=best.get("carried", experiment.carried))
    final = absolute = evaluate_finally(experiment, policies)
    if best["steps"] != trainer.steps:
        absolute = evaluate_finally(at_best, trainer.policies(restore_learners(experiment, best["policy"])))
        if experiment.carried is not None and "carried" not in best:
            notes.append(LAST_STATE_FOR_BEST)
    save_policy(folder, trainer, at_best.carried)
    save_tree(folder.best_policy, with_training_world(best["policy"], experiment))
    by_episode = {
        "checkpoints": trainer.checkpoints,
        "final": final.to_tree(),
        "absolute": absolute.to_tree(),
    }
    save_tree(folder.evaluations, by_episode)
    result = _describe(trainer, policy) | {
        "notes": [*trainer.all_notes(), *notes, *notes_on_gaps(final.summary())],
        "fingerprint": fingerprint,
        "evaluation": final.summary(),
        "absolute": {"steps": best["steps"], **absolute.summary()},
    }
    stage = trainer.stage
    if len(stage.names) == stage.number + 1:
        result["stages"] = dict(zip(stage.names, [*stage.results, dict(result)], strict=True))
    # Those of a run that has been extended show an earlier policy.
    for picture in (folder.curve, folder.episode, folder.replay):
        if picture.is_file():
            picture.unlink()
    atomic_write(folder.result, json.dumps(result, indent=2, allow_nan=False) + "\n")
    return result


def save_policy(folder: RunFolder, trainer: Trainer, carried_at_best: Tree = None) -> None:
    reached, policy = trainer.reached(), policy_tree(trainer.collector.learners)
    if trainer.past.weights:
        save_tree(folder.past_policies, trainer.past.weights)
    if reached.carried is not None or folder.world_state.exists():
        save_tree(folder.world_state, {"last": reached.carried, "best": carried_at_best})
    save_tree(folder.policy, with_training_world(policy, reached))


def _describe(trainer: Trainer, policy: Tree) -> dict[str, Any]:
    config = trainer.experiment.config
    learners = {
        group: {"name": assignment.name, "execution": learner.execution}
        for assignment, learner in zip(
            trainer.experiment.assignments, trainer.collector.learners, strict=True
        )
        for group in assignment.keys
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
        **({"policies": config.policies} if config.policies else {}),
        "python_passes": list(trainer.python_passes),
        "compiled_methods": [name for name, reason in trainer.compiling.items() if not reason],
        "python_reasons": {name: reason for name, reason in trainer.compiling.items() if reason},
    }
