"""Typed settings: one way to read numbers, names and sections, and one wording for mistakes."""

import math
import numbers
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from gridfolk._base.errors import InputError, MissingKeyError, UnknownKeyError, suggest


def as_real(value: object) -> float:
    """A finite float from a number or its spelling. Booleans are not numbers."""
    if not isinstance(value, bool) and isinstance(value, numbers.Real | str):
        try:
            if math.isfinite(number := float(value)):
                return number
        except (ValueError, OverflowError):
            pass
    raise InputError(f"must be a finite number, not {reprlib.repr(value)}")


def as_whole(value: object) -> int:
    """An int from a number or its spelling, such as `2e6` or `"2_000_000"`."""
    try:
        if isinstance(value, numbers.Integral) and not isinstance(value, bool):
            return int(value)
        if isinstance(value, str) and value.strip().isdecimal():
            return int(value)
        if (number := as_real(value)).is_integer():
            return int(number)
    except ValueError:
        pass
    raise InputError(f"must be a whole number, not {reprlib.repr(value)}")


def is_blank(value: object) -> bool:
    """Whether this is one of the ways to write an empty section."""
    return value is None or (isinstance(value, dict | list) and not value)


Real = Annotated[float, BeforeValidator(as_real)]
Whole = Annotated[int, BeforeValidator(as_whole)]


@contextmanager
def section(*key: str | int) -> Iterator[None]:
    """Place any `InputError` raised inside under this key."""
    try:
        yield
    except InputError as error:
        error.under(*key)
        raise


def whole_in_range(name: str, value: object, low: int, high: int | None = None) -> int:
    """Check one argument of a function the way that settings are checked."""
    with section(name):
        number = as_whole(value)
        if number < low or (high is not None and number > high):
            bounds = f"at least {low}" if high is None else f"from {low} to {high}"
            raise InputError(f"must be {bounds}, not {number}")
    return number


class SettingRow(NamedTuple):
    """One line of an option table."""

    name: str
    default: Any
    meaning: str


class Settings(BaseModel):
    """A frozen set of options. Declare numbers as `Whole` or `Real`, and build it with `parse`.

    Keys and `Literal` choices ignore case. An empty section means its default. A validator reports a
    mistake by raising `InputError`, with the key if it is not the validated field itself.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def parse(cls, values: object) -> Self:
        """Validate a mapping, or raise one `InputError` that names the first key at fault."""
        try:
            return cls.model_validate({} if values is None else values)
        except ValidationError as error:
            raise _first_mistake(error) from None

    @classmethod
    def table(cls) -> list[SettingRow]:
        return [
            SettingRow(
                name,
                "required" if field.is_required() else field.get_default(call_default_factory=True),
                field.description or "",
            )
            for name, field in cls.model_fields.items()
        ]

    @model_validator(mode="before")
    @classmethod
    def _match_names(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        names = {name.lower(): name for name in cls.model_fields}
        matched: dict[str, Any] = {}
        visited = set()
        for key, value in values.items():
            name = names.get(str(key).lower(), str(key))
            field = cls.model_fields.get(name)
            if name in visited:
                raise InputError("is given twice", [str(key)])
            visited.add(name)
            if field is None:
                if cls.model_config.get("extra") == "forbid":
                    raise UnknownKeyError(f"unknown key; {suggest(key, cls.model_fields)}", [name])
            elif value is None and field.default_factory is not None:
                continue
            elif field.default_factory in (dict, list) and is_blank(value):
                continue
            elif get_origin(field.annotation) is Literal:
                value = _match_choice(name, value, get_args(field.annotation))
            matched[name] = value
        return matched


def _match_choice(name: str, value: object, choices: tuple[Any, ...]) -> object:
    for choice in choices:
        if str(choice).lower() == str(value).lower():
            return choice
    raise InputError(f"{reprlib.repr(value)} is not valid; {suggest(value, map(str, choices))}", [name])


def _first_mistake(error: ValidationError) -> InputError:
    mistake = error.errors()[0]
    # pydantic names the branches of a union in the path; users never wrote those.
    key = [part for part in mistake["loc"] if isinstance(part, int) or not _is_type_name(part)]
    cause = mistake.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause.under(*key)
    if cause is not None:
        return InputError(str(cause), key)
    if mistake["type"] == "missing":
        return MissingKeyError("is required", key)
    wanted = mistake["msg"].replace("Input should", "must")
    if mistake["type"] in ("too_short", "too_long"):
        return InputError(f"must {wanted.partition(' should ')[2].replace(' after validation', '')}", key)
    if mistake["type"] in ("model_type", "dict_type"):
        wanted = "must be a mapping of keys to values"
    return InputError(f"{wanted}, not {reprlib.repr(mistake['input'])}", key)


def _is_type_name(part: str) -> bool:
    return "[" in part or part in ("str", "int", "float", "bool") or part.startswith("constrained-")
