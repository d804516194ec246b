"""Finding and reading the six files of a PPAGE config folder."""

import os
from pathlib import Path
from typing import Any

from gridfolk._base.errors import InputError
from gridfolk._base.yaml import Document, load_yaml

WORLD_FILES = ("env", "agents", "observations", "rewards", "actions")
USUAL_EXPERIMENT = "experiment.yaml"
_OPTIONAL_FILE = "actions"


class MissingFileError(InputError, FileNotFoundError):
    """A config folder, or one of its files, is not there."""


class Configs(dict[str, Any]):
    """Each file's data by its stem. It also remembers where they came from, for plug-ins and messages."""

    def __init__(self, folder: Path, documents: dict[str, Document]) -> None:
        super().__init__({stem: document.data for stem, document in documents.items()})
        self.folder, self.documents = folder, documents
        self.setdefault(_OPTIONAL_FILE, {_OPTIONAL_FILE: {"type": "discrete_5", "params": {}}})


def yaml_files(folder: Path) -> dict[str, Path]:
    """A folder's YAML files by their stem in lower case. Of two alike, the one spelt as usual wins."""
    try:
        paths = [path for path in folder.iterdir() if path.suffix.lower() in (".yaml", ".yml")]
    except (OSError, ValueError):
        return {}
    paths.sort(key=lambda path: (path.name == f"{path.stem.lower()}.yaml", path.name))
    return {path.stem.lower(): path for path in paths}


def read_configs(folder: Path, experiment_file: str | os.PathLike[str]) -> Configs:
    if not os.path.isdir(folder):
        raise MissingFileError(f"{folder} is not a folder")
    files = yaml_files(folder)
    for stem in WORLD_FILES:
        if stem not in files and stem != _OPTIONAL_FILE:
            raise MissingFileError(f"{folder} has no {stem}.yaml, which a config folder needs")
    paths = {stem: files[stem] for stem in WORLD_FILES if stem in files}
    paths["experiment"] = _experiment_path(folder, files, os.fspath(experiment_file))
    return Configs(folder.resolve(), {stem: load_yaml(path) for stem, path in paths.items()})


def _experiment_path(folder: Path, files: dict[str, Path], name: str) -> Path:
    if os.path.isfile(folder / name):
        return folder / name
    if (stem := Path(name).stem.lower()) in files and stem not in WORLD_FILES:
        return files[stem]
    choices = sorted(path for stem, path in files.items() if stem.partition("_")[0] == "experiment")
    if name == USUAL_EXPERIMENT and len(choices) == 1:
        return choices[0]
    listed = f"; name one of {', '.join(path.name for path in choices)}" if choices else ""
    raise MissingFileError(f"{folder} has no {name}{listed}")
