"""One step of training: the collector's, and the rows and evaluations that fall due. It writes no file."""

import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.settings import section
from gridfolk._base.storage import load_tree
from gridfolk._base.trees import Tree
from gridfolk.engine import derive_seed, running_time
from gridfolk.experiments.config.inputs import POLICY_NAME
from gridfolk.experiments.config.raw import CONFIG_NAME, read_raw_config
from gridfolk.experiments.config.resolve import Experiment, resolve_experiment
from gridfolk.experiments.config.schema import ENDLESS_EPISODE_STEPS
from gridfolk.experiments.evaluation.episode_statistics import EpisodeStatistics
from gridfolk.experiments.evaluation.evaluate import Evaluation, evaluate, evaluation_seed
from gridfolk.experiments.evaluation.finite import FiniteCheck
from gridfolk.experiments.evaluation.trained import TrainedPolicy
from gridfolk.experiments.evaluation.transfer import (
    require_same_actions,
    transfer_warning,
    with_training_world,
)
from gridfolk.experiments.evaluation.weights import load_policy_tree, policy_tree
from gridfolk.experiments.runs.members import Members
from gridfolk.experiments.runs.metrics import Row, next_mark
from gridfolk.experiments.training.self_play import Snapshots
from gridfolk.experiments.training.stages import Stage
from gridfolk.learners import Assignment, Collector, Learner
from gridfolk.policies import PolicyMap

_ROWS = 200


def title_of(assignment: Assignment) -> str:
    return f"{assignment.name} for {' and '.join(assignment.keys)}"


class Trainer:
    """All but the `time/` columns depends on the config alone, never on when training stopped or resumed."""

    def __init__(self, experiment: Experiment, stage: Stage | None = None) -> None:
        self.stage, config = stage or Stage(), experiment.config
        # A later stage must not begin with the first one's episodes again.
        seed = derive_seed(config.seed, "stage", self.stage.number) if self.stage.number else config.seed
        assert config.num_envs is not None
        self.notes = list(experiment.notes)
        self.warned = set(experiment.notes)
        """The notes that users have been shown as warnings."""
        with self._noting_warnings():
            with experiment.raw.locating():
                self.experiment = experiment = self.stage.with_carried(experiment)
                self._members = Members(experiment, experiment.pools)
                with_state = experiment.needs_state or self._members.needs_state
                batch = experiment.make_batch(config.num_envs, seed, with_state=with_state, with_metrics=True)
            learners, self.past = experiment.make_learners(batch), Snapshots(experiment)
            seats = self._members.seats(
                TrainedPolicy(learners, batch.spec), self.past.policies, training=True
            )
            seating = PolicyMap(batch.spec, seats).actor(batch.num_envs, derive_seed(seed, "policies"))
            self.collector = Collector(batch, learners, seating if seats else None)
        self._check = FiniteCheck(batch, experiment)
        self.rows: list[Row] = []
        self.checkpoints: list[Tree] = []
        """Each periodic `evaluation`, with its `steps` and the `marks` of the budget that it stands for."""
        self.best: Tree = None
        """The best of them: `steps`, `score`, `policy`, and what the worlds had `carried`."""
        self.evaluation_seconds = 0.0
        self._statistics = EpisodeStatistics(batch)
        self._began, self._at_last_row = time.perf_counter(), (0, running_time())
        self._next_row, self._next_evaluation = self._row_after(0), self._evaluation_after(0)

    @property
    def steps(self) -> int:
        return self.collector.steps_done

    @property
    def episodes(self) -> int:
        return self._statistics.episodes

    @property
    def done(self) -> int:
        """How much of the budget is spent."""
        if self.experiment.config.episodes is None:
            return self.steps
        # Episodes that never end must still use the budget up.
        return max(self.episodes, 0 if self.experiment.spec.horizon else self.steps // ENDLESS_EPISODE_STEPS)

    @property
    def seconds(self) -> float:
        """Over all attempts, less what was lost since their last checkpoints."""
        return time.perf_counter() - self._began

    @property
    def python_passes(self) -> dict[str, float]:
        seating = self.collector.seating
        return self.collector.batch.python_passes | (seating.python_passes if seating else {})

    @property
    def compiling(self) -> dict[str, str]:
        """For each plain method that the compiler has tried: why it stays in Python, or nothing."""
        batch, seating = self.collector.batch, self.collector.seating
        of_batch = dict.fromkeys(batch.compiled_methods, "") | batch.python_reasons
        return of_batch | (seating.compiling if seating else {})

    def policies(self, learners: Sequence[Learner] | None = None) -> PolicyMap:
        """What evaluation plays: the pools, and the learners or others in their place."""
        current = TrainedPolicy(learners or self.collector.learners, self.experiment.spec)
        return self._members.policy_map(current, self.past.policies)

    def all_notes(self) -> list[str]:
        """What users should know about this run, the learners' notes included."""
        named = zip(self.experiment.assignments, self.collector.learners, strict=True)
        of_learners = [
            f"{title_of(assignment)}: {note}" for assignment, learner in named for note in learner.notes
        ]
        return list(dict.fromkeys([*self.notes, *of_learners]))

    def closing_notes(self) -> list[str]:
        """What holds if the run ends here. An extension may make it untrue, so no checkpoint keeps it."""
        named = zip(self.experiment.assignments, self.collector.learners, strict=True)
        notes = [
            f"{title_of(assignment)}: {note}"
            for assignment, learner in named
            if learner.task.seats != ()
            for note in learner.closing_notes()
        ]
        notes += self._idle_terms()
        if self.experiment.spec.remembers_episodes and self.collector.batch.carried_state() is None:
            notes.append(
                "this world remembers episodes but gives no carried_state, so evaluation starts it afresh"
            )
        config = self.experiment.config
        if config.budget < self.experiment.schedule:
            notes.append(f"the run ended before its schedules, which last {config.schedule:,} {config.unit}")
        elif config.budget > 2 * self.experiment.schedule:
            notes.append(
                f"its schedules ended after {config.schedule:,} {config.unit}, so most of the run had the "
                "final learning rate and exploration; a new run with this budget may learn more"
            )
        return notes

    def _idle_terms(self) -> Iterator[str]:
        """Notes on the shaping terms whose columns of metrics show nothing for any group that learns."""
        terms, names = self.experiment.config.rewards.shaping, self._statistics.terms
        for term, name in zip(terms, names[len(names) - len(terms) :], strict=True):
            columns = [f"reward/{name}/{group}" for group in self.experiment.learning_groups]
            paid = [row[column] for row in self.rows for column in columns if column in row]
            if term.weight and paid and not any(paid):
                yield f"the shaping term {name} gave the learning agents a total of 0 throughout training"

    def reached(self) -> Experiment:
        """The plan whose worlds start from what training's carry now."""
        with self._noting_warnings():
            return replace(self.experiment, carried=self.collector.batch.carried_state())

    def load_initial_weights(self, run: Path) -> None:
        """Those of `init_from`, from the run's copy if the other run is gone; or else an earlier stage's."""
        copies = {path: run / name for name, path in self.experiment.files.items() if (run / name).exists()}
        for learner in self.collector.learners:
            if learner.settings.init_from is not None:
                path = Path(learner.settings.init_from, POLICY_NAME)
                with self.experiment.raw.locating(), section("learner", "init_from"):
                    self._start_from(learner, path if path.exists() else copies.get(path, path))
            elif self.stage.number and load_policy_tree(learner, self.stage.policy):
                continue
            elif self.stage.number and learner.task.seats != () and learner.weights():
                learner.notes.append(
                    "no earlier stage trained it, so it starts fresh, unless this stage gives init_from"
                )
            elif learner.task.seats == ():
                learner.notes.append(
                    "it never plays, so past is its untrained policy; add current to the pool"
                )

    def step(self) -> Row | None:
        """Step every world once. Gives the new row of metrics, if one fell due."""
        self.past.take_if_due(self.done, self.collector.learners)
        self._statistics.add(self._check.step(self.collector))
        done = self.done
        if done < self._next_row and done < self._next_evaluation:
            return None
        marks = []
        while self._next_evaluation <= done:
            marks.append(self._next_evaluation)
            self._next_evaluation = self._evaluation_after(marks[-1])
        self._next_row = self._row_after(done)
        return self._add_row(marks)

    def finalize_metrics(self) -> Row | None:
        """Add the last row and evaluation, if they were not due. Save no checkpoint after this."""
        evaluated = self.checkpoints and self.checkpoints[-1]["steps"] == self.steps
        if not evaluated and self.experiment.config.evaluation.checkpoints:
            return self._add_row([self.experiment.config.budget])
        return None if self.rows and self.rows[-1]["step"] == self.steps else self._add_row([])

    def state_dict(self) -> Tree:
        with self._noting_warnings():
            collector = self.collector.state_dict()
        return {
            "arena": collector,
            "tally": self._statistics.state_dict(),
            "rows": self.rows,
            "checkpoints": self.checkpoints,
            "best": self.best,
            "past": self.past.state_dict(),
            "notes": [self.notes, *(learner.notes for learner in self.collector.learners)],
            "seconds": self.seconds,
        }

    def load_state_dict(self, state: Tree) -> None:
        with self._noting_warnings():
            if "past" in state:
                self.past.load_state_dict(state["past"])
            self.collector.load_state_dict(state["arena"])
        self._statistics.load_state_dict(state["tally"])
        self.rows, self.checkpoints, self.best = state["rows"], state["checkpoints"], state["best"]
        run_notes, *learner_notes = state["notes"]
        self.notes = list(dict.fromkeys([*run_notes, *self.notes]))
        for learner, notes in zip(self.collector.learners, learner_notes, strict=True):
            learner.notes[:] = notes
        self._began = time.perf_counter() - state["seconds"]
        self._at_last_row = self.steps, running_time()
        self._next_row, self._next_evaluation = self._row_after(self.done), self._evaluation_after(self.done)

    @contextmanager
    def _noting_warnings(self) -> Iterator[None]:
        """Keep warnings with the result, whatever the filters say, and then pass each on once."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            yield
        for warning in caught:
            if (text := str(warning.message)) not in self.warned:
                self.warned.add(text)
                if warning.category is UserWarning and text not in self.notes:
                    self.notes.append(text)
                warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)

    def _start_from(self, learner: Learner, policy_file: Path) -> None:
        policy, name = _read_initial_policy(policy_file), "the run in init_from"
        require_same_actions(policy, self.experiment, [group.name for group in learner.task.groups], name)
        if not load_policy_tree(learner, policy):
            learner.notes.append(f"{name} learned nothing for this group, so it starts fresh")
        elif warning := transfer_warning(policy, self.experiment, name):
            with self._noting_warnings():
                warnings.warn(warning, stacklevel=1)

    def _row_after(self, done: int) -> int:
        return next_mark(done, self.experiment.schedule, _ROWS)

    def _evaluation_after(self, done: int) -> int:
        count = self.experiment.config.evaluation.checkpoints
        return next_mark(done, self.experiment.schedule, count) if count else sys.maxsize

    def _add_row(self, evaluation_marks: list[int]) -> Row:
        if not self.rows or self.rows[-1]["step"] < self.steps:
            self.rows.append(self._new_row())
        if evaluation_marks:
            evaluation = self._evaluate(evaluation_marks)
            counts = {f"metric_episodes/{name}": count for name, count in evaluation.partial_counts().items()}
            against = {
                f"against/{seat}/{member}/{name}": mean
                for (seat, member), part in evaluation.by_member().items()
                for name, mean in part.means().items()
                if name.startswith(("group_return/", "satisfaction/joint"))
            }
            self.rows[-1] |= {
                f"evaluation/{name}": cell for name, cell in (evaluation.means() | counts | against).items()
            }
        return self.rows[-1]

    def _new_row(self) -> Row:
        row: Row = {"step": self.steps, "episodes": self.episodes, **self._statistics.drain()}
        for assignment, learner in zip(self.experiment.assignments, self.collector.learners, strict=True):
            groups = "+".join(assignment.keys)
            row |= {f"learner/{groups}/{name}": mean for name, mean in learner.log.drain().items()}
        (steps, then), now = self._at_last_row, running_time()
        speed, self._at_last_row = (self.steps - steps) / max(now - then, 1e-6), (self.steps, now)
        return row | {"time/wall_seconds": round(self.seconds, 6), "time/steps_per_second": round(speed)}

    def _evaluate(self, marks: list[int]) -> Evaluation:
        began, config, learners = running_time(), self.experiment.config, self.collector.learners
        experiment, seed = self.reached(), evaluation_seed(config.seed, "checkpoints")
        evaluation = evaluate(experiment, self.policies(), config.evaluation.checkpoint_episodes or 0, seed)
        self.checkpoints.append({"marks": marks, "steps": self.steps, "evaluation": evaluation.to_tree()})
        score = self._score(evaluation)
        if self.best is None or score >= self.best["score"]:
            policy = policy_tree(learners)
            self.best = {"steps": self.steps, "score": score, "policy": policy, "carried": experiment.carried}
        self.evaluation_seconds += running_time() - began
        return evaluation

    def _score(self, evaluation: Evaluation) -> float:
        """The mean satisfaction where an objective pays, or else the first learning group's return."""
        means, spec, objective = evaluation.means(), self.experiment.spec, self.collector.batch.objective
        if objective is not None and objective.paid.any():
            paid = np.flatnonzero(objective.paid)
            return float(np.mean([means[f"satisfaction/{spec.agents[index]}"] for index in paid]))
        first = next(iter(self.experiment.learning_groups), spec.groups[0].name)
        return means[f"group_return/{first}"]


def _read_initial_policy(path: Path) -> Tree:
    if not path.is_file():
        raise InputError(f"{path.parent} is not a run folder with a saved policy")
    policy = load_tree(path)
    # The first release's policies do not say where they were trained. Their runs' code is not trusted.
    if policy and "home" not in policy[0] and path.with_name(CONFIG_NAME).is_file():
        with suppress(InputError):
            return with_training_world(policy, resolve_experiment(read_raw_config(path.parent)))
    return policy
