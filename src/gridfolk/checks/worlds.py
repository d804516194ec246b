"""The World contract, tested on real episodes."""

import pickle
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

from gridfolk._base.errors import GridfolkError, InputError, PluginError, UnknownNameError
from gridfolk._base.settings import whole_in_range
from gridfolk.assembly import Batch, Percept, make_world, world_class
from gridfolk.checks.traces import any_actions, first_difference, outcome_frame, play
from gridfolk.engine import Array, World, leaves, recording_compilations
from gridfolk.rendering import draw, to_text, with_indices

Problems = Iterator[str]
_WORLDS = 3
_LONGEST_EPISODE = 2000
_BATCH_OPTIONS = ("rewards", "objective")


class _Trial:
    """The world under test, and the run of it that the other runs are compared with."""

    def __init__(self, world_id: str, options: Mapping[str, Any], steps: int) -> None:
        self._world_id, self._options, self.steps = world_id, options, steps
        batch = self.start()
        self.spec = batch.spec
        self.reference = list(play(batch, steps))
        # Such a world is promised to repeat only at one batch size.
        self.draws_global_numbers = _has_drawn_global_numbers(batch)

    def start(self, worlds: int = _WORLDS, **settings: Any) -> Batch:
        batch = Batch(self._world_id, worlds, 0, with_state=True, **settings, **self._options)
        batch.reset()
        return batch

    def departure(self, batch: Batch, worlds: Any = slice(None)) -> str | None:
        return first_difference(self.reference, play(batch, self.steps), worlds)


def check_world(world_id: str, options: Mapping[str, Any] | None = None, *, steps: int = 60) -> list[str]:
    """One line for each violation of the World contract that shows in runs of `steps` random steps.

    An unknown id or a bad option is no violation, and raises `InputError`.
    """
    steps, options = whole_in_range("steps", steps, 1), options or {}
    world_class(world_id)
    try:
        plain_world(world_id, options)
    except Exception as error:
        if isinstance(error, UnknownNameError) or (isinstance(error, InputError) and error.key):
            raise
        return [f"{world_id}: building it failed: {_describe(error)}"]
    try:
        trial = _Trial(world_id, options, steps)
    except Exception as error:
        if isinstance(error, InputError) and error.key[:1] and error.key[0] in _BATCH_OPTIONS:
            raise
        return [f"{world_id}: playing it failed: {_describe(error)}"]
    problems = _run("seeding", _repeats, trial)
    # Every comparison of two runs would only report that same fault again.
    for name, check in (_ALONE if problems else _ALONE | _COMPARED).items():
        problems += _run(name, check, trial)
    return [f"{world_id}: {problem}" for problem in problems]


def plain_world(world_id: str, options: Mapping[str, Any]) -> World:
    """The world alone, without the rewards and objective that `options` may hold."""
    return make_world(
        world_id, {name: value for name, value in options.items() if name not in _BATCH_OPTIONS}
    )


def _describe(error: Exception) -> str:
    return str(error if isinstance(error, GridfolkError) else PluginError.caused_by("it", error))


def _run(name: str, check: Callable[[_Trial], Problems], trial: _Trial) -> list[str]:
    found: list[str] = []
    try:
        for problem in check(trial):
            found.append(problem)
    except Exception as error:
        found.append(_describe(error))
    return [f"{name}: {problem}" for problem in dict.fromkeys(found)]


def _has_drawn_global_numbers(batch: Batch) -> bool:
    """Whether `np.random` or `random` has moved since the batch was seeded with 0. It seeds it again."""
    now = batch.snapshot()["python"]
    batch.seed(0)
    return not data_equivalence(now, batch.snapshot()["python"], exact=True)


def _repeats(trial: _Trial) -> Problems:
    if where := trial.departure(trial.start()):
        yield f"two runs from one seed differ in {where}; draw random numbers from `rng`"


def _stays_in_its_spaces(trial: _Trial) -> Problems:
    for group in trial.spec.groups:
        if group.action_names and not group.multi_head and len(group.action_names) != group.heads[0]:
            yield f"{group.name} has {group.heads[0]} actions, but {len(group.action_names)} action names"
    batch = trial.start(auto_reset=False, with_metrics=True)
    step = batch.latest
    yield from percept_problems(batch, step)
    for _ in range(_LONGEST_EPISODE):
        step = batch.step(batch.sample_actions())
        yield from percept_problems(batch, step)
        if not np.isfinite(step.reward.all).all():
            yield "a reward is not a finite number"
        if step.done.all():
            break
    infos = batch.world.infos(batch.arrays, 0)
    if len(infos) != len(trial.spec.agents) or not all(isinstance(info, dict) for info in infos):
        yield "`infos` must give one dict for each agent"


def percept_problems(batch: Batch, percept: Percept) -> Problems:
    for name, group in batch.groups.items():
        for (key, box), obs in zip(group.boxes.items(), leaves(percept.obs[name]), strict=True):
            if not _within(obs, box):
                yield f"the observation{f' {key!r}' if key else ''} of {name} leaves the bounds of its space"
        mask = percept.action_mask[name]
        if not group.masked and not mask.all():
            yield f"the mask of {name} is written, but the group does not say masked=True"
        if not np.logical_or.reduceat(mask, np.cumsum([0, *group.heads[:-1]]), axis=-1).all():
            yield f"the mask of {name} leaves an agent no legal action"
    if batch.spec.state_space is not None and not _within(np.asarray(percept.state), batch.state_space):
        yield "the global state leaves the bounds of its space"


def _within(values: Array, box: spaces.Box) -> bool:
    return bool(((values >= box.low) & (values <= box.high) & np.isfinite(values)).all())


def _takes_masked_actions(trial: _Trial) -> Problems:
    if not any(group.masked for group in trial.spec.groups):
        return
    batch, generator = trial.start(), np.random.default_rng(0)
    for _ in range(trial.steps):
        step = batch.step(any_actions(batch, generator))
        if not np.isfinite(step.reward.all).all():
            yield "a reward is not a finite number when masks are ignored"


def _draws(trial: _Trial) -> Problems:
    batch = trial.start()
    sizes = set()
    for _ in range(min(trial.steps, 4)):
        batch.step(batch.sample_actions())
        before = {name: batch.arrays[name].tobytes() for name in batch.arrays}
        scene = with_indices(batch.scene(_WORLDS - 1), batch.spec)
        to_text(scene)
        sizes.add(draw(scene).shape)
        for name, content in before.items():
            if batch.arrays[name].tobytes() != content:
                yield f"`tiles` writes to the array {name!r}"
    if len(sizes) > 1:
        yield "the picture changes its size from step to step"


def _compiles_once(trial: _Trial) -> Problems:
    with recording_compilations() as compiled:
        list(play(trial.start(_WORLDS + 2), trial.steps))
    for name in compiled:
        yield f"kernel {name} compiles again for a second batch; define it once, and pass sizes as data"


def _forgets_at_reset(trial: _Trial) -> Problems:
    if trial.spec.remembers_episodes:
        return
    batch = trial.start()
    batch.reset(seed=1)
    list(play(batch, trial.steps))
    batch.reset(seed=0)
    if where := trial.departure(batch):
        yield f"an earlier episode changes {where}; `reset` must overwrite all state"


def _ignores_other_worlds(trial: _Trial) -> Problems:
    if trial.draws_global_numbers:
        return
    if where := trial.departure(trial.start(1), slice(1)):
        yield f"a world alone and the same world in a batch differ in {where}"
    with trial.start(threads=2) as batch:
        if where := trial.departure(batch):
            yield f"runs on one thread and on two differ in {where}; passes must touch only their rows"
    batch = trial.start()
    frames = []
    for frame in play(batch, trial.steps):
        frames.append(frame)
        batch.reset(where=np.arange(_WORLDS) == 1)
    if where := first_difference(trial.reference, frames, slice(None, None, 2)):
        yield f"resetting one world changes another in {where}; passes must touch only their rows"


def _keeps_the_last_step(trial: _Trial) -> Problems:
    waiting, resetting = trial.start(1, auto_reset=False), trial.start(1)
    for _ in range(_LONGEST_EPISODE):
        actions = waiting.sample_actions()
        last, after_reset = waiting.step(actions), resetting.step(actions)
        if last.done.all():
            ours, theirs = outcome_frame(last), outcome_frame(after_reset)
            for name in ours:
                if not np.array_equal(ours[name], theirs[name], equal_nan=True):
                    yield f"`reset` or `observe` overwrites {name} of an episode's last step"
            return


def _resumes(trial: _Trial) -> Problems:
    batch = trial.start()
    list(play(batch, trial.steps // 2))
    restored = trial.start()
    restored.restore(batch.snapshot())
    copies = {"restored from a snapshot": restored, "pickled": pickle.loads(pickle.dumps(batch))}
    expected = trial.reference[trial.steps // 2 :]
    for kind, copy in copies.items():
        if where := first_difference(expected, play(copy, len(expected) - 1)):
            yield f"a batch that was {kind} differs in {where}; keep state in arrays, or define state_dict"
            return


_ALONE: dict[str, Callable[[_Trial], Problems]] = {
    "spaces": _stays_in_its_spaces,
    "masked actions": _takes_masked_actions,
    "rendering": _draws,
    "compilation": _compiles_once,
}
_COMPARED: dict[str, Callable[[_Trial], Problems]] = {
    "reset": _forgets_at_reset,
    "batching": _ignores_other_worlds,
    "episode end": _keeps_the_last_step,
    "snapshots": _resumes,
}
