"""The built-in worlds in Gymnasium's and PettingZoo's registries, by string, so that none is imported."""

from typing import Any

import gymnasium
import pettingzoo

from gridfolk._base.catalogue import BUILT_IN_WORLDS

NAMESPACE = "gridfolk"
ANY_WORLD = f"{NAMESPACE}/World-v0"


def register_presets() -> None:
    _fill_gymnasium()
    if hasattr(pettingzoo, "register"):  # older releases have no registry
        _fill_pettingzoo()


def gymnasium_entry(**kwargs: Any) -> dict[str, Any]:
    """The fields of an `EnvSpec`. There is no time limit, and the passive checker dislikes reward lists."""
    return {
        "entry_point": "gridfolk.adapters.gymnasium:make_gymnasium",
        "vector_entry_point": "gridfolk.adapters.gymnasium:GridfolkVectorEnv",
        "disable_env_checker": True,
        "kwargs": kwargs,
    }


def _fill_gymnasium() -> None:
    presets = {f"{NAMESPACE}/{world_id}": {"world_id": world_id} for world_id in BUILT_IN_WORLDS}
    for name, kwargs in {**presets, ANY_WORLD: {}}.items():
        if name not in gymnasium.registry:
            gymnasium.register(name, **gymnasium_entry(**kwargs))


def _fill_pettingzoo() -> None:
    for kind, maker in (("parallel", "make"), ("aec", "make_aec")):
        entry_point = f"gridfolk.adapters.pettingzoo:{maker}"
        for world_id in BUILT_IN_WORLDS:
            pettingzoo.register(kind, f"{NAMESPACE}/{world_id}", entry_point, kwargs={"world_id": world_id})
