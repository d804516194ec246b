"""Python's functions and methods, in the plain Python that the compiler inlines.

None of this is ever run by Python. A failed `assert` hands the world back to it, to get the real result or
the real error. A `Primitive` is a method of the translator.
"""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridfolk.plugins.compiler.values import ABSENT, Described


@dataclass(frozen=True)
class Primitive(Described):
    name: str

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise NotImplementedError


along, delete, entry_of, put, refuse = map(Primitive, ("along", "delete", "look_for", "put", "refuse"))
new_array, pairwise, present, zero_of = map(Primitive, ("new_array", "pairwise", "present", "zero_of"))
_COMPENSATES = sys.version_info >= (3, 12)

# Any iterable


def as_list(items: Any = ()) -> Any:
    return [item for item in items]  # noqa: C416


def as_set(items: Any = ()) -> Any:
    return {item for item in items}  # noqa: C416


def as_dict(items: Any = (), **more: Any) -> Any:
    result: Any = {}
    update(result, items, **more)
    return result


def from_keys(keys: Any, value: Any = None) -> Any:
    return {key: value for key in keys}  # noqa: C420


def summed(items: Any, start: Any = 0) -> Any:
    lost = 0.0
    for item in items:
        after = start + item
        # Since 3.12, Python's sum makes up for the rounding of its own floats.
        if _COMPENSATES and type(item) is float:
            lost += (start - after) + item if abs(start) >= abs(item) else (item - after) + start
        start = after
    return start + lost if lost else start


def least(items: Any, key: Any = None, default: Any = ABSENT) -> Any:
    return _best(items, key, default, lambda a, b: a < b)


def greatest(items: Any, key: Any = None, default: Any = ABSENT) -> Any:
    return _best(items, key, default, lambda a, b: a > b)


def _best(items: Any, key: Any, default: Any, beats: Any) -> Any:
    best: Any
    record: Any
    found = False
    for item in items:
        score = item if key is None else key(item)
        if not found or beats(score, record):  # noqa: F821
            found, record = True, score
            if key is not None:
                best = item
    if not found:
        return present(default)
    return record if key is None else best


def any_of(items: Any) -> bool:
    for item in items:
        if item:
            return True
    return False


def all_of(items: Any) -> bool:
    return not any_of(not item for item in items)


def first(items: Any, default: Any = ABSENT) -> Any:
    for item in items:
        return item
    return present(default)


def mapped(function: Any, *sequences: Any) -> Any:
    return (function(*items) for items in zip(*sequences, strict=False))


def filtered(function: Any, items: Any) -> Any:
    return (item for item in items if (item if function is None else function(item)))


def in_order(items: Any, key: Any = None, reverse: bool = False) -> Any:
    values = as_list(items)
    keys, result = values if key is None else [key(value) for value in values], as_list(values)
    for mine in range(len(values)):
        assert keys[mine] == keys[mine]
        rank = 0
        for other in range(len(values)):
            low, high = (keys[mine], keys[other]) if reverse else (keys[other], keys[mine])
            rank += 1 if (not high < low if other < mine else low < high) else 0
        result[rank] = values[mine]
    return result


def contains(items: Any, wanted: Any) -> bool:
    return any_of(item == wanted for item in items)


def in_range(number: Any, start: int, stop: int, step: int) -> Any:
    return (start <= number < stop if step > 0 else stop < number <= start) and (number - start) % step == 0


def equal(a: Any, b: Any) -> bool:
    return len(a) == len(b) and all_of(x == y for x, y in zip(a, b, strict=False))


def ordered(compare: Any, a: Any, b: Any) -> Any:
    for x, y in zip(a, b, strict=False):
        if x != y:
            return compare(x, y)
    return compare(len(a), len(b))


def deep_copy(value: Any) -> Any:
    """Only of what cannot hold one container twice."""
    if isinstance(value, np.ndarray):
        return value.copy()
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    if not all_of(np.isscalar(part) or part is None for part in parts):
        refuse("makes a deep copy of more than a list or dict of numbers; copy its parts")
    return value.copy() if isinstance(value, dict | list) else value


# Lists


def sliced(items: Any, start: int, step: int, count: int) -> Any:
    return [items[start + step * index] for index in range(count)]


def joined(*lists: Any) -> Any:
    return [item for items in lists for item in items]


def repeated(items: Any, count: int) -> Any:
    return [item for _ in range(count) for item in items]


def extend(items: Any, more: Any) -> None:
    for item in more:
        items.append(item)


def index(items: Any, wanted: Any) -> Any:
    return first(place for place, item in enumerate(items) if item == wanted)


def count(items: Any, wanted: Any) -> Any:
    return summed(1 for item in items if item == wanted)


def pop(items: Any, place: int = -1) -> Any:
    item = items[place]
    delete(items, place)
    return item


def pop_left(items: Any) -> Any:
    return pop(items, 0)


def remove(items: Any, wanted: Any) -> None:
    delete(items, index(items, wanted))


def insert(items: Any, place: int, item: Any) -> None:
    length = len(items)
    place = min(place, length) if place >= 0 else max(0, place + length)
    items.append(item)
    for moved in range(length - place):
        items[length - moved] = items[length - moved - 1]
    items[place] = item


def sort(items: Any, key: Any = None, reverse: bool = False) -> None:
    for place, item in enumerate(in_order(items, key, reverse)):
        items[place] = item


def reverse(items: Any) -> None:
    for place, item in enumerate(as_list(reversed(items))):
        items[place] = item


# Dicts and sets


def get(table: Any, key: Any, default: Any = None) -> Any:
    return present(entry_of(table, key), default)


def set_default(table: Any, key: Any, default: Any = None) -> Any:
    if key not in table:
        table[key] = default
    return present(entry_of(table, key))


def with_default(table: Any, key: Any, factory: Any) -> Any:
    return set_default(table, key, factory())


def update(table: Any, items: Any = (), **more: Any) -> None:
    for key, value in items.items() if isinstance(items, dict) else items:
        table[key] = value
    for key, value in more.items():
        table[key] = value


def merged(table: Any, other: Any) -> Any:
    return {**table, **other}


def pop_key(table: Any, key: Any, default: Any = ABSENT) -> Any:
    if key not in table:
        return present(default)
    return pop(table, key)


def add(members: Any, member: Any) -> None:
    put(members, member, None)


def add_all(members: Any, more: Any) -> None:
    for member in more:
        put(members, member, None)


def discard(members: Any, member: Any) -> None:
    if member in members:
        delete(members, member)


# Numbers


def quotient_and_rest(a: Any, b: Any) -> Any:
    return a // b, a % b


def rounded(number: Any, digits: Any = None) -> Any:
    if digits is None:
        return int(np.rint(number * 1.0))
    if isinstance(number, np.generic):
        return np.round(number, digits)
    # Python rounds the exact value. The product tells the same, unless it is next to a tie.
    scaled = number * 10.0**digits
    assert 0 <= digits <= 15 and abs(scaled) < 1e9 and abs(abs(scaled) % 1 - 0.5) > 1e-6
    return float(np.rint(scaled)) / 10.0**digits


def logarithm(number: Any, base: Any) -> Any:
    return math.log(number) / math.log(base)


def distance(a: Any, b: Any) -> Any:
    return math.hypot(*[x - y for x, y in zip(a, b, strict=True)])


def is_close(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    assert math.isfinite(a - b)
    return bool(abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def is_integer(number: Any) -> Any:
    return bool(number % 1 == 0)
