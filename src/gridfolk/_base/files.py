"""Reading a user's text file however it was saved, and writing a file whole or not at all."""

import codecs
import os
import time
from pathlib import Path

from gridfolk._base.errors import InputError, StorageError
from gridfolk._base.limits import MAX_FILE_BYTES

PARTIAL_SUFFIX = ".partial"
_RETRY_SECONDS = (0.01, 0.05, 0.2, 0.5, 1, 2)


def atomic_write(path: Path, data: bytes | str, keep_old_as: Path | None = None) -> None:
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


def read_text(path: str | os.PathLike[str]) -> str:
    """The text of a UTF-8 or UTF-16 file, with every line break as a line feed."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path}: holds NUL characters; save the file as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")
