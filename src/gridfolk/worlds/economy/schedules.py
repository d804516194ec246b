"""Options that count episodes, given as percentages of a stage of training."""

from collections.abc import Mapping
from typing import Any

from gridfolk._base.errors import InputError
from gridfolk._base.settings import as_real, section

_AT_ONCE = 1e-3


def in_episodes(value: Any, played: int, episodes: float, key: str = "") -> Any:
    """The options for a stage in which each world plays `episodes`, after `played` in earlier ones."""
    if key == "tax_annealing_schedule" and "%" in str(value):
        if not (isinstance(value, list) and len(value) == 2 and _share(value[0]) <= _share(value[1])):
            raise InputError(f"must be the shares at which the cap starts and stops rising, not {value!r}")
        start, end = (_share(part) * episodes for part in value)
        return [played + start, 1 / max(end - start, _AT_ONCE)]
    if key == "energy_warmup_constant" and "%" in str(value):
        return _share(value) * episodes
    if isinstance(value, list | tuple):
        return [in_episodes(item, played, episodes) for item in value]
    if not isinstance(value, Mapping):
        return value
    texts = {str(name).lower(): str(item).lower() for name, item in value.items()}
    if "%" in texts.get("energy_warmup_constant", "") and texts.get("energy_warmup_method") == "auto":
        cause = "cannot be a percentage with the method auto, which counts only steps that pay"
        raise InputError(cause, ["energy_warmup_constant"])
    converted = {}
    for name, item in value.items():
        with section(name):
            converted[name] = in_episodes(item, played, episodes, str(name).lower())
    return converted


def _share(written: Any) -> float:
    if not (isinstance(written, str) and written.strip().endswith("%")):
        raise InputError(f"must be percentages throughout, such as [0%, 50%], not {written!r}")
    return as_real(written.strip().removesuffix("%")) / 100
