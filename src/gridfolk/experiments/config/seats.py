"""The `policies` section: which fixed policies may sit in which seats, and the files behind them."""

import glob
import os
import reprlib
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from gridfolk._base.errors import InputError, UnknownNameError, suggest
from gridfolk._base.settings import section
from gridfolk.engine import WorldSpec
from gridfolk.experiments.config.inputs import INPUTS, POLICY_NAME, RunInputs, copies_in, require_trust
from gridfolk.experiments.config.raw import CONFIG_NAME, read_raw_config
from gridfolk.experiments.config.schema import as_list
from gridfolk.plugins import load_entry_points
from gridfolk.policies import POLICIES, RESERVED_NAMES, scripted_class

RANDOM, CURRENT, PAST = RESERVED_NAMES
COPIES = f"{INPUTS}/policies"
MAX_POOL = 1000


class Entry(NamedTuple):
    name: str
    folder: Path | None = None
    """Where it is, if it is a run."""


class Pool(NamedTuple):
    """A seat, and the policies that each episode draws one of."""

    seat: str
    agents: tuple[int, ...]
    entries: tuple[Entry, ...]

    def has(self, name: str) -> bool:
        return Entry(name) in self.entries


def read_pools(
    written: Mapping[str, Any], spec: WorldSpec, inputs: RunInputs, trusted: bool, copies: Path | None = None
) -> tuple[Pool, ...]:
    """An agent's entry wins over its group's. The run folder `copies` may hold runs that are gone."""
    pools: dict[str, Pool] = {}
    for key, listed in written.items():
        with section(key):
            agents = tuple(spec.select(key))
            names = [group.name for group in spec.groups] + list(spec.agents)
            seat = key if key in names else next(name for name in names if name.lower() == key.lower())
            if seat in pools:
                raise InputError("is given twice")
            if listed is None:
                continue
            entries = [entry for item in as_list(listed) for entry in _entries(item, spec, inputs, copies)]
            if not 1 <= len(entries) <= MAX_POOL:
                found = f"has {len(entries):,} entries" if entries else "is an empty pool"
                raise InputError(f"{found}; it needs from 1 to {MAX_POOL:,} policies")
            for entry in entries:
                _add_files(entry, inputs, trusted)
            pools[seat] = Pool(seat, agents, tuple(entries))
    for group in (group for group in spec.groups if group.name in pools):
        pool = pools[group.name]
        left = tuple(agent for agent in pool.agents if spec.agents[agent] not in pools.keys() - {pool.seat})
        if not left:
            raise InputError("has no effect, as each of its agents has an entry of its own", [pool.seat])
        pools[pool.seat] = pool._replace(agents=left)
    return tuple(sorted(pools.values(), key=lambda pool: pool.agents))


def stored_pools(pools: tuple[Pool, ...]) -> dict[str, Any] | None:
    """The section again, with its patterns written out."""
    names = {pool.seat: [entry.name for entry in pool.entries] for pool in pools}
    return {seat: listed if len(listed) > 1 else listed[0] for seat, listed in names.items()} or None


def runs_in(folder: Path) -> list[Path]:
    """The folder if it is a run, and otherwise those below it, as in a sweep."""
    runs = []
    for path, below, files in os.walk(folder):
        below[:] = [] if CONFIG_NAME in files else sorted(name for name in below if not name.startswith("."))
        runs += [Path(path)] * (CONFIG_NAME in files)
    return runs


def _entries(item: Any, spec: WorldSpec, inputs: RunInputs, copies: Path | None) -> Iterator[Entry]:
    if not isinstance(item, str) or not item.strip():
        raise InputError(f"must be a policy's name, a run folder or a list of them, not {reprlib.repr(item)}")
    item = item.strip()
    load_entry_points()
    module, colon, name = item.partition(":")
    if item.lower() in RESERVED_NAMES:
        yield Entry(item.lower())
    elif item in POLICIES or (colon and name.isidentifier() and module.replace(".", "_").isidentifier()):
        scripted_class(item, spec.family)
        yield Entry(POLICIES.spelling(item))
    else:
        yield from _runs(item, inputs, copies)


def _runs(written: str, inputs: RunInputs, copies: Path | None) -> list[Entry]:
    pattern = os.path.expanduser(written)
    roots = [inputs.folder, Path.cwd()]
    own_copies = None if copies is None else copies / COPIES
    if copies is not None:
        # A run's own config means its own copies.
        roots.insert(0 if copies.resolve() == inputs.folder else len(roots), copies / COPIES)
    for root in roots:
        sought, entries = _copy_name(pattern) if root == own_copies else pattern, []
        for match in [sought] if os.path.exists(root / sought) else sorted(glob.glob(sought, root_dir=root)):
            for run in runs_in(root / match):
                parts = PurePath(match, run.relative_to(root / match)).parts
                name = PurePath(*(map(unquote, parts) if root == own_copies else parts)).as_posix()
                taken = name in POLICIES or name.lower() in RESERVED_NAMES
                # A pattern may come to match the run itself.
                if copies is None or run.resolve() != copies.resolve():
                    entries.append(Entry(f"./{name}" if taken else name, run.resolve()))
        if entries:
            return entries
    if glob.has_magic(written):
        raise InputError(f"the pattern {written!r} matches no run folder")
    names = suggest(written, (*RESERVED_NAMES, *POLICIES.names()))
    raise UnknownNameError(f"{written!r} is neither a run folder nor a policy's name; {names}")


def _copy_name(path: str) -> str:
    """A relative path that `unquote` turns back into this one, part by part."""
    return "/".join(quote(part, safe="*?[]!=+, ").replace("..", "%2E%2E") for part in PurePath(path).parts)


def _add_files(entry: Entry, inputs: RunInputs, trusted: bool) -> None:
    """All that loading its learners needs."""
    if entry.folder is None:
        return
    raw = read_raw_config(entry.folder)
    require_trust(raw, trusted)
    if not (entry.folder / POLICY_NAME).is_file():
        raise InputError(f"{entry.name} has no {POLICY_NAME} yet; train it further")
    files = {name: path for name, path in copies_in(raw).items() if not name.startswith(f"{COPIES}/")}
    for name, path in (files | {name: entry.folder / name for name in (CONFIG_NAME, POLICY_NAME)}).items():
        inputs.add(f"{COPIES}/{_copy_name(entry.name)}/{name}", path)
