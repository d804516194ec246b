"""Training itself: the arena, and the rows and evaluations that fall due. It writes no file."""

import sys
import time
from pathlib import Path

import numpy as np

from gridfolk._base.settings import section
from gridfolk._base.trees import Tree
from gridfolk.experiments._config import ENDLESS_EPISODE_STEPS
from gridfolk.experiments._evaluation import Evaluation, evaluate, evaluation_seed
from gridfolk.experiments._lineup import Lineup, policy_tree, start_from
from gridfolk.experiments._metrics import Row, next_mark
from gridfolk.experiments._plan import POLICY_NAME, Plan
from gridfolk.experiments._tally import Tally
from gridfolk.learners._arena import Arena
from gridfolk.learners._registry import Assignment

_ROWS = 200


def title_of(assignment: Assignment) -> str:
    return f"{assignment.name} for {' and '.join(assignment.groups)}"


class Trainer:
    """All but the `time/` columns depends on the plan alone, never on when training stopped or resumed."""

    def __init__(self, plan: Plan) -> None:
        self.plan, config = plan, plan.config
        assert config.num_envs is not None
        with plan.source.locating():
            batch = plan.make_batch(
                config.num_envs, config.seed, with_state=plan.needs_state, with_metrics=True
            )
        self.arena = Arena(batch, plan.make_learners(batch))
        self.rows: list[Row] = []
        self.checkpoints: list[Tree] = []
        """Each periodic `evaluation`, with its `steps` and the `marks` of the budget that it stands for."""
        self.best: Tree = None
        """The best of them: `steps`, `score` and `policy`."""
        self.notes: list[str] = []
        self.evaluation_seconds = 0.0
        self._tally = Tally(batch)
        self._began = time.perf_counter()
        self._next_row, self._next_evaluation = self._row_after(0), self._evaluation_after(0)

    @property
    def steps(self) -> int:
        return self.arena.steps_done

    @property
    def episodes(self) -> int:
        return self._tally.episodes

    @property
    def done(self) -> int:
        """How much of the budget is spent."""
        if self.plan.config.episodes is None:
            return self.steps
        # Episodes that never end must still use the budget up.
        return max(self.episodes, 0 if self.plan.spec.horizon else self.steps // ENDLESS_EPISODE_STEPS)

    @property
    def seconds(self) -> float:
        """Over all attempts, less what was lost since their last checkpoints."""
        return time.perf_counter() - self._began

    def all_notes(self) -> list[str]:
        """What users should know about this run, the learners' notes included."""
        named = zip(self.plan.assignments, self.arena.learners, strict=True)
        own = [f"{title_of(each)}: {note}" for each, learner in named for note in learner.notes]
        return list(dict.fromkeys([*self.notes, *own]))

    def load_initial_weights(self, run: Path) -> None:
        """Carry out `init_from`, from the run's own copy if the other run is gone."""
        copies = {path: run / name for name, path in self.plan.files.items() if (run / name).exists()}
        for learner in self.arena.learners:
            if learner.settings.init_from is not None:
                path = Path(learner.settings.init_from, POLICY_NAME)
                with self.plan.source.locating(), section("learner", "init_from"):
                    start_from(learner, path if path.exists() else copies.get(path, path))

    def step(self) -> Row | None:
        """Step every world once. Gives the new row of metrics, if one fell due."""
        self._tally.add(self.arena.step())
        done = self.done
        if done < self._next_row and done < self._next_evaluation:
            return None
        marks = []
        while self._next_evaluation <= done:
            marks.append(self._next_evaluation)
            self._next_evaluation = self._evaluation_after(marks[-1])
        self._next_row = self._row_after(done)
        return self._add_row(marks)

    def close_books(self) -> Row | None:
        """Add the last row and evaluation, if they were not due. Save no checkpoint after this."""
        evaluated = self.checkpoints and self.checkpoints[-1]["steps"] == self.steps
        if not evaluated and self.plan.config.evaluation.checkpoints:
            return self._add_row([self.plan.config.budget])
        return None if self.rows and self.rows[-1]["step"] == self.steps else self._add_row([])

    def state_dict(self) -> Tree:
        return {
            "arena": self.arena.state_dict(),
            "tally": self._tally.state_dict(),
            "rows": self.rows,
            "checkpoints": self.checkpoints,
            "best": self.best,
            "notes": [self.notes, *(learner.notes for learner in self.arena.learners)],
            "seconds": self.seconds,
        }

    def load_state_dict(self, state: Tree) -> None:
        self.arena.load_state_dict(state["arena"])
        self._tally.load_state_dict(state["tally"])
        self.rows, self.checkpoints, self.best = state["rows"], state["checkpoints"], state["best"]
        self.notes, *learner_notes = state["notes"]
        for learner, notes in zip(self.arena.learners, learner_notes, strict=True):
            learner.notes[:] = notes
        self._began = time.perf_counter() - state["seconds"]
        self._next_row, self._next_evaluation = self._row_after(self.done), self._evaluation_after(self.done)

    def _row_after(self, done: int) -> int:
        return next_mark(done, self.plan.schedule, _ROWS)

    def _evaluation_after(self, done: int) -> int:
        count = self.plan.config.evaluation.checkpoints
        return next_mark(done, self.plan.schedule, count) if count else sys.maxsize

    def _add_row(self, evaluation_marks: list[int]) -> Row:
        if not self.rows or self.rows[-1]["step"] < self.steps:
            self.rows.append(self._new_row())
        if evaluation_marks:
            means = self._evaluate(evaluation_marks).means()
            self.rows[-1] |= {f"evaluation/{name}": mean for name, mean in means.items()}
        return self.rows[-1]

    def _new_row(self) -> Row:
        row: Row = {"step": self.steps, "episodes": self.episodes, **self._tally.drain()}
        for learner in self.arena.learners:
            groups = "+".join(group.name for group in learner.task.groups)
            row |= {f"learner/{groups}/{name}": mean for name, mean in learner.log.drain().items()}
        last = self.rows[-1] if self.rows else {"step": 0, "time/wall_seconds": 0}
        seconds = self.seconds
        speed = (self.steps - last["step"]) / max(seconds - last["time/wall_seconds"], 1e-6)
        return row | {"time/wall_seconds": round(seconds, 6), "time/steps_per_second": round(speed)}

    def _evaluate(self, marks: list[int]) -> Evaluation:
        began, config, learners = time.perf_counter(), self.plan.config, self.arena.learners
        seed = evaluation_seed(config.seed, "checkpoints")
        evaluation = evaluate(
            self.plan, Lineup.of(learners), config.evaluation.checkpoint_episodes or 0, seed
        )
        self.checkpoints.append({"marks": marks, "steps": self.steps, "evaluation": evaluation.to_tree()})
        score = self._score(evaluation)
        if self.best is None or score >= self.best["score"]:
            self.best = {"steps": self.steps, "score": score, "policy": policy_tree(learners)}
        self.evaluation_seconds += time.perf_counter() - began
        return evaluation

    def _score(self, evaluation: Evaluation) -> float:
        """The mean satisfaction where an objective pays, or else the first learning group's return."""
        means, spec, objective = evaluation.means(), self.plan.spec, self.arena.batch.objective
        if objective is not None and objective.paid.any():
            paid = np.flatnonzero(objective.paid)
            return float(np.mean([means[f"satisfaction/{spec.agents[index]}"] for index in paid]))
        first = min(self.plan.assignments, key=lambda assignment: assignment.name == "random")
        return means[f"group_return/{first.groups[0]}"]
