"""Worlds with known answers, written on the public World contract, and a short way to train on any world.

Each is named like `small_worlds:MatrixGame`, and takes its options like any other world.
"""

import numpy as np
from gymnasium import spaces

import gridfolk
from gridfolk.assembly.registry import make_world
from gridfolk.engine import (
    Compiled,
    Group,
    Scene,
    Settings,
    Sprite,
    World,
    WorldSpec,
    kernel,
    random_below,
    random_uniform,
)
from gridfolk.learners.assignment import assign_learners
from gridfolk.learners.collector import Collector

MATRIX, TWO_STEP, GRID, CORRIDOR, TREADMILL, RELAY = (
    f"small_worlds:{name}"
    for name in ("MatrixGame", "TwoStepGame", "GridGame", "Corridor", "Treadmill", "Relay")
)


def shared(table):
    return [table, table]


def symmetric(table):
    return [table, np.transpose(table).tolist()]


def zero_sum(table):
    return [table, np.negative(table).tolist()]


COORDINATION = shared([[2, 0], [0, 1]])
PRISONERS_DILEMMA = symmetric([[3, 0], [5, 1]])
STAG_HUNT = symmetric([[4, 0], [3, 3]])
CLIMBING = shared([[11, -30, 0], [-30, 7, 6], [0, 0, 5]])
SADDLE = zero_sum([[2, 1], [4, -2]])
MATCHING_PENNIES = zero_sum([[1, -1], [-1, 1]])
ROCK_PAPER_SCISSORS = zero_sum([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])


def players(count, first=0):
    return tuple(f"player_{index}" for index in range(first, first + count))


def whole_numbers(high, size=1):
    return spaces.Box(0, high, (size,), np.int8)


def thread_safe(function):
    function.thread_safe = True
    return function


class SmallWorld(World):
    def allocate(self, count):
        size = self.spec.groups[0].observation_space.shape
        return {"obs": np.zeros((count, len(self.spec.agents), *size), np.int8)}

    def tiles(self, arrays, row):
        return Scene(1, 10, [Sprite(0, int(arrays.obs[row, 0, 0]), "circle", (0, 114, 178), agent=True)])


class MatrixGame(SmallWorld):
    """One step. `payoffs[i][a_0][a_1]...` is what agent i gets."""

    class Options(Settings):
        payoffs: list = PRISONERS_DILEMMA
        own_groups: bool = False
        """Each agent forms a group, `side_0` and so on. Otherwise all are in `agents`."""
        banned: int | None = None
        """An action that is masked for everyone, though it still pays."""

    def __init__(self, options):
        super().__init__(options)
        self.payoffs = np.array(options.payoffs, float)
        count, *sizes = self.payoffs.shape
        members = [(f"side_{i}", players(1, i)) for i in range(count)]
        members = members if options.own_groups else [("agents", players(count))]
        masked = options.banned is not None
        groups = [
            Group(name, agents, whole_numbers(0), spaces.Discrete(size), masked=masked)
            for (name, agents), size in zip(members, sizes, strict=False)
        ]
        self.spec = WorldSpec(tuple(groups), horizon=1)
        self.advance, self.observe = [self.pay], [self.ban] * masked

    @thread_safe
    def pay(self, arrays, rows):
        arrays.reward[rows] += self.payoffs[:, *arrays.action[rows].T].T
        arrays.terminated[rows] = True

    @thread_safe
    def ban(self, arrays, rows):
        arrays.mask[rows, :, self.options.banned] = False


class TwoStepGame(SmallWorld):
    """Agent 0's first action picks game A (0) or B (1), which both play. All see the stage: 0, 1 or 2."""

    PAYOFFS = np.array([[[0, 0], [0, 0]], [[7, 7], [7, 7]], [[0, 1], [1, 8]]])

    def __init__(self, options):
        super().__init__(options)
        self.spec = WorldSpec((Group("agents", players(2), whole_numbers(2), spaces.Discrete(2)),), horizon=2)
        self.reset, self.advance = [self.begin], [self.play]

    @thread_safe
    def begin(self, arrays, rows):
        arrays.obs[rows] = 0

    @thread_safe
    def play(self, arrays, rows):
        stage, (first, second) = arrays.obs[rows, 0, 0], arrays.action[rows].T
        arrays.reward[rows] += self.PAYOFFS[stage, first, second][:, None]
        arrays.terminated[rows] = stage > 0
        arrays.obs[rows] = np.where(stage == 0, 1 + first, stage)[:, None, None]


class GridGame(SmallWorld):
    """Hu and Wellman's 3 x 3 games. Cells are 0..8 in rows from the bottom left; all see both cells."""

    LEFT, RIGHT, DOWN, UP = range(4)

    class Options(Settings):
        game: int = 1
        random_starts: bool = False

    def __init__(self, options):
        super().__init__(options)
        group = Group("agents", players(2), whole_numbers(8, 2), spaces.Discrete(4), masked=True)
        self.spec = WorldSpec((group,), horizon=50, state_space=whole_numbers(8, 2))
        goals = (8, 6) if options.game == 1 else (7, 7)
        self.reset = [Compiled(_place, goals=goals, anywhere=options.random_starts)]
        self.advance = [Compiled(_walk, goals=goals, barriers=options.game == 2)]
        self.observe = [_show]

    def global_state(self, arrays, rows):
        return arrays.obs[rows, 0].astype(np.float32)


@kernel
def _place(rows, rng, obs, goals, anywhere):
    for world in rows:
        first, second = (0, 0) if anywhere else (0, 2)
        while first == second or first == goals[0] or second == goals[1]:
            first, second = random_below(rng, world, 9), random_below(rng, world, 9)
        obs[world, 0, 0], obs[world, 0, 1] = first, second


@kernel
def _destination(rng, world, cell, action, legal, barriers):
    stopped = barriers and action == 3 and cell in (0, 2) and random_uniform(rng, world) < 0.5
    return cell + (-1, 1, -3, 3)[action] if legal[action] and not stopped else cell


@kernel
def _walk(rows, rng, obs, action, mask, reward, terminated, goals, barriers):
    for world in rows:
        cells = obs[world, 0]
        first = _destination(rng, world, np.int64(cells[0]), action[world, 0], mask[world, 0], barriers)
        second = _destination(rng, world, np.int64(cells[1]), action[world, 1], mask[world, 1], barriers)
        collide = first == second and not first == goals[0] == goals[1]
        if not collide:
            cells[0], cells[1] = first, second
        for agent in range(2):
            reward[world, agent] += -1 if collide else 100 * (cells[agent] == goals[agent])
            terminated[world] |= cells[agent] == goals[agent]


@kernel
def _show(rows, obs, mask):
    for world in rows:
        for agent in range(2):
            cell = obs[world, 1, agent] = obs[world, 0, agent]
            for action, legal in enumerate((cell % 3 > 0, cell % 3 < 2, cell > 2, cell < 6)):
                mask[world, agent, action] = legal


class Corridor(SmallWorld):
    """Cells 0..6, each agent alone in its own. Actions go left and right; `a` holds at 0 and `b` at 6."""

    class Options(Settings):
        agents: int = 1
        leftmost: int = 0
        """A wall keeps agents at this cell or to its right."""
        horizon: int = 30

    def __init__(self, options):
        super().__init__(options)
        group = Group("agents", players(options.agents), whole_numbers(6), spaces.Discrete(2))
        self.spec = WorldSpec((group,), horizon=options.horizon, agent_atoms=("a", "b"))
        self.reset, self.advance = [self.begin], [self.walk]

    @thread_safe
    def begin(self, arrays, rows):
        arrays.obs[rows] = 3

    @thread_safe
    def walk(self, arrays, rows):
        cells = np.clip(arrays.obs[rows, :, 0] + 2 * arrays.action[rows] - 1, self.options.leftmost, 6)
        arrays.obs[rows, :, 0] = cells
        arrays.agent_labels[rows] = cells[..., None] == (0, 6)


class Treadmill(SmallWorld):
    """One state that pays 1 for each step, until a time limit of 5."""

    def __init__(self, options):
        super().__init__(options)
        self.spec = WorldSpec((Group("agents", players(1), whole_numbers(2), spaces.Discrete(2)),), horizon=5)
        self.advance = [self.pay]

    @thread_safe
    def pay(self, arrays, rows):
        arrays.reward[rows] += 1


class Relay(World):
    """Three steps that need all that a learner must handle. The best return of each agent is 3, 1 and 3.

    Two runners see a cue, 0 or 1, in a dict observation, and earn 1 for repeating it; action 2 would pay
    100, but is masked. The second runner leaves after the first step. A planner with two heads earns 0.5
    for the cue in its first head, and 0.5 for twice the cue in its second. With `memory`, the cue stays
    the same for an episode, but shows only at its start.
    """

    class Options(Settings):
        memory: bool = False

    def __init__(self, options):
        super().__init__(options)
        seen = spaces.Dict({"clock": whole_numbers(3), "cue": whole_numbers(1)})
        runners = Group("runners", players(2), seen, spaces.Discrete(3), masked=True)
        planner = Group("planner", ("planner",), seen, spaces.MultiDiscrete([2, 3]), planner=True)
        self.spec = WorldSpec((runners, planner), horizon=3, horizon_is_final=True, agent_atoms=("right",))
        self.reset, self.observe = [_draw_cue], [self.show]
        self.advance = [self.pay] if options.memory else [self.pay, _draw_cue]

    def allocate(self, count):
        shown = {name: np.zeros((count, 3, 1), np.int8) for name in ("clock", "shown")}
        return {"cue": np.zeros(count, np.int8), **shown}

    def observations(self, arrays):
        return {
            group.name: {"clock": arrays.clock[:, group.members], "cue": arrays.shown[:, group.members]}
            for group in self.spec.groups
        }

    def tiles(self, arrays, row):
        return Scene(1, 2, [Sprite(0, int(arrays.cue[row]), "star", (230, 159, 0))])

    @thread_safe
    def pay(self, arrays, rows):
        cue, actions = arrays.cue[rows, None], arrays.head_action[rows]
        right = (actions[:, :2, 0] == cue) & arrays.active[rows, :2]
        arrays.reward[rows, :2] += right + 100 * (actions[:, :2, 0] == 2)
        arrays.reward[rows, 2] += (actions[:, 2] == cue * (1, 2)).mean(axis=1)
        arrays.agent_labels[rows, :2, 0] = right
        arrays.active[rows, 1] = False

    @thread_safe
    def show(self, arrays, rows):
        clock = arrays.step_count[rows]
        arrays.clock[rows] = clock[:, None, None]
        arrays.shown[rows] = (arrays.cue[rows] * ((clock == 0) | (not self.options.memory)))[:, None, None]
        arrays.mask[rows, :2, 2] = False


@kernel
def _draw_cue(rows, rng, cue):
    for world in rows:
        cue[world] = random_below(rng, world, 2)


def prepare(world_id, learner, steps, seed=0, num_envs=20, **options):
    """A `Collector` for a `learner:` section. `options` are those of `make_batch`."""
    own = {key: value for key, value in options.items() if key not in ("rewards", "objective", "threads")}
    assignments = assign_learners(learner, make_world(world_id, own), world_id)
    state = any(each.learner_class.needs_state(each.settings) for each in assignments)
    batch = gridfolk.make_batch(world_id, num_envs, seed, with_state=state, **options)
    return Collector(batch, [each.build(batch, steps, seed, batch.threads) for each in assignments])


def run(collector, steps):
    """Train until `steps` are done in all."""
    while collector.steps_done < steps:
        collector.step()
    return collector


def train(world_id, learner, steps, seed=0, num_envs=20, **options):
    return run(prepare(world_id, learner, steps, seed, num_envs, **options), steps)


def play(learners, world_id, episodes=1, seed=1000, **options):
    """One episode in each of some fresh worlds: the first actions (episodes, N), and the returns likewise.

    With an objective, the returns are those that it pays.
    """
    state = any(each.needs_state(each.settings) for each in learners)
    batch = gridfolk.make_batch(world_id, episodes, seed, auto_reset=False, with_state=state, **options)
    actors = [each.actor(episodes, seed) for each in learners]
    step, starts, first_actions = batch.reset(), np.ones(episodes, bool), None
    returns = np.zeros(step.reward.all.shape)
    while not step.done.all():
        step = batch.step({name: own for actor in actors for name, own in actor(step, starts).items()})
        first_actions = batch.arrays.action.copy() if first_actions is None else first_actions
        returns += step.reward.all
        starts = np.zeros(episodes, bool)
    return first_actions, returns
