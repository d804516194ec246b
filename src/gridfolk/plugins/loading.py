"""Loading users' files and modules, which register their own worlds, rewards, atoms and learners."""

import hashlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from gridfolk._base.errors import InputError, PluginError, suggest
from gridfolk._base.files import read_text
from gridfolk.plugins.registry import PLUGIN_FILES, REGISTRATIONS, load_entry_points
from gridfolk.plugins.sources import (
    edited_modules,
    forget_module,
    is_remembered,
    module_files,
    remember_sources,
)

_registrations: dict[str, list[Callable[[], None]]] = {}
"""What each file that was run here has registered, by module name."""

_neighbours: dict[str, Path] = {}
"""Plug-ins, and the modules that they imported from their own folders, with those folders."""


def load_plugin(plugin: str | os.PathLike[str], folder: str | os.PathLike[str] = ".") -> ModuleType:
    """Run a `.py` file, or import a module, so that it can register things. Both are sought in `folder`.

    A file becomes the module of its own name, so `my_reward.py` can be referred to as `my_reward:Class`.
    Loading a file again runs it again only if it or a file that it imports has changed, or another has
    taken its name since.
    Either way, the names that it registers are its own again.
    """
    name, folder = os.fspath(plugin), Path(folder)
    # Installed plug-ins go first, so that a user's own file has the last word.
    load_entry_points()
    if name.lower().endswith(".py") and "\0" not in name:
        return _load_file((folder / name).resolve())
    if os.path.isfile(folder / f"{name}.py"):
        return _load_file((folder / f"{name}.py").resolve())
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"plug-in {name!r} is neither a .py file nor the name of a module")
    root = folder.resolve()
    _forget_namesakes(root)
    for edited in edited_modules(root, module_files(root, name)):
        forget_module(edited)
    with _running(name, root):
        try:
            module = importlib.import_module(name)
            remember_sources(root, module_files(root, name))
            return module
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
    raise InputError(f"there is no module {name!r}, and no file {name}.py in {folder}")


def _load_file(path: Path) -> ModuleType:
    if not os.path.isfile(path):
        nearby = [file.name for file in path.parent.glob("*.py")]
        raise InputError(
            f"there is no plug-in {path}" + (f"; {suggest(path.name, nearby)}" if nearby else "")
        )
    _forget_namesakes(path.parent)
    source, name = read_text(path), _module_name(path)
    edited = edited_modules(path.parent, [path])
    # The user holds a module that they imported themselves, so it is brought up to date in place.
    imported = None if is_remembered(name) else sys.modules.get(name)
    for stale in edited:
        forget_module(stale)
    if name in sys.modules:
        for register in _registrations.get(name, ()):
            register()
    else:
        _run(name, path, source, imported)
    remember_sources(path.parent, [path])
    PLUGIN_FILES[path.stem] = sys.modules[name]
    return sys.modules[name]


def _run(name: str, path: Path, source: str, module: ModuleType | None) -> None:
    spec = importlib.util.spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
    assert spec is not None
    module = module or importlib.util.module_from_spec(spec)
    # Cached kernels find their module by this name in later processes.
    sys.modules[name] = module
    _neighbours[name] = path.parent
    first = len(REGISTRATIONS)
    try:
        with _running(path.name, path.parent):
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        forget_module(name)
        raise
    _registrations[name] = REGISTRATIONS[first:]


def _module_name(path: Path) -> str:
    """The file's own name, unless that would hide an installed module."""
    if path.stem.isidentifier():
        present = sys.modules.get(path.stem)
        rival = getattr(present, "__spec__", None) if present else importlib.util.find_spec(path.stem)
        if (present is None and rival is None) or (
            rival and rival.origin and Path(rival.origin).resolve() == path
        ):
            return path.stem
    return f"gridfolk_plugin_{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"


@contextmanager
def _running(name: str, folder: Path) -> Iterator[None]:
    """Let a plug-in import the files beside it, and say where it failed."""
    known = set(sys.modules)
    sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        yield
    except (Exception, SystemExit) as error:
        raise PluginError.caused_by(f"loading plug-in {name}", error) from error
    finally:
        sys.path.remove(str(folder))
        _neighbours.update({new: folder for new in sys.modules.keys() - known if _lies_in(folder, new)})


def _forget_namesakes(folder: Path) -> None:
    """Two experiments may each have a `helpers.py`, and each must get its own."""
    for name, home in list(_neighbours.items()):
        top = folder / name.partition(".")[0]
        if home != folder and (top.is_dir() or top.with_suffix(".py").is_file()):
            del _neighbours[name]
            forget_module(name)
            _registrations.pop(name, None)


def _lies_in(folder: Path, name: str) -> bool:
    top, file = folder / name.partition(".")[0], getattr(sys.modules[name], "__file__", None)
    return isinstance(file, str) and (Path(file) == top.with_suffix(".py") or Path(file).is_relative_to(top))
