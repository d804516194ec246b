"""The largest parts of each world's step, and the parts of training."""

from harness.bench import Bench, Side
from harness.page import table
from sections.setups import ECONOMY, FAMILIES, FORAGING

_SHOWN, _LEARNING_WORLDS, _UPDATES = 6, 256, 30
_BATCHES = (*((setup, setup.sizes[1]) for setup in FAMILIES), (ECONOMY.shortened(), 1000))
"""The last has outgrown the cache."""


def measure(bench: Bench) -> list[str]:
    rows = []
    for setup, size in _BATCHES:
        worlds = 2 if bench.quick else size
        shares = list(bench.call(setup.side("profiles.stepping").but(num_envs=worlds)).items())[:_SHOWN]
        rows.append([f"{setup.title}, {worlds:,} worlds", _listed({f"`{k}`": share for k, share in shares})])
    sizes = (
        {"num_envs": 2, "updates": 1} if bench.quick else {"num_envs": _LEARNING_WORLDS, "updates": _UPDATES}
    )
    parts = bench.call(Side("profiles.learning", {"world": FORAGING.world, "options": {}, **sizes}))
    ranked = dict(sorted(parts.items(), key=lambda part: -part[1]))
    rows.append([f"Default IPPO on foraging, {sizes['num_envs']} worlds", _listed(ranked)])
    return [table(("Work", "Shares of its time"), rows)]


def _listed(shares: dict[str, float]) -> str:
    named = [*shares.items(), ("the rest", 1 - sum(shares.values()))]
    return ", ".join(f"{name} {share:.0%}" for name, share in named)
