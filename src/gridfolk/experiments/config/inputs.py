"""The code and files that an experiment names. A run keeps copies, so that its folder stands alone."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gridfolk._base.errors import InputError
from gridfolk._base.settings import is_blank, section
from gridfolk.experiments.config.raw import RawConfig
from gridfolk.experiments.config.schema import as_list
from gridfolk.plugins import load_plugin, module_files, read_sources

INPUTS = "inputs"
POLICY_NAME = "policy.safetensors"


def named_code(raw: RawConfig) -> list[str]:
    """Every plug-in and `module:Class` in an experiment."""
    stages = raw.get("stages")
    of_stages = [
        plugin
        for keys in (stages.values() if isinstance(stages, dict) else ())
        for key, plugins in (keys.items() if isinstance(keys, dict) else ())
        if key.lower().partition(".")[0] == "plugins" and not is_blank(plugins)
        for plugin in as_list(plugins)
    ]
    return [*map(str, (*_listed_plugins(raw), *of_stages)), *_class_references(raw.data)]


def require_trust(raw: RawConfig, trusted: bool) -> None:
    if raw.is_run and not trusted and (code := named_code(raw)):
        raise InputError(
            f"{raw.name}: opening this run would run its code ({', '.join(dict.fromkeys(code))}). "
            "If you trust it, add --trust-plugins, or in Python trust_plugins=True"
        )


def copies_in(raw: RawConfig) -> dict[str, Path]:
    """The plug-ins and inputs that a run folder holds, found without running any of them."""
    inputs = RunInputs(raw.folder)
    for name in named_code(raw):
        inputs.add_plugin(name.partition(":")[0])
    paths = sorted(path for path in (raw.folder / INPUTS).rglob("[!.]*") if path.is_file())
    return inputs.files | {path.relative_to(raw.folder).as_posix(): path for path in paths}


class RunInputs:
    """`files` says, for each name in the run folder, where the file is read from."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files: dict[str, Path] = {}

    def load_code(self, raw: RawConfig) -> list[str]:
        """Run the plug-ins, and the files that `module:Class` names. Gives `plugins` for the run folder."""
        names = []
        for index, plugin in enumerate(_listed_plugins(raw)):
            with section("plugins", index):
                if not isinstance(plugin, str):
                    raise InputError(f"must be the name of a file or a module, not {plugin!r}")
                names.append(self._load(plugin))
        for reference in _class_references(raw.data):
            module = reference.partition(":")[0]
            if module_files(self.folder, module):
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

    def find(self, written: str) -> Path:
        """A path from the experiment's folder or, failing that, from the working directory."""
        beside, here = self.folder / Path(written).expanduser(), Path(written)
        try:
            return (here if here.exists() and not beside.exists() else beside).resolve()
        except (OSError, ValueError) as error:
            raise InputError(f"{written!r} is not a usable path: {error}") from None

    def add(self, name: str, path: Path) -> None:
        if self.files.setdefault(name, path) != path:
            raise InputError(f"{self.files[name]} and {path} would both be copied to {name}; rename one")

    def _load(self, plugin: str) -> str:
        load_plugin(plugin, self.folder)
        return self.add_plugin(plugin)

    def add_plugin(self, plugin: str) -> str:
        """Gives its name in the run folder."""
        if not plugin.lower().endswith(".py"):
            self._add_code(self.folder, module_files(self.folder, plugin))
            return plugin
        path = (self.folder / plugin).resolve()
        self._add_code(path.parent, [path])
        return path.name

    def _add_code(self, root: Path, files: list[Path]) -> None:
        """These files, and those beside them that they import."""
        for path in read_sources(root, files):
            self.add(path.relative_to(root).as_posix(), path)


def _listed_plugins(raw: RawConfig) -> list[Any]:
    plugins = raw.get("plugins")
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
