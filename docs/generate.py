"""Fills in the manual's tables from the code. With --check it changes nothing, and fails if one is stale.

A table stands between `<!-- generated: KIND SUBJECT -->` and `<!-- end -->`. KIND is `options` or `atoms`
of a world id, or `settings` of a `module:Class`, less those of any other classes named, or
`absent`, for the members that the `module:Class` names lack, or `compiled`, for what a
`module:function` lists, or `headline`, for some rows
of a measured table of performance.md.
`refused` lists the overrides that an economy refuses, and `source` quotes a class's methods and kernels.
"""

import inspect
import json
import re
import sys
from pathlib import Path

from gridfolk._base.settings import SettingRow, Settings
from gridfolk.assembly.registry import make_world, world_class
from gridfolk.objectives.atoms import atom_names
from gridfolk.plugins.registry import import_object

BLOCK = re.compile(r"(<!-- generated: (\w+) ([^>]+) -->\n).*?(<!-- end -->)", re.DOTALL)
LONGEST_DEFAULT = 48


def table(rows: list[SettingRow]) -> str:
    lines = [
        f"| `{row.name}` | {shown(row.default)} | {row.meaning.replace('|', '&#124;')} |" for row in rows
    ]
    return "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *lines])


def shown(default: object) -> str:
    if isinstance(default, str):
        return default if default == "required" else f"`{default}`"
    if isinstance(default, Settings):
        return "a section"
    text = json.dumps(default, default=str)
    return f"`{text}`" if len(text) <= LONGEST_DEFAULT else "see `gridfolk list`"


def options(world_id: str) -> str:
    return table(world_class(world_id).option_table(world_id))


def atoms(world_id: str) -> str:
    return ", ".join(f"`{name}`" for name in atom_names(make_world(world_id, {}).spec))


def settings(target: str, *bases: str) -> str:
    inherited = [(row.name, row.default) for base in bases for row in import_object(base).table()]
    return table([row for row in import_object(target).table() if (row.name, row.default) not in inherited])


def advice_table(heading: str, by_class: dict[type, dict[str, str]]) -> str:
    lines = [
        f"| `{cls.__name__}` | {', '.join(f'`{name}`' for name in names.split())} | {advice} |"
        for cls, rows in by_class.items()
        for names, advice in rows.items()
    ]
    return "\n".join([f"| Class | {heading} | Instead |", "|---|---|---|", *lines])


def absent(*targets: str) -> str:
    """A target is a class, or a table of several."""
    by_class = {}
    for found in map(import_object, targets):
        by_class |= found if isinstance(found, dict) else {found: found.ABSENT}
    return advice_table("Has no", by_class)


def refused(target: str) -> str:
    return advice_table("Refuses an override of", import_object(target))


def source(target: str, *names: str) -> str:
    """Methods under their class's first line and then kernels, laid out as ruff would leave them."""
    cls = import_object(target)
    methods = "\n".join(inspect.getsource(vars(cls)[name]) for name in names if name in vars(cls))
    kernels = (getattr(inspect.getmodule(cls), name).py_func for name in names if name not in vars(cls))
    parts = [f"class {cls.__name__}(...):\n{methods}", *map(inspect.getsource, kernels)]
    return "```py\n" + "\n\n".join(parts) + "```"


def compiled(target: str) -> str:
    lines = [
        f"| {title} | {' '.join(f'`{n}`' for n in names)} |"
        for title, names in import_object(target)().items()
    ]
    return "\n".join(["| From | Names |", "|---|---|", *lines])


def headline(section: str, rows: str) -> str:
    page = Path(__file__).with_name("performance.md").read_text(encoding="utf-8")
    return "\n".join(page.partition(f"<!-- measured: {section} -->\n")[2].splitlines()[: 2 + int(rows)])


def filled(block: re.Match[str]) -> str:
    kinds = (options, atoms, settings, absent, compiled, headline, refused, source)
    write = {kind.__name__: kind for kind in kinds}[block[2]]
    return f"{block[1]}{write(*block[3].split())}\n{block[4]}"


def main(check: bool) -> int:
    stale = []
    docs = Path(__file__).resolve().parent
    for page in [docs.parent / "README.md", *sorted(docs.rglob("*.md"))]:
        text = page.read_text(encoding="utf-8")
        if (fresh := BLOCK.sub(filled, text)) != text:
            stale.append(page.name)
            if not check:
                page.write_text(fresh, encoding="utf-8")
    if stale:
        print("Out of date; run python docs/generate.py:" if check else "Rewrote:", *stale)
    return int(check and bool(stale))


if __name__ == "__main__":
    sys.exit(main(check="--check" in sys.argv))
