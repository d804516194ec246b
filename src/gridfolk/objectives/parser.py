"""Formula text to a flat list of nodes. Nothing here recurses, so no text can exhaust the stack."""

import re
import reprlib
from collections.abc import Iterator
from typing import NamedTuple

from gridfolk._base.errors import InputError, InputTypeError
from gridfolk.objectives.limits import MAX_ATOMS, MAX_CHARACTERS, MAX_NESTING, too_large

_SPELLINGS = {
    "!": ("!", "~", "not", "¬"),
    "F": ("F", "<>"),
    "G": ("G", "[]"),
    "X": ("X", "X[!]"),
    "&": ("&", "&&", "and", "∧"),
    "|": ("|", "||", "or", "∨"),
    "->": ("->", "=>", "→"),
    "<->": ("<->", "<=>", "↔"),
    **{word: (word, word.title(), word.upper()) for word in ("true", "false", "last")},
    **{same: (same,) for same in ("WX", "U", "R", "W", "(", ")")},
}
_KINDS = {spelling: kind for kind, spellings in _SPELLINGS.items() for spelling in spellings}
_ATOM = re.compile(r"[a-z][A-Za-z0-9_]*")
_SYMBOLS = sorted((text for text in _KINDS if len(text) < 3 or not text.isalpha()), key=len, reverse=True)
_CONSTANT = r"(?:True|TRUE|False|FALSE|Last|LAST)(?![A-Za-z0-9_])"
_TOKEN = re.compile("|".join([_ATOM.pattern, _CONSTANT, *map(re.escape, _SYMBOLS), r"\S"]))

_LEAVES = ("atom", "true", "false", "last")
_PREFIXES = ("!", "F", "G", "X", "WX")
_INFIX_LEVELS = {"U": 2, "R": 2, "W": 2, "&": 3, "|": 4, "->": 5, "<->": 6}
_LEVELS = {**dict.fromkeys(_PREFIXES, 1), **_INFIX_LEVELS, "(": 7}
_ASSOCIATIVE = ("&", "|", "<->")
_QUOTED_CHARACTERS = 30


class Node(NamedTuple):
    kind: str
    operands: tuple[int, ...] = ()
    """The indices of earlier nodes."""
    atom: str = ""


class Syntax(NamedTuple):
    nodes: tuple[Node, ...]
    """Operands come before their operator, so the last node is the whole formula."""
    columns: dict[str, int]
    """Where each atom first appears, counting from 1."""


class _Token(NamedTuple):
    kind: str
    text: str
    column: int


def is_atom(name: object) -> bool:
    return isinstance(name, str) and _ATOM.fullmatch(name) is not None and name not in _KINDS


def parse(formula: str) -> Syntax:
    """Read a formula, or raise `InputError` with the column or the limit."""
    if not isinstance(formula, str):
        raise InputTypeError(f"a formula must be text, not {reprlib.repr(formula)}")
    if len(formula) > MAX_CHARACTERS:
        raise too_large(MAX_CHARACTERS, "characters")
    syntax = _Parser(formula).parse()
    if len(syntax.columns) > MAX_ATOMS:
        raise too_large(MAX_ATOMS, f"atoms, with {len(syntax.columns)}")
    return syntax


class _Parser:
    """The shunting-yard algorithm."""

    def __init__(self, formula: str) -> None:
        self._formula = formula
        self._nodes: list[Node] = []
        self._depths: list[int] = []
        self._operands: list[int] = []
        self._waiting: list[_Token] = []

    def parse(self) -> Syntax:
        columns: dict[str, int] = {}
        wants_operand, open_brackets = True, 0
        for token in self._tokens():
            if wants_operand and token.kind in _LEAVES:
                if token.kind == "atom":
                    columns.setdefault(token.text, token.column)
                self._push(Node(token.kind, atom=token.text if token.kind == "atom" else ""), 0)
                wants_operand = False
            elif wants_operand and token.kind in (*_PREFIXES, "("):
                open_brackets += token.kind == "("
                self._require_nesting(open_brackets, token)
                self._waiting.append(token)
            elif wants_operand:
                raise self._unexpected(token, "an atom, '(' or one of ! F G X WX")
            elif token.kind in _INFIX_LEVELS:
                level = _LEVELS[token.kind]
                self._reduce_below(level + 1 if token.kind in _ASSOCIATIVE else level)
                self._waiting.append(token)
                wants_operand = True
            elif token.kind == ")":
                if not open_brackets:
                    raise self._mistake(token, "this ')' closes nothing")
                self._reduce_below(_LEVELS["("])
                self._waiting.pop()
                open_brackets -= 1
            elif token.kind != "end":
                raise self._unexpected(token, "one of & | -> <-> U R W")
        self._reduce_below(_LEVELS["("])
        if self._waiting:
            raise self._mistake(self._waiting[-1], "this '(' is never closed")
        return Syntax(tuple(self._nodes), columns)

    def _tokens(self) -> Iterator[_Token]:
        for match in _TOKEN.finditer(self._formula):
            text = match.group()
            token = _Token(_KINDS.get(text, "atom" if is_atom(text) else ""), text, match.start() + 1)
            if not token.kind:
                hint = "; atoms start with a letter from a to z" if text.isalnum() or text == "_" else ""
                raise self._mistake(token, f"unexpected {text!r}{hint}")
            yield token
        yield _Token("end", "", len(self._formula) + 1)

    def _reduce_below(self, level: int) -> None:
        """Apply the waiting operators that bind tighter than `level`."""
        while self._waiting and _LEVELS[self._waiting[-1].kind] < level:
            token = self._waiting.pop()
            count = 1 if token.kind in _PREFIXES else 2
            operands = tuple(self._operands[-count:])
            del self._operands[-count:]
            # A chain such as `a & b & c` is one level of nesting, however long.
            chain = token.kind if token.kind in _ASSOCIATIVE else None
            depth = max(self._depths[index] + (self._nodes[index].kind != chain) for index in operands)
            self._require_nesting(depth, token)
            self._push(Node(token.kind, operands), depth)

    def _push(self, node: Node, depth: int) -> None:
        self._operands.append(len(self._nodes))
        self._nodes.append(node)
        self._depths.append(depth)

    def _require_nesting(self, depth: int, token: _Token) -> None:
        if depth > MAX_NESTING:
            raise too_large(MAX_NESTING, f"levels of nesting at column {token.column}")

    def _unexpected(self, token: _Token, wanted: str) -> InputError:
        found = "the formula ends" if token.kind == "end" else f"found {reprlib.repr(token.text)}"
        return self._mistake(token, f"expected {wanted}, but {found}")

    def _mistake(self, token: _Token, cause: str) -> InputError:
        start, stop = max(token.column - _QUOTED_CHARACTERS, 0), token.column + _QUOTED_CHARACTERS
        quoted = "..." * (start > 0) + self._formula[start:stop] + "..." * (stop < len(self._formula))
        return InputError(f"syntax error at column {token.column} of {quoted!r}: {cause}")
