"""Loading users' files and modules, which register their own worlds, rewards, atoms and learners."""

import functools
import hashlib
import importlib
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from gridfolk._base.errors import InputError, PluginError, suggest

ENTRY_POINT_GROUP = "gridfolk.plugins"
_loaded_sources: dict[str, tuple[Path, bytes]] = {}


def load_plugin(plugin: str | os.PathLike[str], folder: str | os.PathLike[str] = ".") -> ModuleType:
    """Run a `.py` file, or import a module, so that it can register things. Both are sought in `folder`.

    A file becomes the module of its own name, so `my_reward.py` can be referred to as `my_reward:Class`.
    Loading a file again runs it again only if it has changed, or another has taken its name since.
    """
    name, folder = os.fspath(plugin), Path(folder)
    if name.lower().endswith(".py"):
        return _load_file((folder / name).resolve())
    if (folder / f"{name}.py").is_file():
        return _load_file((folder / f"{name}.py").resolve())
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"plug-in {name!r} is neither a .py file nor the name of a module")
    with _running(name, folder.resolve()):
        if importlib.util.find_spec(name.partition(".")[0]) is not None:
            return importlib.import_module(name)
    raise InputError(f"there is no module {name!r}, and no file {name}.py in {folder}")


@functools.cache
def load_entry_points() -> None:
    """Import the plug-ins that installed packages announce."""
    for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        with _running(entry.value):
            entry.load()


def _load_file(path: Path) -> ModuleType:
    try:
        source = path.read_bytes()
    except OSError as error:
        nearby = [file.name for file in path.parent.glob("*.py")]
        hint = f"; {suggest(path.name, nearby)}" if nearby else ""
        raise InputError(f"plug-in {path} cannot be read: {error.strerror}{hint}") from None
    name = _module_name(path)
    present = sys.modules.get(name)
    # A file that the user has imported already must not define its classes a second time.
    if present is not None and _loaded_sources.get(name, (path, source)) == (path, source):
        return present
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    # Cached kernels find their module by this name in later processes.
    sys.modules[name] = module
    _loaded_sources[name] = (path, source)
    try:
        with _running(path.name, path.parent):
            exec(compile(source, path, "exec"), vars(module))
    except BaseException:
        del sys.modules[name], _loaded_sources[name]
        raise
    return module


def _module_name(path: Path) -> str:
    """The file's own name, unless that would hide an installed module."""
    if path.stem in _loaded_sources:
        return path.stem
    if path.stem.isidentifier():
        present = sys.modules.get(path.stem)
        rival = getattr(present, "__spec__", None) if present else importlib.util.find_spec(path.stem)
        if (present is None and rival is None) or (
            rival and rival.origin and Path(rival.origin).resolve() == path
        ):
            return path.stem
    return f"gridfolk_plugin_{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"


@contextmanager
def _running(name: str, folder: Path | None = None) -> Iterator[None]:
    """Let a plug-in import the files beside it, and say where it failed."""
    added = [] if folder is None else [str(folder)]
    sys.path += added
    try:
        yield
    except (Exception, SystemExit) as error:
        raise PluginError.caused_by(f"loading plug-in {name}", error) from error
    finally:
        for entry in added:
            sys.path.remove(entry)
