"""`np.random` and `random` on a world's own stream.

The compiler inlines these functions. Python runs the very same ones in their place whenever it runs a
compiled method, so that both forms make the same draws.
"""

import functools
import math
import operator
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gridfolk.engine import Array, kernel, random_uniform

_streams: list[tuple[Array, int]] = []


def uniforms(size: Any = None) -> Any:
    """All else is built on this one, which the compiler knows."""
    if size is None:
        return random_uniform(*_streams[-1])
    result = np.empty(size)
    _fill(*_streams[-1], result.reshape(-1))
    return result


@kernel
def _fill(rng: Array, world: int, values: Array) -> None:
    for index in range(len(values)):
        values[index] = random_uniform(rng, world)


def _shape(size: Any, *parameters: Any) -> Any:
    return (
        (np.shape(sum(p if np.isscalar(p) else np.asarray(p) for p in parameters)) or None)  # type: ignore[misc]
        if size is None
        else size
    )


def rand(*shape: int) -> Any:
    return uniforms(shape or None)


def uniform(low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    return low + (high - low) * uniforms(_shape(size, low, high))


def standard_normal(size: Any = None) -> Any:
    normal = np.sqrt(-2.0 * np.log(1.0 - uniforms(size))) * np.cos(2.0 * math.pi * uniforms(size))
    return float(normal) if size is None else normal


def randn(*shape: int) -> Any:
    return standard_normal(shape or None)


def normal(loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    assert np.all(scale >= 0)
    return loc + scale * standard_normal(_shape(size, loc, scale))


def lognormal(mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    return np.exp(normal(mean, sigma, size))


def exponential(scale: Any = 1.0, size: Any = None) -> Any:
    assert np.all(scale >= 0)
    return -scale * np.log(1.0 - uniforms(_shape(size, scale)))


def pareto(a: Any, size: Any = None) -> Any:
    return np.exp(exponential(1 / a, size)) - 1


def randint(low: Any, high: Any = None, size: Any = None) -> Any:
    start, stop = (0, low) if high is None else (low, high)
    if size is None and np.isscalar(start) and np.isscalar(stop):
        count = operator.index(stop) - operator.index(start)  # type: ignore[arg-type]
        assert 0 < count < 2**32
        # The limits change nothing, but tell the compiler the bounds.
        return int(start) + min(max(int(uniforms() * count), 0), count - 1)  # type: ignore[arg-type]
    span = np.subtract(stop, start)
    assert np.all(span > 0) and np.all(span < 2**32) and span.dtype.kind == "i"
    return np.add(start, (uniforms(_shape(size, start, stop)) * span).astype(np.int64))


def binomial(n: int, p: Any, size: Any = None) -> Any:
    assert 0 <= n <= 10_000 and np.all(p >= 0) and np.all(p <= 1)
    shape = _shape(size, p)
    hits = 0 if shape is None else np.zeros(shape, np.int64)
    for _ in range(n):
        hits += uniforms(shape) < p
    return int(hits) if shape is None else hits


def poisson(lam: float = 1.0) -> int:
    assert 0 <= lam <= 500
    left, chance = uniforms(), math.exp(-lam)
    for count in range(1000):
        left -= chance
        if left < 0 or chance == 0:
            return count
        chance *= lam / (count + 1)
    return 1000


def shuffle(x: Any) -> None:
    assert isinstance(x, list) or x.ndim == 1
    for place in range(len(x)):
        other = randint(place + 1)
        x[place], x[other] = x[other], x[place]


def permutation(x: Any) -> Any:
    result = np.arange(x) if isinstance(x, int | np.integer) else np.array(x)
    shuffle(result)
    return result


def _weighted(weights: Any) -> int:
    left, last = uniforms() * float(np.sum(weights)), -1
    for place, weight in enumerate(weights):
        assert weight >= 0
        if weight > 0 and left >= 0:
            left, last = left - float(weight), place
    assert last >= 0
    return last


def choice(a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
    is_count = isinstance(a, int | np.integer)
    count = int(a) if is_count else len(a)
    assert p is None or (len(p) == count and abs(np.sum(p) - 1) < 1e-8)
    if size is None:
        place = randint(count) if p is None else _weighted(p)
        if is_count:
            return place
        assert not isinstance(a[0], tuple | list | np.ndarray)
        # Numbers come back as NumPy's, for which `~` and division by zero mean other things.
        return np.asarray(a)[place] if isinstance(a[0], int | float) else a[place]
    if replace:
        places = np.array([randint(count) if p is None else _weighted(p) for _ in range(size)], np.int64)
    elif p is None:
        assert size <= count
        places = permutation(count)[:size].copy()
    else:
        places, left = np.zeros(size, np.int64), np.array(p, np.float64)
        for index in range(size):
            places[index] = _weighted(left)
            left[places[index]] = 0.0
    return places if is_count else np.asarray(a)[places]


def python_random() -> float:
    return uniforms()


def python_uniform(a: float, b: float) -> float:
    return a + (b - a) * uniforms()


def python_randint(a: int, b: int) -> int:
    return randint(a, b + 1)


def randrange(start: int, stop: int | None = None) -> int:
    return randint(start, stop)


def python_choice(seq: Any) -> Any:
    return seq[randint(len(seq))]


def choices(population: Any, weights: Any = None, *, k: int = 1) -> list[Any]:
    assert weights is None or len(weights) == len(population)
    return [population[randint(len(population)) if weights is None else _weighted(weights)] for _ in range(k)]


def sample(population: Any, k: int) -> list[Any]:
    order = permutation(len(population))
    assert k >= 0
    return [population[order[place]] for place in range(k)]


def gauss(mu: float = 0.0, sigma: float = 1.0) -> float:
    return mu + sigma * standard_normal()


STAND_INS: dict[Any, dict[str, Callable[..., Any]]] = {
    np.random: {
        **dict.fromkeys(("random", "random_sample"), uniforms),
        **{f.__name__: f for f in (rand, uniform, standard_normal, randn, normal, lognormal, exponential)},
        **{f.__name__: f for f in (pareto, randint, binomial, poisson, shuffle, permutation, choice)},
    },
    random: {
        **dict.fromkeys(("gauss", "normalvariate"), gauss),
        **{f.__name__: f for f in (randrange, choices, sample, shuffle)},
        **{f.__name__[7:]: f for f in (python_random, python_uniform, python_randint, python_choice)},
    },
}
_BY_FUNCTION = {id(vars(module)[name]): f for module, named in STAND_INS.items() for name, f in named.items()}


def stand_in_for(function: Any) -> Callable[..., Any] | None:
    return _BY_FUNCTION.get(id(function))


@contextmanager
def from_stream(rng: Array, world: int, names: Iterable[tuple[dict[str, Any], str]]) -> Iterator[None]:
    """Put the stand-ins in place of the functions that these namespaces have under these names."""
    originals = [(space, name, space[name]) for space, name in names if stand_in_for(space.get(name))]
    _streams.append((rng, world))
    for space, name, original in originals:
        space[name] = functools.partial(_draw, original)
    try:
        yield
    finally:
        _streams.pop()
        for space, name, original in originals:
            space[name] = original


def _draw(original: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    try:
        return _BY_FUNCTION[id(original)](*arguments, **keywords)
    except Exception:
        pass  # The real function knows these arguments, or has the real error for them.
    return original(*arguments, **keywords)
