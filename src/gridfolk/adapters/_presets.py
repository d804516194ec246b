"""The built-in worlds in Gymnasium's and PettingZoo's registries, by string, so that none is imported."""

import sys
from collections.abc import Callable
from typing import Any

from gridfolk._base.catalogue import BUILT_IN_WORLDS

NAMESPACE = "gridfolk"
ANY_WORLD = f"{NAMESPACE}/World-v0"


def register_presets() -> None:
    """Fill each library's registry as soon as that library is imported, which may be now or never.

    Neither has a hook for a missing id, and importing them here would double the command line's start.
    """
    for library, fill in (("gymnasium", _fill_gymnasium), ("pettingzoo", _fill_pettingzoo)):
        if library in sys.modules:
            fill(sys.modules[library])
        else:
            sys.meta_path.insert(0, _AfterImport(library, fill))


def gymnasium_entry(**kwargs: Any) -> dict[str, Any]:
    """The fields of an `EnvSpec`. There is no time limit, and the passive checker dislikes reward lists."""
    return {
        "entry_point": "gridfolk.adapters.gymnasium:make_gymnasium",
        "vector_entry_point": "gridfolk.adapters.gymnasium:GridfolkVectorEnv",
        "disable_env_checker": True,
        "kwargs": kwargs,
    }


def _fill_gymnasium(gymnasium: Any) -> None:
    presets = {f"{NAMESPACE}/{world_id}": {"world_id": world_id} for world_id in BUILT_IN_WORLDS}
    for name, kwargs in {**presets, ANY_WORLD: {}}.items():
        if name not in gymnasium.registry:
            gymnasium.register(name, **gymnasium_entry(**kwargs))


def _fill_pettingzoo(pettingzoo: Any) -> None:
    if not hasattr(pettingzoo, "register"):  # older releases have no registry
        return
    for kind, maker in (("parallel", "make"), ("aec", "make_aec")):
        entry_point = f"gridfolk.adapters.pettingzoo:{maker}"
        for world_id in BUILT_IN_WORLDS:
            pettingzoo.register(kind, f"{NAMESPACE}/{world_id}", entry_point, kwargs={"world_id": world_id})


class _AfterImport:
    """An import finder that lets the others find one package, and calls `then` once it has run."""

    def __init__(self, package: str, then: Callable[[Any], None]) -> None:
        self._package, self._then = package, then

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._package:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, found), None)
        if spec is not None and spec.loader is not None:
            spec.loader = _LoadThen(spec.loader, self._finish)
        return spec

    def _finish(self, module: Any) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
            self._then(module)


class _LoadThen:
    def __init__(self, loader: Any, then: Callable[[Any], None]) -> None:
        self._loader, self._then = loader, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then(module)
