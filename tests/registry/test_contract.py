"""Spaces, seeding, batch size, threads, snapshots, pickling, rendering and compilation, for every world."""

import pytest
from registry.every_world import DISTINCT_IDS, EVERY_ID, short_episodes

from gridfolk.checks import check_world

pytestmark = pytest.mark.filterwarnings("ignore:the formula")


@pytest.mark.parametrize("world_id", dict.fromkeys([*EVERY_ID, *DISTINCT_IDS]))
def test_a_world_keeps_the_contract(world_id):
    assert check_world(world_id, steps=30) == []


@pytest.mark.parametrize("world_id", DISTINCT_IDS)
def test_it_does_so_across_episodes_with_compact_observations_and_an_objective(world_id):
    options = {"observation": "compact", "objective": "F timeout", **short_episodes(world_id)}
    assert check_world(world_id, options, steps=30) == []
