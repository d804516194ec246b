"""The sizes past which a formula is refused."""

from gridfolk._base.errors import InputError

MAX_CHARACTERS = 2000
MAX_NESTING = 100
MAX_ATOMS = 12
MAX_STATES = 4096
MAX_CELLS = 2**20
MAX_AUTOMATON_CELLS = 2**14
MAX_AND_SETS = 4096
MAX_WORK = 10_000_000
MAX_MILESTONES = 32


def too_large(limit: int, what: str) -> InputError:
    return InputError(f"the formula is too large: it is past the limit of {limit:,} {what}")


def require_table_fits(states: int, atoms: int) -> None:
    if states > MAX_STATES:
        raise too_large(MAX_STATES, "states before minimising")
    if states << atoms > MAX_CELLS:
        raise too_large(
            MAX_CELLS, f"table cells (2^20), which is {MAX_CELLS >> atoms:,} states at {atoms} atoms"
        )


class Budget:
    """Bounds the time that one formula takes. It counts operations, so every machine refuses the same.

    A unit is about one comparison of two and-sets.
    """

    def __init__(self) -> None:
        self.left = MAX_WORK

    def spend(self, units: int) -> None:
        self.left -= units
        if self.left < 0:
            raise too_large(MAX_WORK, "units of work in the search for its states")
