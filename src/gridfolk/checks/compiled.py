"""Compiling a file's plain methods, and holding each kernel to Python's results at every call."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gridfolk._base.errors import GridfolkError, InputError
from gridfolk.assembly import Batch, Step
from gridfolk.engine import Group
from gridfolk.plugins import OUR_BUG, checking_every_call
from gridfolk.policies import Script

_WORLDS, _STEPS = 3, 60


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    kernels: dict[str, str] = field(default_factory=dict)
    """The source of each plain method that compiles."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each other one stays in Python."""
    notes: list[str] = field(default_factory=list)

    def add(self, kernels: Mapping[str, str], reasons: Mapping[str, str]) -> None:
        self.kernels |= kernels
        for name, reason in reasons.items():
            if OUR_BUG in reason:
                self.problems.append(f"{name}: {reason}. Until it is fixed, set compile_plugins to false")
            elif reason:
                self.reasons[name] = reason


def try_compiled(world_id: str, options: Mapping[str, Any], findings: Findings) -> None:
    with checking_every_call(), warnings.catch_warnings(action="ignore"):
        batch = Batch(world_id, _WORLDS, **{**options, "compile_plugins": True})
        try:
            batch.reset()
            for _ in range(_STEPS if batch.compiled_methods or batch.python_passes else 0):
                batch.step(batch.sample_actions())
        except GridfolkError as error:
            findings.problems.append(f"{world_id}: playing it failed: {error}")
    findings.add(batch.kernel_sources, batch.python_reasons)


def try_policy(name: str, world_id: str, options: Mapping[str, Any], findings: Findings) -> None:
    """It need suit only one of the world's groups."""
    batch, errors = Batch(world_id, _WORLDS, **{**options, "compile_plugins": True}), []
    script = Script(name, batch.spec)
    for group in batch.spec.groups:
        try:
            with checking_every_call(), warnings.catch_warnings(action="ignore"):
                return _play(script, group, batch, findings)
        except InputError:
            raise
        except GridfolkError as error:
            errors.append(f"policy {name} for {group.name} in {world_id}: {error}")
    findings.problems += errors[:1]
    return None


def _play(script: Script, group: Group, batch: Batch, findings: Findings) -> None:
    spec = batch.spec
    player = script.player(tuple(range(len(spec.agents))[group.members]), _WORLDS, 0)
    chosen = np.zeros((_WORLDS + 1, len(spec.agents), max(len(one.heads) for one in spec.groups)), np.int32)
    step: Step = batch.reset(seed=0)
    starts = np.ones(_WORLDS, bool)
    for _ in range(_STEPS):
        player.act(step, starts, None, chosen)
        actions = batch.sample_actions()
        own = chosen[:_WORLDS, group.members, : len(group.heads)]
        step = batch.step(actions | {group.name: own.reshape(actions[group.name].shape)})
        starts = step.done.copy()
    findings.add(player.kernel_sources, player.compiling)
