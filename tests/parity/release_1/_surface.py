"""The names, arguments, settings keys, flags and ids that a release offers.

surface.json leaves out constructors that take only private objects, and gives the economy's wrapped methods
the arguments that they really take.
"""

import contextlib
import importlib
import inspect
import io
import re
from pathlib import Path

import gridfolk

COMMANDS = "train eval sweep report render play list bench check init".split()
OPTIONAL = ("gridfolk.adapters.sb3", "gridfolk.adapters.torchrl")


def read():
    root = Path(gridfolk.__file__).parent
    paths = (path.relative_to(root.parent).with_suffix("").parts for path in root.rglob("*.py"))
    modules = {".".join(parts).removesuffix(".__init__") for parts in paths}
    names = {}
    for module in sorted(name for name in modules if "._" not in name and name not in OPTIONAL):
        for name in getattr(importlib.import_module(module), "__all__", ()):
            names[f"{module}:{name}"] = describe(find(f"{module}:{name}"))
    return {
        "names": names,
        "flags": {each: flags(each) for each in COMMANDS},
        "worlds": sorted(gridfolk.list_worlds()),
    }


def check(old):
    lost = [f"world {name}" for name in set(old["worlds"]) - set(gridfolk.list_worlds())]
    for command, had in old["flags"].items():
        lost += [f"gridfolk {command} {flag}" for flag in set(had) - set(flags(command))]
    for path, had in old["names"].items():
        try:
            thing = find(path)
        except (ImportError, AttributeError):
            lost.append(path)
            continue
        for member, was in had.items():
            if member and not hasattr(thing, member) and member not in keys(thing):
                lost.append(f"{path}.{member}")
            elif was is not None and not still_binds(was, getattr(thing, member) if member else thing):
                lost.append(f"{path}.{member} no longer takes ({' '.join(was)})")
    assert not lost, "\n".join(lost)


def find(path):
    module, name = path.split(":")
    return getattr(importlib.import_module(module), name)


def keys(thing):
    """Attributes that a class declares but holds only on its instances."""
    return {name for base in getattr(thing, "__mro__", ()) for name in inspect.get_annotations(base)}


def describe(thing):
    if not callable(thing) or not getattr(thing, "__module__", "").startswith("gridfolk"):
        return {}
    found = {} if hasattr(thing, "model_fields") else {"": parameters(thing)}  # settings: their keys, below
    for base in getattr(thing, "__mro__", ()):
        if base.__module__.startswith("gridfolk"):
            for name in {*vars(base), *inspect.get_annotations(base)}:
                if not name.startswith(("_", "model_")):
                    member = getattr(thing, name, None)
                    found[name] = parameters(member) if inspect.isroutine(member) else None
    return found


def parameters(function):
    """`a` goes by place or name, `*a` by name alone, `/a` by place alone; `a=` may be left out."""
    try:
        listed = inspect.signature(getattr(function, "py_func", function)).parameters.values()
    except (TypeError, ValueError):
        return None
    marks = {"POSITIONAL_ONLY": "/", "POSITIONAL_OR_KEYWORD": "", "KEYWORD_ONLY": "*"}
    return [
        marks[each.kind.name] + each.name + "=" * (each.default is not each.empty)
        for each in listed
        if each.kind.name in marks
    ]


def still_binds(was, function):
    """A decorated method may show its own signature or that of what it wraps."""
    plain = getattr(function, "py_func", function)
    return any(binds(was, inspect.signature(plain, follow_wrapped=follow)) for follow in (True, False))


def binds(was, signature):
    placed = [each.strip("/=") for each in was if each[0] != "*"]
    try:
        for given in (was, [each for each in was if each[-1] != "="]):
            only_placed = [each for each in given if each[0] == "/"]
            signature.bind(*only_placed, **{each.strip("*="): 0 for each in given if each[0] != "/"})
        arguments = signature.bind_partial(*placed).arguments
    except TypeError:
        return False
    return all(
        arguments.get(each.rstrip("="), each.rstrip("=")) == each.rstrip("=")
        for each in was
        if each[0] not in "*/"
    )


def flags(command):
    from gridfolk.cli import main

    with contextlib.redirect_stdout(text := io.StringIO()):
        main([command, "--help"])
    return sorted(set(re.findall(r"(?<!\w)--[a-z][a-z-]*", text.getvalue())))
