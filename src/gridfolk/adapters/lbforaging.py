"""Import this in place of `lbforaging`: it gives Gymnasium that package's ids, served by gridfolk."""

from itertools import product
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from gridfolk._base.catalogue import FORAGING_PRESETS
from gridfolk.adapters.registration import gymnasium_entry
from gridfolk.plugins import import_object

__all__ = ["IDS"]

_PEER_IDS = (
    f"Foraging{sight}-{side}x{side}-{players}p-{foods}f{coop}-v3"
    for sight, side, players, foods, coop in product(
        ("", "-2s"), range(5, 20), range(2, 10), range(1, 5), ("", "-coop")
    )
)
IDS = tuple(dict.fromkeys((*_PEER_IDS, *FORAGING_PRESETS)))
"""The ids of lbforaging 2.0.0, and those of the published tasks in all three versions."""

# `gymnasium.register` scans the whole registry on each call, which takes too long for this many.
gymnasium.registry.update({name: EnvSpec(name, **gymnasium_entry(world_id=name)) for name in IDS})


def __getattr__(name: str) -> Any:
    # By string, as worlds lie in a layer above adapters.
    if name in ("Action", "ForagingEnv", "Player"):
        return import_object(f"gridfolk.worlds.foraging:{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
