"""Resuming a run from its checkpoint, and taking an extension back. `runs.folder` says what may change."""

from typing import Any

from gridfolk._base.errors import StorageError
from gridfolk._base.storage import load_tree
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.evaluation.weights import load_policy_tree
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.runs.metrics import (
    read_metrics,
    write_metrics,
)
from gridfolk.experiments.training.trainer import Trainer
from gridfolk.learners import Learner


def take_back_extension(experiment: Experiment, folder: RunFolder, result: dict[str, Any]) -> None:
    """Make the config and the metrics those of the finished result again. The checkpoint stays."""
    unit = experiment.config.unit
    if (folder.read_config() or {}).get(unit, 0) > result[unit]:
        steps = sum(stage["steps_played"] for stage in result.get("stages", {"": result}).values())
        write_metrics(folder.metrics, [row for row in read_metrics(folder.metrics) if row["step"] <= steps])
        folder.adopt(experiment)


def resume(trainer: Trainer, folder: RunFolder) -> None:
    state, record = folder.load_checkpoint(), folder.read_record()
    try:
        known = () if record is None else (record.fingerprint["sha256"], *record.earlier)
        if known and "fingerprint" in state and state["fingerprint"]["sha256"] not in known:
            raise ValueError("it has another fingerprint")
        trainer.load_state_dict(state)
    except (LookupError, ValueError, TypeError) as error:
        raise StorageError(
            f"{folder.checkpoint}: does not fit this experiment ({type(error).__name__}: {error}). "
            "It was saved by another run, or by another version of gridfolk or of a plug-in"
        ) from error
    if "fingerprint" not in state and folder.policy.exists():
        # The first release left the networks of users' learners out of its checkpoints.
        for learner in trainer.collector.learners:
            if type(learner).state_dict is Learner.state_dict:
                load_policy_tree(learner, load_tree(folder.policy))
