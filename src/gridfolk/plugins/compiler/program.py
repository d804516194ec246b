"""Running a plug-in's compiled methods, and keeping their results Python's.

A world's state is either in its objects or in its row. Wherever a kernel meets a guard, its writes are undone
and Python makes that one call. Both forms draw the same random numbers, so which one ran never shows.
"""

import gc
import threading
import time
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gridfolk._base.trees import Tree
from gridfolk.engine import Array, Arrays, Rows, as_rows, specialise
from gridfolk.plugins.compiler import draws
from gridfolk.plugins.compiler.arrays import MAX_ARRAYS
from gridfolk.plugins.compiler.objects import Holders, ObjectMap
from gridfolk.plugins.compiler.state import Key, Misfit, State, namespace
from gridfolk.plugins.compiler.translation import Entry, Refusal, Translation, load_kernel, translate
from gridfolk.plugins.compiler.values import ABSENT, NUMBER_TYPES, Unsupported
from gridfolk.plugins.compiler.watchers import refuse_if_reachable, refuse_if_watched, seeding

_PYTHON = threading.RLock()
"""Views and `np.random` are shared, so threads take turns at Python."""
_FIRST_CHECKS, _CHECK_PERIOD = 4, 512
_FREE_TRANSLATIONS, _CALLS_PER_TRANSLATION = 12, 200_000
_FREE_RETURNS, _MOST_RETURNED = 200, 0.25
OUR_BUG = "That is a bug in gridfolk; please report it"


@dataclass(eq=False)
class CompiledMethod:
    python: Callable[[int], None]
    """Runs the plain method for one world, on its objects, and stores the result."""
    reason: str = ""
    """Why it stays in Python."""
    translation: Translation | None = None
    kernel: Any = None
    random_names: list[tuple[dict[str, Any], str]] = field(default_factory=list)
    uses_stream: bool = False
    """Once it has been compiled, its draws come from the world's stream for good."""
    steps: int = 0
    calls: int = 0
    returned: int = 0
    scratch: dict[int, tuple[Array, ...]] = field(default_factory=dict)


class Program:
    """`describe` fills in the map of world 0's objects, and gives each method's entry.

    `holders` gives a world's objects that may hold state. Call `release` before Python uses them.
    """

    checks_every_call = False

    def __init__(
        self,
        arrays: Arrays,
        methods: Mapping[str, Callable[[int], None]],
        describe: Callable[[ObjectMap], Mapping[str, Entry]],
        holders: Callable[[int], Holders],
        rng: Array | None = None,
    ) -> None:
        self.methods = {name: CompiledMethod(python) for name, python in methods.items()}
        self.compiling_seconds = 0.0
        self.other_plugins: Sequence[Any] = ()
        self._is_active = True
        self.rng = arrays.rng if rng is None else rng
        self._arrays, self._describe, self._holders = arrays, describe, holders
        self._count = len(arrays.rng)
        self._state: State | None = None
        self._rows = np.ones((self._count, 1))
        self._released = set(range(self._count))
        self._samples: dict[Key, list[Any]] = {}
        self._watches: list[Any] = []
        self._change: str | None = ""
        """What has made the kernels stale, if anything."""
        self._translations = 0
        self._given_up: list[tuple[str, str]] = []

    def is_compiled(self, name: str) -> bool:
        return self._is_active and self.methods[name].kernel is not None

    def activate(self, is_active: bool) -> None:
        """While it is not, its methods run as if they had never been compiled."""
        if self._is_active and not is_active:
            self.release_all()
        self._is_active = is_active

    def sources(self) -> dict[str, str]:
        translations = {name: method.translation for name, method in self.methods.items()}
        return {name: made.listing for name, made in translations.items() if made and self.is_compiled(name)}

    def takes(self, name: str) -> bool:
        """Whether calls of this method must go through `run`."""
        return self._is_active and (self.methods[name].uses_stream or not self._translations)

    def refresh(self) -> None:
        """Call this before a step, on one thread."""
        if not self._is_active:
            return
        if self._released and self._state is not None:
            self._reclaim(list(self._released))
        if self._change is None and self._state is not None:
            names = self._state.names
            self._change = next(
                (str(watch.name) for watch in self._watches if watch.has_changed(names)), None
            )
        if self._change is None:
            return
        start = time.perf_counter()
        self.release_all()
        self._translations += 1
        calls = sum(method.calls for method in self.methods.values())
        if self._translations > _FREE_TRANSLATIONS + calls // _CALLS_PER_TRANSLATION:
            for name in self.methods:
                self._give_up(name, f"it depends on {self._change}, which changes too often")
        self._compile()
        while self._given_up:
            self._give_up(*self._given_up.pop())
        self.compiling_seconds += time.perf_counter() - start

    def _compile(self) -> None:
        self._state, self._watches, self._change = None, [], None
        for method in self.methods.values():
            method.kernel, method.scratch = None, {}
        while wanted := [name for name, method in self.methods.items() if not method.reason]:
            try:
                return self._compile_together(wanted)
            except Refusal as refusal:
                self._give_up(refusal.name, str(refusal))
            except Unsupported as cause:
                for name in wanted:
                    self._give_up(name, str(Refusal(name, cause)))
            except Exception as error:
                for name in wanted:
                    self._blame_ourselves(
                        name, f"compiling it raised {type(error).__name__}: {str(error)[:300]}"
                    )
        return None

    def _compile_together(self, wanted: Collection[str]) -> None:
        self._objects = objects = ObjectMap(self._arrays)
        objects.arrays["rng"], objects.other_plugins = self.rng, self.other_plugins
        entries = self._describe(objects)
        state = State(self._holders, self._count, self._samples, objects.arrays.values())
        classes = dict.fromkeys(type(holder) for group in state.template.values() for holder in group)
        for cls in classes:
            refuse_if_watched(cls)
        groups = (group for row in range(self._count) for group in self._holders(row).values())
        refuse_if_reachable([holder for group in groups for holder in group])
        translations = translate({name: entries[name] for name in wanted}, state, objects)
        for name in wanted:
            if translations[name].random_names and (seeded := seeding(classes)):
                raise Refusal(name, seeded)
        for row in range(self._count):
            # Our own attempts may have left references behind.
            if state.shared_attribute(self._holders(row)):
                gc.collect()
            if (key := state.shared_attribute(self._holders(row))) is not None:
                name = next(name for name in wanted if key in translations[name].touched)
                cause = Unsupported(f"changes {key.name} in place, which other objects share; give it a copy")
                cause.place = translations[name].touched[key]
                raise Refusal(name, cause)
        rows = np.ones((self._count, state.size))
        for name, translation in translations.items():
            method = self.methods[name]
            method.translation = translation
            arguments = (as_rows(0), *self._scratch(method), rows, *translation.arguments)
            method.kernel = specialise(load_kernel(translation), arguments)
            method.random_names += translation.random_names
            method.uses_stream = True
        self._state, self._rows = state, rows
        self._watches = list(
            {(id(w.namespace), w.name): w for t in translations.values() for w in t.watches}.values()
        )
        self._reclaim(list(self._released))

    def _give_up(self, name: str, reason: str) -> None:
        method = self.methods[name]
        method.reason, method.kernel = method.reason or reason, None
        if self._state is not None:
            self._change = self._change or ""

    def _blame_ourselves(self, name: str, what: str) -> None:
        self._give_up(name, reason := f"{what}. {OUR_BUG}")
        warnings.warn(f"{name} runs in Python, as {reason}", stacklevel=1)

    # Whose the state is

    def release(self, row: int) -> None:
        """Bring a world's objects up to date, and take them as the truth until its next compiled call."""
        if row not in self._released:
            assert self._state is not None
            for space, name, value in self._state.unpack(self._rows[row].tolist(), self._holders(row)):
                old = space.get(name, ABSENT)
                if value is ABSENT:
                    space.pop(name, None)
                elif not (type(old) in NUMBER_TYPES and type(value) in NUMBER_TYPES and old == value):
                    space[name] = value
            self._rows[row, 0] = 1
            self._released.add(row)

    def release_all(self) -> None:
        for row in range(self._count):
            self.release(row)

    def _reclaim(self, rows: Collection[int]) -> None:
        assert self._state is not None
        for row in rows:
            try:
                self._rows[row] = self._state.pack(self._holders(row))
                self._released.discard(row)
            except Misfit as misfit:
                self._change = self._change or str(misfit)

    # Running

    def run(self, name: str, rows: Rows) -> None:
        method = self.methods[name]
        if not self._translations:
            self.refresh()
        if not self.is_compiled(name):
            with _PYTHON:
                for row in rows.tolist():
                    self.run_in_python(name, row)
            return
        if self._released:
            with _PYTHON:
                self._reclaim(self._released.intersection(rows.tolist()))
        method.steps, method.calls = method.steps + 1, method.calls + len(rows)
        scratch, steps = self._scratch(method), method.steps
        if self.checks_every_call:
            with _PYTHON:
                for row in rows.tolist():
                    self.compare(name, row, scratch)
            return
        if steps <= _FIRST_CHECKS or steps.bit_count() == 1 or steps % _CHECK_PERIOD == 0:
            # The first check comes before any use.
            line = (steps - 1) * 7919 % len(rows)
            self._run(method, name, rows[:line], scratch)
            with _PYTHON:
                self.compare(name, int(rows[line]), scratch)
            rows = rows[line + 1 :]
        self._run(method, name, rows, scratch)

    def _scratch(self, method: CompiledMethod) -> tuple[Array, ...]:
        thread, translation = threading.get_ident(), method.translation
        if thread not in method.scratch:
            assert translation is not None
            sizes = (translation.words, translation.undo_words)
            method.scratch[thread] = (*map(np.zeros, sizes), np.zeros(1, np.uint64))
        return method.scratch[thread]

    def _run(self, method: CompiledMethod, name: str, rows: Rows, scratch: tuple[Array, ...]) -> None:
        while len(rows):
            line, guard = self._run_kernel(method, rows, scratch)
            if guard < 0:
                return
            with _PYTHON:
                self.run_in_python(name, int(rows[line]))
                self._count_return(method, name, guard)
            rows = rows[line + 1 :]

    def _run_kernel(self, method: CompiledMethod, rows: Rows, scratch: tuple[Array, ...]) -> tuple[int, int]:
        kernel, translation = method.kernel, method.translation
        if kernel is None or translation is None:
            return 0, 0
        line, guard, logged = kernel(rows, *scratch, self._rows, *translation.arguments)
        if guard >= 0:
            world = rows[line]
            for entry, old in scratch[1][:logged].reshape(-1, 2)[::-1].tolist():
                flat, number = divmod(int(entry), MAX_ARRAYS)
                self._objects.arrays[translation.arrays[number]][world : world + 1].flat[flat] = old
            if "rng" in translation.arrays:
                self.rng[world] = scratch[2][0]
        return line, guard

    def _count_return(self, method: CompiledMethod, name: str, guard: int) -> None:
        method.returned += guard > 0
        if (
            guard > 0
            and method.returned > _FREE_RETURNS + _MOST_RETURNED * method.calls
            and method.translation
        ):
            cases = "such as a division by zero, or a whole number of more than 53 bits"
            place = method.translation.guards[guard] or "its result"
            self._give_up(name, f"{place} too often meets a case that is left to Python, {cases}")

    def run_in_python(self, name: str, row: int) -> None:
        method = self.methods[name]
        self.release(row)
        if not method.random_names:
            return method.python(row)
        with _PYTHON, draws.from_stream(self.rng, row, method.random_names):
            return method.python(row)

    def compare(self, name: str, row: int, scratch: tuple[Array, ...]) -> None:
        """Run both forms for one world. Unless they differ, it is left as the kernel alone would leave it."""
        method, state = self.methods[name], self._state
        if method.kernel is None or state is None or method.translation is None:
            return self.run_in_python(name, row)
        arrays = {key: array[row : row + 1] for key, array in self._objects.arrays.items()}
        arrays[" state"] = self._rows[row : row + 1]
        before = {key: array.copy() for key, array in arrays.items()}
        if (guard := self._run_kernel(method, as_rows(row), scratch)[1]) >= 0:
            self.run_in_python(name, row)
            return self._count_return(method, name, guard)
        after = {key: array.copy() for key, array in arrays.items()}
        _put_back(arrays, before)
        holders = self._holders(row)
        logs = [
            namespace(one).get(key.name, []) for key in method.translation.logs for one in holders[key.group]
        ]
        lengths = [len(log) for log in logs]
        self.run_in_python(name, row)
        for log, length in zip(logs, lengths, strict=True):
            del log[length:]
        skipped = {" state", *self._objects.marks.values()}
        differing = [key for key in arrays if key not in skipped and not _are_close(arrays[key], after[key])]
        kept = state.unpack(after[" state"][0].tolist(), holders)
        differing += [key for space, key, value in kept if not _are_close(space.get(key, ABSENT), value)]
        if differing:
            return self._blame_ourselves(name, f"its kernel gave another {differing[0]} than Python")
        _put_back(arrays, after)
        return self._released.discard(row)

    # Snapshots

    def state_dict(self) -> Tree:
        """The rest is in the objects, once they are released."""
        return {name: [method.reason, method.uses_stream] for name, method in self.methods.items()}

    def load_state_dict(self, saved: Tree) -> None:
        """Call this before the objects are restored."""
        self._released.update(range(self._count))
        self._rows[:, 0] = 1
        for name, (reason, uses_stream) in saved.items():
            if reason and name in self.methods:
                # Only a translation tells where a method finds its random functions.
                self._given_up.append((name, reason)) if uses_stream else self._give_up(name, reason)


@contextmanager
def checking_every_call() -> Iterator[None]:
    """Run both forms at every call of every compiled method, as `gridfolk check` does."""
    Program.checks_every_call = True
    try:
        yield
    finally:
        Program.checks_every_call = False


def _put_back(arrays: Mapping[str, Array], saved: Mapping[str, Array]) -> None:
    for key, array in arrays.items():
        array[...] = saved[key]


def _are_close(a: Any, b: Any) -> bool:
    """NumPy's `exp` and the like may differ from the C library's in the last bit."""
    if isinstance(a, np.ndarray) or type(a) in NUMBER_TYPES:
        if not (isinstance(b, np.ndarray) or type(b) in NUMBER_TYPES) or np.shape(a) != np.shape(b):
            return False
        a, b = np.asarray(a), np.asarray(b)
        if a.tobytes() == b.tobytes() or "f" not in (a.dtype.kind, b.dtype.kind):
            return a.tobytes() == b.tobytes() or np.array_equal(a, b)
        return np.allclose(a, b, 1e-5, 1e-6, equal_nan=True)
    if type(a) is not type(b) or not hasattr(a, "__len__") or isinstance(a, str | set):
        return bool(a == b)
    parts = zip(a.items(), b.items(), strict=False) if isinstance(a, dict) else zip(a, b, strict=False)
    return len(a) == len(b) and all(_are_close(x, y) for x, y in parts)
