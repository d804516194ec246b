"""The keys of an experiment: their spellings, and setting one by its dotted path, such as `learner.lr`."""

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
LEARNER_ALIASES = {
    "learning_rate": "lr",
    "actor_learning_rate": "lr",
    "critic_learning_rate": "critic_lr",
    "value_loss_coef": "value_coef",
}
"""Those of the built-in learners, which are too slow to import here."""
STEP_LIMITS = ("max_steps", "max_episode_steps", "episode_length")
"""The option that every family takes, and the families' own names for it."""
_CASELESS_SECTIONS = ("learner", "evaluation", "rewards")
_ARGUMENT_SECTIONS = {"shaping", "components", "params"}
"""Below these lie the arguments of users' constructors, where `K` and `k` may be two things."""


def parse_overrides(arguments: Iterable[str]) -> dict[str, Any]:
    """Read `key=value` arguments. Lists and mappings are written as in YAML; a formula needs no quotes."""
    overrides: dict[str, Any] = {}
    for argument in arguments:
        key, equals, text = (part.strip() for part in argument.partition("="))
        if not (key and equals):
            raise InputError(f"{argument!r} is not of the form key=value")
        if key in overrides:
            raise InputError(f"command line: {key}: is given twice")
        if not text:
            raise InputError(f"command line: {key}: has no value; for its default, write {key}=null")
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
        _settle_rivals(data, holder, path, value)
    return path


def holds(found: Any, path: Key, value: Any) -> bool:
    """Whether a value that was set at `path` is still there, whatever has been added to it."""
    if path:
        if isinstance(found, list) and isinstance(path[0], int) and path[0] < len(found):
            return holds(found[path[0]], path[1:], value)
        key = find_key(found, str(path[0])) if isinstance(found, dict) else None
        return value is None if key is None else holds(found[key], path[1:], value)
    if isinstance(found, dict | list) and not value:
        return True
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return all(holds(found, (key,), item) for key, item in items)
    if isinstance(found, dict):
        return holds(found, ("name",), value) or holds(found, ("formula",), value)
    # NaN is left for the setting's own check to refuse.
    return bool(found == value or value != value)


def normalised(data: dict[str, Any]) -> dict[str, Any]:
    """With gridfolk's own keys in lower case. Refuses a setting that is given twice."""
    # A run's own config must open whatever the release that wrote it let through.
    if "format" in data:
        return data
    require_distinct_keys(data)
    data = {key.lower(): value for key, value in data.items()}
    for name in _CASELESS_SECTIONS:
        if isinstance(data.get(name), dict):
            data[name] = {key.lower(): value for key, value in data[name].items()}
    options = _section_at(data, "options")
    for name, amount in _section_at(data, "rewards", "base").items():
        if name != "enabled" and (key := find_key(options, name)) and options[key] != amount:
            raise InputError(f"differs from rewards.base.{name}, which is the same setting", ["options", key])
    return data


def require_distinct_keys(value: Any, path: Key = ()) -> None:
    if not isinstance(value, dict | list):
        return
    spellings: dict[str, Any] = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if (first := spellings.setdefault(str(key).lower(), key)) != key:
            raise InputError(f"is given twice, once as {first}", (*path, key))
        if _ARGUMENT_SECTIONS.isdisjoint(str(key).lower().split(".")):
            require_distinct_keys(item, (*path, key))


def learner_key(key: str) -> str:
    """A learner's setting by its own name."""
    return LEARNER_ALIASES.get(key.lower(), key.lower())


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
    if len(parts) > 1 and [str(part).lower() for part in path] == ["stages"]:
        hint = f"{suggest(parts[0], named)}. To add one, give it whole: stages.{parts[0]}={{...}}"
        raise InputError(f"has no stage {parts[0]!r}; {hint}", path)
    # A stage's keys stay dotted, since a section there would replace the file's.
    if len(path) == 2 and str(path[0]).lower() == "stages":
        return ".".join(parts), []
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


def _section_at(data: Any, *path: str) -> dict[str, Any]:
    """An empty one if there is none."""
    for name in path:
        data = data.get(find_key(data, name)) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _settle_rivals(data: dict[str, Any], section: dict[str, Any], path: Key, value: Any) -> None:
    """Keep what the file says elsewhere from clashing with the new value, or from hiding it."""
    lowered = tuple(str(part).lower() for part in path)
    parent, name = lowered[:-1], lowered[-1]
    if value is not None and (rival := find_key(section, _RIVAL_KEYS.get(lowered, ""))):
        # A schedule counts in the unit of the budget that has just gone.
        _remove(section, rival.lower(), "schedule")
    if parent == ("options",):
        if name in STEP_LIMITS:
            _remove(section, *(STEP_LIMITS[1:] if name == STEP_LIMITS[0] else STEP_LIMITS[:1]))
        if name != "enabled":
            _remove(_section_at(data, "rewards", "base"), name)
    elif parent == ("rewards", "base") and name != "enabled":
        _remove(_section_at(data, "options"), name)
    elif lowered == ("device",) and value is not None:
        _remove_learner_key(_section_at(data, "learner"), name)
    elif parent[:1] == ("learner",) and name != "name":
        del section[str(path[-1])]
        _remove_learner_key(section, name)
        section[str(path[-1])] = value


def _remove(section: dict[str, Any], *names: str) -> None:
    for key in [key for key in section if key.lower() in names]:
        del section[key]


def _remove_learner_key(section: dict[str, Any], name: str) -> None:
    """In every spelling, and from every group."""
    aliases = [alias for alias, key in LEARNER_ALIASES.items() if key == learner_key(name)]
    for settings in (section, *section.values()):
        if isinstance(settings, dict):
            _remove(settings, learner_key(name), *aliases)
