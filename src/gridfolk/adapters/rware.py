"""Import this in place of `rware`: it gives Gymnasium that package's ids, served by gridfolk."""

from itertools import product

import gymnasium
from gymnasium.envs.registration import EnvSpec

from gridfolk.adapters.registration import gymnasium_entry

__all__ = ["IDS"]

IDS = tuple(
    f"rware-{size}-{robots}ag{level}-v2"
    for size, robots, level in product(
        ("tiny", "small", "medium", "large"), range(1, 20), ("", "-easy", "-hard")
    )
)
"""The ids that importing rware 2.0.0 registers."""

gymnasium.registry.update({name: EnvSpec(name, **gymnasium_entry(world_id=name)) for name in IDS})
