"""Each kind of violation, planted in a sound world that is written in Python."""

import itertools
import math

import numpy as np
import pytest
from gymnasium import spaces

import gridfolk
from gridfolk.checks import check_world
from gridfolk.engine import Compiled, Group, Scene, Sprite, World, WorldSpec, kernel, random_below


class Walk(World):
    """One agent walks along a line, with a random push. Subclasses spoil one part each."""

    action_names, masked = ("stay", "go"), True

    def __init__(self, options):
        super().__init__(options)
        group = Group(
            "agents", ["walker_0"], spaces.Box(0, 9, (1,)), spaces.Discrete(2), self.action_names, self.masked
        )
        self.spec = WorldSpec((group,), horizon=8)
        self.reset, self.advance, self.observe = [self.start], [self.walk], [self.look]

    def allocate(self, count):
        return {"place": np.zeros(count, int), "obs": np.zeros((count, 1, 1), np.float32)}

    def start(self, arrays, rows):
        arrays.place[rows] = 0

    def push(self, arrays, row):
        return random_below(arrays.rng, row, 2)

    def walk(self, arrays, rows):
        for row in rows.tolist():
            arrays.place[row] = (arrays.place[row] + arrays.action[row, 0] + self.push(arrays, row)) % 10
            arrays.reward[row] += 1

    def look(self, arrays, rows):
        arrays.obs[rows, 0, 0] = arrays.place[rows]

    def tiles(self, arrays, row):
        return Scene(1, 10, [Sprite(0, arrays.place[row], "circle", (0, 0, 0))])


class UsesNumpysGlobalStream(Walk):
    def push(self, arrays, row):
        return np.random.randint(2)


class Unseeded(Walk):
    def push(self, arrays, row):
        return np.random.default_rng().integers(2)


class LeavesItsSpace(Walk):
    def look(self, arrays, rows):
        arrays.obs[rows, 0, 0] = 2 * arrays.place[rows]


class MasksEverything(Walk):
    def look(self, arrays, rows):
        arrays.mask[rows] = False


class NamesTooFewActions(Walk):
    action_names = ("stay",)


class PaysNan(Walk):
    masked = False

    def walk(self, arrays, rows):
        arrays.reward[rows] = math.nan


class TrustsItsMask(Walk):
    def walk(self, arrays, rows):
        assert not arrays.action[rows].any()

    def look(self, arrays, rows):
        arrays.mask[rows, 0, 1] = False


class NeverResets(Walk):
    def start(self, arrays, rows):
        pass


class ResetsEveryWorld(Walk):
    def start(self, arrays, rows):
        arrays.place[:] = 0


class WipesTheLastReward(Walk):
    def start(self, arrays, rows):
        arrays.place[rows] = arrays.reward[rows] = 0


class KeepsStateOutside(Walk):
    def start(self, arrays, rows):
        super().start(arrays, rows)
        self.clocks = {**getattr(self, "clocks", {}), **{row: itertools.count() for row in rows.tolist()}}

    def push(self, arrays, row):
        return next(self.clocks[row])


class DrawsOffTheMap(Walk):
    def tiles(self, arrays, row):
        return Scene(1, 1, [Sprite(0, 1, "circle", (0, 0, 0))])


class WritesWhileDrawing(Walk):
    def tiles(self, arrays, row):
        arrays.place[row] += 1
        return Scene(1, 1)


class CompilesEachTime(Walk):
    def __init__(self, options):
        super().__init__(options)
        exec("def idle(rows): pass", names := {"__name__": __name__})
        self.observe.append(Compiled(kernel(names["idle"])))


class CannotBeBuilt(Walk):
    def __init__(self, options):
        raise KeyError("size")


class MisshapesItsObservations(Walk):
    def observations(self, arrays):
        return {"agents": arrays.obs[:, 0]}


def breaches_of(world):
    return check_world(f"{__name__}:{world.__name__}", steps=12)


@pytest.mark.parametrize("world", [Walk, UsesNumpysGlobalStream])
def test_a_sound_world_has_no_breach(world):
    assert breaches_of(world) == []


@pytest.mark.parametrize(
    ("world", "words"),
    [
        (Unseeded, "seeding: two runs from one seed differ in the observation of agents"),
        (LeavesItsSpace, "spaces: the observation of agents leaves the bounds"),
        (MasksEverything, "spaces: the mask of agents leaves an agent no legal action"),
        (NamesTooFewActions, "2 actions, but 1 action names"),
        (PaysNan, "spaces: a reward is not a finite number"),
        (TrustsItsMask, f"masked actions: {__file__}, line"),
        (NeverResets, "reset: an earlier episode changes"),
        (ResetsEveryWorld, "batching: resetting one world changes another"),
        (WipesTheLastReward, "overwrites the reward"),
        (KeepsStateOutside, "snapshots: a batch that was restored from a snapshot differs"),
        (DrawsOffTheMap, "rendering: a circle at (0, 1) is off the 1x1 map"),
        (WritesWhileDrawing, "rendering: `tiles` writes to the array 'place'"),
        (CompilesEachTime, "compilation: kernel idle compiles again"),
        (CannotBeBuilt, f"building it failed: {__file__}, line"),
        (MisshapesItsObservations, "must be float32 (3, 1, 1), not float32 (3, 1)"),
    ],
)
def test_a_breach_is_named_and_nothing_else_is(world, words):
    assert [words in contract_error for contract_error in breaches_of(world)] == [True]


@pytest.mark.parametrize(
    ("world_id", "options", "message"),
    [
        ("PredatorPray-v0", {}, "did you mean 'PredatorPrey-v0'"),
        ("Foraging-8x8-v3", {}, "Ids have the form"),
        ("Foraging-8x8-2p-3f-v3", {"sigt": 1}, "did you mean 'sight'"),
        ("Foraging-8x8-2p-3f-v3", {"objective": "F ("}, "objective"),
    ],
)
def test_a_bad_id_or_option_is_an_error_and_no_breach(world_id, options, message):
    with pytest.raises(gridfolk.InputError, match=message):
        check_world(world_id, options)
