"""Putting each component's action masks into the `mask` array."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import suggest
from gridfolk.engine import Arrays, Calls, Rows
from gridfolk.worlds.economy.api.component import BaseComponent
from gridfolk.worlds.economy.api.contract import (
    AGENTS,
    PLANNER,
    batch_array,
    by_agent,
    by_receiver,
    method_error,
)
from gridfolk.worlds.economy.api.module import call_reading, leading_shape, mask_outputs
from gridfolk.worlds.economy.api.world import CLASS_MASK
from gridfolk.worlds.economy.runtime.calls import bound_calls
from gridfolk.worlds.economy.runtime.layout import select_columns


def mask_one_world(component: BaseComponent, state: Arrays, row: int) -> None:
    world, method = component.world, "generate_masks"
    everyone, target = [*world.agents, world.planner], state[world._mask_array][row]
    returned = component.generate_masks(completions=world.arrays.completions.item())
    masks = by_agent(
        component, method, {} if returned is None else returned, [a.agent_name for a in everyone]
    )
    for line, agent in enumerate(everyone):
        for sub, span in agent._table.spans_by_component.get(component.name, {}).items():
            allowed, size = masks.get(agent.agent_name), span.stop - span.start
            if sub:
                allowed = allowed.get(sub) if isinstance(allowed, Mapping) else None
            mask = np.asarray(allowed)
            if mask.size != size or mask.dtype.kind not in "biuf":
                what = f"agent {agent.idx} {size} zeros and ones" + (f" under the key {sub!r}" if sub else "")
                raise method_error(component, method, f"must give {what}, not {reprlib.repr(allowed)}")
            target[line, span] = mask.reshape(-1)


def mask_rows(component: BaseComponent, state: Arrays, rows: Rows) -> None:
    """What `generate_masks_batch` leaves out is allowed."""
    world, method = component.world, "generate_masks_batch"
    masks = by_receiver(component, method, call_reading(component, method, state, rows))
    for group, agents in world._groups.items():
        receiver = group if group in masks or group == PLANNER else AGENTS
        lines: Any = world._classes.get(group, world.n_agents)
        spans, returned = agents[0]._table.spans_by_component.get(component.name, {}), masks.get(receiver, {})
        by_sub = returned if isinstance(returned, Mapping) else {"": returned}
        known = agents[0]._table.shared.spans_by_component.get(component.name, {})
        for unknown in by_sub.keys() - known.keys() if spans else ():
            raise method_error(
                component, method, f"masks {receiver} in {unknown!r}; {suggest(unknown, spans)}"
            )
        for sub, span in spans.items():
            allowed: Any = True
            if sub in by_sub:
                shape = (*leading_shape(world, receiver, len(rows)), span.stop - span.start)
                allowed = batch_array(component, method, f"{receiver} {sub}".strip(), by_sub[sub], shape)
                allowed = allowed if receiver == group else allowed[:, lines]
            state[world._mask_array][rows, lines, span] = allowed


def has_usual_subspaces(component: BaseComponent) -> bool:
    """Whether its kernels' masks fit, which they may not if a subclass has changed `get_n_actions`."""
    return all(
        sizes == {name: m for name, m in table.sizes.items() if name.partition(".")[0] == component.name}
        for table, sizes in zip(component._action_tables(), component._kernel_subspaces(), strict=True)
    )


def masking(component: Any, state: Arrays) -> Calls:
    outputs = mask_outputs(
        state[component.world._mask_array], component._action_tables(), component._kernel_subspaces()
    )
    if len(outputs["starts"]):
        yield from bound_calls(component, type(component).generate_masks_kernels, state, outputs)


def selecting_masks(env: Any, state: Arrays) -> Calls:
    if CLASS_MASK in state:
        columns = np.zeros((env.num_agents, state.mask.shape[2]), np.uint32)
        for line, agent in enumerate(env.all_agents):
            columns[line, : sum(agent._table.heads)] = agent._table.mask_columns()
        yield select_columns, state[CLASS_MASK], 0, columns, state.mask
