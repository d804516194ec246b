"""A fixture for tests that register names or load plug-in files."""

import pytest

from gridfolk.plugins.registry import PLUGIN_FILES
from gridfolk.rewards.function import REWARDS
from gridfolk.worlds.predator_prey.registry.action_registry import ACTION_SPACES
from gridfolk.worlds.predator_prey.registry.observation_registry import OBSERVATIONS


@pytest.fixture(autouse=True)
def forget_registrations():
    tables = (PLUGIN_FILES, REWARDS._entries, OBSERVATIONS._entries, ACTION_SPACES._entries)
    before = [table.copy() for table in tables]
    yield
    for table, entries in zip(tables, before, strict=True):
        table.clear()
        table.update(entries)
