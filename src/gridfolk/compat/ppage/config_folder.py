"""What the files of a PPAGE config folder mean, with a file and a line for every mistake in them."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.settings import Settings, is_blank
from gridfolk.compat.ppage.config_files import Configs
from gridfolk.plugins import load_plugin, unknown_params
from gridfolk.rewards import REWARDS, RewardSettings, ShapingTerm, without_typos
from gridfolk.worlds.predator_prey import (
    ACTION_SPACES,
    BYSTANDER,
    OBSERVATIONS,
    SIDES,
    BaseAmounts,
    Roster,
    role_of,
)

Key = tuple[str | int, ...]
S = TypeVar("S", bound=Settings)

# Where the files keep each option of the world. A key's first part is also its file's stem.
_OPTIONS = {
    "size": "env.size",
    "obstacle_percentage": "env.obstacle_percentage",
    "allow_cell_sharing": "env.dynamics.allow_cell_sharing",
    "block_agents_by_obstacles": "env.dynamics.block_agents_by_obstacles",
    "capture_threshold": "env.termination.capture_threshold",
    "max_steps": "env.termination.max_steps",
    "predators": "agents.predators.count",
    "prey": "agents.preys.count",
    **{f"{side}_speed": f"agents.{side}s.speed" for side in SIDES},
    **{f"{side}_stamina": f"agents.{side}s.stamina" for side in SIDES},
    **{f"{side}_type": f"agents.{side}s.base_type" for side in SIDES},
    **{f"{side}_prefix": f"agents.naming.{side}_prefix" for side in SIDES},
    "observation": "observations.type",
    "observation_params": "observations.params",
    "per_agent": "observations.per_agent",
    "actions": "actions.type",
    "action_params": "actions.params",
    **{amount: f"rewards.base.{amount}" for amount in BaseAmounts.model_fields},
    # These are a single env's, not the world's.
    "seed": "env.seed",
    "render_mode": "env.render_mode",
    "window_size": "env.window_size",
    "normalized": "rewards.normalization.enabled",
}
_REQUIRED = (
    "size",
    "obstacle_percentage",
    "predators",
    "prey",
    "predator_speed",
    "prey_speed",
    "observation",
)
_STEMS = ("env", "agents", "observations", "rewards", "actions", "experiment")
_KNOWN = [
    tuple(key.split("."))
    for key in (
        *(key for option, key in _OPTIONS.items() if option != "per_agent"),
        *(f"observations.per_agent.{side}" for side in SIDES),
        *(f"{stem}.{key}" for stem in _STEMS for key in ("plugins", "name", "description")),
        "rewards.base.enabled",
        "rewards.shaping",
        "experiment.algorithm.name",
        "experiment.algorithm.params",
    )
]
_OBSOLETE = ("runtime", "env_config", "agent_config", "observation_config", "reward_config")


class Folder:
    """Reads parsed files, whether they come from `load_all_configs` or were written as dicts."""

    def __init__(self, configs: Mapping[str, Any]) -> None:
        if not isinstance(configs, Mapping):
            raise InputError(f"configs must be a dict of parsed files, not {type(configs).__name__}")
        self.path = configs.folder if isinstance(configs, Configs) else Path()
        self._documents = configs.documents if isinstance(configs, Configs) else {}
        self._configs = configs

    def value(self, *key: str, file: str | None = None) -> Any:
        """What stands under a key, in any letter case, or None."""
        found = self._configs.get(file or key[0])
        for depth, part in enumerate(key):
            if is_blank(found):
                return None
            if not isinstance(found, Mapping):
                raise self.located(
                    InputError("must be a mapping of keys to values", key[:depth]), file or key[0]
                )
            matches = [value for name, value in found.items() if str(name).lower() == part]
            if len(matches) > 1:
                raise self.located(InputError("is given twice", key[: depth + 1]), file)
            found = matches[0] if matches else None
        return found

    def located(self, error: InputError, file: str | None = None) -> InputError:
        document = self._documents.get(file or str(error.key[0]))
        return error if document is None else document.locate(error)

    def warn(self, cause: str, *key: str | int, file: str | None = None) -> None:
        warnings.warn(str(self.located(InputError(cause, key), file)), stacklevel=1)

    @contextmanager
    def under(self, *key: str | int) -> Iterator[None]:
        """Locate an error whose key is relative to this one, or with no key given, starts with an option."""
        try:
            yield
        except InputError as error:
            if not key:
                error.key = (*_OPTIONS[str(error.key[0])].split("."), *error.key[1:])
            raise self.located(error.under(*key)) from None

    def warn_of_unknown_keys(self) -> None:
        for stem in _STEMS:
            self._warn_within(stem, ())

    def plugins(self) -> list[str]:
        """Load the listed plug-ins, and the folder's modules that a `module:Class` names. Gives them all."""
        wanted: dict[str, tuple[str, Key]] = {}
        for stem in _STEMS:
            for key in (("plugins",), (stem, "plugins")):
                listed = self.value(*key, file=stem) or []
                for index, plugin in enumerate(listed if isinstance(listed, list) else [listed]):
                    wanted[str(plugin)] = stem, (*key, index)
        for name, at in self._class_names():
            module, colon, _ = str(name).partition(":")
            top = self.path / module.partition(".")[0]
            if colon and top.name.isidentifier() and (top.is_dir() or top.with_suffix(".py").is_file()):
                wanted.setdefault(module if top.is_dir() else f"{module}.py", (str(at[0]), at))
        for plugin, (stem, at) in wanted.items():
            try:
                load_plugin(plugin, self.path)
            except InputError as error:
                raise self.located(error.under(*at), stem) from None
        return list(wanted)

    def parse(self, settings: type[S], **defaults: Any) -> S:
        """Fill `settings` from the keys that hold its fields."""
        values = dict(defaults)
        for name in settings.model_fields.keys() & _OPTIONS.keys():
            if (value := self.value(*_OPTIONS[name].split("."))) is not None:
                values[name] = value
        self._drop_unknown_params(values)
        with self.under():
            for name in _REQUIRED:
                if name in settings.model_fields and name not in values:
                    raise InputError("is required", [name])
            parsed = settings.parse(values)
        if isinstance(parsed, Roster):
            self._warn_of_bystanders(parsed)
        return parsed

    def rewards(self) -> dict[str, Any]:
        """The `rewards` section, less the amounts under `base`, which are options of the world."""
        enabled = self.value("rewards", "base", "enabled")
        section = {
            "base": {} if enabled is None else {"enabled": enabled},
            "shaping": self.value("rewards", "shaping"),
        }
        with self.under("rewards"):
            settings = RewardSettings.parse(section)
        shaping = []
        for index, listed in enumerate(settings.shaping):
            at = ("rewards", "shaping", index)
            with self.under(*at):
                term, typos = without_typos(listed)
            for typo in typos:
                self.warn(typo.cause, *at, *typo.key)
            kind = REWARDS.get(term.name)
            entry = term.model_dump(exclude_defaults=True, exclude={"params", *(term.model_extra or ())})
            entry |= self._known_params(kind, term.model_extra, *at, beside=ShapingTerm.model_fields)
            params = self._known_params(kind, term.params, *at, "params")
            shaping.append(entry | {"params": params} if params else entry)
        return {"base": {"enabled": settings.base.enabled}, "shaping": shaping}

    def _class_names(self) -> Iterator[tuple[Any, Key]]:
        for key in (("observations", "type"), ("actions", "type"), ("experiment", "algorithm", "name")):
            yield self.value(*key), key
        shaping = self.value("rewards", "shaping")
        for index, entry in enumerate(shaping if isinstance(shaping, list) else []):
            for name, value in entry.items() if isinstance(entry, Mapping) else ():
                if str(name).lower() == "name":
                    yield value, ("rewards", "shaping", index, "name")

    def _warn_within(self, stem: str, key: tuple[str, ...]) -> None:
        inner = [known[len(key)] for known in _KNOWN if known[0] == stem and known[:-1][: len(key)] == key]
        choices = list(dict.fromkeys(inner if key else [stem, "plugins"]))
        found = self.value(*key, file=stem)
        for name in found if choices and isinstance(found, Mapping) else ():
            if key == ("experiment",) and str(name).lower() in _OBSOLETE:
                self.warn("is left over from an older PPAGE, and is ignored", *key, name, file=stem)
            elif str(name).lower() not in choices:
                self.warn(f"unknown key, which is ignored; {suggest(name, choices)}", *key, name, file=stem)
            else:
                self._warn_within(stem, (*key, str(name).lower()))

    def _drop_unknown_params(self, values: dict[str, Any]) -> None:
        for option, params, table in (
            ("observation", "observation_params", OBSERVATIONS),
            ("actions", "action_params", ACTION_SPACES),
        ):
            if option in values:
                stem = _OPTIONS[option].partition(".")[0]
                with self.under(stem, "type"):
                    kind = table.get(values[option])
                values[params] = self._known_params(kind, values.get(params), stem, "params")
                if option == "observation":
                    values["per_agent"] = {
                        side: self._params_of(side, kind, values[params]) for side in SIDES
                    }

    def _params_of(self, side: str, builder: type, shared: Any) -> Any:
        key = ("observations", "per_agent", side)
        side_params = self._known_params(builder, self.value(*key), *key)
        if isinstance(side_params, dict) and isinstance(shared, dict) and shared | side_params != shared:
            self.warn(f"takes effect, unlike in PPAGE: this side observes with {shared | side_params}", *key)
        return side_params

    def _known_params(self, plugin: type, params: Any, *key: str | int, beside: Iterable[str] = ()) -> Any:
        if not isinstance(params, Mapping):
            return {} if is_blank(params) else params
        unknown = {error.key[0]: error for error in unknown_params(plugin, params, beside)}
        for name, error in unknown.items():
            self.warn(f"{error.cause}. It is ignored", *key, name)
        return {name: value for name, value in params.items() if name not in unknown}

    def _warn_of_bystanders(self, roster: Roster) -> None:
        for side in SIDES:
            if role_of(kind := getattr(roster, f"{side}_type")) == BYSTANDER:
                cause = f"{kind!r} does not start with {side!r}, so these agents take no part in captures"
                self.warn(cause, *_OPTIONS[f"{side}_type"].split("."))
