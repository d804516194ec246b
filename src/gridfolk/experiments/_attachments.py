"""The code and files that an experiment names. A run keeps copies, so that its folder stands alone."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gridfolk._base.errors import InputError
from gridfolk._base.settings import is_blank, section
from gridfolk.assembly._plugins import load_plugin
from gridfolk.experiments._config import as_list
from gridfolk.experiments._source import Source

INPUTS = "inputs"


def named_code(source: Source) -> list[str]:
    """Every plug-in and `module:Class` in an experiment."""
    return [*map(str, _listed_plugins(source)), *_class_references(source.data)]


def require_trust(source: Source, trusted: bool) -> None:
    if source.is_run and not trusted and (code := named_code(source)):
        raise InputError(
            f"{source.name}: opening this run would run its code ({', '.join(dict.fromkeys(code))}). "
            "If you trust it, add --trust-plugins, or in Python trust_plugins=True"
        )


def copies_in(source: Source) -> dict[str, Path]:
    """The plug-ins and inputs that a run folder holds, found without running any of them."""
    attachments = Attachments(source.folder)
    for name in named_code(source):
        attachments.add_plugin(name.partition(":")[0])
    inputs = sorted(path for path in (source.folder / INPUTS).rglob("[!.]*") if path.is_file())
    return attachments.files | {path.relative_to(source.folder).as_posix(): path for path in inputs}


class Attachments:
    """`files` says, for each name in the run folder, where the file is read from."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.files: dict[str, Path] = {}

    def load_code(self, source: Source) -> list[str]:
        """Run the plug-ins, and the files that `module:Class` names. Gives `plugins` for the run folder."""
        names = []
        for index, plugin in enumerate(_listed_plugins(source)):
            with section("plugins", index):
                if not isinstance(plugin, str):
                    raise InputError(f"must be the name of a file or a module, not {plugin!r}")
                names.append(self._load(plugin))
        for reference in _class_references(source.data):
            module = reference.partition(":")[0]
            if _module_files(self._folder, module):
                self._load(module)
        return names

    def with_found_files(self, options: Any, key: str = "") -> Any:
        """Options in which each `..._file` that exists has its full path."""
        if isinstance(options, dict):
            return {name: self.with_found_files(value, name) for name, value in options.items()}
        if isinstance(options, list):
            return [self.with_found_files(value, key) for value in options]
        if (
            isinstance(options, str)
            and key.lower().endswith("_file")
            and (path := self.find(options)).is_file()
        ):
            self.add(f"{INPUTS}/{path.name}", path)
            return str(path)
        return options

    def find(self, given: str) -> Path:
        """A path from the experiment's folder or, failing that, from the working directory."""
        beside, here = self._folder / Path(given).expanduser(), Path(given)
        try:
            return (here if here.exists() and not beside.exists() else beside).resolve()
        except (OSError, ValueError) as error:
            raise InputError(f"{given!r} is not a usable path: {error}") from None

    def add(self, name: str, path: Path) -> None:
        if self.files.setdefault(name, path) != path:
            raise InputError(f"{self.files[name]} and {path} would both be copied to {name}; rename one")

    def _load(self, plugin: str) -> str:
        load_plugin(plugin, self._folder)
        return self.add_plugin(plugin)

    def add_plugin(self, plugin: str) -> str:
        """Gives its name in the run folder."""
        if not plugin.lower().endswith(".py"):
            self._add_module(self._folder, plugin)
            return plugin
        path = (self._folder / plugin).resolve()
        self._add_code(path.parent, path)
        return path.name

    def _add_module(self, root: Path, module: str) -> None:
        for path in _module_files(root, module):
            self._add_code(root, path)

    def _add_code(self, root: Path, path: Path) -> None:
        """A file, and the files beside it that it imports."""
        name = path.relative_to(root).as_posix()
        if self.files.get(name) != path:
            self.add(name, path)
            for module in _imports(path):
                self._add_module(root, module)


def _listed_plugins(source: Source) -> list[Any]:
    plugins = source.get("plugins")
    return [] if is_blank(plugins) else as_list(plugins)


def _class_references(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for item in value:
            yield from _class_references(item)
    elif isinstance(value, str):
        module, _, name = value.strip().partition(":")
        if all(part.isidentifier() for part in (*module.split("."), name)):
            yield value.strip()


def _module_files(root: Path, module: str) -> list[Path]:
    """The source of a module in `root`: one file, or all of its package."""
    top = module.partition(".")[0]
    if top == "gridfolk":
        return []
    if (root / top / "__init__.py").is_file():
        return sorted((root / top).rglob("*.py"))
    path = root / f"{module.replace('.', '/')}.py"
    return [path] if path.is_file() else []


def _imports(path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, FileNotFoundError):
        # Part of a package that the plug-in never imports, or a copy that is gone.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
