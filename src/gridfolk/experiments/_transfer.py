"""The world that a policy was trained in, and what follows when it plays in another."""

from collections.abc import Collection
from typing import Any

from gridfolk._base.errors import InputError
from gridfolk._base.trees import Tree
from gridfolk.assembly._registry import world_class
from gridfolk.experiments._attachments import INPUTS
from gridfolk.experiments._fingerprint import differences, hash_files
from gridfolk.experiments._plan import POLICY_NAME, Plan


def with_home(policy: Tree, plan: Plan) -> Tree:
    """A policy that says where it was trained, so that a copy of its file says so too."""
    home = _describe(plan)
    return [{"home": home, **part} for part in policy]


def require_same_actions(policy: Tree, plan: Plan, groups: Collection[str], name: str) -> None:
    for part in policy:
        if part["weights"] and "home" in part:
            for group in (group for group in part["groups"] if group in groups):
                there, here = part["home"]["actions"][group], list(plan.spec.group(group).action_names)
                if there and here and there != here:
                    changes = "; ".join(_changes(part["home"], plan))
                    raise InputError(
                        f"{name} cannot play {group} here: it was trained with the actions "
                        f"{', '.join(there)}, and this world has {', '.join(here)}"
                        + (f" ({changes})" if changes else "")
                    )


def transfer_warning(policy: Tree, plan: Plan, name: str) -> str | None:
    changes = _changes(policy[0]["home"], plan) if "home" in policy[0] else []
    return f"{name} was trained with other options ({'; '.join(changes)})" if changes else None


def _describe(plan: Plan) -> dict[str, Any]:
    inputs = {
        name: path
        for name, path in plan.files.items()
        if name.startswith(f"{INPUTS}/") and path.name != POLICY_NAME
    }
    return {
        "world": plan.config.world,
        "options": plan.stored_config()["options"],
        "inputs": hash_files(inputs),
        "actions": {group.name: list(group.action_names) for group in plan.spec.groups},
    }


def _changes(home: dict[str, Any], plan: Plan) -> list[str]:
    here, world = _describe(plan), plan.config.world
    table = world_class(world).option_table(world) if home["world"] == world else []
    defaults = {row.name: row.default for row in table}
    sides = ({"world": side["world"], "options": defaults | side["options"]} for side in (home, here))
    inputs = [name for name, digest in home["inputs"].items() if here["inputs"].get(name, digest) != digest]
    return [*differences(*sides), *(f"{name} differs" for name in inputs)]
