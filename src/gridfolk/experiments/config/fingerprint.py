"""What makes a run the run it is: its resolved settings, users' code and input files."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from gridfolk._base.errors import InputError
from gridfolk.experiments.config.raw import with_arrays
from gridfolk.experiments.config.schema import ADDED_KEYS, ADDED_LEARNER_KEYS

HARMLESS_KEYS = ("format", "checkpoint_seconds", "tensorboard", "pictures", "sweep", "variants")
"""Top-level keys that cannot change the result."""
MACHINE_KEYS = ("threads", "device")
"""They change only rounding, so they may change, with a note. `device` is also a key of learners."""
BUDGET_KEYS = ("steps", "episodes")
_ABSENT = "not set"


class Fingerprint(TypedDict):
    sha256: str
    """Of the settings, the seed, the schedule and the files. Extending a run leaves it as it was."""
    settings: str
    """Of the settings alone, without the seed, the budget and its schedule."""
    files: dict[str, str]
    """The SHA-256 of each plug-in and input, by its name in the run folder."""


class RunRecord(NamedTuple):
    """A stored config and the hashes of its files: all that a fingerprint is taken from."""

    config: dict[str, Any]
    files: dict[str, str]
    notes: tuple[str, ...] = ()
    """What was allowed to change on the way."""
    earlier: tuple[str, ...] = ()
    """The `sha256` from before each such change, which a checkpoint may still bear."""

    @property
    def fingerprint(self) -> Fingerprint:
        binding = binding_settings(self.config)
        shared = {key: value for key, value in binding.items() if key not in ("seed", "schedule", "budget")}
        return {"sha256": _hash([binding, self.files]), "settings": _hash(shared), "files": dict(self.files)}

    def changed_settings(self, new: "RunRecord") -> list[str]:
        return list(differences(binding_settings(self.config), binding_settings(new.config)))

    def changed_files(self, new: "RunRecord") -> list[str]:
        return [name for name, digest in self.files.items() if new.files.get(name, digest) != digest]

    def changes(self, new: "RunRecord", may_change_code: bool = False) -> list[str]:
        """All that makes `new` another experiment."""
        files = [name for name in self.changed_files(new) if not (may_change_code and name.endswith(".py"))]
        return [*self.changed_settings(new), *(f"{name} has changed" for name in files)]

    def changed_machine(self, new: "RunRecord") -> list[str]:
        return list(differences(_machine(self.config), _machine(new.config)))


def binding_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a stored config that must stay the same for as long as the run goes on."""
    binding = _without(config, (*HARMLESS_KEYS, *MACHINE_KEYS, *BUDGET_KEYS), ADDED_KEYS)
    if "options" in binding:
        # Release 1 stored an array as a list.
        binding["options"] = with_arrays(binding["options"], lambda numbers, _: numbers)
    learners = {
        group: _without(settings, MACHINE_KEYS, ADDED_LEARNER_KEYS)
        for group, settings in learner_sections(config).items()
    }
    first, *others = learners.values()
    # Equal sections are stored apart only where some are agents' own learners.
    stored = list(learner_sections(config).values())
    apart = others and stored.count(stored[0]) == len(stored)
    binding["learner"] = learners if apart or any(other != first for other in others) else first
    return binding | {"budget": "episodes" if config.get("episodes") else "steps"}


def learner_sections(config: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """A stored config's learner settings by group or agent, or under "" if all groups share them."""
    learner = config.get("learner")
    if not isinstance(learner, dict):
        return {"": {"name": learner}}
    by_group = learner and all(isinstance(section, dict) for section in learner.values())
    return learner if by_group else {"": learner}


def hash_files(paths: Mapping[str, Path]) -> dict[str, str]:
    """Of those that exist."""
    return {
        name: hashlib.sha256(read_input(path)).hexdigest() for name, path in paths.items() if path.exists()
    }


def read_input(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def differences(old: Any, new: Any, key: str = "") -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        old, new = ({str(name).lower(): value for name, value in side.items()} for side in (old, new))
        renamed = old.get("name") != new.get("name")
        for name in ["name"] if renamed else {**old, **new}:
            path = f"{key}.{name}".lstrip(".")
            yield from differences(old.get(name, _ABSENT), new.get(name, _ABSENT), path)
    elif old != new:
        yield f"{key}: was {old}, is now {new}"


def _without(section: Mapping[str, Any], keys: tuple[str, ...], added: Mapping[str, Any]) -> dict[str, Any]:
    """A newer key with the value that its absence means is left out, so fingerprints outlast releases."""
    return {
        key: value
        for key, value in section.items()
        if key not in keys and not (key in added and added[key] == value)
    }


def _machine(config: Mapping[str, Any]) -> dict[str, Any]:
    devices = {section["device"] for section in learner_sections(config).values() if "device" in section}
    return {"threads": config.get("threads"), "device": " and ".join(sorted(map(str, devices)))}


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(_canonical(value), sort_keys=True).encode()).hexdigest()


def _canonical(value: Any) -> Any:
    """What `differences` takes for equal hashes alike."""
    if isinstance(value, dict):
        return {str(key).lower(): _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
