"""`record`: plays some episodes, and keeps all that the replay page shows of three of them."""

import math
import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gridfolk._base.settings import whole_in_range
from gridfolk.assembly import Batch
from gridfolk.engine import Array, Group, Scene, WorldSpec
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.evaluation.evaluate import evaluation_seed
from gridfolk.experiments.runs.opponents import load_policies
from gridfolk.learners import Actions
from gridfolk.objectives import Monitor
from gridfolk.policies import PolicyMap
from gridfolk.rendering import Recording, SceneEncoder, Still, columns, plain, with_indices

MOST_FRAMES = 120
MOST_STEPS = 5000
MOST_VALUES = 2_000_000
"""The page keeps an episode up to that many steps, or this many sprites, cells and numbers."""
_FEWEST_PLAYED, _MOST_PLAYED, _STEPS_PLAYED = 15, 101, 5000
_MOST_STATES_DESCRIBED = 64
_VALUES_PER_AGENT = 20

Explanations = Mapping[str, Mapping[str, Array]]


def record(
    run: str | os.PathLike[str],
    seed: int | None = None,
    *,
    policies: Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    best: bool = False,
    trust_plugins: bool = False,
) -> Recording:
    """A typical episode of a run, its best and its worst, to `save` as a page or a GIF.

    A world's id or an experiment file gives random agents. `seed` chooses the episodes, and is by default
    the run's. `policies` seats other players, `overrides` sets dotted keys, and `best` takes the policy of
    the best checkpoint.
    """
    experiment, players = load_policies(
        os.fspath(run),
        overrides or {},
        {} if policies is None else policies,
        best,
        trust_plugins=trust_plugins,
    )
    return record_episodes(experiment, players, seed)


def record_episodes(
    experiment: Experiment, players: PolicyMap, seed: int | None = None, most_frames: int = MOST_FRAMES
) -> Recording:
    """The episodes are played twice: to rank them, and to keep the chosen ones."""
    config, spec = experiment.config, experiment.spec
    seed = config.seed if seed is None else whole_in_range("seed", seed, 0)
    count = min(max(_STEPS_PLAYED // experiment.evaluation_limit, _FEWEST_PLAYED), _MOST_PLAYED)
    count, encoder = min(count, config.evaluation.episodes or count), SceneEncoder()
    with experiment.running():
        ((end, _, _),) = deque(_play(experiment, players, count, seed, explain=False), maxlen=1)
        ranked = _ranked_group(experiment, end.batch)
        scores = end.returns[:, ranked.members].sum(axis=1)
        # The last key counts most. Where the others tie, it is better to gain soon and to lose late.
        order = np.lexsort(
            (np.where(scores < 0, end.lengths, -end.lengths), scores, end.goals_met())
        ).tolist()
        chosen = {"Typical": order[(count - 1) // 2], "Best": order[-1], "Worst": order[0]}
        episodes: dict[int, _Episode] = {}
        for label, row in chosen.items():
            stride = math.ceil(end.lengths[row] / most_frames) if label == "Typical" else None
            episodes.setdefault(row, _Episode(label, row, stride, encoder))
        for progress, actions, explanations in _play(experiment, players, count, seed, explain=True):
            for episode in episodes.values():
                episode.add(progress, actions, explanations)
            if all(episode.verdict for episode in episodes.values()):
                break
    goals = _goals(end.batch)
    monitors = list(dict.fromkeys(monitor for _, _, monitor in goals))
    ranking = f"{'goals met, then ' if goals else ''}the return of {ranked.name}"
    data = {
        "title": config.world,
        "about": f"Seed {seed}. Episodes played: {count}, ranked by {ranking}.",
        "agents": [
            {"name": _title(group, agent), "actions": end.batch.world.action_labels(group)}
            for group in spec.groups
            for agent in group.agents
        ],
        "goals": [
            {"agent": agent, "designer": designer, "automaton": monitors.index(monitor)}
            for agent, designer, monitor in goals
        ],
        "automata": [_automaton(monitor, list(episodes.values())) for monitor in monitors],
        "episodes": [episode.data(spec) for episode in episodes.values()],
    }
    return Recording(data | encoder.tables(), episodes[chosen["Typical"]].stills)


class _Progress:
    """A batch of episodes, with their lengths and the world's own returns so far."""

    def __init__(self, batch: Batch, playing: Callable[[int], dict[str, str]]) -> None:
        self.batch, self.step, self.playing = batch, batch.reset(), playing
        self.lengths = np.zeros(batch.num_envs, int)
        self.returns = np.zeros(self.step.world_reward.all.shape)

    def advance(self, actions: Actions) -> None:
        self.lengths += ~self.step.done
        self.batch.step(actions)
        self.returns += self.step.world_reward.all

    def goals_met(self) -> Array:
        satisfied = self.step.satisfied
        return np.zeros_like(self.lengths) if satisfied is None else satisfied.all.sum(axis=1)

    def standings(self, row: int, over: bool) -> list[str]:
        """A few words on each agent: its goal if it has one, or else its return."""
        standings = [f"return {_amount(amount)}" for amount in self.returns[row]]
        for agent, designer, monitor in _goals(self.batch):
            if not designer:
                state = self.batch.arrays.monitor[row, agent]
                verdict = "goal met" if monitor.accepting[state] else "goal not met"
                standings[agent] = verdict if over or monitor.kind[state] else "goal open"
        return standings

    def verdict(self, row: int) -> str:
        step, objective, spec = self.step, self.batch.objective, self.batch.spec
        length = f"{self.lengths[row]:,} step{'s' * int(self.lengths[row] != 1)}"
        ran_out = step.truncated[row] and not spec.horizon_is_final
        ending = "time ran out" if ran_out else "ended" if step.done[row] else "cut off"
        parts = [f"{ending} after {length}"]
        if objective is not None and objective.judged.any():
            met, judged = self.goals_met()[row], objective.judged.sum()
            outcome = "met" if met == judged else f"met by {met} of {judged}" if met else "not met"
            parts.insert(0, f"goal {outcome}")
        else:
            returns = {group.name: self.returns[row, group.members].sum() for group in spec.groups}
            parts += [f"{name} earned {_amount(amount)}" for name, amount in returns.items()]
        if step.designer_satisfied is not None:
            parts.append(f"designer's goal {'met' if step.designer_satisfied[row] else 'not met'}")
        text = ", ".join(parts)
        return text[0].upper() + text[1:]


def _play(
    experiment: Experiment, players: PolicyMap, count: int, seed: int, explain: bool
) -> Iterator[tuple[_Progress, Actions | None, Explanations]]:
    """Each moment, with what the agents do next and why. The last has no actions."""
    seed = evaluation_seed(seed, "picture")
    with experiment.make_batch(count, seed, auto_reset=False, with_state=players.needs_state) as batch:
        actor = players.actor(count, seed)
        progress = _Progress(batch, actor.playing)
        for clock in range(experiment.evaluation_limit):
            starts = np.full(count, clock == 0)
            explanations = actor.explain(progress.step, starts) if explain else {}
            actions = actor(progress.step, starts)
            yield progress, actions, explanations
            progress.advance(actions)
            if progress.step.done.all():
                break
        yield progress, None, {}


class _Episode:
    """Frame t holds the world after t steps, the rewards and atoms of step t, and the next actions."""

    def __init__(self, label: str, row: int, stride: int | None, encoder: SceneEncoder) -> None:
        self._label, self._row, self._stride, self._encoder = label, row, stride, encoder
        self._frames: list[dict[str, Any]] = []
        self._values = self._length = 0
        self._players: dict[str, str] = {}
        self.stills: list[Still] = []
        self.verdict = ""
        self.visited: dict[Monitor, set[int]] = {}

    def add(self, progress: _Progress, actions: Actions | None, explanations: Explanations) -> None:
        if self.verdict:
            return
        batch, row = progress.batch, self._row
        self._length = clock = int(progress.lengths[row])
        self._players = self._players or progress.playing(row)
        if actions is None or progress.step.done[row]:
            self.verdict, actions, explanations = progress.verdict(row), None, {}
        for_page = clock <= MOST_STEPS and self._values <= MOST_VALUES
        for_gif = self._stride is not None and (clock % self._stride == 0 or actions is None)
        if not (for_page or for_gif):
            return
        scene = with_indices(batch.scene(row), batch.spec)
        caption = re.sub(r"^step \d+\s*", "", scene.caption)
        if for_gif:
            lines = [*f"step {clock}   {caption}".splitlines(), self.verdict]
            self.stills.append(Still(_kept(scene), lines, progress.standings(row, actions is None)))
        if for_page:
            cells_before = self._encoder.cells
            frame = {
                "map": self._encoder.map(scene),
                "moment": {"caption": caption, **self._goal_states(batch, clock)},
                "series": {name: plain(float(value)) for name, value in scene.series.items()},
                "agents": self._agents(progress, scene, actions, explanations),
            }
            self._frames.append(frame)
            self._values += len(scene.sprites) + len(scene.series) + self._encoder.cells - cells_before

    def _goal_states(self, batch: Batch, clock: int) -> dict[str, Any]:
        """Each goal's state and the letter that led to it, and all of the world's atoms that hold."""
        if batch.objective is None:
            return {}
        arrays, row, goals, copy = batch.arrays, self._row, [], 0
        for agent, designer, monitor in _goals(batch):
            if designer:
                state = arrays.designer_monitor[row, copy]
                letter, copy = batch.objective.designer_letter(arrays, row, copy), copy + 1
            else:
                state, letter = arrays.monitor[row, agent], arrays.letter[row, agent]
            goals.append([int(state), int(letter) if clock else 0])
            self.visited.setdefault(monitor, set()).add(int(state))
        holding = np.flatnonzero(batch.latest.labels[row]) if clock else ()
        return {"goals": goals, "atoms": [batch.spec.label_names[column] for column in holding]}

    def _agents(
        self, progress: _Progress, scene: Scene, actions: Actions | None, explanations: Explanations
    ) -> list[dict[str, dict[str, Any]]]:
        batch, step, row, agents = progress.batch, progress.step, self._row, []
        facts: Sequence[Mapping[str, Any]] = scene.facts or [
            {key: value for key, value in info.items() if np.isscalar(value)}
            for info in batch.world.infos(batch.arrays, row)
        ]
        for group in batch.spec.groups:
            for seat, name in enumerate(group.agents):
                index = group.first + seat
                moment = {
                    "return": plain(progress.returns[row, index]),
                    "view": self._encoder.view(scene.views[index]) if index < len(scene.views) else None,
                }
                if actions is not None and step.active.all[row, index]:
                    moment["action"] = np.ravel(np.asarray(actions[group.name])[row, seat]).tolist()
                    legal = step.action_mask[group.name][row, seat]
                    moment |= _reasons(explanations.get(name, {}), row, legal)
                    self._values += len(legal)
                offered = facts[index] if index < len(facts) else {}
                rewards = {term: plain(paid.all[row, index]) for term, paid in step.terms.items()}
                plain_facts = {key: plain(value) for key, value in offered.items()}
                agents.append({"moment": moment, "rewards": rewards, "facts": plain_facts})
        self._values += _VALUES_PER_AGENT * len(agents)
        return agents

    def data(self, spec: WorldSpec) -> dict[str, Any]:
        def column(part: str, rows: Any = self._frames) -> list[tuple[str, list[Any]]]:
            return columns([row[part] for row in rows])

        agents = [
            dict(column("moment", rows), rewards=column("rewards", rows), facts=column("facts", rows))
            for rows in zip(*(frame["agents"] for frame in self._frames), strict=True)
        ]
        return {
            "label": self._label,
            "verdict": self.verdict,
            "players": [self._players.get(agent) for agent in spec.agents],
            "length": self._length,
            "steps": len(self._frames) - 1,
            **dict(column("map") + column("moment")),
            "series": column("series"),
            "agents": agents,
        }


def _reasons(explanation: Mapping[str, Array], row: int, legal: Array) -> dict[str, Any]:
    """An action that is not allowed has no number."""
    value = plain(explanation["value"][row]) if "value" in explanation else None
    reasons = {} if value is None else {"value": value}
    for kind in sorted(explanation.keys() & {"probabilities", "q"}):
        numbers = np.ravel(explanation[kind][row]).astype(float).round(3 if kind == "probabilities" else 4)
        if (known := legal & np.isfinite(numbers)).any():
            reasons[kind] = np.ma.masked_array(numbers, ~known).tolist()
    return reasons


def _title(group: Group, agent: str) -> str:
    """A name such as `0` or `p` says little without its group's."""
    return f"{group.name.removesuffix('s')} {agent}" if len(agent) < 2 or agent.isdecimal() else agent


def _amount(amount: float) -> str:
    return f"{amount:z,.0f}" if abs(amount) >= 1000 else f"{round(amount, 6):z.4g}"


def _kept(scene: Scene) -> Scene:
    """What a picture needs of a scene, whose ground may be the world's own array."""
    ground = None if scene.ground is None else np.array(scene.ground)
    return Scene(scene.height, scene.width, list(scene.sprites), ground, legend=dict(scene.legend))


def _ranked_group(experiment: Experiment, batch: Batch) -> Group:
    """The first that learns, as for the best checkpoint; or else the first with a goal."""
    with_goal = next((agent for agent, designer, _ in _goals(batch) if not designer), 0)
    return next(map(batch.spec.group, experiment.learning_groups), batch.spec.group_of(with_goal))


def _goals(batch: Batch) -> list[tuple[int, bool, Monitor]]:
    """Each monitor that runs, with the agent that it reads for and whether it is the designer's."""
    if batch.objective is None:
        return []
    agents = [(agent, False, monitor) for agent, monitor in enumerate(batch.objective.monitors) if monitor]
    return agents + [(agent, True, monitor) for agent, monitor in batch.objective.designer_monitors]


def _automaton(monitor: Monitor, episodes: list[_Episode]) -> dict[str, Any]:
    """Of a large automaton, only the edges out of the states that were reached."""
    states: Any = range(monitor.num_states)
    if monitor.num_states > _MOST_STATES_DESCRIBED:
        states = sorted({state for episode in episodes for state in episode.visited[monitor]})
    return {
        "formula": monitor.formula,
        "atoms": monitor.atoms,
        "accepting": monitor.accepting.tolist(),
        "kind": monitor.kind.tolist(),
        "edges": [[state, *edge] for state in states for edge in monitor.edges(state).items()],
    }
