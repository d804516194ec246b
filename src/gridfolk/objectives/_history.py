"""One world's atoms by name, sticky forms included, as a single env reports them."""

from collections.abc import Sequence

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
        self._sticky_names = tuple(name + EVER_SUFFIX for name in self._names)
        self._all_false = dict.fromkeys(self._names + self._sticky_names, False)
        self._sticky = self._all_false.copy()

    def read(self, arrays: Arrays) -> dict[str, bool]:
        """A new dict of every atom's truth in the last step. All are false at reset."""
        if not arrays.step_count.item():
            self._sticky = self._all_false.copy()
            return self._sticky.copy()
        # Joining and searching bytes is several times quicker than NumPy at this size.
        timeout = arrays.truncated.item()
        ends = bytes((timeout, timeout or arrays.terminated.item()))
        truth = (
            ends + arrays.labels.tobytes() + arrays.agent_labels.tobytes() + arrays.plugin_labels.tobytes()
        )
        labels, column = self._sticky.copy(), truth.find(1)
        while column >= 0:
            name, sticky = self._names[column], self._sticky_names[column]
            labels[name] = labels[sticky] = self._sticky[sticky] = True
            column = truth.find(1, column + 1)
        return labels
