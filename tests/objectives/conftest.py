import pytest

from gridfolk.objectives._objective import OBJECTIVES
from gridfolk.objectives._plugins import PLUGIN_ATOMS


@pytest.fixture(autouse=True)
def forget_registrations():
    tables = (PLUGIN_ATOMS, OBJECTIVES._entries)
    before = [table.copy() for table in tables]
    yield
    for table, entries in zip(tables, before, strict=True):
        table.clear()
        table.update(entries)
