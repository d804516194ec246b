"""The functions and methods that compile, and what stands for each."""

import builtins
import copy
import itertools
import math
import operator
import random
from collections import defaultdict, deque
from typing import Any

import numpy as np

from gridfolk.plugins.compiler import draws, library as python, numpy_library as numpy
from gridfolk.plugins.compiler.library import Primitive
from gridfolk.plugins.compiler.operations import UFUNCS
from gridfolk.plugins.compiler.values import NUMBER_TYPES, Number


def _primitives(**by_name: Any) -> dict[Any, Primitive]:
    return {function: Primitive(name) for name, function in by_name.items()}


REDUCTIONS = {
    "sum": numpy.total,
    "prod": numpy.product,
    "mean": numpy.mean,
    "var": numpy.variance,
    "std": numpy.deviation,
    "min": numpy.minimum,
    "max": numpy.maximum,
    "any": numpy.any_true,
    "all": numpy.all_true,
    "argmin": numpy.argmin,
    "argmax": numpy.argmax,
    "argsort": numpy.argsort,
    "cumsum": numpy.cumulative_sum,
    "clip": numpy.clip,
    "round": numpy.round_array,
    "dot": numpy.dot,
    "ravel": Primitive("ravel"),
    "nonzero": numpy.nonzero,
    "reshape": Primitive("reshape"),
    "copy": Primitive("make_array"),
}
"""Both functions of NumPy and methods of its arrays."""
FUNCTIONS: dict[Any, Any] = {
    **_primitives(length=len, count_up=range, zipped=zip, numbered=enumerate, backwards=reversed),
    **_primitives(as_tuple=tuple, least=min, greatest=max, is_instance=isinstance, type_of=type, text=str),
    **_primitives(get_attribute=getattr, has_attribute=hasattr, set_named=setattr, copied=copy.copy),
    **_primitives(make_array=np.array, as_array=np.asarray, where=np.where, uniforms=draws.uniforms),
    **_primitives(make_deque=deque, concatenate=np.concatenate, whole=operator.index),
    copy.deepcopy: python.deep_copy,
    list: python.as_list,
    set: python.as_set,
    dict: python.as_dict,
    dict.fromkeys: python.from_keys,
    sum: python.summed,
    any: python.any_of,
    all: python.all_of,
    sorted: python.in_order,
    next: python.first,
    map: python.mapped,
    filter: python.filtered,
    round: python.rounded,
    divmod: python.quotient_and_rest,
    math.dist: python.distance,
    math.isclose: python.is_close,
    itertools.chain: python.joined,
    **{getattr(np, name): function for name, function in REDUCTIONS.items()},
    np.zeros: numpy.zeros,
    np.empty: numpy.zeros,
    np.ones: numpy.ones,
    np.full: numpy.full,
    np.zeros_like: numpy.zeros_like,
    np.ones_like: numpy.ones_like,
    np.full_like: numpy.full_like,
    np.arange: numpy.arange,
    np.amin: numpy.minimum,
    np.amax: numpy.maximum,
    np.average: numpy.average,
    np.ptp: numpy.peak_to_peak,
    np.isin: numpy.is_in,
    np.roll: numpy.rolled,
    np.fill_diagonal: numpy.fill_diagonal,
    np.median: numpy.median,
    np.count_nonzero: numpy.count_nonzero,
    np.sort: numpy.sorted_array,
    np.diff: numpy.differences,
    np.linalg.norm: numpy.norm,
    np.square: numpy.square,
    np.isclose: numpy.are_close,
    np.allclose: numpy.all_close,
    np.array_equal: numpy.array_equal,
    np.stack: numpy.stack,
    np.hstack: numpy.hstack,
    np.append: numpy.appended,
    np.size: numpy.size,
    np.shape: numpy.shape,
    np.transpose: Primitive("transpose"),
    np.isscalar: Primitive("is_scalar"),
    np.pad: numpy.padded,
    np.flatnonzero: numpy.flat_nonzero,
    np.argwhere: numpy.arg_where,
}
_SEQUENCE = {"index": python.index, "count": python.count}
_GROWING = {"append": Primitive("append"), "extend": python.extend, "clear": Primitive("clear"), **_SEQUENCE}
METHODS: dict[type, dict[str, Any]] = {
    tuple: _SEQUENCE,
    list: {
        "pop": python.pop,
        "remove": python.remove,
        "insert": python.insert,
        "sort": python.sort,
        "reverse": python.reverse,
        "copy": python.as_list,
        **_GROWING,
    },
    deque: {"pop": python.pop, "popleft": python.pop_left, **_GROWING},
    dict: {
        "get": python.get,
        "setdefault": python.set_default,
        "update": python.update,
        "pop": python.pop_key,
        **{name: Primitive(f"dict_{name}") for name in ("keys", "values", "items")},
        "copy": Primitive("copied"),
        "clear": Primitive("clear"),
    },
    set: {
        "add": python.add,
        "update": python.add_all,
        "discard": python.discard,
        "copy": python.as_set,
        "remove": Primitive("delete"),
        "clear": Primitive("clear"),
    },
    np.ndarray: {
        "astype": numpy.as_type,
        "fill": numpy.fill,
        "flatten": numpy.flatten,
        "tolist": numpy.to_list,
        "transpose": Primitive("transpose"),
        "item": Primitive("item"),
        **REDUCTIONS,
    },
    Number: {"item": Primitive("item"), "astype": Primitive("cast"), "is_integer": python.is_integer},
}
"""By class. Any method of a str, and any that changes nothing, also works on what is known."""

_PURE_BUILTINS = (
    "abs all any bool callable chr divmod float format frozenset int issubclass len max min ord pow"
)
_PURE = {*(vars(builtins)[name] for name in _PURE_BUILTINS.split()), range, repr, round, slice, str, sum}
_PURE |= {list, tuple, set, dict, sorted, dict.fromkeys, defaultdict, deque, np.linalg.norm}
COMBINING = (itertools.combinations, itertools.permutations, itertools.product)
_IMPURE_NUMPY = ("put", "copyto", "place", "fill_", "save", "load", "set", "from", "empty", "genfrom", "nd")
CHANGING = {
    "sort",
    "fill",
    "put",
    "resize",
    "partition",
    "setfield",
    "setflags",
    "byteswap",
    "tofile",
    "dump",
}
READING = {"index", "count", "copy", "get", "union", "intersection", "difference", "issubset", "issuperset"}
OPERATORS: dict[Any, Any] = {
    abs: abs,
    pow: operator.pow,
    **{f: f for f in (operator.lt, operator.le, operator.gt, operator.ge)},
}


def supported() -> dict[str, list[str]]:
    """The names that compile, by where they come from, for the manual."""
    known = [*FUNCTIONS, *UFUNCS, *OPERATORS, *COMBINING, *NUMBER_TYPES]
    modules = {"Python": builtins, "math": math, "itertools": itertools, "copy": copy, "np": np}
    names = {
        title: [name for name, value in vars(module).items() if any(value is one for one in known)]
        for title, module in (modules | {"np.linalg": np.linalg}).items()
    }
    names |= {"np.random": [*draws.STAND_INS[np.random]], "random": [*draws.STAND_INS[random]]}
    names |= {
        f"{cls.__name__}'s methods": [*methods] for cls, methods in METHODS.items() if cls is not Number
    }
    # NumPy has several names for some, and not the same in every version.
    names["np"] = [name for name in names["np"] if name == "abs" or name == getattr(np, name).__name__]
    return {title: sorted(listed) for title, listed in names.items()}


def is_pure(function: Any) -> bool:
    name = getattr(function, "__name__", "")
    if vars(np).get(name) is function:
        return not name.startswith(_IMPURE_NUMPY)
    return function in _PURE or getattr(math, name, None) is function
