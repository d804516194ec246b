"""NumPy's functions and methods, in the plain Python that the compiler inlines. See `library.py`."""

import math
from typing import Any

import numpy as np

from gridfolk.plugins.compiler.library import (
    all_of,
    along,
    any_of,
    as_list,
    in_order,
    index,
    new_array,
    pairwise,
    refuse,
    summed,
    zero_of,
)


def zeros(shape: Any, dtype: Any = float) -> Any:
    return full(shape, 0, dtype)


def ones(shape: Any, dtype: Any = float) -> Any:
    return full(shape, 1, dtype)


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return new_array(shape, fill_value, dtype)


def zeros_like(a: Any, dtype: Any = None) -> Any:
    return full_like(a, 0, dtype)


def ones_like(a: Any, dtype: Any = None) -> Any:
    return full_like(a, 1, dtype)


def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    a = np.asarray(a)
    return full(a.shape, fill_value, a.dtype if dtype is None else dtype)


def arange(*ends: Any, dtype: Any = None) -> Any:
    return np.array(list(range(*ends)), np.int64 if dtype is None else dtype)


def size(a: Any) -> Any:
    return np.asarray(a).size


def shape(a: Any) -> Any:
    return () if np.isscalar(a) else np.asarray(a).shape


def as_type(a: Any, dtype: Any, order: str = "K") -> Any:
    return np.array(a, dtype)


def fill(a: Any, value: Any) -> None:
    a[...] = value


def ravel(a: Any) -> Any:
    return np.asarray(a).reshape(-1)


def flatten(a: Any) -> Any:
    return np.array(a.reshape(-1))


def to_list(a: Any) -> Any:
    return a.item() if a.ndim == 0 else [to_list(line) if a.ndim > 1 else line.item() for line in a]


def total(a: Any, axis: Any = None) -> Any:
    a = np.asarray(a)
    if axis is None:
        return pairwise(a)
    # NumPy adds in pairs only along the last axis.
    return along(pairwise if axis in (-1, a.ndim - 1) else in_turn, a, axis)


def in_turn(a: Any) -> Any:
    result = zero_of(a)
    for item in a.flat:
        result = result + item
    return result


def product(a: Any) -> Any:
    a = np.asarray(a)
    result = zero_of(a) + 1
    for item in a.flat:
        result = result * item
    return result


def mean(a: Any, axis: Any = None) -> Any:
    a = np.asarray(a)
    return total(a * 1.0, axis) / (a.size if axis is None else a.shape[axis])


def average(a: Any, *, weights: Any = None) -> Any:
    if weights is None:
        return mean(a)
    a, weights = np.asarray(a), np.asarray(weights)
    assert a.shape == weights.shape
    return total(a * weights * 1.0) / total(weights * 1.0)


def variance(a: Any, axis: Any = None, *, ddof: int = 0) -> Any:
    a = np.asarray(a)
    centre = mean(a, axis)
    gaps = a - (centre[..., None] if a.ndim > 1 and axis in (-1, a.ndim - 1) else centre)
    if axis not in (None, 0, -1, a.ndim - 1):
        refuse("takes a variance along a middle axis")
    count = (a.size if axis is None else a.shape[axis]) - ddof
    assert count > 0
    return total(gaps * gaps, axis) / count


def deviation(a: Any, axis: Any = None, *, ddof: int = 0) -> Any:
    return np.sqrt(variance(a, axis, ddof=ddof))


def peak_to_peak(a: Any, axis: Any = None) -> Any:
    return maximum(a, axis) - minimum(a, axis)


def median(a: Any) -> Any:
    values = sorted_array(ravel(a))
    return mean([values[(len(values) - 1) // 2], values[len(values) // 2]])


def _folded(function: Any, a: Any, axis: Any) -> Any:
    a = np.asarray(a)
    if axis is not None:
        return along(lambda line: _folded(function, line, None), a, axis)
    result = ravel(a)[0]
    for item in a.flat:
        result = function(result, item)
    return result


def minimum(a: Any, axis: Any = None) -> Any:
    return _folded(np.minimum, a, axis)


def maximum(a: Any, axis: Any = None) -> Any:
    return _folded(np.maximum, a, axis)


def any_true(a: Any, axis: Any = None) -> Any:
    if np.isscalar(a):
        return np.bool_(a)
    return np.bool_(any_of(np.asarray(a).flat)) if axis is None else along(any_true, np.asarray(a), axis)


def all_true(a: Any, axis: Any = None) -> Any:
    if np.isscalar(a):
        return np.bool_(a)
    return np.bool_(all_of(np.asarray(a).flat)) if axis is None else along(all_true, np.asarray(a), axis)


def count_nonzero(a: Any) -> Any:
    return total(np.asarray(a) != 0)


def argmin(a: Any, axis: Any = None) -> Any:
    return _place_of(minimum(a), a) if axis is None else along(argmin, np.asarray(a), axis)


def argmax(a: Any, axis: Any = None) -> Any:
    return _place_of(maximum(a), a) if axis is None else along(argmax, np.asarray(a), axis)


def _place_of(value: Any, a: Any) -> Any:
    return np.int64(index(ravel(a), value))


def cumulative_sum(a: Any) -> Any:
    result = ravel(a) + zero_of(np.asarray(a))
    for place in range(1, len(result)):
        result[place] += result[place - 1]
    return result


def sorted_array(a: Any) -> Any:
    a = np.asarray(a)
    if a.ndim != 1:
        refuse("sorts an array of several dimensions")
    return np.array(in_order(a))


def argsort(a: Any, kind: Any = None) -> Any:
    a = np.asarray(a)
    order = np.array(in_order(range(len(a)), lambda place: a[place]), np.int64)
    # NumPy's usual sort leaves the order of ties to the processor.
    assert a.ndim == 1 and (kind == "stable" or all_true(differences(a[order])))
    return order


def differences(a: Any) -> Any:
    a = np.asarray(a)
    return a[..., 1:] - a[..., :-1]


def dot(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if b.ndim != 1 or a.ndim == 0:
        refuse("multiplies by something other than a vector")
    assert a.shape[-1] == len(b)
    return total(a * b, -1)


def norm(x: Any, ord: Any = None, axis: Any = None) -> Any:
    sizes = np.abs(np.asarray(x) * 1.0)
    if not (ord is None or (ord in (1, 2, math.inf) and (sizes.ndim == 1 or axis is not None))):
        refuse("takes a norm other than those of order 1, 2 and inf of a vector")
    if ord == math.inf:
        return maximum(sizes, axis)
    return total(sizes, axis) if ord == 1 else np.sqrt(total(sizes * sizes, axis))


def clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    a = a if a_min is None else np.maximum(a, a_min)
    return a if a_max is None else np.minimum(a, a_max)


def round_array(a: Any, decimals: int = 0) -> Any:
    if np.asarray(a).dtype.kind != "f":
        assert decimals >= 0
        return np.positive(a)
    assert 0 <= decimals <= 15
    return np.rint(np.multiply(a, 10.0**decimals)) / 10.0**decimals


def square(a: Any) -> Any:
    return np.multiply(a, a)


def are_close(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    gaps = np.abs(np.subtract(a, b))
    assert all_true(np.isfinite(gaps))
    return gaps <= atol + rtol * np.abs(b)


def all_close(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return bool(all_true(are_close(a, b, rtol, atol)))


def array_equal(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    return a.shape == b.shape and bool(all_true(a == b))


def in_array(a: Any, value: Any) -> Any:
    return bool(any_true(a == value))


def is_in(element: Any, test_elements: Any) -> Any:
    if not isinstance(test_elements, list | tuple | np.ndarray):
        refuse("gives np.isin something other than a list or an array")
    return any_true(np.asarray(element)[..., None] == ravel(test_elements), -1)


def rolled(a: Any, shift: int, axis: Any = None) -> Any:
    a = np.asarray(a)
    if not np.isscalar(shift) or (axis is None and a.ndim != 1):
        refuse("rolls an array along other than one axis")
    before, result = (slice(None),) * range(a.ndim)[axis or 0], np.array(a)
    length = a.shape[axis or 0]
    for place in range(length):
        result[(*before, (place + shift) % length)] = a[(*before, place)]
    return result


def fill_diagonal(a: Any, val: Any) -> None:
    if a.ndim != 2 or not np.isscalar(val):
        refuse("fills a diagonal other than a matrix's, or with several values")
    for place in range(min(a.shape)):
        a[place, place] = val


def stack(arrays: Any) -> Any:
    return np.array(as_list(arrays))


def hstack(arrays: Any) -> Any:
    assert all_of(np.asarray(part).ndim < 2 for part in arrays)
    return np.concatenate([ravel(part) for part in arrays])


def appended(a: Any, values: Any) -> Any:
    return np.concatenate([ravel(a), ravel(values)])


def padded(array: Any, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Any:
    if mode != "constant":
        refuse("pads with something other than a constant")
    widths = np.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    pairs = list(zip(array.shape, widths, strict=True))
    result = full([size + sum(width) for size, width in pairs], constant_values, array.dtype)
    result[tuple(slice(width[0], width[0] + size) for size, width in pairs)] = array
    return result


def flat_nonzero(a: Any) -> Any:
    flags = ravel(a)
    places, found = np.zeros(len(flags), np.int64), 0
    for place, flag in enumerate(flags):
        if flag:
            places[found] = place
            found += 1
    return places[:found]


def nonzero(a: Any) -> Any:
    a = np.asarray(a)
    places = flat_nonzero(a)
    return tuple(places // math.prod(a.shape[axis + 1 :]) % a.shape[axis] for axis in range(a.ndim))


def arg_where(a: Any) -> Any:
    axes = nonzero(a)
    result = np.zeros((len(axes[0]), len(axes)), np.int64)
    for axis, places in enumerate(axes):
        result[:, axis] = places
    return result


def selected(a: Any, mask: Any) -> Any:
    return a[nonzero(mask)]


def gathered(a: Any, places: Any) -> Any:
    return np.array([a[place] for place in places])


def scatter(a: Any, places: Any, values: Any) -> None:
    shape = summed(places).shape
    assert len(shape) == 1
    lines = [full(shape, axis) for axis in places]
    values = full(shape + a.shape[len(places) :], values)
    for place in range(shape[0]):
        a[tuple(line[place] for line in lines)] = values[place]


def put_selected(a: Any, mask: Any, values: Any) -> None:
    scatter(a, nonzero(mask), values)
