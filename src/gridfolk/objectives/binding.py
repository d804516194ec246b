"""An objective bound to a world: the arrays and passes that a batch adds, and what learners ask of it."""

import warnings
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.engine import Array, Arrays, Compiled, Pass, Rows, World
from gridfolk.objectives import stepping
from gridfolk.objectives.atoms import Vocabulary
from gridfolk.objectives.goals import read_goals
from gridfolk.objectives.labels import AtomPass
from gridfolk.objectives.monitor import LOST, UNDECIDED, Monitor
from gridfolk.objectives.rewards import GENERAL, verdict_rewards
from gridfolk.objectives.settings import ObjectiveSettings
from gridfolk.objectives.tables import build_tables


class BoundObjective:
    """The goals of one world's N agents. With B worlds, it adds these arrays to a batch:

    | array | type and shape | meaning |
    |---|---|---|
    | `monitor` | int16 (B, N) | each monitor's state; 0 for an agent without a formula |
    | `milestones` | uint32 (B, N) | bit m is set once milestone m has been paid |
    | `satisfied` | bool (B, N) | whether the trace so far meets the formula; false without one |
    | `designer_satisfied` | bool (B,) | the same for the designer's formula, if there is one |
    | `letter` | int16 (B, N) | what the monitor read in the last step; keep it whole for `imagine` |
    | `objective_reward` | float64 (B, N) | what the objective paid in that step |
    | `monitor_reward` | float64 (B, N) | the part of it that `imagine` computes anew |
    | `objective_bootstrap` | float32 (B, N) | the factor, 0 or 1, on the value of what that step led to |

    A reset leaves the last four alone. `objective_bootstrap` is right for every agent, paid or not, and
    covers terminations, removals and the time limit. A team's factor is the largest of its members'.
    """

    def __init__(self, settings: ObjectiveSettings, world: World) -> None:
        self.settings, self.reward_mode = settings, settings.reward_mode
        self._spec = spec = world.spec
        vocabulary = Vocabulary(spec)
        self._goals = goals = read_goals(settings, spec, vocabulary)
        self._tables = tables = build_tables(goals, settings, vocabulary)
        self._agents = tables.readers[: len(spec.agents)]

        self.monitors = goals.monitors
        """Each agent's `Monitor`, with sticky atoms folded in, or None."""
        self.formulas = [monitor and monitor.formula for monitor in (*goals.monitors, goals.designer)]
        """Each agent's formula or None, and then the designer's."""
        self.judged = np.array([monitor is not None for monitor in goals.monitors])
        """bool (N,): who has a formula."""
        self.paid = self.judged & (self.reward_mode != "world")
        """bool (N,): whose objective takes the place of the world's reward."""
        self.num_states = int(self._agents["num_states"].max())
        self.kinds = np.full((len(spec.agents), self.num_states), LOST, np.int8)
        """int8 (N, num_states). States that an agent lacks count as LOST; without a formula it has only 0."""
        for kinds, (first, count) in zip(
            self.kinds, self._agents[["first_state", "num_states"]], strict=True
        ):
            kinds[:count] = tables.states["kind"][first : first + count]
        remembered = int(np.bitwise_and.reduce(self._agents["remembered"][self.judged]))
        self.shown_milestones = tuple(
            bit for bit in range(len(goals.milestones)) if not remembered >> bit & 1
        )
        """The bits of `milestones` that a learner should see, since its monitor does not tell them."""

        self.plugin_atoms = tuple(atom.name for atom in vocabulary.used_plugins)
        """The columns of the array `plugin_labels`, bool (B, N, atoms)."""
        self.label: list[Pass] = [AtomPass(atom, world, k) for k, atom in enumerate(vocabulary.used_plugins)]
        self.reset: list[Pass] = [Compiled(stepping.start_monitors, tables=tables)]
        self.advance: list[Pass] = [Compiled(stepping.step_monitors, tables=tables)]
        if goals.designer is not None:
            self.reset.append(Compiled(stepping.start_designer, tables=tables))
            self.advance.append(Compiled(stepping.step_designer, tables=tables))
        self.note_other_rewards(np.zeros_like(self.paid))
        self.configure_learning(slice(None), settings.gamma, sees_time=True)

    def allocate(self, count: int) -> dict[str, Array]:
        shape = (count, len(self._agents))
        arrays: dict[str, Array] = {
            "monitor": np.zeros(shape, np.int16),
            "milestones": np.zeros(shape, np.uint32),
            "satisfied": np.zeros(shape, bool),
            "letter": np.zeros(shape, np.int16),
            "objective_reward": np.zeros(shape),
            "monitor_reward": np.zeros(shape),
            "objective_bootstrap": np.zeros(shape, np.float32),
            # An agent's trace ends with the step that removes it.
            "tracing": np.zeros(shape, bool),
            "plugin_labels": np.zeros((*shape, len(self.plugin_atoms)), bool),
        }
        if self._goals.designer is not None:
            arrays["designer_monitor"] = np.zeros((count, len(self._goals.designer_readers)), np.int16)
            arrays["designer_satisfied"] = np.zeros(count, bool)
        return arrays

    def note_other_rewards(self, shaped: Array) -> None:
        """Say which agents, bool (N,), also get shaping terms, and so have a future once decided."""
        self._agents["ends_once_decided"] = self.paid & ~shaped

    @property
    def num_features(self) -> int:
        return self.num_states + len(self.shown_milestones)

    def one_hot(self, states: Array) -> Array:
        """bool (..., num_states): how networks see a monitor's state. A negative state gives no flag."""
        flags: Array = states[..., None] == np.arange(self.num_states)
        return flags

    def milestone_flags(self, milestones: Array) -> Array:
        """(..., shown milestones): whether each has been rewarded."""
        flags: Array = milestones[..., None] >> np.array(self.shown_milestones, np.uint32) & 1
        return flags

    def encode(self, states: Array, milestones: Array) -> Array:
        """float32 (..., num_features): both of the above, as adapters add them to an observation."""
        if not self.shown_milestones:
            return self.one_hot(states).astype(np.float32)
        parts = [self.one_hot(states), self.milestone_flags(milestones)]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def decode(self, features: Array) -> tuple[int, int]:
        """The state and the milestones that one vector from `encode` stands for."""
        flags = zip(self.shown_milestones, features[self.num_states :], strict=True)
        return int(features[: self.num_states].argmax()), sum(1 << bit for bit, flag in flags if flag)

    def settled(self, states: Array) -> Array:
        """A new bool (B, N) for monitor states (B, N): the verdict is in, and nothing else pays the agent."""
        over = (self.kinds != UNDECIDED) & self._agents["ends_once_decided"][:, None]
        return over.take(states + np.arange(0, over.size, over.shape[1]))

    def configure_learning(self, agents: Any, gamma: float, sees_time: bool) -> None:
        """Tell the discount of some agents' learner, and whether it observes the time left.

        `agents` is anything that indexes the agent axis, such as a group's `members`.
        """
        for agent in np.atleast_1d(np.arange(len(self._agents))[agents]).tolist():
            monitor, final = self.monitors[agent], self._spec.horizon_is_final
            if monitor is not None and self.paid[agent] and not final:
                general = verdict_rewards(monitor) == GENERAL
                final = sees_time or general
                if not sees_time and (general or {"timeout", "terminal"} & set(monitor.atoms)):
                    warnings.warn(
                        f"the reward for {monitor.formula!r} depends on when the episode ends, and this "
                        "learner does not observe the time left",
                        stacklevel=1,
                    )
            self._agents["gamma"][agent], self._agents["ends_at_limit"][agent] = gamma, final

    def imagine(
        self, agents: Any, states: Any, letters: Any, terminated: Any, truncated: Any
    ) -> tuple[Array, Array, Array]:
        """What real steps would have done to monitors in other states.

        The five arguments broadcast to one shape: agents' indices, the states to start from, and each real
        step's `letter` and end flags. Gives new arrays of that shape: next states (int16), rewards (float64)
        and bootstrap factors (float32). An imagined sample's whole reward is the real one, less the real
        `monitor_reward`, plus the one given here. A decided state, or one that the agent lacks, pays 0.
        """
        arguments = np.broadcast_arrays(agents, states, letters, terminated, truncated)
        kinds = (np.int32, np.int32, np.int16, bool, bool)
        flat = [array.astype(kind, order="C").ravel() for array, kind in zip(arguments, kinds, strict=True)]
        after, rewards, bootstrap = (
            np.empty(arguments[0].shape, kind) for kind in (np.int16, float, np.float32)
        )
        flat += [after.ravel(), rewards.ravel(), bootstrap.ravel()]
        if not stepping.imagine_steps(self._tables, *flat):
            raise InputError(f"imagine needs agents from 0 to {len(self._agents) - 1} and states from 0")
        return after, rewards, bootstrap

    @property
    def designer_monitors(self) -> list[tuple[int, Monitor]]:
        """The designer's monitor, once for each agent that its `player_i_` stands for."""
        designer = self._goals.designer
        return [] if designer is None else [(agent, designer) for agent in self._goals.designer_readers]

    def designer_letter(self, arrays: Arrays, row: int, copy: int) -> int:
        """What one of those read in the last step."""
        reader, places = len(self._agents) + copy, self._tables.places
        truth = arrays.truncated, arrays.terminated, arrays.labels, arrays.agent_labels, arrays.plugin_labels
        return int(stepping.read_atoms(places, reader, self._tables.readers[reader]["num_atoms"], truth, row))

    def start_in(self, arrays: Arrays, rows: Rows, states: Any) -> None:
        """Put the monitors of episodes that have just begun in `states`, ints (len(rows), N).

        Each must be 0 or undecided. The targets that lead to it count as paid.
        """
        states = np.broadcast_to(states, (len(rows), len(self._agents)))
        known = (states >= 0) & (states < self._agents["num_states"])
        chosen = self._tables.states[self._agents["first_state"] + np.where(known, states, 0)]
        if not (known & ((chosen["kind"] == UNDECIDED) | (states == 0))).all():
            raise InputError("an episode can start only in an undecided state of its monitor")
        arrays.monitor[rows], arrays.milestones[rows] = states, chosen["paid"]
        arrays.satisfied[rows] = chosen["accepting"]


def bind_objective(objective: Any, world: World) -> BoundObjective:
    """`objective` is anything that `ObjectiveSettings.parse` takes."""
    return BoundObjective(ObjectiveSettings.parse(objective), world)
