"""Each construct gives Python's result to the last bit, and is really compiled."""

# One expression stands on each line.
# ruff: noqa: E501

import numpy as np
import pytest
from compiler.both_forms import agree, attributes, outputs, returned_calls, reward, trial_batch

EXPRESSIONS = r"""
(x - 3) // 2 + (y - 4) % 3 + (x - 3) % -2 + (x - 2.5) // 0.75 + (y - 2.5) % -0.75
x ** y + (x + 0.5) ** 0.5 + 2 ** -1 + (x << y) + (-x >> 1) + (x & y | 4 ^ x) + ~x
round(x / 2) + round(x / 7, 2) + int(-x / 2) + math.floor(-x / 4) + math.ceil(y / 4) + sum(divmod(x - 9, 4))
(x > 2) + (y > 2) + (1 < x <= y != 4) + (not x) + (x and y) + (x or y or 9) + (0.5 if x else y)
min(x, y, 3) + max(x, 2.5) + abs(x - y) + math.sqrt(x) + math.isclose(x, y) + float(x / 2).is_integer()
[10, 20, 30][x % 3 - 3] + (1.5, 2.5)[y > 2] + {0: 5, 1: 7}.get(x, -1) + len(f"{x * 7:d}") + "abc".index("abc"[y % 3])
sum(a._agent_location[0] * i for i, a in enumerate(agents, 1) if a.agent_type.startswith("pred"))
min(abs(a._agent_location - b._agent_location).sum() for a, b in itertools.combinations(agents, 2))
min(agents[1:], key=lambda a: abs(a._agent_location[0] - x))._agent_location[1]
max((a._agent_location[0] for a in agents if a._agent_location[1] > 4), default=-1)
sorted(a._agent_location[0] for a in agents)[1] + sorted(agents, key=lambda a: tuple(a._agent_location), reverse=True)[0].agent_speed
any(a._agent_location[0] == y for a in agents) + 2 * all(a._agent_location.any() for a in agents)
((x + 1, y) in {tuple(o) for o in env._obstacle_location}) + 2 * ([x, y] == [y, x]) + 4 * ((x, y) < (3, 3))
any(np.array_equal(o, agents[0]._agent_location + [0, 1]) for o in env._obstacle_location)
len(env._captured_agents) + 3 * ("prey_1" in env._captured_this_step) + env._captures_total + env._episode_steps
sum(len(name) for name in env._capturing_predators) + env._captures_this_step
len([a for a in agents if a._agent_location[0] > 2][1:]) + [a._agent_location[0] for a in agents].count(x)
next((i for i, a in enumerate(reversed(agents)) if a._agent_location[0] > 3), 9) + sum(range(x, 9, 2)) + sum(range(y, 0, -1))
sum(map(abs, filter(None, [x, -y]))) + sum(u * v for u, v in zip([x, y], (2, 3))) + (x in range(1, 5, 2))
sum({a.agent_name: a._agent_location[1] for a in agents if a._agent_location[0] < 4}.values())
np.mean([a._agent_location for a in agents], axis=0)[1] + np.std([a._agent_location[0] for a in agents])
np.sum(np.arange(300) * 0.1 * (x + 0.3)) + np.mean(np.arange(21, dtype=np.float32) * np.float32(y + 0.1)).item()
np.float32(x) * 0.1 + (np.float32(y / 10) == y / 10)
np.linalg.norm(agents[0]._agent_location - agents[3]._agent_location) + np.linalg.norm([x, -y], ord=1)
np.clip(x, 1, 3) + np.clip([x, y], 2, 4).prod() + np.sign(x - y) + np.maximum(x, [1, 4]).sum() + np.round(x / 8, 2)
np.where(np.arange(6) > x, 1.5, y).sum() + np.argmax([x, y, 3]) + np.count_nonzero([x, y]) + np.median([x, y, 2, 7])
np.arange(36).reshape(6, 6)[max(0, x - 1) : x + 2, y - 3 :].sum() + np.eye(6)[x, ::-1][y] + np.eye(6).T[x][y]
(np.arange(6) * x)[np.arange(6) > y].sum() + (np.arange(6) * x)[[1, y]].sum() + len(np.argwhere(np.eye(3) * x))
np.concatenate([agents[0]._agent_location, [0.5], agents[1]._start_location]).cumsum()[3] + np.dot([x, y], [2, 3])
np.pad(np.full((2, 2), x), 1)[1:, y % 4].sum() + np.diff(np.sort([x, y, 3])).max() + np.argsort([x, y], kind="stable")[0]
(~(agents[0]._agent_location > 2) | (agents[1]._agent_location > 2)).sum() + ((np.array([x]) > 1) + (np.array([y]) > 1))[0]
getattr(self, "nothing", x) + hasattr(self, "weight") + isinstance(x, int) + self.params.get("reach", 3)
np.var([a._agent_location for a in agents], axis=0)[1] + np.std([[x, y, 1], [2, 0, y]], 1, ddof=1)[1] + np.ptp([x, y, 3])
np.average([x, y], weights=[1, 3]) + np.isin([x, y], [1, 2]).sum() + np.isin(x, (3, 4)) + np.roll(np.eye(3) * y, x - 2, axis=1)[0, 1]
""".strip().splitlines()

BODIES = {
    "early returns": """
        for agent in agents:
            if agent.agent_type == "prey":
                continue
            for other in agents:
                if other is agent:
                    break
                if other._agent_location[0] == agent._agent_location[0]:
                    return len(other.agent_name) + agent._agent_location[1]
            else:
                raise RuntimeError
        return -1""",
    "the best so far": """
        best, nearest = None, float("inf")
        for agent in agents[1:]:
            gap = abs(agent._agent_location[0] - x)
            if gap < nearest and gap:
                best, nearest = agent, gap
        return 0 if best is None else best._agent_location[1] + nearest""",
    "two names for one list": """
        a, b = [1, 2], [3, 4]
        c = a if x > 2 else b
        c[y % 2] += 10
        c.append(x)
        return sum(a) * 100 + sum(b)""",
    "a list's methods": """
        items = [a._agent_location[0] for a in agents]
        items.remove(x)
        items.insert(y - 2, 7)
        items += [y]
        items.sort(reverse=x > 2)
        items.reverse()
        first, second = items.pop(0), items.pop()
        return first * 100 + second * 10 + items.index(items[-1]) + len(items + items[:x])""",
    "a dict's order": """
        table = {}
        for agent in agents:
            table.setdefault(int(agent._agent_location[0]), []).append(agent.agent_speed)
        table.pop(y, None)
        return sum(rank * key * len(speeds) for rank, (key, speeds) in enumerate(table.items()))""",
    "writes to arrays": """
        grid = np.zeros((6, 6), int)
        for agent in agents:
            grid[tuple(agent._agent_location)] += 1.7
        row = grid[x]
        row[1:] = row[:-1]
        grid[grid > 0] *= 3
        grid[grid == 0] = y
        return (grid * np.arange(6)).sum()""",
    "views and copies": """
        import copy
        grid = np.full((2, 2), x)
        views, copies = [grid.ravel(), grid[:, 0].reshape(-1)], [grid.T.ravel(), grid[:, 0].ravel()]
        table = {"first": x}
        before, table["first"] = copy.deepcopy(table), 9
        np.fill_diagonal(grid, y + 7)
        return views[0][0] + 2 * views[1][0] + 4 * copies[0][0] + 8 * copies[1][0] + before["first"]""",
    "inner functions": """
        def scaled(value, *more, by=2):
            return value * by + y, len(more)
        first, *rest = scaled(x, 1, 2, by=3)
        y += 1
        return first + rest[0] + scaled(**{"value": x})[0]""",
}

STATES = {
    "counters": (
        "self.count, self.total = 0, 0",
        "self.count += 1\nself.total += x / 4\nreturn self.total / self.count",
    ),
    "a value that starts as None": (
        "self.last = None",
        """
        before, self.last = self.last, agents[0]._agent_location.copy()
        return 0 if before is None else np.abs(before - self.last).sum()""",
    ),
    "an attribute that appears later": ("", "self.top = max(getattr(self, 'top', 0), x)\nreturn self.top"),
    "visits by cell": (
        "self.visits = collections.defaultdict(int)",
        "self.visits[x, y] += 1\nreturn 1 / math.sqrt(self.visits[x, y])",
    ),
    "a set, cleared": (
        "self.cells = set()",
        """
        if env._episode_steps == 1:
            self.cells.clear()
        is_new = (x, y) not in self.cells
        self.cells.add((x, y))
        return is_new + len(self.cells)""",
    ),
    "a map": (
        "self.heat = np.zeros((6, 6))",
        "self.heat *= 0.9\nself.heat[x, y] += 1\nreturn self.heat.sum()",
    ),
    "windows": (
        "self.recent, self.older = collections.deque(maxlen=3), []",
        """
        self.recent.append((x, y))
        self.older.append(x)
        if len(self.older) > 4:
            self.older.pop(0)
        return self.recent.count((x, y)) + sum(self.older)""",
    ),
    "cells by name": (
        "self.cells, self.mood = {}, 'calm'",
        """
        moved = sum(tuple(a._agent_location) != self.cells.get(a.agent_name) for a in agents)
        self.cells = {a.agent_name: tuple(a._agent_location) for a in agents}
        self.mood = "busy" if moved > 3 else "calm" if moved < 3 else self.mood
        return moved + 10 * (self.mood == "busy")""",
    ),
}


def compiles(worlds=3, **options):
    slow, fast = agree(lambda compiled: trial_batch(compiled, worlds, **options))
    assert (fast.python_reasons, fast.compiled_methods, returned_calls(fast)) == ({}, ["Trial.compute"], 0)
    return slow, fast


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=lambda text: text[:40])
def test_expressions(tmp_path, without_numba, expression):
    reward(tmp_path, f"return {expression}")
    compiles()


@pytest.mark.parametrize("name", BODIES)
def test_statements(tmp_path, without_numba, name):
    reward(tmp_path, BODIES[name])
    compiles()


@pytest.mark.parametrize("name", STATES)
def test_state_is_pythons_and_resumes_on_either_route(tmp_path, without_numba, name):
    reward(tmp_path, STATES[name][1], init=STATES[name][0])
    slow, fast = compiles()
    np.testing.assert_equal(attributes(fast), attributes(slow))
    snapshot, expected = fast.snapshot(), outputs(slow, 5)
    for batch in (fast, trial_batch(True), trial_batch(False)):
        batch.restore(snapshot)
        assert np.array_equal(outputs(batch, 5), expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "init, body",
    [*(("", f"return {e}") for e in EXPRESSIONS), *(("", b) for b in BODIES.values()), *STATES.values()],
)
def test_numba_gives_the_same(tmp_path, init, body):
    reward(tmp_path, body, init)
    compiles()


def test_numba_has_pythons_arithmetic(tmp_path):
    reward(tmp_path, f"return {' + '.join(EXPRESSIONS[:5])} + {EXPRESSIONS[21]}")
    compiles(worlds=8)


def test_the_kernel_does_not_grow_with_the_agents(tmp_path, without_numba):
    reward(tmp_path, BODIES["early returns"])
    batches = [compiles(1, size=12, predators=count)[1] for count in (6, 40)]
    few, many = (batch.kernel_sources["Trial.compute"].count("\n") for batch in batches)
    assert many <= few
