"""Running means of logged numbers."""

from gridfolk._base.trees import Tree


class Averages:
    def __init__(self) -> None:
        self._totals: dict[str, list[float]] = {}

    def add(self, name: str, total: float, count: float = 1) -> None:
        """Add `count` values that sum to `total`."""
        if count:
            sums = self._totals.setdefault(name, [0.0, 0.0])
            sums[0] += float(total)
            sums[1] += float(count)

    def drain(self) -> dict[str, float]:
        """The means since the last call."""
        totals, self._totals = self._totals, {}
        return {name: total / count for name, (total, count) in totals.items()}

    def state_dict(self) -> Tree:
        return [[name, *sums] for name, sums in self._totals.items()]

    def load_state_dict(self, state: Tree) -> None:
        self._totals = {name: sums for name, *sums in state}
