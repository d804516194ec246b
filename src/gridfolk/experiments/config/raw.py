"""An experiment as the user gave it: a file, a folder or a dict, with any overrides."""

import copy
import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from gridfolk._base.errors import InputError, InputTypeError, suggest
from gridfolk._base.settings import section
from gridfolk._base.yaml import MAX_YAML_DEPTH, Document, load_yaml
from gridfolk.compat import is_config_folder, translate_folder
from gridfolk.experiments.config.overrides import (
    Key,
    apply_override,
    find_key,
    holds,
    normalised,
    require_distinct_keys,
)

CONFIG_NAME = "config.yaml"
ExperimentLike = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class RawConfig:
    """Reading a file or a run folder runs none of the code that it names."""

    data: dict[str, Any]
    folder: Path
    """Where its relative paths start."""
    name: str = ""
    """The file or folder, for messages."""
    document: Document | None = None
    is_run: bool = False
    """Whether the user named a run folder, whose code runs only if trusted."""
    config_folder: Path | None = None
    """The predator-prey config folder, or the file in one, that it was translated from."""
    overridden: tuple[tuple[Key, str], ...] = ()
    """The path of each override so far, and where it came from."""
    applied: tuple[tuple[str, Any], ...] = ()
    """Their dotted keys and values."""

    def get(self, key: str) -> Any:
        """A top-level value in any letter case, or None."""
        return self.data.get(find_key(self.data, key) or key)

    def with_overrides(self, overrides: Mapping[str, Any] | None, origin: str = "command line") -> Self:
        """A copy with dotted keys set. A mistake in one of them is reported as lying in `origin`."""
        # The more exact key wins, whatever the order. `device` is only a default for `learner`.
        pairs = sorted(
            (overrides or {}).items(),
            key=lambda pair: (str(pair[0]).count("."), str(pair[0]).lower() != "device"),
        )
        learners = [value for dotted, value in pairs if str(dotted).lower() == "learner.name"]
        data = self._data_for(learners[0] if learners else None)
        try:
            require_distinct_keys(dict.fromkeys(overrides or ()))
            paths = [
                (apply_override(data, dotted, _plain_entry(dotted, value)), origin) for dotted, value in pairs
            ]
            data = normalised(data)
        except InputError as error:
            raise type(error)(f"{origin}: {error}") from None
        raw = replace(self, data=data, overridden=(*self.overridden, *paths), applied=(*self.applied, *pairs))
        refined = {path[:length] for path, _ in paths for length in range(len(path))}
        raw.require_kept(
            len(self.applied) + number
            for number, ((path, _), (_, value)) in enumerate(zip(paths, pairs, strict=True))
            if not (path in refined and isinstance(value, Mapping | list))
        )
        return raw

    def last_stage(self) -> Self:
        """A copy with the keys of its last stage, and no stages."""
        stages = self.get("stages")
        return self.stage(list(stages)[-1]) if stages and isinstance(stages, dict) else self

    def stage(self, name: str) -> Self:
        keys, place = self.get("stages")[name], self._place(("stages", name))
        shared = replace(self, data={key: value for key, value in self.data.items() if key != "stages"})
        if not (keys is None or isinstance(keys, dict)):
            raise InputError(f"{place}: stages.{name}: must be a mapping of dotted keys, not {keys!r}")
        return shared.with_overrides(keys, f"{place}: stages.{name}".lstrip(": "))

    def require_kept(self, numbers: Iterable[int]) -> None:
        """Refuse if any of these overrides, by their places in `applied`, has lost to a later one."""
        for number in numbers:
            (path, origin), (dotted, value) = self.overridden[number], self.applied[number]
            if not holds(self.data, path, _plain_entry(dotted, value)):
                later = ", ".join(dict.fromkeys(key for key, _ in self.applied[number + 1 :]))
                raise InputError(f"{origin}: {dotted}: is set again by another key ({later}); set it once")

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Add the file and line to any `InputError` about a key."""
        try:
            yield
        except InputError as error:
            raise self.located(error) from error.__cause__

    def located(self, error: InputError) -> InputError:
        place = self._place(error.key)
        return type(error)(f"{place}: {error}") if place else error

    def _data_for(self, learner: Any) -> dict[str, Any]:
        """A copy of the data. A config folder's params mean other settings for another learner."""
        if self.config_folder is None or not isinstance(learner, str):
            return copy.deepcopy(self.data)
        data: dict[str, Any] = _plain(translate_folder(self.config_folder, learner))
        for dotted, value in self.applied:
            apply_override(data, dotted, _plain_entry(dotted, value))
        return data

    def _place(self, key: Key) -> str:
        if key[:1] == ("options",) and not self.get("options"):
            key = ("world",)  # An id may imply options.
        for path, origin in reversed(self.overridden):
            shared = min(len(path), len(key))
            if shared and _lowered(path[:shared]) == _lowered(key[:shared]):
                return origin
        return self.name if self.document is None else self.document.where(key)


def read_raw_config(experiment: ExperimentLike) -> RawConfig:
    """From an experiment file, a run folder, a predator-prey config folder or a file in one, or a dict."""
    raw = _read(experiment)
    with raw.locating():
        raw = replace(raw, data=normalised(raw.data))
    _require_known_sweep_keys(raw)
    return raw


def _require_known_sweep_keys(raw: RawConfig) -> None:
    """As far as their first part, so that `train` finds a typo too. A sweep checks the rest."""
    variants = raw.get("variants")
    sections = (
        {("variants", name): keys for name, keys in variants.items()} if isinstance(variants, dict) else {}
    )
    for path, keys in [(("sweep",), raw.get("sweep")), *sections.items()]:
        for key in keys if isinstance(keys, dict) else ():
            from gridfolk.experiments.config.schema import ExperimentConfig

            if (top := key.partition(".")[0]).lower() not in ExperimentConfig.model_fields:
                place = raw.document.where((*path, key)) if raw.document else path[0]
                raise InputError(
                    f"{place}: {top}: unknown key; {suggest(top, ExperimentConfig.model_fields)}"
                )


def _read(experiment: ExperimentLike) -> RawConfig:
    if isinstance(experiment, Mapping):
        return RawConfig(_plain(experiment), Path.cwd())
    if not isinstance(experiment, str | os.PathLike):
        raise InputTypeError(f"an experiment is a path or a dict, not {reprlib.repr(experiment)}")
    path = Path(experiment)
    if os.path.isfile(path / CONFIG_NAME):
        return replace(read_file(path / CONFIG_NAME), is_run=True)
    if is_config_folder(path):
        folder = path if path.is_dir() else path.parent
        return RawConfig(_plain(translate_folder(path)), folder.resolve(), str(path), config_folder=path)
    if not os.path.isdir(path):
        return read_file(path)
    files = sorted(file.name for file in path.glob("*.y*ml"))
    if "experiment.yaml" in files or len(files) == 1:
        return read_file(path / ("experiment.yaml" if len(files) > 1 else files[0]))
    choices = f"name one of {', '.join(files)}" if files else "it holds no YAML file"
    raise InputError(f"{path}: is neither a run folder nor a config folder; {choices}")


def read_file(path: Path) -> RawConfig:
    document = load_yaml(path)
    if not isinstance(document.data, dict):
        found = "is empty" if document.data is None else f"holds only {reprlib.repr(document.data)}"
        raise InputError(f"{path}, line 1: {found}; an experiment needs keys, at least `world: ID`")
    return RawConfig(document.data, path.parent.resolve(), str(path), document)


def with_arrays(options: Any, make: Callable[[Any, Any], Any] = np.array) -> Any:
    """Options as the world takes them: with an array for each `{ndarray: [...], dtype: ...}`."""
    if isinstance(options, dict) and options.keys() == {"ndarray", "dtype"}:
        try:
            return make(options["ndarray"], options["dtype"])
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{reprlib.repr(options)} is not an array: {error}", ["options"]) from None
    if isinstance(options, dict):
        return {key: with_arrays(value, make) for key, value in options.items()}
    return [with_arrays(value, make) for value in options] if isinstance(options, list) else options


def _plain_entry(key: Any, value: Any, depth: int = 0, keep_arrays: bool = False) -> Any:
    """Users' worlds and components must get their arrays back. Elsewhere an array is a list."""
    top = str(key).lower().partition(".")[0]
    if top == "sweep" and isinstance(value, Mapping):
        value = {
            axis: list(values) if isinstance(values, np.ndarray) else values for axis, values in value.items()
        }
    return _plain(value, depth, keep_arrays or top == "options")


def _plain(value: Any, depth: int = 0, keep_arrays: bool = False) -> Any:
    """A copy made of what YAML can hold, so that a run and its `config.yaml` cannot differ."""
    if depth > MAX_YAML_DEPTH:
        raise InputError(f"is nested deeper than the limit of {MAX_YAML_DEPTH} levels")
    if keep_arrays and isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biuf":
        return {"ndarray": value.tolist(), "dtype": value.dtype.name}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        plain = {}
        for key, item in value.items():
            with section(str(key)):
                if str(key) in plain:
                    raise InputError("is given twice")
                is_goal = depth == 0 and str(key).lower() == "objective"
                plain[str(key)] = _plain_entry(
                    key, _spelled_objective(item) if is_goal else item, depth + 1, keep_arrays
                )
        return plain
    if isinstance(value, list | tuple | range):
        return [_plain(item, depth + 1, keep_arrays) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise InputTypeError(
        f"{reprlib.repr(value)} cannot be written to config.yaml; register it and give its name instead"
    )


def _spelled_objective(objective: Any) -> Any:
    """Settings in place of the objects that the Python API also takes."""
    from gridfolk.objectives import ObjectiveSettings

    try:
        return _plain(objective, 1)
    except InputTypeError:
        return ObjectiveSettings.parse(objective).resolved()


def _lowered(key: Key) -> list[str]:
    return [str(part).lower() for part in key]
