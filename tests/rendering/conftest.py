import pytest
from experiments import tiny
from rendering.lanes import Lanes

import gridfolk


@pytest.fixture
def lanes(monkeypatch):
    """Records random walkers. Keywords are the world's options."""
    tiny.forget_plugins_afterwards(monkeypatch)
    gridfolk.register_world("Lanes-v0", Lanes)

    def record(overrides=(), seed=0, **options):
        return gridfolk.record("Lanes-v0", seed, overrides={"options": options, **dict(overrides)})

    return record
