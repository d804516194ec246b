"""What exists, as titled tables of text."""

import inspect
import json
from collections.abc import Iterable, Sequence

from gridfolk._base.errors import InputError
from gridfolk._base.settings import SettingRow
from gridfolk.assembly import canonical_id, list_worlds, make_world, world_class
from gridfolk.engine import Group
from gridfolk.learners import LEARNERS
from gridfolk.objectives import OBJECTIVES, atom_names
from gridfolk.plugins import load_entry_points
from gridfolk.policies import POLICIES, RESERVED_NAMES
from gridfolk.rewards import REWARDS

Tables = dict[str, Sequence[Sequence[str]]]


def everything() -> Tables:
    return {
        "Worlds (Foraging and rware take any other id of the same form):": [
            (name,) for name in list_worlds()
        ],
        "Learners:": _listed(LEARNERS.names()),
        "Policies:": _listed([*POLICIES.names(), *RESERVED_NAMES]),
        "Rewards:": _listed(REWARDS.names()),
        "Named objectives:": _listed(OBJECTIVES.names()),
    }


def describe(name: str) -> Tables:
    """A learner's settings, or a world's groups, options and atoms."""
    load_entry_points()
    if name in LEARNERS:
        learner = LEARNERS.get(name)
        return {LEARNERS.spelling(name): _summary(learner), "Settings:": _settings(learner.Settings.table())}
    world, name = world_class(name), canonical_id(name)
    tables: Tables = {name: _summary(world), "Options:": _settings(world.option_table(name))}
    try:
        spec = make_world(name).spec
    except InputError as error:
        return tables | {"Its groups and atoms depend on options that have no default:": [(str(error),)]}
    return tables | {
        "Groups:": [row for group in spec.groups for row in _group(group)],
        "Atoms (each also has an _ever form; player_i_ means this agent):": _listed(atom_names(spec)),
    }


def _listed(names: Iterable[str]) -> list[Sequence[str]]:
    return [(", ".join(names),)]


def _summary(cls: type) -> list[Sequence[str]]:
    return [(inspect.cleandoc(cls.__doc__).partition("\n\n")[0],)] if cls.__doc__ else []


def _settings(rows: Iterable[SettingRow]) -> list[Sequence[str]]:
    return [(row.name, json.dumps(row.default, default=str).strip('"'), row.meaning) for row in rows]


def _group(group: Group) -> list[Sequence[str]]:
    actions = ", ".join(group.action_names) or str(group.action_space)
    return [
        (group.name, "agents", ", ".join(group.agents)),
        (
            "",
            "observation",
            ", ".join(f"{key} {box.dtype} {box.shape}".strip() for key, box in group.boxes.items()),
        ),
        ("", "actions", f"{actions} (masked)" if group.masked else actions),
    ]
