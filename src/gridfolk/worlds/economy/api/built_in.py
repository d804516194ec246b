"""What built-in scenarios and components share.

They are plug-ins with batch methods, like any other, with two shortcuts. They declare their observations
and masks beforehand, so that their kernels write to the final arrays. And they yield their kernel calls
rather than make them, so that a batch can keep the calls instead of working them out at every step.
"""

from collections.abc import Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any, ClassVar, cast

import numpy as np

from gridfolk._base.settings import Settings
from gridfolk.engine import Array, Arrays, Calls, Rows, run_calls
from gridfolk.worlds.economy.api.actions import ActionTable, subspaces_of
from gridfolk.worlds.economy.api.component import BaseComponent
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER
from gridfolk.worlds.economy.api.module import EconomyModule, is_built_in, is_ours
from gridfolk.worlds.economy.api.options import option_classes, take_options
from gridfolk.worlds.economy.runtime.layout import FieldSpecs, ObservationLayout, OutputBuffers

MOBILE_AGENT = "BasicMobileAgent"


class BuiltIn(EconomyModule):
    _compact_omits: ClassVar[tuple[str, ...]] = ()
    """Keys that the compact observation does without."""
    _arguments: ClassVar[type[Settings]]
    """The arguments that the class adds. They become attributes, which are read at every call."""
    _also_reads: ClassVar[tuple[str, ...]] = ()
    """The public attributes, beyond its options, that its batch methods read."""
    _scratch: tuple[str, ...] = ("_driver", "_own_layout", "_columns")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        for options in option_classes(type(self)):
            parsed = take_options(self, options, kwargs)
            # A user's subclass may read any of them.
            if is_ours(type(self)) and hasattr(parsed, "warn_of_unused"):
                parsed.warn_of_unused()
        super().__init__(*args, **kwargs)

    def _has_whole_health(self) -> bool:
        """Whether it only ever puts small whole numbers on the map."""
        return True

    def _observed(self, compact: bool) -> FieldSpecs:
        return {}

    def _stepping(self, state: Arrays) -> Calls:
        yield from ()

    def _observing(self, state: Arrays, target: OutputBuffers) -> Calls:
        yield from ()

    @cached_property
    def _own_layout(self) -> ObservationLayout:
        return ObservationLayout(self.world.n_agents, {"": self._observed(False)}, np.float64)

    def generate_observations_batch(self, state: Arrays, rows: Rows) -> dict[str, dict[str, Array]]:
        layout = self._own_layout
        buffers = layout.allocate(len(state.rng))
        run_calls(self._observing(state, layout.target(buffers, "")), rows)
        chosen: Any = slice(None) if len(rows) == len(state.rng) else rows
        return {
            receiver: {
                key: layout.entry(buffers, receiver, key)[chosen, 0 if receiver == PLANNER else slice(None)]
                for key in keys
            }
            for receiver, keys in layout.declared[""].items()
        }


class BuiltInComponent(BuiltIn, BaseComponent):
    """A component whose actions, if it has any, all belong to `_actor`."""

    agent_subclasses = [MOBILE_AGENT]
    _actor: ClassVar[str] = MOBILE_AGENT
    _fields: ClassVar[Mapping[str, float]] = {}
    _lasting: ClassVar[tuple[str, ...]] = ()
    """Those of its arrays that outlive a reset."""
    _keeps_log: ClassVar[bool] = False
    _renamed: dict[str, str] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self._fields:
            self.world.declare_field(field)
            self.world._per_episode.add(field)

    def _declare(self, **arrays: tuple[Any, ...]) -> None:
        """Add this component's arrays. A second component of its kind gets them under its own name."""
        if any(name in self.world.arrays for name in arrays):
            self._renamed = {name: f"{self.name}_{name}" for name in arrays}
        for name, description in arrays.items():
            full_name = self._renamed[name] if self._renamed else name
            self.world.declare_array(full_name, *description)
            (self.world._lasting if name in self._lasting else self.world._per_episode).add(full_name)

    def _own(self, state: Arrays) -> Arrays:
        """The arrays of `_declare`, by the names given there."""
        if self._renamed is None:
            return state
        return cast(Arrays, SimpleNamespace(**{name: state[full] for name, full in self._renamed.items()}))

    def _actions(self) -> Any:
        return None

    def get_n_actions(self, agent_cls_name: str) -> Any:
        return self._actions() if agent_cls_name == self._actor else None

    def get_additional_state_fields(self, agent_cls_name: str) -> dict[str, Any]:
        return dict(self._fields) if agent_cls_name == MOBILE_AGENT else {}

    @property
    def _table(self) -> ActionTable:
        return (self.world.agents[0] if self._actor == MOBILE_AGENT else self.world.planner)._table

    @cached_property
    def _columns(self) -> tuple[Array, Array | None]:
        """Its subspaces' columns of `choice`; and their starts in `mask`, unless a subclass changed them."""
        table, sizes = self._table, subspaces_of(self.name, self._actions())
        columns = np.array([table.column(name) for name in sizes], np.int64)
        if sizes != {name: m for name, m in table.sizes.items() if name.partition(".")[0] == self.name}:
            return columns, None
        return columns, np.array([table.mask_spans[name].start for name in sizes], np.uint32)

    @property
    def _column(self) -> int:
        """For a component with one subspace."""
        return self._columns[0].item()

    def component_step_batch(self, state: Arrays, rows: Rows) -> None:
        run_calls(self._stepping(state), rows)
        self._note_step(state)

    def _allowing(self, state: Arrays, mask: Array, starts: Array) -> Calls:
        """Write the masks of its subspaces, from `starts`, into bool (worlds, n + 1, actions)."""
        yield from ()

    def generate_masks_batch(self, state: Arrays, rows: Rows) -> dict[str, Any]:
        table = ActionTable(subspaces_of(self.name, self._actions()), multi=False)
        if not table.sizes:
            return {}
        mask = np.ones((len(state.rng), self.n_agents + 1, *table.heads), bool)
        starts = np.array([span.start for span in table.mask_spans.values()], np.uint32)
        run_calls(self._allowing(state, mask, starts), rows)
        receiver, own = (
            (AGENTS, mask[rows, :-1]) if self._actor == MOBILE_AGENT else (PLANNER, mask[rows, -1])
        )
        subspaces = {name.partition(".")[2]: own[..., span] for name, span in table.mask_spans.items()}
        return {receiver: subspaces.get("", subspaces)}

    def _note_step(self, state: Arrays) -> None:
        """Add this step to a single environment's log."""
        if self.world._events is not None:
            self.world._events.setdefault(self.name, []).append(self._log_entry(state))

    def _log_entry(self, state: Arrays) -> Any:
        return []

    def get_dense_log(self) -> list[Any] | None:
        return (self.world._events or {}).get(self.name, []) if self._keeps_log else None


def observes_in_place(part: EconomyModule) -> bool:
    return isinstance(part, BuiltIn) and is_built_in(part, "generate_observations")


def masks_in_place(component: BaseComponent) -> bool:
    return (
        isinstance(component, BuiltInComponent)
        and is_built_in(component, "generate_masks")
        and component._columns[1] is not None
    )
