"""`sweep.json`: the runs that a folder should hold, so that a report can name them and miss them."""

import json
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import filelock

from gridfolk._base.errors import InputError
from gridfolk._base.files import atomic_write
from gridfolk.experiments.runs.folder import MANIFEST_NAME

MANIFEST_FORMAT = 1


class Entry(NamedTuple):
    folder: str
    settings: dict[str, Any]
    error: str | None = None
    """Why it could not even be set up."""


def read_manifest(folder: Path) -> list[Entry]:
    path = folder / MANIFEST_NAME
    if not path.exists():
        return []
    try:
        stored = json.loads(path.read_bytes())
        version = stored["format"]
        if version == MANIFEST_FORMAT:
            return [_entry(run) for run in stored["runs"]]
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path}: is damaged, or is not a sweep's; move it away") from None
    raise InputError(f"{path}: has format {version}, and this gridfolk reads {MANIFEST_FORMAT}")


def update_manifest(folder: Path, entries: Sequence[Entry], others: Sequence[Entry] = ()) -> None:
    """Add to the list. An earlier run stays on it for as long as its folder exists.

    `others` are runs of the sweep that other commands look after, and whatever those noted stands.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / f".{MANIFEST_NAME}.lock"):
        wanted = {entry.folder: entry for entry in (*others, *entries)}
        # Runs keep their places, and so their methods keep their order and colours in a report.
        kept = {
            entry.folder: entry
            for entry in read_manifest(folder)
            if entry.folder in wanted or (folder / entry.folder).is_dir()
        }
        kept |= {name: entry for name, entry in wanted.items() if name not in kept}
        kept |= {entry.folder: entry for entry in entries}
        stored = {"format": MANIFEST_FORMAT, "runs": [entry._asdict() for entry in kept.values()]}
        atomic_write(folder / MANIFEST_NAME, json.dumps(stored, indent=1) + "\n")


def stays_inside(name: str) -> bool:
    """Whether a relative path leads below its folder on any system."""
    path = PureWindowsPath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def _entry(run: dict[str, Any]) -> Entry:
    if not stays_inside(run["folder"]):
        raise ValueError(run["folder"])
    return Entry(run["folder"], dict(run["settings"]), run.get("error"))
