"""What a user's subclass overrides, and the refusal of hooks that a peer calls and we do not."""

from collections.abc import Iterator
from types import CodeType, FunctionType

from gridfolk.plugins.compiler import is_ours
from gridfolk.plugins.errors import class_error


def functions_of(cls: type) -> Iterator[tuple[str, FunctionType]]:
    """The methods and properties of a class and its bases, overridden ones included."""
    for base in cls.__mro__:
        for name, member in vars(base).items():
            wrapped = (getattr(member, inner, None) for inner in ("fget", "func", "__func__", "__wrapped__"))
            if isinstance(function := next(filter(None, wrapped), member), FunctionType):
                yield name, function


def names_in(code: CodeType) -> set[str]:
    inner = (names_in(part) for part in code.co_consts if isinstance(part, CodeType))
    return set(code.co_names).union(*inner)


def refuse_ignored_overrides(cls: type) -> None:
    """Of the hooks in its bases' `_UNCALLED`, from names to advice, unless its own code calls them."""
    functions = [(name, function) for name, function in functions_of(cls) if not is_ours(function)]
    for names, advice in (pair for base in cls.__mro__ for pair in vars(base).get("_UNCALLED", {}).items()):
        for name in filter(dict(functions).get, names.split()):
            if not any(other != name and name in names_in(method.__code__) for other, method in functions):
                raise class_error(cls, f"overrides {name}, which gridfolk never calls; {advice}")
