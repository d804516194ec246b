"""Checkpoints of users' learners, which may hold tensors, networks, optimisers and objects of their own."""

import enum
import sys
import warnings
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from types import ModuleType
from typing import Any

from gridfolk._base.errors import is_users_file
from gridfolk._base.trees import Shared, Tree, from_tree, to_tree
from gridfolk.plugins import capture_attributes, restore_attributes

_KEPT_ELSEWHERE = ("task", "settings", "log", "notes", "steps_done")


def pack(value: Any) -> Tree:
    """`to_tree`, for a value that may hold tensors."""
    tensors = {path: part for path, part in _walk(value, "", ()) if _is_torch(part, "Tensor")}
    return {
        "tree": to_tree(value, Shared(tensors)),
        "tensors": {path: _tensor_tree(tensor) for path, tensor in tensors.items()},
    }


def unpack(packed: Tree) -> Any:
    tensors = {path: _tensor(tree) for path, tree in packed["tensors"].items()}
    return from_tree(packed["tree"], Shared(tensors))


def capture_learner(learner: Any) -> Tree:
    """Its attributes. Objects that only a constructor can make are stored with the paths that reach them."""
    objects, paths = {}, dict[int, list[str]]()
    for path, part in _objects_of(learner):
        paths.setdefault(id(part), []).append(path)
        objects[paths[id(part)][0]] = part
    shared = Shared(objects | _surroundings(learner))
    state = capture_attributes(learner, _KEPT_ELSEWHERE, shared)
    state["objects"] = [{"paths": paths[id(part)], **_capture(part, shared)} for part in objects.values()]
    if objects or vars(learner).keys() - {*state["values"], *_KEPT_ELSEWHERE}:
        # Whatever else cannot be put back, the policy can.
        state["weights"] = pack(dict(learner.weights()))
        if torch := sys.modules.get("torch"):
            state["torch_random"] = torch.get_rng_state().numpy()
    return state


def restore_learner(learner: Any, state: Tree) -> None:
    """Objects are filled in place, so an optimiser still trains its network."""
    if "weights" in state:
        learner.load_weights(unpack(state["weights"]))
    present, objects, taken = dict(_objects_of(learner)), dict[str, Any](), set[int]()
    # An object with several paths, such as the network in use among some, takes what the others leave.
    saved_objects = sorted(state.get("objects", ()), key=lambda saved: len(saved["paths"]))
    for saved in saved_objects:
        free = (present[path] for path in saved["paths"] if path in present)
        part = next((part for part in free if id(part) not in taken), None)
        taken.add(id(part))
        if "tensor" in saved:
            part = _refilled(part, _tensor(saved["tensor"]))
        if part is not None:
            objects[saved["paths"][0]] = part
    shared = Shared(objects | _surroundings(learner))
    for saved in saved_objects:
        if (part := objects.get(saved["paths"][0])) is None:
            continue
        if "state_dict" in saved:
            part.load_state_dict(unpack(saved["state_dict"]))
        elif "generator" in saved:
            part.set_state(_tensor(saved["generator"]))
        elif "attributes" in saved:
            _restore_attributes(part, saved["attributes"], (), shared)
    _restore_attributes(learner, state, _KEPT_ELSEWHERE, shared)
    if "torch_random" in state and (torch := sys.modules.get("torch")):
        torch.set_rng_state(torch.tensor(state["torch_random"]))


def _capture(part: Any, shared: Shared) -> Tree:
    if _is_torch(part, "Tensor"):
        return {"tensor": _tensor_tree(part)}
    if _is_torch(part, "Generator"):
        return {"generator": _tensor_tree(part.get_state())}
    if _has_state_dict(part):
        return {"state_dict": pack(part.state_dict())}
    return {"attributes": capture_attributes(part, (), shared)}


def _restore_attributes(owner: Any, state: Tree, skip: Collection[str], shared: Shared) -> None:
    values = dict(state["values"])
    for name, tree in state["values"].items():
        try:
            from_tree(tree, shared)
        except KeyError:
            del values[name]
            warnings.warn(
                f"{type(owner).__name__}.{name} is not restored, so resuming is not exact: it holds an "
                "object that the constructor does not make. Make it there, or define state_dict() and "
                "load_state_dict()",
                stacklevel=1,
            )
    restore_attributes(owner, {**state, "values": values}, skip, shared)


def _surroundings(learner: Any) -> dict[str, Any]:
    """What a learner may refer to, and every new one has."""
    task = learner.task
    groups = {f"group {group.name}": group for group in task.groups}
    return {"self": learner, "task": task, "settings": learner.settings, "batch": task.batch, **groups}


def _objects_of(learner: Any) -> Iterator[tuple[str, Any]]:
    outside = tuple(map(id, _surroundings(learner).values()))
    for name, value in vars(learner).items():
        if name not in _KEPT_ELSEWHERE:
            yield from _walk(value, f".{name}", outside)


def _walk(value: Any, path: str, outside: tuple[int, ...]) -> Iterator[tuple[str, Any]]:
    """The objects in a value that have no tree form, but a state that can be put back."""
    if id(value) in outside:
        return
    parts: Any = ()
    if _is_torch(value, "Tensor") or _is_torch(value, "Generator") or _has_state_dict(value):
        yield path, value
    elif isinstance(value, Mapping):
        parts = value.items()
    elif isinstance(value, list | tuple | deque):
        parts = enumerate(value)
    elif _is_users_object(value):
        yield path, value
        parts = vars(value).items()
    for key, part in parts:
        yield from _walk(part, f"{path}[{key!r}]", (*outside, id(value)))


def _is_torch(value: Any, kind: str) -> bool:
    return "torch" in sys.modules and isinstance(value, getattr(sys.modules["torch"], kind))


def _has_state_dict(value: Any) -> bool:
    return hasattr(type(value), "state_dict") and hasattr(type(value), "load_state_dict")


def _is_users_object(value: Any) -> bool:
    if not hasattr(value, "__dict__") or callable(value) or isinstance(value, ModuleType | enum.Enum):
        return False
    return is_users_file(getattr(sys.modules.get(type(value).__module__), "__file__", None) or "")


def _tensor_tree(tensor: Any) -> Tree:
    kind, plain = str(tensor.dtype).removeprefix("torch."), tensor.detach().cpu()
    array = (plain.float() if kind == "bfloat16" else plain).numpy().copy()
    return {"array": array, "dtype": kind, "cuda": tensor.is_cuda, "grad": tensor.requires_grad}


def _tensor(tree: Tree) -> Any:
    import torch

    device = "cuda" if tree["cuda"] and torch.cuda.is_available() else "cpu"
    kind = getattr(torch, tree["dtype"])
    return torch.tensor(tree["array"], dtype=kind, device=device, requires_grad=tree["grad"])


def _refilled(present: Any, saved: Any) -> Any:
    """An optimiser knows a parameter by its identity."""
    if _is_torch(present, "Tensor") and present.requires_grad and present.shape == saved.shape:
        present.data.copy_(saved.detach())
        return present
    return saved
