"""The kernels that step monitors. Real and imagined steps share one rule, `_move`."""

import numpy as np

from gridfolk.engine import Array, Rows, kernel
from gridfolk.objectives.atoms import AGENT_LABELS, PLUGIN_LABELS, TIMEOUT, WORLD_LABELS
from gridfolk.objectives.limits import MAX_ATOMS
from gridfolk.objectives.monitor import LOST, UNDECIDED, WON
from gridfolk.objectives.tables import Tables

# A letter's low bits are its atoms. These two say that the step removes the agent, or that an earlier did.
LEAVES = 1 << MAX_ATOMS
ABSENT = LEAVES << 1
Truth = tuple[Array, Array, Array, Array, Array]
"""`truncated`, `terminated`, `labels`, `agent_labels` and `plugin_labels`."""


@kernel(inline=True)
def read_atoms(places: Array, reader: int, count: int, truth: Truth, world: int) -> int:
    """The first `count` atoms of a reader, as bits."""
    truncated, terminated, labels, agent_labels, plugin_labels = truth
    bits = 0
    for bit in range(count):
        source = places[reader, bit, 0]
        agent, column = np.uint32(places[reader, bit, 1]), np.uint32(places[reader, bit, 2])
        if source == AGENT_LABELS:
            holds = agent_labels[world, agent, column]
        elif source == WORLD_LABELS:
            holds = labels[world, column]
        elif source == PLUGIN_LABELS:
            holds = plugin_labels[world, agent, column]
        else:
            holds = truncated[world] or (source != TIMEOUT and terminated[world])
        bits |= int(holds) << bit
    return bits


@kernel(inline=True)
def _next_state(tables: Tables, reader: int, state: int, letter: int) -> int:
    record = tables.readers[reader]
    atoms = letter & ((1 << record["num_atoms"]) - 1)
    return int(tables.cells[np.uint64(record["first_cell"] + (state << record["num_atoms"]) + atoms)])


@kernel(inline=True)
def _state(tables: Tables, reader: int, state: int) -> Array:
    record: Array = tables.states[np.uint64(tables.readers[reader]["first_state"] + state)]
    return record


@kernel(inline=True)
def _move(
    tables: Tables, agent: int, state: int, letter: int, terminated: bool, truncated: bool
) -> tuple[int, float, float]:
    """The next state, what the verdict and the potential pay, and the factor on the next state's value."""
    if letter & ABSENT:
        return state, 0.0, 0.0
    record, after = tables.readers[agent], _next_state(tables, agent, state, letter)
    old, new = _state(tables, agent, state), _state(tables, agent, after)
    over = terminated or letter & LEAVES != 0
    settled = (truncated and record["ends_at_limit"]) or (
        new["kind"] != UNDECIDED and record["ends_once_decided"]
    )
    bootstrap = 0.0 if over or settled else 1.0
    if old["kind"] != UNDECIDED:
        return after, 0.0, bootstrap
    reward = record["gamma"] * bootstrap * new["potential"] - old["potential"]
    if new["kind"] == WON:
        reward += record["on_winning"]
    elif new["kind"] == LOST:
        reward += record["on_losing"]
    elif new["accepting"] and (over or truncated):
        reward += record["on_ending_accepted"]
    return after, reward, bootstrap


@kernel(inline=True)
def _newly_paid(tables: Tables, paid: int, holding: int) -> int:
    """The milestones that pay now, given those paid before and those whose atoms hold. All are bits."""
    due, fresh = holding & ~paid, 0
    for index in range(len(tables.milestones) if due else 0):
        if due >> index & 1 and not tables.milestones[index]["needs"] & ~(paid | fresh):
            fresh |= 1 << index
    return fresh


@kernel(inline=True)
def _worth(tables: Tables, chosen: int) -> float:
    total = 0.0
    for index in range(len(tables.milestones) if chosen else 0):
        if chosen >> index & 1:
            total += tables.milestones[index]["amount"]
    return total


@kernel
def start_monitors(
    rows: Rows, tables: Tables, monitor: Array, milestones: Array, satisfied: Array, tracing: Array
) -> None:
    for world in rows:
        for agent in range(monitor.shape[1]):
            monitor[world, agent] = milestones[world, agent] = 0
            satisfied[world, agent] = _state(tables, agent, 0)["accepting"]
            tracing[world, agent] = True


@kernel
def step_monitors(
    rows: Rows,
    tables: Tables,
    truncated: Array,
    terminated: Array,
    labels: Array,
    agent_labels: Array,
    plugin_labels: Array,
    active: Array,
    tracing: Array,
    letter: Array,
    monitor: Array,
    milestones: Array,
    satisfied: Array,
    objective_reward: Array,
    monitor_reward: Array,
    objective_bootstrap: Array,
) -> None:
    truth = (truncated, terminated, labels, agent_labels, plugin_labels)
    for world in rows:
        for agent in range(monitor.shape[1]):
            record, read, fresh = tables.readers[agent], ABSENT, 0
            if tracing[world, agent]:
                tracing[world, agent] = active[world, agent]
                read = read_atoms(tables.places, agent, record["num_atoms"], truth, world)
                read |= 0 if active[world, agent] else LEAVES
                holding = read_atoms(tables.milestone_places, agent, record["num_milestones"], truth, world)
                fresh = _newly_paid(tables, int(milestones[world, agent]), holding)
            state = int(monitor[world, agent])
            state, reward, bootstrap = _move(tables, agent, state, read, terminated[world], truncated[world])
            letter[world, agent], monitor[world, agent] = read, state
            milestones[world, agent] |= np.uint32(fresh)
            satisfied[world, agent] = _state(tables, agent, state)["accepting"]
            objective_reward[world, agent] = reward + _worth(tables, fresh)
            monitor_reward[world, agent] = reward + _worth(tables, fresh & record["remembered"])
            objective_bootstrap[world, agent] = bootstrap


@kernel
def start_designer(rows: Rows, tables: Tables, designer_monitor: Array, designer_satisfied: Array) -> None:
    for world in rows:
        for copy in range(designer_monitor.shape[1]):
            designer_monitor[world, copy] = 0
        designer_satisfied[world] = _state(tables, len(tables.readers) - 1, 0)["accepting"]


@kernel
def step_designer(
    rows: Rows,
    tables: Tables,
    truncated: Array,
    terminated: Array,
    labels: Array,
    agent_labels: Array,
    plugin_labels: Array,
    designer_monitor: Array,
    designer_satisfied: Array,
) -> None:
    truth = (truncated, terminated, labels, agent_labels, plugin_labels)
    for world in rows:
        designer_satisfied[world] = True
        for copy in range(designer_monitor.shape[1]):
            reader = agent_labels.shape[1] + copy
            read = read_atoms(tables.places, reader, tables.readers[reader]["num_atoms"], truth, world)
            state = _next_state(tables, reader, int(designer_monitor[world, copy]), read)
            designer_monitor[world, copy] = state
            designer_satisfied[world] &= _state(tables, reader, state)["accepting"]


@kernel
def imagine_steps(
    tables: Tables,
    agents: Array,
    states: Array,
    letters: Array,
    terminated: Array,
    truncated: Array,
    next_states: Array,
    rewards: Array,
    bootstrap: Array,
) -> bool:
    """All arrays are flat. Returns whether every agent exists and no state is negative."""
    for at in range(len(agents)):
        agent, state, letter = int(agents[at]), int(states[at]), int(letters[at])
        if not 0 <= agent < len(tables.milestone_letters) or state < 0:
            return False
        if state >= tables.readers[agent]["num_states"]:
            letter = ABSENT
        after, reward, bootstrap[at] = _move(tables, agent, state, letter, terminated[at], truncated[at])
        holding = 0
        for index in range(len(tables.milestones)):
            holding |= int(letter & tables.milestone_letters[agent, index] != 0) << index
        if holding and _state(tables, agent, state)["kind"] == UNDECIDED:
            reward += _worth(tables, _newly_paid(tables, int(_state(tables, agent, state)["paid"]), holding))
        next_states[at], rewards[at] = after, reward
    return True
