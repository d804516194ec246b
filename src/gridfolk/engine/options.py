"""What worlds share in reading their options, and those of `reset`."""

import reprlib
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.limits import MAX_HORIZON
from gridfolk._base.settings import Settings, as_whole, section, whole_in_range

Cell = tuple[int, int]


def rename_max_steps(options: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The options, with `max_steps` under the family's own name for it."""
    limits = {key: value for key, value in options.items() if str(key).lower() in ("max_steps", name)}
    if "max_steps" not in (str(key).lower() for key in limits):
        return dict(options)
    limit, *others = {whole_in_range(key, value, 1, MAX_HORIZON) for key, value in limits.items()}
    if others:
        raise InputError(f"differs from {name}, which is the same option", ["max_steps"])
    return {key: value for key, value in options.items() if key not in limits} | {name: limit}


def layout_option(options: Mapping[str, Any]) -> Any:
    """The `layout` among the options of `reset`, or None. Any other draws a warning."""
    for key, value in options.items():
        # PettingZoo's API tests pass {"options": 1} to every env.
        if key != "layout" and not (key == "options" and isinstance(value, int)):
            warnings.warn(f"reset ignores the option {key!r}; {suggest(key, ['layout'])}", stacklevel=1)
    return options.get("layout")


def read_cells(
    layout: Any, counts: Mapping[str, int | None], size: Sequence[int], form: str
) -> dict[str, list[Cell]]:
    """A layout's lists of distinct cells. `counts` has each key with the length it needs, or None for any."""
    lists: dict[str, list[Cell]] = {}
    used: set[Cell] = set()
    with section("layout"):
        if not isinstance(layout, Mapping):
            raise InputError(f"must be a dict with {', '.join(counts)}, not {reprlib.repr(layout)}")
        for key, cells in layout.items():
            with section(str(key)):
                if key not in counts:
                    raise InputError(f"unknown key; {suggest(key, counts)}")
                if not is_list(cells):
                    raise InputError(f"must be a list of cells, each {form}, not {reprlib.repr(cells)}")
                if counts[key] not in (None, len(cells)):
                    raise InputError(f"has {len(cells)} cells, and this world's options need {counts[key]}")
                lists[key] = []
                for index, cell in enumerate(cells):
                    with section(index):
                        lists[key].append(_take_cell(cell, size, form, used))
    return lists


def _take_cell(entry: Any, size: Sequence[int], form: str, used: set[Cell]) -> Cell:
    if not is_list(entry) or len(entry) != 2:
        raise InputError(f"must be {form}, not {reprlib.repr(entry)}")
    cell = as_whole(entry[0]), as_whole(entry[1])
    if not (0 <= cell[0] < size[0] and 0 <= cell[1] < size[1]):
        raise InputError(f"cell {cell} is off the {size[0]} x {size[1]} map")
    if cell in used:
        raise InputError(f"cell {cell} is used twice")
    used.add(cell)
    return cell


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def warn_of_unused(options: Settings, names: Sequence[str], when: bool, reason: str) -> None:
    """If `when` holds, warn of those of the named options that are not at their defaults."""
    for name in names if when else ():
        if getattr(options, name) != type(options).model_fields[name].default:
            warnings.warn(f"the option {name} has no effect {reason}", stacklevel=1)
