"""Events as plain dicts: made from a world's arrays, or decoded from the shapes that older traces hold."""

import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.settings import section
from gridfolk.engine import Arrays
from gridfolk.worlds.chemistry.state import FIRED, NO_REACTION
from gridfolk.worlds.chemistry.substrate import Substrate

Event = dict[str, Any]
_DEEPEST_VALUE = 16


class EventLog:
    """Names the events that a substrate's kernels record as numbers."""

    def __init__(self, substrate: Substrate) -> None:
        self._substrate = substrate
        self._reactions = list(substrate.reactions.items())

    def read(self, arrays: Arrays, row: int) -> list[Event]:
        """The last step's events: vesicles' by player, and then reactions in the order of firing."""
        events = [
            self._vesicle_event(player, reaction, place)
            for player, (reaction, place) in enumerate(arrays.paid[row].tolist())
            if reaction != NO_REACTION
        ]
        if count := arrays.counters.item(row, FIRED):
            names = [self._reactions[reaction][0] for reaction in arrays.fired[row, :count].tolist()]
            events += [{"event": "reaction", "reaction_name": name} for name in names]
        return events

    def _vesicle_event(self, player: int, index: int, place: int) -> Event:
        name, reaction = self._reactions[index]
        compounds, compound_id = self._substrate.names, self._substrate.compound_id
        return {
            "event": "vesicle_reaction",
            "reaction_name": name,
            "agent": f"player_{player}",
            "player_index": player + 1,
            "vesicle_name": f"avatar_vesicle_{player + 1}",
            "reactant_compound": compounds[compound_id(reaction.reactants[place])],
            "product_compound": compounds[compound_id(reaction.products[place])],
        }


def decode_event(raw: Any) -> Event:
    """One event in the form of `info["events"]`, as a new dict.

    `raw` is such a dict, a pair `(name, mapping)`, or Melting Pot's `(name, [b"dict", key, value, ...])` or
    `(name, [b"str", text])`, also after a trip through JSON. Anything else raises `InputError`.
    """
    event = _fields(_plain(raw))
    if not isinstance(event.get("event"), str):
        raise InputError(f"an event needs a name, which {reprlib.repr(raw)} lacks")
    if event["event"] == "reaction" and "name" in event:
        event.setdefault("reaction_name", event.pop("name"))
    for key in ("reaction_name", "agent"):
        if not isinstance(event.get(key, ""), str):
            raise InputError(f"must be text, not {reprlib.repr(event[key])}", [key])
    if "player_index" in event:
        event["player_index"] = _player_index(event["player_index"])
        event.setdefault("agent", f"player_{event['player_index'] - 1}")
    return event


def decode_events(raws: Iterable[Any]) -> list[Event]:
    """`decode_event` for each of a list."""
    if isinstance(raws, str | bytes | Mapping) or not np.iterable(raws):
        raise InputError(f"events must be a list, not {reprlib.repr(raws)}")
    events = []
    for index, raw in enumerate(raws):
        with section("events", index):
            events.append(decode_event(raw))
    return events


def _fields(raw: Any) -> Event:
    match raw:
        case dict():
            return raw
        case [name, dict(fields)]:
            pairs = list(fields.items())
        case [name, ["str", str(text)]]:
            pairs = [("value", text)]
        case [name, ["dict", *flat]]:
            if len(flat) % 2:
                raise InputError(f"the event's key {reprlib.repr(flat[-1])} has no value")
            pairs = list(zip(map(_key, flat[::2]), flat[1::2], strict=True))
        case _:
            raise InputError(
                f"{reprlib.repr(raw)} is not an event: give a dict, or a name with a mapping, "
                'with ["dict", key, value, ...] or with ["str", text]'
            )
    return {"event": name, **{key: value for key, value in pairs if key != "event"}}


def _plain(value: Any, depth: int = 0) -> Any:
    """A copy made only of what JSON can hold."""
    if depth > _DEEPEST_VALUE:
        raise InputError(f"an event is nested more than {_DEEPEST_VALUE} deep")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise InputError(f"an event holds {reprlib.repr(value)}, which is not UTF-8 text") from None
    if isinstance(value, list | tuple):
        return [_plain(part, depth + 1) for part in value]
    if isinstance(value, Mapping):
        return {_key(_plain(key)): _plain(part, depth + 1) for key, part in value.items()}
    raise InputError(f"an event cannot hold {reprlib.repr(value)}")


def _key(key: Any) -> str:
    if not isinstance(key, str):
        raise InputError(f"an event's keys must be text, not {reprlib.repr(key)}")
    return key


def _player_index(value: Any) -> int:
    if type(value) not in (int, float) or not 1 <= value < 2**31 or value != int(value):
        raise InputError(f"must be a whole number from 1, not {reprlib.repr(value)}", ["player_index"])
    return int(value)
