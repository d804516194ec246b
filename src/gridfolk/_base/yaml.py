"""YAML files as plain data, with the line of every key.

ruamel.yaml only parses. The data is built here from its events, so that the limits hold before anything
is expanded, no tag is ever acted on, and `yes`, `2e6` and `2_000_000` mean what people mean by them.
"""

import io
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.representer import SafeRepresenter

from gridfolk._base.errors import InputError
from gridfolk._base.text import read_text

MAX_YAML_CHARACTERS = 2**18
MAX_YAML_DEPTH = 32
MAX_YAML_VALUES = 20_000
"""Keys and values together, with every alias expanded."""

_WORDS = {
    **dict.fromkeys(("true", "yes", "on"), True),
    **dict.fromkeys(("false", "no", "off"), False),
    **dict.fromkeys(("null", "~", "")),
    **{f"{sign}.inf": float(f"{sign}inf") for sign in ("", "+", "-")},
    ".nan": float("nan"),
}
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_WHOLE = re.compile(rf"[-+]?{_DIGITS}")
_REAL = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?")
_LONGEST_NUMBER = 100
_MERGE_KEY = "<<"
_TAG_REFUSAL = "YAML reads a leading ! as a tag, which is refused; remove it, or quote the formula"


class _Place(NamedTuple):
    line: int
    inner: dict[str, "_Place"]
    """By lower-case key, or by index."""


class _Node(NamedTuple):
    value: Any
    place: _Place
    size: int = 1
    depth: int = 0


@dataclass(frozen=True)
class Document:
    """`data` holds only dicts with string keys, lists, strings, numbers, booleans and None."""

    name: str
    data: Any
    _root: _Place = field(repr=False)

    def where(self, key: Iterable[str | int] = ()) -> str:
        """The file, and the line of a key or else of the nearest section around it."""
        place = self._root
        for part in key:
            if str(part).lower() not in place.inner:
                break
            place = place.inner[str(part).lower()]
        return self.name if place is self._root else f"{self.name}, line {place.line}"

    def locate(self, error: InputError) -> InputError:
        """A new error whose message starts with the file and line of `error.key`."""
        return type(error)(f"{self.where(error.key)}: {error}")


def load_yaml(path: str | os.PathLike[str]) -> Document:
    """Read a file, or raise an `InputError` with its name, the line and the cause."""
    return parse_yaml(read_text(path), os.fspath(path))


def parse_yaml(text: str, name: str) -> Document:
    if len(text) > MAX_YAML_CHARACTERS:
        raise InputError(f"{name}: longer than the limit of {MAX_YAML_CHARACTERS:,} characters")
    root = _Builder(text, name).document()
    return Document(name, _unshared(root.value), root.place)


def plain_scalar(text: str) -> Any:
    """What an unquoted value means."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if len(text) <= _LONGEST_NUMBER and _REAL.fullmatch(text):
        return int(text) if _WHOLE.fullmatch(text) else float(text)
    return text


def dump_yaml(data: Any) -> str:
    """Text that `parse_yaml` reads back as `data`."""
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.Representer, writer.default_flow_style, writer.width = _Representer, False, 2**16
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.dump(data, text)
    return text.getvalue()


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> Any:
        plain = plain_scalar(data) == data and data.isprintable() and data != _MERGE_KEY
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if plain else '"')

    def represent_float(self, data: float) -> Any:
        node = super().represent_float(data)
        # YAML 1.1, which PyYAML reads, takes 1e-05 for text.
        node.value = re.sub(r"^(-?[0-9]+)e", r"\1.0e", node.value)
        return node

    def represent_list(self, data: list[Any]) -> Any:
        flat = all(isinstance(item, int | float) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=flat)


_Representer.add_representer(str, _Representer.represent_str)
_Representer.add_representer(float, _Representer.represent_float)
_Representer.add_representer(list, _Representer.represent_list)


class _Builder:
    def __init__(self, text: str, name: str) -> None:
        self._text, self._name = text, name
        self._events = self._parsed()
        self._anchors: dict[str, _Node] = {}
        self._values = 0

    def document(self) -> _Node:
        root = _Node(None, _Place(1, {}))
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                node = self._node(next(self._events), 0)
                if root.value is None:
                    root = node
                elif node.value is not None:
                    raise self._error(_line(event), "a second document starts here; a file holds only one")
        return root

    def _parsed(self) -> Iterator[Any]:
        try:
            yield from YAML(typ="safe", pure=True).parse(self._text)
        except MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except ReaderError as error:
            line = self._text.count("\n", 0, error.position) + 1
            raise self._error(line, f"the character U+{error.character:04X} is not allowed") from None
        except (YAMLError, ValueError, OverflowError, AssertionError) as error:
            raise InputError(f"{self._name}: not valid YAML: {error}") from None

    def _node(self, event: Any, level: int) -> _Node:
        line = _line(event)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(
                    line, f"*{event.anchor} refers to no complete anchor; quote it if it is text"
                )
            node = self._anchors[event.anchor]
            self._spend(line, node.size, level + node.depth)
            return node
        if event.ctag is not None:
            raise self._error(line, _TAG_REFUSAL)
        self._spend(line, 1, level)
        if isinstance(event, events.ScalarEvent):
            node = _Node(event.value if event.style else plain_scalar(event.value), _Place(line, {}))
        elif isinstance(event, events.SequenceStartEvent):
            node = self._sequence(line, level + 1)
        else:
            node = self._mapping(line, level + 1, event.flow_style)
        if event.anchor is not None:
            self._anchors[event.anchor] = node
        return node

    def _sequence(self, line: int, level: int) -> _Node:
        items = [self._node(event, level) for event in self._until_end()]
        places = {str(index): item.place for index, item in enumerate(items)}
        return _collection([item.value for item in items], _Place(line, places), items)

    def _mapping(self, line: int, level: int, in_braces: bool) -> _Node:
        nodes: dict[str, _Node] = {}
        merges = False
        for event in self._until_end():
            key = self._key(event, level)
            if key in nodes:
                cause = f"{key}: is given twice, first on line {nodes[key].place.line}"
                raise self._error(_line(event), cause)
            node = self._node(next(self._events), level)
            if in_braces and ":" in key and node.value is None and not event.style:
                raise self._error(_line(event), f"{key}: put a space after the colon")
            nodes[key] = node._replace(place=_Place(_line(event), node.place.inner))
            merges |= key == _MERGE_KEY and not event.style
        own = dict(nodes)
        values, places = self._merged(own.pop(_MERGE_KEY)) if merges else ({}, {})
        values |= {key: node.value for key, node in own.items()}
        places |= {key.lower(): node.place for key, node in own.items()}
        return _collection(values, _Place(line, places), list(nodes.values()))

    def _key(self, event: Any, level: int) -> str:
        if not isinstance(event, events.ScalarEvent):
            raise self._error(_line(event), "a key must be a name, not a list, a mapping or an alias")
        self._node(event, level)
        return str(event.value)

    def _merged(self, node: _Node) -> tuple[dict[str, Any], dict[str, _Place]]:
        sources = node.value if isinstance(node.value, list) else [node.value]
        if not all(isinstance(source, dict) for source in sources):
            raise self._error(node.place.line, f"{_MERGE_KEY} takes a mapping, or a list of them")
        values = {key: value for source in reversed(sources) for key, value in source.items()}
        return values, {} if isinstance(node.value, list) else dict(node.place.inner)

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            yield event

    def _spend(self, line: int, values: int, depth: int) -> None:
        self._values += values
        if depth > MAX_YAML_DEPTH:
            raise self._error(line, f"nested deeper than the limit of {MAX_YAML_DEPTH} levels")
        if self._values > MAX_YAML_VALUES:
            raise self._error(line, f"more than the limit of {MAX_YAML_VALUES:,} values, counting aliases")

    def _syntax_error(self, error: MarkedYAMLError) -> InputError:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1
        so_far = self._text[mark.index - mark.column : mark.index + 1]
        if "\t" in so_far:
            return self._error(line, "YAML does not allow a tab here; use spaces")
        if re.search(r": +!", so_far):
            return self._error(line, _TAG_REFUSAL)
        opened = error.context_mark
        context = f" ({error.context} from line {opened.line + 1})" if error.context and opened else ""
        return self._error(line, f"not valid YAML: {error.problem}{context}")

    def _error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self._name}, line {line}: {cause}")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _collection(value: Any, place: _Place, children: list[_Node]) -> _Node:
    size = 1 + sum(child.size for child in children)
    return _Node(value, place, size, 1 + max((child.depth for child in children), default=0))


def _unshared(value: Any) -> Any:
    """A copy in which changing what an alias gave leaves its anchor alone."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return [_unshared(item) for item in value] if isinstance(value, list) else value
