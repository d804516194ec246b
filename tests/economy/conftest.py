import pytest

from gridfolk.assembly import registry as world_registry
from gridfolk.worlds import economy


@pytest.fixture(autouse=True)
def own_registries(monkeypatch):
    """What a test registers is gone afterwards."""
    for name in ("scenarios", "components", "resources", "landmarks", "endogenous"):
        registry = getattr(economy, name)
        monkeypatch.setattr(registry, "_classes", dict(registry._classes))
    monkeypatch.setattr(world_registry._WORLDS, "_entries", dict(world_registry._WORLDS._entries))
