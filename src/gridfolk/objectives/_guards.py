"""A set of letters as a short Boolean formula, for the edges of a drawn monitor."""

import numpy as np
from numpy.typing import NDArray


def describe_letters(chosen: NDArray[np.bool_], atoms: tuple[str, ...]) -> str:
    """An or of ands that is true for exactly the letters where `chosen` is."""
    letters = int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")
    terms, _ = _cover(letters, letters, atoms)
    return " | ".join(" & ".join(term) or "true" for term in terms)


def _cover(needed: int, allowed: int, atoms: tuple[str, ...]) -> tuple[list[list[str]], int]:
    """Minato and Morreale's irredundant sum of products. Sets of letters are ints with a bit for each.

    Gives terms that cover all `needed` letters and only `allowed` ones, and the letters that they cover.
    """
    if not needed:
        return [], 0
    if allowed.bit_count() == 1 << len(atoms):
        return [[]], allowed
    atom, others = atoms[-1], atoms[:-1]
    half = 1 << len(others)
    needed_on, needed_off = divmod(needed, 1 << half)
    allowed_on, allowed_off = divmod(allowed, 1 << half)
    terms_off, off = _cover(needed_off & ~allowed_on, allowed_off, others)
    terms_on, on = _cover(needed_on & ~allowed_off, allowed_on, others)
    terms, both = _cover(needed_off & ~off | needed_on & ~on, allowed_off & allowed_on, others)
    terms += [[*term, atom] for term in terms_on] + [[*term, f"!{atom}"] for term in terms_off]
    return terms, (on | both) << half | off | both
