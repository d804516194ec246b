"""The lines of a kernel: blocks, jumps, tables, and the guards that hand a world back to Python."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gridfolk.plugins.compiler.values import (
    GONE,
    INT,
    Index,
    Jumped,
    Number,
    Unsupported,
    index_of,
    most,
    plus,
    times,
)

MAX_LINES = 1500
_NAME = re.compile(r"[A-Za-z_]\w*")


class Assignment(NamedTuple):
    """It is dropped if nothing reads the name."""

    name: str
    code: str


@dataclass(eq=False)
class Label:
    """The end of a function, of a loop or of one turn of it."""

    flag: str
    jumps: int = 0
    again: "Label | None" = None
    turn: list[Any] | None = None
    """Of a `for` loop: the label that is `continue` in it, and its body."""


@dataclass(eq=False)
class Block:
    header: str
    body: list[Any] = field(default_factory=list)
    end: Label | None = None
    """Set for a loop."""


@dataclass(eq=False)
class Region:
    """A stretch of code that runs as a whole, or not at all. `turns` is the most that a loop makes."""

    turns: int = 1
    is_certain: bool = False
    is_open: bool = True


class Case(NamedTuple):
    body: list[Any]
    value: Any


class Writer:
    def __init__(self) -> None:
        self.block: list[Any] = []
        self.regions = [Region()]
        self.labels: list[Label] = []
        self.lines = 0
        self.table: list[int] = []
        self.constants: list[float] = []
        self.literals: dict[str, tuple[str, int]] = {}
        """Floats are data, so that a new weight needs no new kernel."""
        self.guards: list[str] = ["its start"]
        """The place in the user's source of each."""
        self.place = ""
        self._names: Counter[str] = Counter()

    @property
    def region(self) -> Region:
        return self.regions[-1]

    @property
    def turns(self) -> int:
        """How often, at most, the present line runs for one world."""
        return math.prod(region.turns for region in self.regions)

    def name(self, hint: str) -> str:
        hint = re.sub(r"[^A-Za-z_]", "", hint).strip("_") or "value"
        self._names[hint] += 1
        return f"{hint}_{self._names[hint]}"

    def emit(self, line: Any) -> None:
        self.block.append(line)
        self.lines += 1
        if self.lines > MAX_LINES:
            raise Unsupported("makes the kernel too long to compile quickly")

    def let(self, code: Index, hint: str = "value") -> str:
        name = self.name(hint)
        self.emit(Assignment(name, str(code)))
        return name

    def named(self, code: str, hint: str = "value") -> str:
        """Code that is cheap to repeat."""
        return code if re.fullmatch(r"\w+|\(-\d+\)", code) else self.let(code, hint)

    def fail(self) -> Any:
        """Python would raise here, or do what a kernel cannot. It then runs this world's call itself."""
        self.guards.append(self.place)
        self.emit(f"return line, {len(self.guards) - 1}")
        raise Jumped

    def fail_if(self, condition: str) -> None:
        self.guards.append(self.place)
        self.emit(Block(f"if {_bare(condition)}:", [f"return line, {len(self.guards) - 1}"]))

    def literal(self, value: float) -> str:
        if repr(value) in ("0.0", "1.0"):
            return repr(value)
        if repr(value) not in self.literals:
            self.literals[repr(value)] = self.name("constant"), self.add_constants([value])
        return self.literals[repr(value)][0]

    def add_constants(self, values: Sequence[float]) -> int:
        self.constants += values
        return len(self.constants) - len(values)

    def look_up(self, index: str, values: Mapping[int, int]) -> Index:
        """The code for `values[index]`: a formula if there is one."""
        (first, start), (last, end) = min(values.items()), max(values.items())
        step = (end - start) // max(1, last - first)
        if all(value == start + step * (key - first) for key, value in values.items()):
            return plus(times(index, step), start - step * first)
        offset = len(self.table) - first
        self.table += (values.get(key, 0) for key in range(first, last + 1))
        return f"table[{plus(index, offset)}]"

    @contextmanager
    def within(self, body: list[Any], region: Region | None = None) -> Iterator[None]:
        outer, depth = self.block, len(self.regions)
        self.block = body
        self.regions.append(region or Region())
        try:
            yield
        finally:
            self.block = outer
            self._close(depth)

    def attempt(self, run: Callable[[], Any], region: Region | None = None) -> Case:
        """Write a branch, which the caller then puts in its place."""
        body: list[Any] = []
        try:
            with self.within(body, region):
                return Case(body, run())
        except Jumped:
            return Case(body, GONE)

    @contextmanager
    def branching(self) -> Iterator[None]:
        """What follows a jump that is only sometimes taken is a region of its own."""
        before = sum(label.jumps for label in self.labels)
        yield
        if sum(label.jumps for label in self.labels) > before:
            self.regions.append(Region())

    def jump(self, label: Label) -> None:
        label.jumps += 1
        self.block.append(label)
        raise Jumped

    def labelled(self, run: Callable[[Label], Any]) -> None:
        """Write code that may jump to its own end."""
        label, start, depth = Label(self.name("leave")), len(self.block), len(self.regions)
        with self.branching():
            self.labels.append(label)
            try:
                run(label)
                arrives = True
            except Jumped:
                arrives = label.jumps > 0
            self.labels.pop()
            self._close(depth)
            if self.block and self.block[-1] is label:
                self.block.pop()
                label.jumps -= 1
            if label.jumps:
                self.block[start:] = [Block("while True:", [*self.block[start:], label], label)]
        if not arrives:
            raise Jumped

    def repeat(self, count: int | Number, turn: Callable[[Number], Any]) -> None:
        index = Number(self.name("i"), INT, 0, max(0, most(count) - 1))
        with self.branching():
            body = self.attempt(lambda: turn(index), Region(most(count), isinstance(count, int))).body
            self.emit(Block(f"for {index.code} in range({_bare(str(index_of(count)))}):", body, Label("")))

    def _close(self, depth: int) -> None:
        while len(self.regions) > depth:
            self.regions.pop().is_open = False


def render(body: list[Any], indent: int) -> list[str]:
    """The text of a block, less the assignments that nothing reads."""
    unread: set[str] = set()
    while True:
        lines = list(_lines(body, unread, []))
        assigned = {line.name for _, line in lines if isinstance(line, Assignment)}
        read = {name for _, line in lines for name in _NAME.findall(getattr(line, "code", line))}
        if assigned <= read:
            texts = [(depth, line if isinstance(line, str) else _assigning(line)) for depth, line in lines]
            return ["    " * (indent + depth) + text for depth, text in texts]
        unread |= assigned - read


def _assigning(line: Assignment) -> str:
    return f"{line.name} = {_bare(line.code)}"


def _lines(body: list[Any], unread: set[str], loops: list[tuple[Label, list[Label]]]) -> Iterator[Any]:
    """Depths and lines. A jump out of several loops sets a flag, which is tested after each of them."""
    for position, line in enumerate(body):
        if isinstance(line, list):
            yield from _lines(line, unread, loops)
        elif isinstance(line, Label):
            if loops[-1][0].again is line:
                yield from [(0, "continue")] * (body is not loops[-1][0].turn)
                return
            if loops[-1][0] is not line:
                yield 0, Assignment(line.flag, "True")
                loops[-1][1].append(line)
            yield 0, "break"
            return
        elif isinstance(line, Block):
            crossing: list[Label] = []
            line = _with_continue(line)
            inner = list(_lines(line.body, unread, [*loops, (line.end, crossing)] if line.end else loops))
            following = body[position + 1] if position + 1 < len(body) else None
            if not inner and not (isinstance(following, Block) and following.header.startswith("el")):
                if not line.header.startswith("elif"):
                    continue
            yield from ((0, Assignment(label.flag, "False")) for label in dict.fromkeys(crossing))
            yield 0, line.header
            yield from ((depth + 1, text) for depth, text in inner or [(0, "pass")])
            for label in dict.fromkeys(crossing):
                is_next_turn = loops[-1][0].again is label
                yield from ((0, f"if {label.flag}:"), (1, "continue" if is_next_turn else "break"))
                if loops[-1][0] is not label and not is_next_turn:
                    loops[-1][1].append(label)
        elif not (isinstance(line, Assignment) and line.name in unread):
            yield 0, line


def _with_continue(loop: Block) -> Block:
    """A block that ends a `for` loop's body needs no loop of its own to jump out of."""
    last = loop.body[-1] if loop.body and loop.header.startswith("for") else None
    if not (isinstance(last, Block) and last.header == "while True:"):
        return loop
    body = [*loop.body[:-1], *last.body]
    return Block(loop.header, body, Label("", again=last.end, turn=body))


def _bare(code: str) -> str:
    """Without the brackets around the whole."""
    depth = 0
    for character in code[:-1]:
        depth += (character == "(") - (character == ")")
        if depth == 0:
            return code
    return code[1:-1] if code.startswith("(") else code


def conditional(keyword: str, condition: str, body: list[Any]) -> Block:
    return Block("else:" if keyword == "else" else f"{keyword} {_bare(condition)}:", body)
