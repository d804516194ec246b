"""AI Economist's submodule paths, so that `ai_economist.foundation` need only become this package's name."""

import sys
from collections.abc import Mapping
from operator import attrgetter
from types import ModuleType
from typing import Any

_SCENARIOS = "scenarios.simple_wood_and_stone"
PATHS = {
    "agents": "agent_registry",
    "agents.mobiles": "BasicMobileAgent",
    "agents.planners": "BasicPlanner",
    "base": "",
    "base.base_agent": "BaseAgent agent_registry",
    "base.base_component": "BaseComponent component_registry",
    "base.base_env": "BaseEnvironment scenario_registry",
    "base.registrar": "Registry",
    "base.world": "Maps World",
    "components": "component_registry",
    "components.build": "Build",
    "components.continuous_double_auction": "ContinuousDoubleAuction",
    "components.move": "Gather",
    "components.redistribution": "PeriodicBracketTax WealthRedistribution",
    "components.simple_labor": "SimpleLabor",
    "components.utils": "annealed_tax_limit annealed_tax_mask",
    "entities": "endogenous_registry landmark_registry resource_registry",
    "entities.endogenous": "Endogenous Labor endogenous_registry",
    "entities.landmarks": "House Landmark Water landmark_registry",
    "entities.resources": "Coin Resource Stone Wood resource_registry",
    "scenarios": "scenario_registry",
    "scenarios.one_step_economy": "",
    "scenarios.one_step_economy.one_step_economy": "OneStepEconomy",
    _SCENARIOS: "",
    f"{_SCENARIOS}.dynamic_layout": "MultiZone Quadrant Uniform",
    f"{_SCENARIOS}.layout_from_file": "LayoutFromFile SplitLayout",
    "scenarios.utils": "rewards social_metrics",
    "utils": "load_episode_log save_episode_log",
}


def add_peer_paths(package: ModuleType) -> None:
    """They have no files: `agents`, `components` and `scenarios` are registries as well as paths.

    Each offers all of the package's names, since code also imports those that a module only passes on.
    """
    names: Mapping[str, Any] = vars(package)
    offered = {name: names[name] for name in names["__all__"]}
    for path, exported in PATHS.items():
        module = ModuleType(f"{package.__name__}.{path}", f"Names from {package.__name__}.")
        vars(module).update(offered, __path__=[], __all__=exported.split())
        sys.modules[module.__name__] = module
        parent, _, name = module.__name__.rpartition(".")
        if parent == package.__name__:
            vars(package).setdefault(name, module)
        else:
            for holder in (sys.modules[parent], attrgetter(path.rpartition(".")[0])(package)):
                setattr(holder, name, module)
        for name in exported.split():
            if isinstance(names[name], ModuleType):
                sys.modules[f"{module.__name__}.{name}"] = names[name]
