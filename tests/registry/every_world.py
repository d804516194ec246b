"""The worlds that the registry-wide tests loop over: every built-in id, and the example."""

from pathlib import Path

import gridfolk
from gridfolk._base.catalogue import BUILT_IN_WORLDS, FORAGING_PRESETS, WAREHOUSE_PRESETS

COMMONS = gridfolk.load_plugin(Path(__file__).parents[2] / "examples" / "commons_harvest.py")

EVERY_ID = [*BUILT_IN_WORLDS, "CommonsHarvest-v0"]
# Foraging's other presets differ from these only in sizes and in how they draw their starts.
_FORAGING = ["Foraging-8x8-2p-3f-v3", "Foraging-2s-10x10-3p-3f-v1", "Foraging-grid-2s-8x8-2p-2f-coop-v2"]
_PRESETS = (*FORAGING_PRESETS, *WAREHOUSE_PRESETS[1:])
DISTINCT_IDS = [*_FORAGING, *(world_id for world_id in EVERY_ID if world_id not in _PRESETS)]


def short_episodes(world_id, steps=12):
    """Options that end an episode within so many steps."""
    if world_id.startswith("chemistry"):
        return {"max_episode_steps": steps}
    if world_id == "GatherTradeBuild-v0":
        return {"episode_length": steps}
    return {} if world_id == "OneStepEconomy-v0" else {"max_steps": steps}
