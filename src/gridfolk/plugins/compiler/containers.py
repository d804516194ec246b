"""Reading, changing and going over lists, tuples, dicts, sets and arrays, wherever they lie."""

import operator
from collections import defaultdict, deque
from typing import Any

import numpy as np

from gridfolk.plugins.compiler import library, numpy_library
from gridfolk.plugins.compiler.arithmetic import truth_value
from gridfolk.plugins.compiler.arrays import ArrayOperations
from gridfolk.plugins.compiler.facts import ABSENT_TAG
from gridfolk.plugins.compiler.memory import IN_MEMORY, Slot, slot_at
from gridfolk.plugins.compiler.objects import Entries
from gridfolk.plugins.compiler.values import (
    ABSENT,
    CHANGED,
    GROWS,
    INT,
    SHRINKS,
    Bound,
    Choice,
    Form,
    Generator,
    Items,
    Number,
    Ref,
    Symbolic,
    Tensor,
    Unsupported,
    class_name,
    index_of,
    is_known,
    is_numeric,
    is_plain,
    is_table,
    kind_of,
    most,
    plus,
    times,
)

_SEQUENCES = (list, tuple, deque, str, range)
_MOST_ITEMS = 4096


def class_of(value: Any) -> type:
    if isinstance(value, Ref):
        return value.layout.cls
    return {Tensor: np.ndarray, Entries: dict}.get(type(value), type(value))


def options_of(value: Any) -> list[Any]:
    return list(value.options.values()) if isinstance(value, Choice) else [value]


def all_are(value: Any, cls: Any) -> bool:
    return all(issubclass(class_of(option), cls) for option in options_of(value))


def is_entries(value: Any) -> bool:
    return all(isinstance(option, Entries) for option in options_of(value))


def grouping(value: Any) -> Any:
    """Options with the same key can be handled together."""
    if isinstance(value, Symbolic) or not is_known(value):
        return id(value)
    return (value.shape, value.dtype) if isinstance(value, np.ndarray) else (type(value), is_plain(value))


def is_uniform(value: Any) -> bool:
    return len({grouping(option) for option in options_of(value)}) == 1


class Containers(ArrayOperations):
    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        raise NotImplementedError

    def entry(self, entries: Any, key: Any) -> Any:
        raise NotImplementedError

    def set_entry(self, entries: Any, key: Any, value: Any) -> None:
        raise NotImplementedError

    def truth(self, value: Any) -> bool | Number:
        if is_table(value):
            value = self.tabulate(bool, value)
            return value if isinstance(value, bool) else self.number(value)
        if isinstance(value, Choice):
            return self.truth(self.split(value, self.truth))
        if isinstance(value, Number):
            return truth_value(value.code if value.kind == "b" else f"({value.code} != 0)")
        if isinstance(value, Tensor):
            return self.truth(self.only_element(value))
        if all_are(value, (*_SEQUENCES, dict, set)) or (isinstance(value, Items) and value.region is None):
            return self.truth(self.length(value))
        if hasattr(value, "__bool__") or hasattr(value, "__len__") or isinstance(value, Items):
            raise Unsupported(f"tests the truth of a {class_name(value)}")
        return True

    def only_element(self, array: Tensor) -> Number:
        self.same_shape(array.shape, (1,) * len(array.shape))
        return self.read(array, (0,) * len(array.shape))

    def length(self, value: Any) -> Any:
        if is_table(value):
            return self.tabulate(len, value)
        if isinstance(value, Choice):
            return self.split(value, self.length)
        if not isinstance(value, Ref):
            items = None if isinstance(value, Generator) else self.items(value)
            return self.fail() if items is None or items.region else items.length
        layout = value.layout.find()
        if value.is_sealed and CHANGED not in layout.flags:
            return value.count
        if layout.length is not None:
            return layout.length
        limit = len(layout.keys) if layout.is_keyed else layout.capacity
        return Number(self.let(f"int(work[{value.pointer}])", "length"), INT, 0, limit)

    # Loops

    def items(self, value: Any) -> Items:
        if isinstance(value, Items):
            if value.region is not None and (value.used or value.region is not self.region):
                raise Unsupported("may go over an iterator twice; make a list of it")
            value.used = True
            return value
        if isinstance(value, Generator):
            return self.items(self.call(library.as_list, value))
        if all_are(value, set | frozenset) and is_table(value):
            return self.items(self.tabulate(tuple, value))
        # Python gives texts in another order in every process, so for them any order is right.
        if (
            isinstance(value, Ref)
            and value.layout.cls is set
            and {*map(type, value.layout.find().keys)} - {str}
        ):
            raise Unsupported("goes over a set, whose order is Python's own; use a list or a dict")
        if is_entries(value) and not any(entries.holder is not None for entries in options_of(value)):
            return self.items(self.tabulate(lambda entries: tuple(entries.fields), value))
        if isinstance(value, Choice) and not is_uniform(value):
            return self.items(
                self.uniform(self.split(value, lambda v: self.call(library.as_list, v), grouping))
            )
        if all_are(value, dict) and not isinstance(value, Ref) and not is_entries(value):
            keys = self.items(self.tabulate(tuple, value))
            return Items(keys.length, keys.get, lambda: self._same_length(value, keys.length))
        if isinstance(value, Ref):
            length = self.length(value)
            get = self._key_at if value.layout.is_keyed else self._item_at
            return Items(length, lambda index: get(value, index), lambda: self._same_length(value, length))
        if all_are(value, np.ndarray):
            shape = options_of(value)[0].shape or self.fail()
            return Items(shape[0], lambda index: self.get(value, index))
        if all_are(value, _SEQUENCES):
            length = self.whole(self.tabulate(len, value))
            return Items(
                length, lambda index: self.get(value, index), lambda: self._same_length(value, length)
            )
        if value is None or is_numeric(value):
            self.fail()
        raise Unsupported(f"goes over a {class_name(value)} whose items are not known beforehand")

    def uniform(self, value: Any) -> Any:
        if not is_uniform(value):
            raise Unsupported("uses a value that may be of several kinds")
        return value

    def _same_length(self, container: Any, length: Any) -> None:
        if isinstance(container, Ref) and CHANGED in container.layout.find().flags:
            self.same_shape((self.length(container),), (length,))
        elif isinstance(container, list | dict | deque) and len(container) != length:
            raise Unsupported("changes the length of what it goes over")

    def _item_at(self, ref: Ref, index: Any) -> Any:
        return self.load(self._slot(ref, index), ref.layout.find().forms[0])

    def _key_at(self, ref: Ref, index: Any) -> Any:
        keys = ref.layout.find().keys
        position = self.let(f"int(work[{plus(ref.pointer, 1 + 2 * len(keys), index_of(index))}])", "key")
        return self.choose(position, dict(enumerate(keys)))

    def _slot(self, ref: Ref, position: Any) -> Slot:
        return slot_at(plus(ref.pointer, 1, times(index_of(position), 2)), ref.layout.is_keyed)

    # Reading

    def get(self, container: Any, key: Any) -> Any:
        if isinstance(key, Tensor) and not key.shape:
            key = self.read(key, ())
        if not is_uniform(container):
            return self.split(container, lambda one: self.get(one, key), grouping)
        if all_are(container, dict):
            if class_of(container) is defaultdict:
                return self.call(library.with_default, container, key, self._factory(container))
            return self.present(self.look_for(container, key))
        if all_are(container, np.ndarray):
            if is_plain(container) and is_plain(key):
                return self.tabulate(operator.getitem, container, key)
            return self._get_array(self.tensor(container), key)
        if isinstance(container, Items) and container.region is None and not isinstance(key, slice):
            return container.get(self.position(key, container.length))
        if not all_are(container, _SEQUENCES):
            if container is None or is_numeric(container):
                self.fail()
            raise Unsupported(f"indexes a {class_name(container)}")
        if not isinstance(container, Ref) and is_known(key):
            return self.tabulate(operator.getitem, container, key)
        if isinstance(key, slice):
            if not all_are(container, list):
                raise Unsupported(f"slices a {class_name(container)} at places that vary")
            return self.call(library.sliced, container, *self.span(key, self.whole(self.length(container))))
        if isinstance(container, Ref):
            return self._item_at(container, self.position(key, self.length(container)))
        if isinstance(container, range):
            offset = self.position(key, len(container))
            offset = offset if container.step == 1 else self.calculate(operator.mul, offset, container.step)
            return self.calculate(operator.add, offset, container.start) if container.start else offset
        if isinstance(container, Choice) or is_known(container):
            if not isinstance(key, Choice) or not is_table(key):
                key = self.enumerated(self.position(key, self.whole(self.tabulate(len, container))))
            return self.tabulate(operator.getitem, container, key)
        return self.get(self._moved(container), key)

    def _factory(self, table: Any) -> Any:
        return table.layout.signature[1] if isinstance(table, Ref) else table.default_factory

    def _moved(self, container: Any) -> Ref:
        """A container with values that vary, for a key that varies."""
        if (birth := self.births.get(id(container))) is not None:
            self.facts.decide(IN_MEMORY, birth.site)
        return self.to_memory(dict(container) if isinstance(container, dict) else list(container), self.site)

    def look_for(self, table: Any, key: Any) -> Any:
        """The value of a dict's key, or `ABSENT`. That of a set's is None."""
        if not is_uniform(table):
            return self.split(table, lambda one: self.look_for(one, key), grouping)
        if isinstance(key, Choice) and not is_known(options_of(key)):
            return self.split(key, lambda one: self.look_for(table, one), grouping)
        if is_entries(table):
            return self.entry(table, self.enumerated(key))
        keys = (
            table.layout.find().keys if isinstance(table, Ref) else [k for t in options_of(table) for k in t]
        )
        key = self.enumerated(key if isinstance(table, Ref) else self._narrowed(key, keys))
        if isinstance(table, Ref):
            if is_known(key) and self.tabulate(keys.__contains__, key) is False:
                return ABSENT
            position, forms = self._place(table, key)
            is_partial = table.layout.find().length is None
            return self.load(self._slot(table, position), self.facts.union(forms), is_partial)
        if not is_known(key) and not is_known(options_of(table)):
            return self.look_for(self._moved(table), key)
        return self.tabulate(
            lambda t, k: (t[k] if isinstance(t, dict) else None) if k in t else ABSENT, table, key
        )

    def _narrowed(self, key: Any, keys: Any) -> Any:
        """A counter as a key of a fixed dict: all values beyond its keys are alike."""
        if not isinstance(key, Number) or key.kind != "i" or key.high - key.low < _MOST_ITEMS:
            return key
        wholes = [int(known) for known in keys if is_numeric(known)] or [0]
        return self.extreme(operator.lt, self.extreme(operator.gt, key, min(wholes) - 1), max(wholes) + 1)

    def _place(self, table: Ref, key: Any) -> tuple[Any, list[Form]]:
        positions = self.tabulate(lambda known: self.facts.allow_key(table.layout, known), key)
        forms = [table.layout.find().forms[position] for position in options_of(positions)]
        return self.whole(positions), forms

    def contains(self, container: Any, item: Any) -> Any:
        if is_table(container) and is_table(item):
            return self.tabulate(operator.contains, container, item)
        if not is_uniform(container):
            return self.split(container, lambda one: self.contains(one, item), grouping)
        if all_are(container, dict | set | frozenset):
            return self.is_not(self.look_for(container, item), ABSENT)
        if isinstance(container, range) and isinstance(item, Number):
            return self.call(library.in_range, item, container.start, container.stop, container.step)
        if all_are(container, np.ndarray):
            return self.call(numpy_library.in_array, container, item)
        if all_are(container, str):
            raise Unsupported("searches a text for something that varies")
        return self.call(library.contains, container, item)

    def is_not(self, value: Any, other: Any) -> Any:
        if isinstance(value, Ref) and isinstance(other, Ref):
            return truth_value(f"({value.pointer} != {other.pointer})")
        for first, second in ((value, other), (other, value)):
            if isinstance(first, Number) and first.types == {bool} and type(second) is bool:
                return self.calculate(operator.ne, first, second)

        def differ(a: Any, b: Any) -> bool:
            if isinstance(a, Symbolic) or isinstance(b, Symbolic):
                if not any(isinstance(v, Bound | str) or v is None or v is ABSENT for v in (a, b)):
                    raise Unsupported("compares numbers or arrays by `is`; use ==")
                return True
            return a is not b

        return self.tabulate(differ, value, other)

    def _get_array(self, array: Tensor, key: Any) -> Any:
        indices = self._index_arrays(array, key)
        if indices is None:
            view = self.view(array, key)
            return view if view.shape or key is ... else self.read(view, ())
        if isinstance(indices, Tensor):
            return self.call(numpy_library.selected, array, indices)
        if len(indices) < len(array.shape):
            return self.call(numpy_library.gathered, array, indices[0])
        return self.elementwise(lambda *at: self.read(self.view(array, at), ()), *indices)

    def _index_arrays(self, array: Tensor, key: Any) -> Any:
        """None for a plain index, a mask, or a list of arrays of indices."""
        parts = list(key) if type(key) is tuple else [key]
        if not any(all_are(part, np.ndarray | list) for part in parts):
            return None
        if any(part is None or part is ... or isinstance(part, slice) for part in parts):
            return None
        parts = [part if is_numeric(part) else self.tensor(part) for part in parts]
        if any(isinstance(part, Tensor) and kind_of(part.types) == "b" for part in parts):
            if len(parts) > 1:
                return None
            self.same_shape(parts[0].shape, array.shape[: len(parts[0].shape)])
            return parts[0]
        return parts if len(parts) in (1, len(array.shape)) else None

    # Changing

    def put(self, container: Any, key: Any, value: Any) -> None:
        if is_entries(container):
            return self.set_entry(container, self.enumerated(key), value)
        if isinstance(container, Choice):
            return self.split(container, lambda one: self.put(one, key, value))
        if all_are(container, np.ndarray):
            return self._put_array(container, key, value)
        if not all_are(container, list | dict | set | deque):
            raise Unsupported(f"assigns to an item of a {class_name(container)}")
        if isinstance(key, slice):
            raise Unsupported("assigns to a slice of a list")
        self.changing(container, is_known(key))
        if not isinstance(container, Ref):
            change = (
                container.add if isinstance(container, set) else lambda k: container.__setitem__(k, value)
            )
            return self.tabulate(change, key)
        layout = container.layout.find()
        if layout.is_list:
            return self.store(
                self._slot(container, self.position(key, self.length(container))), layout.forms, value
            )
        if isinstance(key, Choice) and not is_known(options_of(key)):
            return self.split(key, lambda one: self.put(container, one, value), grouping)
        position, forms = self._place(container, self.enumerated(key))
        slot, count = self._slot(container, position), f"work[{container.pointer}]"
        if layout.length is None:
            order = f"work[{plus(container.pointer, 1 + 2 * len(layout.keys), f'int({count})')}]"
            self.when(f"{slot.tag} == {ABSENT_TAG}", f"{order} = {index_of(position)}; {count} += 1")
        return self.store(slot, forms, value)

    def when(self, condition: str, line: str) -> None:
        self.branches([condition], [lambda: self.emit(line), lambda: None])

    def _put_array(self, container: Any, key: Any, value: Any) -> None:
        if isinstance(container, np.ndarray):
            self.changing(container, is_plain(key) and is_plain(value))
            return self.tabulate(container.__setitem__, key, value)
        indices = self._index_arrays(container, key)
        if indices is None:
            return self.assign_array(self.view(container, key), value)
        if isinstance(indices, Tensor) and is_numeric(value) and len(indices.shape) == len(container.shape):
            return self.assign_array(container, value, indices)
        if isinstance(indices, Tensor):
            return self.call(numpy_library.put_selected, container, indices, value)
        return self.call(numpy_library.scatter, container, tuple(indices), value)

    def append(self, container: Any, item: Any, is_building: bool = False) -> None:
        if isinstance(container, Choice):
            return self.split(container, lambda one: self.append(one, item))
        if not (is_building and isinstance(container, Ref)):
            self.changing(container)
        if not isinstance(container, Ref):
            return container.append(item)
        layout = container.layout.find()
        self.facts.flag(layout, GROWS)
        loops = [region for region in self.regions if region not in (container.regions or ())]
        container.count += int(np.prod([min(region.turns, _MOST_ITEMS) for region in loops], dtype=object))
        container.is_full &= all(region.is_certain for region in loops) and container.count < _MOST_ITEMS
        room = container.count if container.regions else max(layout.lengths, default=0) + container.count + 15
        limit = layout.signature[1] if layout.cls is deque else None
        self.facts.allow_capacity(layout, min(room, _MOST_ITEMS) if limit is None else limit)
        count = f"work[{container.pointer}]"
        if limit:
            self.branches([f"{count} == {limit}"], [lambda: self.delete(container, 0), lambda: None])
        length = Number(self.let(f"int({count})", "length"), INT)
        self.fail_if(f"{length.code} >= {layout.capacity}")
        self.store(self._slot(container, length), layout.forms, item)
        return self.emit(f"{count} += 1")

    def delete(self, container: Any, key: Any) -> None:
        if isinstance(container, Choice):
            return self.split(container, lambda one: self.delete(one, key))
        if (
            not all_are(container, list | dict | set | deque)
            or is_entries(container)
            or isinstance(key, slice)
        ):
            raise Unsupported(f"deletes from a {class_name(container)} in this way")
        self.changing(container, is_known(key))
        if not isinstance(container, Ref):
            return self.tabulate(
                container.remove if isinstance(container, set) else container.__delitem__, key
            )
        layout = container.layout.find()
        self.facts.flag(layout, SHRINKS)
        length, start = self.length(container), plus(container.pointer, 1)
        if layout.is_list:
            first, width = times(index_of(self.position(key, length)), 2), 2
        else:
            position, _ = self._place(container, self.enumerated(key))
            tag, start = self._slot(container, position).tag, plus(start, 2 * len(layout.keys))
            self.fail_if(f"{tag} == {ABSENT_TAG}")
            self.emit(f"{tag} = {ABSENT_TAG}")
            first, width = self.let(0, "rank"), 1
            found = f"work[{plus(start, '{0}')}] == {index_of(position)}"
            self.repeat(length, lambda rank: self.when(found.format(rank.code), f"{first} = {rank.code}"))
        moved = Number(f"({width} * ({length.code} - 1) - {first})", INT, 0, width * most(length))
        line = f"work[{plus(start, first, '{0}')}] = work[{plus(start, first, '{0}', width)}]"
        self.repeat(moved, lambda word: self.emit(line.format(word.code)))
        return self.emit(f"work[{container.pointer}] -= 1")

    def clear(self, container: Any) -> None:
        if isinstance(container, Choice):
            return self.split(container, self.clear)
        if is_entries(container):
            raise Unsupported("clears one of the world's dicts")
        self.changing(container)
        if not isinstance(container, Ref):
            return container.clear()
        self.facts.flag(container.layout, SHRINKS)
        words = 1 + 2 * len(container.layout.find().keys)
        return self.repeat(words, lambda word: self.emit(f"work[{plus(container.pointer, word.code)}] = 0"))
