"""Writing a file whole or not at all."""

import os
import time
from pathlib import Path

from gridfolk._base.errors import StorageError

PARTIAL_SUFFIX = ".partial"
_RETRY_SECONDS = (0.01, 0.05, 0.2, 0.5, 1, 2)


def write_whole(path: Path, data: bytes | str, keep_old_as: Path | None = None) -> None:
    """Write to a hidden file, flush it to the disk, and only then give it its name."""
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(data.encode() if isinstance(data, str) else data)
                file.flush()
                os.fsync(file.fileno())
            if keep_old_as is not None and path.exists():
                _replace(path, keep_old_as)
            _replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"{path}: cannot be written: {error.strerror}") from None


def _replace(source: Path, target: Path) -> None:
    """Windows refuses for as long as a reader has either file open."""
    for seconds in _RETRY_SECONDS:
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(seconds)
    return os.replace(source, target)
