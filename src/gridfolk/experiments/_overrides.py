"""Setting one key of an experiment by its dotted path, such as `learner.lr`."""

from collections.abc import Iterable, Sequence
from typing import Any

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.yaml import MAX_YAML_DEPTH, parse_yaml, plain_scalar

Key = tuple[str | int, ...]
_RIVAL_KEYS = {
    ("steps",): "episodes",
    ("episodes",): "steps",
    ("objective", "formula"): "name",
    ("objective", "name"): "formula",
}
_RATE_KEYS = ("lr", "learning_rate")


def parse_overrides(arguments: Iterable[str]) -> dict[str, Any]:
    """Read `key=value` arguments. Lists and mappings are written as in YAML; a formula needs no quotes."""
    overrides: dict[str, Any] = {}
    for argument in arguments:
        key, equals, text = (part.strip() for part in argument.partition("="))
        if not (key and equals):
            raise InputError(f"{argument!r} is not of the form key=value")
        if key in overrides:
            raise InputError(f"command line: {key}: is given twice")
        structured = text.startswith(("[", "{", '"', "'"))
        overrides[key] = parse_yaml(text, f"command line, {key}").data if structured else plain_scalar(text)
    return overrides


def apply_override(data: dict[str, Any], dotted: str, value: Any) -> Key:
    """Change `data` in place, and give the path that was set. A list's item goes by its name or index."""
    parts = str(dotted).split(".")
    if not all(parts) or len(parts) > MAX_YAML_DEPTH:
        raise InputError(f"{dotted!r} is not a dotted key such as learner.lr")
    holder: Any = data
    path: Key = ()
    while True:
        key, parts = _next_key(holder, parts, path)
        path = (*path, key)
        if not parts:
            break
        inner = holder.get(key) if isinstance(holder, dict) else holder[key]
        holder[key] = holder = _as_section(inner, path)
    holder[key] = value
    if isinstance(holder, dict):
        _settle_rivals(holder, path, value)
    return path


def find_key(section: dict[str, Any], name: str) -> str | None:
    """How a section spells a key."""
    return name if name in section else next((key for key in section if key.lower() == name.lower()), None)


def _next_key(holder: Any, parts: Sequence[str], path: Key) -> tuple[str | int, list[str]]:
    named = {key: key for key in holder} if isinstance(holder, dict) else _items_by_name(holder)
    # A name may hold dots of its own, as in `package.module:Class`.
    for count in range(len(parts), 0, -1):
        if (name := find_key(named, ".".join(parts[:count]))) is not None:
            if named[name] is None:
                raise InputError(f"several items are called {name!r}; use an index", path)
            return named[name], list(parts[count:])
    if isinstance(holder, list):
        raise InputError(f"has no item {parts[0]!r}; {suggest(parts[0], named)}", path)
    return parts[0], list(parts[1:])


def _items_by_name(items: list[Any]) -> dict[str, Any]:
    named: dict[str, int | None] = {}
    for index, item in enumerate(items):
        if (name := _item_name(item)) is not None:
            named[name] = None if name in named else index
    return named | {str(index): index for index in range(len(items))}


def _item_name(item: Any) -> str | None:
    return str(item[key]) if isinstance(item, dict) and (key := find_key(item, "name")) else None


def _as_section(value: Any, path: Key) -> Any:
    """A section to descend into, with any short form written out."""
    if isinstance(value, dict | list):
        return value
    top = str(path[0]).lower()
    if value is None:
        return [] if [str(part).lower() for part in path] == ["rewards", "shaping"] else {}
    if top == "objective" and len(path) == 1:
        return {"formula": value}
    if top == "learner" and len(path) <= 2 and isinstance(value, str):
        return {"name": value}
    raise InputError(f"is {value!r}, which has no keys to set", path)


def _settle_rivals(section: dict[str, Any], path: Key, value: Any) -> None:
    """Keep what the file says elsewhere from clashing with the new value, or from hiding it."""
    lowered = tuple(str(part).lower() for part in path)
    if value is not None and (rival := find_key(section, _RIVAL_KEYS.get(lowered, ""))):
        del section[rival]
        # A schedule counts in the unit of the budget that has just gone.
        section.pop("schedule", None)
    if lowered[0] != "learner" or len(path) == 1 or lowered[-1] == "name":
        return
    spellings = _RATE_KEYS if lowered[-1] in _RATE_KEYS else lowered[-1:]
    groups = [own for own in section.values() if isinstance(own, dict) and own is not value]
    for own in (section, *groups):
        for key in [key for key in own if key.lower() in spellings]:
            del own[key]
    section[str(path[-1])] = value
