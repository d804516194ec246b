import pytest

from gridfolk.assembly import registry as world_registry
from gridfolk.worlds import economy


@pytest.fixture(autouse=True)
def own_registries(monkeypatch):
    """What a test registers is gone afterwards."""
    for name in ("scenarios", "components", "resources", "landmarks", "endogenous", "agents"):
        registry = getattr(economy, name)
        monkeypatch.setattr(registry._classes, "_entries", dict(registry._classes._entries))
    monkeypatch.setattr(world_registry._WORLDS, "_entries", dict(world_registry._WORLDS._entries))
