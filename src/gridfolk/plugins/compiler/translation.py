"""From a plug-in's methods to kernels: the attempts, the kernel's text, and its file."""

import hashlib
import math
import re
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from gridfolk.engine import Array, cache_root, kernel
from gridfolk.plugins.compiler.attributes import AT_START, Watch
from gridfolk.plugins.compiler.calls import Calls
from gridfolk.plugins.compiler.memory import MAX_WORDS
from gridfolk.plugins.compiler.objects import ObjectMap
from gridfolk.plugins.compiler.state import Key, State
from gridfolk.plugins.compiler.values import Jumped, Restart, Unsupported
from gridfolk.plugins.compiler.writer import render

_MAX_ATTEMPTS = 300
Entry = tuple[Any, ...]
"""A plain function that calls the plug-in's method and stores the result, and then its arguments."""


@dataclass
class Translation:
    """A kernel takes the rows, `work`, `undo`, the stream as it was, the state, and then `arguments`.

    It returns the line of the rows at which it stopped, the guard's number or -1, and the undo log's end.
    """

    source: str
    called: dict[str, Any]
    arguments: tuple[Array, ...]
    arrays: list[str]
    words: int
    undo_words: int
    guards: list[str]
    watches: list[Watch]
    random_names: list[tuple[dict[str, Any], str]]
    logs: set[Key]
    literals: dict[str, str]
    touched: dict[Key, str]
    """A place in the user's source for each attribute of the state that it uses."""

    @property
    def listing(self) -> str:
        values = "".join(
            f"# {name} is {value}\n" for value, name in self.literals.items() if name in self.source
        )
        return values + self.source


class Refusal(Exception):
    def __init__(self, name: str, cause: Unsupported) -> None:
        super().__init__(f"{cause.place or 'it'} {cause}")
        self.name = name


def translate(entries: Mapping[str, Entry], state: State, objects: ObjectMap) -> dict[str, Translation]:
    """All methods of a plug-in together, as they share its state. A `Refusal` names one to leave out."""
    done: dict[str, tuple[int, Calls]] = {}
    waiting = deque(entries)
    for _ in range(_MAX_ATTEMPTS):
        # One method is tried until it is settled, since all that it learns makes the others stale.
        for _ in entries:
            if done.get(name := waiting[0], (-1,))[0] != state.facts.revision:
                break
            waiting.rotate(-1)
        else:
            return _finished({name: done[name][1] for name in entries}, state)
        revision = state.facts.revision
        try:
            state.arrange()
            done[name] = revision, _attempt(entries[name], state, objects)
        except Restart:
            state.facts.revision += 1
        except Unsupported as cause:
            if state.facts.revision == revision:
                raise Refusal(name, cause) from None
        except RecursionError:
            raise Refusal(name, Unsupported("nests calls or containers too deeply")) from None
    raise Refusal(name, Unsupported("has a list that may grow without a bound"))


def _attempt(entry: Entry, state: State, objects: ObjectMap) -> Calls:
    writer = Calls(state, objects)
    with suppress(Jumped):
        wanted = [site[0] for decision, site in state.facts.decisions if decision == AT_START]
        for derived in sorted(wanted, key=lambda derived: derived.function.__name__):  # type: ignore[attr-defined]
            writer.derived[derived] = writer.call(derived.function, derived.argument)  # type: ignore[index, attr-defined]
        writer.call(*map(writer.fetch, writer.from_outside(entry)))
        state.written |= writer.save_state()
    body, writer.block = writer.block, []
    writer.load_state()
    writer.block += body
    return writer


def _finished(writers: Mapping[str, Calls], state: State) -> dict[str, Translation]:
    state.finish()
    assigned = {key for writer in writers.values() for key in writer.assigned}
    for name, writer in writers.items():
        for key, place in writer.touched.items():
            try:
                state.check(key, key in assigned)
                if key in state.written and (key.group, key.name) in writer.objects.settings:
                    raise Unsupported(f"changes {key.name}, which built-in rules read")
            except Unsupported as cause:
                cause.place = place
                raise Refusal(name, cause) from None
    return {name: _translation(name, writer) for name, writer in writers.items()}


def _translation(name: str, writer: Calls) -> Translation:
    body = [re.sub(r"(return line, \d+)$", r"\1, logged", line) for line in render(writer.block, 2)]
    text = "\n".join(body)
    parameters = ["rows", "work", "undo", "stream", "state", "table", "constants"]
    parameters += [*writer.parameters.values(), *writer.shared]
    lines = [
        f"def {re.sub(r'[^A-Za-z0-9]', '_', f'compiled {name}')}({', '.join(parameters)}):",
        *(f"    {name} = constants[{at}]" for name, at in writer.literals.values() if name in text),
        "    for line in range(len(rows)):",
        f"        world, logged, free = rows[line], 0, {writer.words}",
        *([f"        stream[0] = {writer.parameters['rng']}[world]"] if "rng" in writer.parameters else []),
        "        if state[world, 0]:",
        "            return line, 0, logged",
        *body,
        "    return len(rows), -1, 0",
    ]
    tables = np.array(writer.table, np.int64), np.array(writer.constants, np.float64)
    return Translation(
        "\n".join(lines) + "\n",
        {name: function for function, name in writer.kernels.items()},
        (*tables, *(writer.objects.arrays[array] for array in writer.parameters), *writer.shared.values()),
        list(writer.parameters),
        writer.words + min(writer.more_words, MAX_WORDS),
        min(writer.undo_words, MAX_WORDS),
        writer.guards,
        list(writer.watches.values()),
        list(writer.random_names.values()),
        writer.logs,
        {value: name for value, (name, _) in writer.literals.items()},
        writer.touched,
    )


def load_kernel(translation: Translation) -> Callable[..., Any]:
    """The kernel cache takes only functions that have a file, so the text gets one in the cache's folder."""
    homes = [(name, function.__module__) for name, function in translation.called.items()]
    digest = hashlib.sha256(repr((translation.source, homes)).encode()).hexdigest()[:20]
    if (name := f"gridfolk_kernel_{digest}") not in sys.modules:
        module = ModuleType(name)
        vars(module).update(translation.called, np=np, math=math)
        defined: dict[str, Any] = {}
        exec(compile(translation.source, _saved(translation.source, digest), "exec"), vars(module), defined)
        vars(module)["kernel"] = kernel(defined.popitem()[1])
        sys.modules[name] = module
    return sys.modules[name].kernel


def _saved(source: str, digest: str) -> str:
    with suppress(OSError):
        if (root := cache_root()) is not None:
            path = root / f"source-{digest}" / "kernel.py"
            if not path.exists():
                path.parent.mkdir(exist_ok=True)
                # Folders with a lock are the ones that the cache prunes.
                (path.parent / "lock").touch()
                with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
                    file.write(source)
                Path(file.name).replace(path)
            return str(path)
    return "<kernel>"
