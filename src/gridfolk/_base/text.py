"""Reading a user's text file, however their editor saved it."""

import codecs
import os
from pathlib import Path

from gridfolk._base.errors import InputError
from gridfolk._base.limits import MAX_FILE_BYTES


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
