"""Random small methods give Python's results, errors and state."""

import random

import numpy as np
import pytest
from compiler.both_forms import attributes, outputs, reward, trial_batch

import gridfolk

INIT = "self.count, self.items, self.table, self.cells = 0, [1, 2, 3], {}, np.zeros(4)"
LEAVES = "x y a b 1 2 -3 0.5 self.count agents[1]._agent_location[0] len(self.table)".split()
EXPRESSIONS = [
    *(f"(E {sign} E)" for sign in ("+", "-", "*", "<", "==", "and", "or")),
    *(f"(E {sign} (E or 2))" for sign in ("/", "//", "%")),
    *(f"{name}(E)" for name in ("abs", "int", "float", "round", "-", "np.sign")),
    *(f"{name}(E, E)" for name in ("min", "max", "np.maximum")),
    "(E if E else E)",
    "self.items[int(E) % 6 - 3]",
    "self.table.get(y, E)",
    "self.cells[x % 4]",
    "(self.cells * E).sum()",
    "sum(E for z in range(y) if z != E)",
    "sorted([E, E, E])[1]",
]
STATEMENTS = [
    "a = E",
    "b += E",
    "a, b = b, E",
    "self.count = E % 50",
    "self.items[y % 3] = E % 9",
    "self.table[x] = E % 9",
    "self.cells[y % 4] += E % 3",
    "if E:\n    return E",
    "if E:\nB\nelse:\nB",
    "for agent in agents:\n    if agent._agent_location[0] < E:\n        continue\nB",
    "for _ in range(x):\nB\n    if E:\n        break",
]


def filled(form, draw, depth):
    def expression():
        return filled(draw.choice(EXPRESSIONS), draw, depth - 1) if depth > 0 else draw.choice(LEAVES)

    def block():
        inner = filled(draw.choice(STATEMENTS if depth > 1 else STATEMENTS[:7]), draw, depth - 1)
        return "\n".join(f"    {line}" for line in inner.splitlines())

    return "".join({"E": expression, "B": block}.get(letter, lambda same=letter: same)() for letter in form)


def compiles_and_agrees(folder, seed):
    draw = random.Random(seed)
    forms = ["a, b = x, 1.5", *draw.choices(STATEMENTS, k=3), "return float(a + b + E)"]
    body = "\n".join(filled(form, draw, 2) for form in forms)
    reward(folder, body, INIT)
    results = []
    for compiled in (False, True):
        batch = trial_batch(compiled, 2)
        try:
            results.append((outputs(batch, 10), attributes(batch)))
        except gridfolk.PluginError as error:
            results.append(str(error))
    np.testing.assert_equal(*results, body)
    assert "a bug in gridfolk" not in str(batch.python_reasons), body
    return bool(batch.compiled_methods)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_translation(tmp_path, without_numba):
    assert sum(compiles_and_agrees(tmp_path, seed) for seed in range(12)) >= 8


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_with_numba(tmp_path):
    assert sum(compiles_and_agrees(tmp_path, seed) for seed in range(25, 50)) >= 15
