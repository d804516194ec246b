"""One world's atoms by name, sticky forms included, as a single env reports them."""

from collections.abc import Sequence

import numpy as np

from gridfolk.engine._arrays import Arrays
from gridfolk.engine._spec import WorldSpec
from gridfolk.objectives._plugins import EVER_SUFFIX, OWN_PREFIX


class LabelHistory:
    """Follows the only world of a batch. Call `read` after every reset and step."""

    def __init__(self, spec: WorldSpec, plugin_atoms: Sequence[str]) -> None:
        by_agent = (
            f"player_{agent}_{atom.removeprefix(OWN_PREFIX)}" if atom.startswith(OWN_PREFIX) else atom
            for agent in range(len(spec.agents))
            for atom in plugin_atoms
        )
        self._names = (*spec.label_names, *by_agent)
        self._all_false = dict.fromkeys([*self._names, *(name + EVER_SUFFIX for name in self._names)], False)
        self._sticky = self._all_false.copy()

    def read(self, arrays: Arrays) -> dict[str, bool]:
        """A new dict of every atom's truth in the last step. All are false at reset."""
        if not arrays.step_count.item():
            self._sticky = self._all_false.copy()
            return self._sticky.copy()
        ends = (arrays.truncated, arrays.truncated | arrays.terminated)
        truth = np.concatenate([*ends, arrays.labels, arrays.agent_labels, arrays.plugin_labels], axis=None)
        holding = [self._names[column] for column in truth.nonzero()[0].tolist()]
        for name in holding:
            self._sticky[name + EVER_SUFFIX] = True
        return self._sticky | dict.fromkeys(holding, True)
