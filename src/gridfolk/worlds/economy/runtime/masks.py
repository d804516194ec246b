"""Putting each component's action masks into the `mask` array."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import suggest
from gridfolk.engine import Arrays, Calls, Rows, run_calls
from gridfolk.worlds.economy.api.agents import BaseAgent
from gridfolk.worlds.economy.api.built_in import masks_in_place
from gridfolk.worlds.economy.api.component import BaseComponent
from gridfolk.worlds.economy.api.contract import (
    AGENTS,
    PLANNER,
    batch_array,
    by_agent,
    by_receiver,
    method_error,
)
from gridfolk.worlds.economy.api.module import call_reading


def mask_one_world(component: BaseComponent) -> None:
    """Through `generate_masks`."""
    world, method = component.world, "generate_masks"
    everyone = [*world.agents, world.planner]
    returned = component.generate_masks(completions=world.arrays.completions.item())
    masks = by_agent(
        component, method, {} if returned is None else returned, [a.agent_name for a in everyone]
    )
    for line, agent in enumerate(everyone):
        for sub, span in _spans(component, agent).items():
            given, size = masks.get(agent.agent_name), span.stop - span.start
            if sub:
                given = given.get(sub) if isinstance(given, Mapping) else None
            mask = np.asarray(given)
            if mask.size != size or mask.dtype.kind not in "biuf":
                what = f"agent {agent.idx} {size} zeros and ones" + (f" under the key {sub!r}" if sub else "")
                raise method_error(component, method, f"must give {what}, not {reprlib.repr(given)}")
            world.arrays.mask[0, line, span] = mask.reshape(-1)


def masking(component: Any, state: Arrays) -> Calls:
    """For a component that `masks_in_place`."""
    if len(starts := component._columns[1]):
        yield from component._allowing(state, state.mask, starts)


def mask_rows(component: Any, state: Arrays, rows: Rows) -> None:
    """Through `generate_masks_batch`. What it leaves out is allowed."""
    if masks_in_place(component):
        run_calls(masking(component, state), rows)
        return
    world, method, n = component.world, "generate_masks_batch", component.n_agents
    masks = by_receiver(component, method, call_reading(component, method, state, rows))
    for receiver, agent, lines, lead in (
        (AGENTS, world.agents[0], slice(n), (len(rows), n)),
        (PLANNER, world.planner, n, (len(rows),)),
    ):
        spans, given = _spans(component, agent), masks.get(receiver, {})
        by_sub = given if isinstance(given, Mapping) else {"": given}
        for unknown in by_sub.keys() - spans.keys() if spans else ():
            raise method_error(
                component, method, f"masks {receiver} in {unknown!r}; {suggest(unknown, spans)}"
            )
        for sub, span in spans.items():
            shape, what = (*lead, span.stop - span.start), f"{receiver} {sub}".strip()
            allowed = batch_array(component, method, what, by_sub[sub], shape) if sub in by_sub else True
            state.mask[rows, lines, span] = allowed


def _spans(component: BaseComponent, agent: BaseAgent) -> dict[str, slice]:
    """Its subspaces for this agent, by their short names. A sole subspace has the empty name."""
    split = ((name.partition("."), span) for name, span in agent._table.mask_spans.items())
    return {sub: span for (owner, _, sub), span in split if owner == component.name}
