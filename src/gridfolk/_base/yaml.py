"""YAML files as plain data, with the line of every key.

ruamel.yaml's round-trip loader gives the nodes. A bounded walk turns them into data, so that no alias can
explode, no tag is ever acted on, and `yes`, `2e6` and `2_000_000` mean what people mean by them.
"""

import io
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, AliasEvent, MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.representer import SafeRepresenter

from gridfolk._base.errors import InputError
from gridfolk._base.files import read_text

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


@dataclass(frozen=True)
class Document:
    """`data` holds only dicts with string keys, lists, strings, numbers, booleans and None."""

    name: str
    data: Any
    _lines: dict[tuple[str, ...], int] = field(repr=False)
    """By the path of lower-case keys and indices."""

    def where(self, key: Iterable[str | int] = ()) -> str:
        """The file, and the line of a key or else of the nearest section around it."""
        path = tuple(str(part).lower() for part in key)
        while path and path not in self._lines:
            path = path[:-1]
        return f"{self.name}, line {self._lines[path]}" if path else self.name

    def locate(self, error: InputError) -> InputError:
        """A new error whose message starts with the file and line of `error.key`."""
        return type(error)(f"{self.where(error.key)}: {error}")


def load_yaml(path: str | os.PathLike[str]) -> Document:
    """Read a file, or raise an `InputError` with its name, the line and the cause."""
    return parse_yaml(read_text(path), os.fspath(path))


def parse_yaml(text: str, name: str) -> Document:
    if len(text) > MAX_YAML_CHARACTERS:
        raise InputError(f"{name}: longer than the limit of {MAX_YAML_CHARACTERS:,} characters")
    loader, walk, data = YAML(typ="rt"), _Walk(), None
    loader.Composer = _BoundedComposer
    try:
        for root in loader.compose_all(text):
            if data is None:
                data = walk.data(root, ())
            elif walk.data(root, ()) is not None:
                raise _mistake(loader.composer.start, "a second document starts here; a file holds only one")
    except MarkedYAMLError as error:
        line = (error.problem_mark or error.context_mark).line + 1
        raise InputError(f"{name}, line {line}: {_explained(error, text)}") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(
            f"{name}, line {line}: the character U+{error.character:04X} is not allowed"
        ) from None
    except (YAMLError, ValueError, OverflowError, AssertionError, NotImplementedError) as error:
        raise InputError(f"{name}: not valid YAML: {error}") from None
    return Document(name, data, walk.lines)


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


class _Mistake(MarkedYAMLError):
    """Valid YAML that we refuse."""


def _mistake(place: Any, cause: str) -> _Mistake:
    return _Mistake(problem=cause, problem_mark=place.start_mark)


def _check_limits(place: Any, depth: int, values: int) -> None:
    if depth > MAX_YAML_DEPTH:
        raise _mistake(place, f"nested deeper than the limit of {MAX_YAML_DEPTH} levels")
    if values > MAX_YAML_VALUES:
        raise _mistake(place, f"more than the limit of {MAX_YAML_VALUES:,} values, counting aliases")


class _BoundedComposer(Composer):
    """Refuses tags, which nodes no longer show, and stops reading as soon as a limit is passed."""

    _level = _count = 0

    def compose_document(self) -> Any:
        self.start = self.parser.peek_event()
        return super().compose_document()

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, self.warn_double_anchors = self.parser.peek_event(), False
        if getattr(event, "ctag", None) is not None:
            raise _mistake(event, _TAG_REFUSAL)
        # A collection gets its end mark once it is complete.
        if isinstance(event, AliasEvent) and not getattr(self.anchors.get(event.anchor), "end_mark", None):
            raise _mistake(event, f"*{event.anchor} refers to no complete anchor; quote it if it is text")
        self._count += 1
        _check_limits(event, self._level, self._count)
        self._level += 1
        node = super().compose_node(parent, index)
        self._level -= 1
        return node


class _Walk:
    def __init__(self) -> None:
        self.lines: dict[tuple[str, ...], int] = {}
        self._count = 0

    def data(self, node: Any, path: tuple[str, ...], depth: int = 0) -> Any:
        self._count += 1
        _check_limits(node, depth, self._count)
        self.lines.setdefault(path, node.start_mark.line + 1)
        if isinstance(node, ScalarNode):
            return str(node.value).replace("\a", "") if node.style else plain_scalar(node.value)
        if isinstance(node, SequenceNode):
            return [self.data(item, (*path, str(index)), depth + 1) for index, item in enumerate(node.value)]
        return self._mapping(node, path, depth + 1)

    def _mapping(self, node: Any, path: tuple[str, ...], depth: int) -> dict[str, Any]:
        data, first_lines, merged = {}, dict[str, int](), list[Any]()
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise _mistake(key, "a key must be a name, not a list or a mapping")
            if key.value in first_lines:
                raise _mistake(key, f"{key.value}: is given twice, first on line {first_lines[key.value]}")
            if node.flow_style and ":" in key.value and value.value == "" and not (key.style or value.style):
                raise _mistake(key, f"{key.value}: put a space after the colon")
            inner, self._count = (*path, key.value.lower()), self._count + 1
            self.lines[inner] = first_lines[key.value] = key.start_mark.line + 1
            if key.value != _MERGE_KEY or key.style:
                data[key.value] = self.data(value, inner, depth)
                continue
            merged = value.value if isinstance(value, SequenceNode) else [value]
            if not all(isinstance(source, MappingNode) for source in merged):
                raise _mistake(key, f"{_MERGE_KEY} takes a mapping, or a list of them")
        for source in merged:
            data = self.data(source, path, depth) | data
        return data


def _explained(error: MarkedYAMLError, text: str) -> str:
    if isinstance(error, _Mistake):
        return str(error.problem)
    mark, opened = error.problem_mark or error.context_mark, error.context_mark
    so_far = text[mark.index - mark.column : mark.index + 1]
    if "\t" in so_far:
        return "YAML does not allow a tab here; use spaces"
    if re.search(r": +!", so_far):
        return _TAG_REFUSAL
    context = f" ({error.context} from line {opened.line + 1})" if error.context and opened else ""
    return f"not valid YAML: {error.problem}{context}"
