"""What the author of a world is told about a mistake."""

from dataclasses import replace

import numpy as np
import pytest
from engine.walk import Walk, started, stride
from gymnasium import spaces

from gridfolk import InputError, StateError
from gridfolk.engine import Compiled


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"reward": np.zeros(4)}, "'reward' is the engine's"),
        ({"table": np.zeros(7)}, "first axis is the world"),
        ({"flipped": np.zeros((2, 4)).T}, "C-contiguous"),
        ({"count": 0}, "NumPy array"),
        ({"obs": np.zeros((4, 3, 1))}, r"must be float32 \(4, 1, 1\), not float64"),
    ],
)
def test_a_bad_array_is_named(extra, message):
    world = Walk()
    world.allocate = lambda count: Walk().allocate(count) | extra
    with pytest.raises(InputError, match=message):
        started(world)


def test_observations_must_be_views():
    world = Walk()
    world.observations = lambda arrays: {g.name: arrays.obs[:, g.members].copy() for g in world.spec.groups}
    with pytest.raises(InputError, match="not a copy"):
        started(world)


def test_a_kernels_parameters_must_all_be_filled():
    with pytest.raises(InputError, match="did you mean 'goal'"):
        Compiled(stride, gaol=3)
    world = Walk()
    world.advance = [stride]
    with pytest.raises(InputError, match=r"Compiled\(stride, goal=...\)"):
        started(world)


def test_an_array_cannot_be_replaced():
    arrays = started().arrays
    arrays.position += 1
    with pytest.raises(StateError, match="write into it"):
        arrays.position = arrays.position + 1


def test_a_plugins_view_of_a_world_is_read_only():
    batch = started()
    view = batch.world.view(batch.arrays, 2)
    assert view.position == batch.arrays.position[2]
    assert [tuple(agent) for agent in view.agents[:2]] == [("walker", "walkers", 0), ("left", "judges", 1)]
    with pytest.raises(ValueError, match="read-only"):
        view.obs[0] = 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"groups": ()}, "from 1 to 1024 agents"),
        ({"groups": Walk().spec.groups * 2}, "'walker' is used twice"),
        ({"atoms": ("timeout",)}, "'timeout' is used twice"),
        ({"horizon": 0}, "step limit"),
        ({"substeps": 0}, "substeps"),
    ],
)
def test_a_bad_spec_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        replace(Walk().spec, **change)


@pytest.mark.parametrize(
    "change",
    [
        {"agents": ()},
        {"observation_space": spaces.Discrete(2)},
        {"action_space": spaces.Box(0, 1)},
        {"action_space": spaces.Discrete(3, start=-1)},
    ],
)
def test_a_bad_group_is_refused(change):
    with pytest.raises(InputError, match="group 'walkers'"):
        replace(Walk().spec.groups[0], **change)
