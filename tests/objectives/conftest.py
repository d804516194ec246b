import pytest

from gridfolk.objectives.atoms import PLUGIN_ATOMS
from gridfolk.objectives.objective import OBJECTIVES


@pytest.fixture(autouse=True)
def forget_registrations():
    tables = (PLUGIN_ATOMS, OBJECTIVES._entries)
    before = [table.copy() for table in tables]
    yield
    for table, entries in zip(tables, before, strict=True):
        table.clear()
        table.update(entries)
