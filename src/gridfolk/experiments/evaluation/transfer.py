"""The world that a policy was trained in, and what follows when it plays in another."""

from collections.abc import Collection
from typing import Any

from gridfolk._base.errors import InputError
from gridfolk._base.trees import Tree
from gridfolk.experiments.config.resolve import Experiment


def with_training_world(policy: Tree, experiment: Experiment) -> Tree:
    """A policy that says where it was trained, so that a copy of its file says so too."""
    home = _describe(experiment)
    return [{"home": home, **part} for part in policy]


def require_same_actions(policy: Tree, experiment: Experiment, groups: Collection[str], name: str) -> None:
    for part in policy:
        if part["weights"] and "home" in part:
            for group in (group for group in part["groups"] if group in groups):
                there, here = part["home"]["actions"][group], list(experiment.spec.group(group).action_names)
                if there and here and there != here:
                    changes = "; ".join(_changes(part["home"], experiment))
                    raise InputError(
                        f"{name} cannot play {group} here: it was trained with the actions "
                        f"{', '.join(there)}, and this world has {', '.join(here)}"
                        + (f" ({changes})" if changes else "")
                    )


def transfer_warning(policy: Tree, experiment: Experiment, name: str) -> str | None:
    changes = _changes(policy[0]["home"], experiment) if policy and "home" in policy[0] else []
    return f"{name} was trained with other options ({'; '.join(changes)})" if changes else None


def _describe(experiment: Experiment) -> dict[str, Any]:
    return {
        "settings": {"world": experiment.config.world, **experiment.world_settings},
        "actions": {group.name: list(group.action_names) for group in experiment.spec.groups},
    }


def _changes(home: dict[str, Any], experiment: Experiment) -> list[str]:
    """Of the options that both have, as later releases add some."""
    there, here = home["settings"], _describe(experiment)["settings"]
    return [
        f"{key}: was {old}, is now {here[key]}" for key, old in there.items() if here.get(key, old) != old
    ]
