"""State trees on disk: safetensors for the arrays, JSON for the rest, and a checksum over both."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from gridfolk._base.errors import StorageError
from gridfolk._base.files import atomic_write
from gridfolk._base.trees import Tree

TREE_FORMAT = 1
_ARRAY = "__array__"


def save_tree(path: Path, tree: Tree, keep_old_as: Path | None = None) -> None:
    tensors: dict[str, np.ndarray] = {}

    def stand_in(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
            raise StorageError(f"{path}: cannot hold a {type(value).__name__}; keep state in plain values")
        # The writer silently corrupts arrays that are not contiguous.
        tensors[name := str(len(tensors))] = np.asarray(value, order="C")
        return {_ARRAY: name}

    outline = json.dumps({"format": TREE_FORMAT, "tree": tree}, default=stand_in)
    tensors["outline"] = np.frombuffer(outline.encode(), np.uint8)
    atomic_write(path, safetensors.numpy.save(tensors, {"sha256": hash_arrays(tensors)}), keep_old_as)


def load_tree(path: Path) -> Tree:
    """What `save_tree` wrote, or a `StorageError` if even one byte has changed."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            checksum = (file.metadata() or {}).get("sha256")
            tensors = {name: np.array(file.get_tensor(name)) for name in file.keys()}
    except FileNotFoundError:
        raise StorageError(f"{path}: is missing") from None
    except (safetensors.SafetensorError, OSError, ValueError, TypeError) as error:
        raise StorageError(f"{path}: is damaged ({error})") from None
    if checksum != hash_arrays(tensors) or "outline" not in tensors:
        raise StorageError(f"{path}: is damaged (its checksum does not match)")
    stored = json.loads(
        tensors["outline"].tobytes(),
        object_hook=lambda part: tensors[part[_ARRAY]] if _ARRAY in part else part,
    )
    if stored["format"] != TREE_FORMAT:
        raise StorageError(f"{path}: has format {stored['format']}, and this gridfolk reads {TREE_FORMAT}")
    return stored["tree"]


def hash_arrays(arrays: Mapping[str, np.ndarray]) -> str:
    """SHA-256 of names, types, shapes and numbers, whatever their order and memory layout."""
    digest = hashlib.sha256()
    for name in sorted(arrays):
        array = np.asarray(arrays[name], order="C")
        digest.update(f"{name} {array.dtype.str} {array.shape}\n".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
