"""One kind of agent's action subspaces, and how whole actions map onto them."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError, UnknownNameError, suggest
from gridfolk._base.settings import as_whole
from gridfolk.engine import Array, Rows, kernel

MAX_ACTIONS = 100_000
PLACEHOLDER = "PassiveAgentPlaceholder"


def subspaces_of(component: str, n_actions: Any) -> dict[str, int]:
    """Full names and sizes, from what `get_n_actions` returned."""
    if n_actions is None:
        return {}
    try:
        many = isinstance(n_actions, list | tuple)
        pairs = [(f"{component}.{sub}", m) for sub, m in n_actions] if many else [(component, n_actions)]
        sizes = {name: as_whole(m) for name, m in pairs}
        valid = len(sizes) == len(pairs) and all(m >= 0 and name.count(".") < 2 for name, m in sizes.items())
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise InputError(
            f"{component}.get_n_actions must give None, a count, or a list of (name, count) whose names "
            f"differ and hold no '.'; it gave {reprlib.repr(n_actions)}"
        )
    return {name: m for name, m in sizes.items() if m}


class ActionTable:
    """`sizes` counts each subspace's actions without its NO-OP.

    `shared` has the subspaces of all mobile classes. It lays out the arrays that components use.
    """

    def __init__(self, sizes: Mapping[str, int], multi: bool, shared: "ActionTable | None" = None) -> None:
        if sum(sizes.values()) > MAX_ACTIONS:
            raise InputError(
                f"an agent would have {sum(sizes.values()):,} actions; the limit is {MAX_ACTIONS:,}"
            )
        self.sizes, self.multi = dict(sizes), multi
        self.heads = [m + 1 for m in sizes.values()] or [1] if multi else [1 + sum(sizes.values())]
        self.choices = [(name, k) for name, m in sizes.items() for k in range(1, m + 1)]
        """What each action of single-action mode means, from action 1."""
        self.mask_spans: dict[str, slice] = {}
        """Where each subspace's actions lie in the flat mask."""
        start = 1
        for name, m in sizes.items():
            self.mask_spans[name] = slice(start, start + m)
            start += m + multi
        self.shared: ActionTable = shared or self
        self.spans_by_component: dict[str, dict[str, slice]] = {}
        """The same in the shared mask, by short name. A sole subspace has the empty name."""
        for name, m in sizes.items():
            (component, _, sub), start = name.partition("."), self.shared.mask_spans[name].start
            self.spans_by_component.setdefault(component, {})[sub] = slice(start, start + m)

    @property
    def spaces(self) -> int | Array:
        return np.array(self.heads, np.int32) if self.multi else self.heads[0]

    def column(self, subspace: str) -> int:
        """The subspace's column in the `choice` array, or -1, a column that always holds NO-OP."""
        return list(self.shared.sizes).index(subspace) if subspace in self.sizes else -1

    def mask_columns(self) -> list[int]:
        """Where each entry of its flat mask lies in the shared one."""
        starts = {name: self.shared.mask_spans[name].start for name in self.sizes}
        columns = [starts[name] + k for name, m in self.sizes.items() for k in range(-self.multi, m)]
        return columns if self.multi and columns else [0, *columns]

    def lookup(self) -> Array:
        """int32 (actions, 2): the column and choice of each single action. Empty in multi-action mode."""
        pairs = [(self.column(name), k) for name, k in self.choices]
        return np.array([] if self.multi else [(-1, 0), *pairs], np.int32).reshape(-1, 2)

    def is_own_size(self, action: Any) -> bool:
        """Whether someone passed `action_spaces` as an action."""
        if type(action) is int and not self.multi:
            return action == self.heads[0]
        return not isinstance(action, Mapping) and _listed(action) == self.heads

    def parse(self, action: Any) -> dict[str, int]:
        """The choices by subspace that an action makes."""
        if type(action) is int and not self.multi and 0 <= action <= len(self.choices):
            return dict([self.choices[action - 1]]) if action else {}
        if type(action) is not list and isinstance(action, Mapping):
            chosen = {name: self.checked(name, k) for name, k in action.items()}
            if not self.multi and sum(map(bool, chosen.values())) > 1:
                raise InputError(f"single-action mode takes one subspace at a time, not {list(chosen)}")
            return chosen
        numbers = _listed(action)
        if self.multi and self.sizes:
            if len(numbers) != len(self.heads):
                wanted = f"{len(self.heads)} integers, one for each subspace"
                raise InputError(f"multi-action mode takes {wanted}, not {reprlib.repr(action)}")
            pairs = zip(self.sizes.items(), numbers, strict=True)
            return {name: _in_range(k, size, name) for (name, size), k in pairs}
        if len(numbers) > 1 or (self.sizes and not numbers):
            raise InputError(f"must be one integer or {{subspace: choice}}, not {reprlib.repr(action)}")
        index = _in_range(numbers[0], len(self.choices), "an action") if numbers else 0
        return dict([self.choices[index - 1]]) if index else {}

    def checked(self, subspace: str, choice: Any) -> int:
        if subspace == PLACEHOLDER and self.multi and not self.sizes:
            return _in_range(choice, 0, subspace)
        if subspace not in self.sizes:
            raise UnknownNameError(f"unknown subspace {subspace!r}; {suggest(subspace, self.sizes)}")
        return _in_range(choice, self.sizes[subspace], subspace)


def _listed(action: Any) -> list[Any]:
    if type(action) is int:
        return [action]
    if hasattr(action, "tolist"):
        action = action.tolist()
    return list(action) if isinstance(action, list | tuple | range) else [action]


def _in_range(choice: Any, top: int, what: str) -> int:
    if type(choice) is not int:
        choice = as_whole(choice.item() if isinstance(choice, np.ndarray) and choice.size == 1 else choice)
    if not 0 <= choice <= top:
        raise InputError(f"{what} must be from 0 to {top}, not {choice}")
    return int(choice)


@kernel(vectorize=False)
def decode_actions(
    rows: Rows, head_action: Array, first: int, choice: Array, lines: Array, heads: Array, lookup: Array
) -> None:
    """Turn a group's actions into these `lines` of `choice`. `heads` are the columns of multi-action mode."""
    for world in rows:
        for agent in range(len(lines)):
            action, chosen = head_action[world, first + agent], choice[world, lines[agent]]
            for column in range(len(chosen)):
                chosen[column] = 0
            for head in range(len(heads)):
                chosen[heads[head]] = action[head]
            if len(lookup):
                chosen[lookup[action[0], 0]] = lookup[action[0], 1]
