"""The Learner contract, tested on short runs."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gridfolk._base.errors import GridfolkError
from gridfolk._base.storage import hash_arrays, load_tree, save_tree
from gridfolk.assembly import Batch
from gridfolk.checks.worlds import plain_world
from gridfolk.learners import Collector, Learner, assign_learners
from gridfolk.plugins import class_error

_WORLDS, _STEPS, _PLAYED_STEPS = 8, 150, 20


def check_learner(
    cls: type[Learner], world_id: str, options: Mapping[str, Any], params: Mapping[str, Any]
) -> list[str]:
    """The learner plays every group, with `params` as its settings."""
    world = plain_world(world_id, options)
    section = {**params, "name": f"{cls.__module__}:{cls.__name__}"}

    def start() -> Collector:
        assignments = assign_learners(section, world, world_id)
        with_state = any(cls.needs_state(assignment.settings) for assignment in assignments)
        batch = Batch(world_id, _WORLDS, 0, with_state=with_state, **options)
        return Collector(
            batch, [assignment.build(batch, 2 * _WORLDS * _STEPS, 0) for assignment in assignments]
        )

    def play(collector: Collector) -> list[Any]:
        batch = Batch(world_id, 3, 1, with_state=collector.batch.latest.state is not None, **options)
        batch.reset()
        actors, starts, played = [learner.actor(3, 1) for learner in collector.learners], np.ones(3, bool), []
        for _ in range(_PLAYED_STEPS):
            actions = {name: part for act in actors for name, part in act(batch.latest, starts).items()}
            played.append(hash_arrays({name: np.array(part) for name, part in actions.items()}))
            starts = batch.step(actions).done.copy()
        return played

    def problems() -> Iterator[str]:
        straight = start()
        first_half = _train(straight)
        checkpoint = _through_a_file(straight.state_dict())
        second_half, played = _train(straight), play(straight)
        watched = start()
        if _train(watched) != first_half:
            yield "differs between two runs from one seed; draw random numbers from task.seed_for"
            return
        play(watched)
        if _train(watched) != second_half:
            yield "trains differently after its actor has played; give the actor its own random numbers"
            return
        resumed = start()
        resumed.load_state_dict(checkpoint)
        if _train(resumed) != second_half:
            yield "trains differently after resuming; keep state on self, or mend state_dict()"
        loaded = start()
        for new, trained in zip(loaded.learners, straight.learners, strict=True):
            new.load_weights(_through_a_file(_weights(trained)))
        if play(loaded) != played:
            yield "plays differently after load_weights(weights()); they must carry all that the actor needs"

    try:
        return [str(class_error(cls, what)) for what in problems()]
    except GridfolkError as error:
        return [f"{cls.__name__} in {world_id}: {error}"]


def _train(collector: Collector) -> list[Any]:
    """The actions of some more steps, and the weights after them."""
    actions = [collector.step().actions.tobytes() for _ in range(_STEPS)]
    return [actions, [hash_arrays(_weights(learner)) for learner in collector.learners]]


def _weights(learner: Learner) -> dict[str, Any]:
    return {name: np.array(array, order="C") for name, array in learner.weights().items()}


def _through_a_file(tree: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "state.safetensors")
        save_tree(path, {"state": tree})
        return load_tree(path)["state"]
