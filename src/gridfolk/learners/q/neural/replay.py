"""A replay of joint steps that stores each frame once, in its own compact types."""

import numpy as np

from gridfolk._base.limits import check_memory
from gridfolk._base.trees import Tree
from gridfolk.engine import Array
from gridfolk.learners.inputs import Fields

_DEFAULT_STEPS = 100_000
_DEFAULT_BYTES = 2**30


class Replay:
    """Each world has a ring of slots. A slot holds a frame, and the step from it to the next slot's frame.

    The last frame of an episode takes a slot of its own, which like the newest one leads nowhere:
    there `leads_on` is false.
    """

    def __init__(self, worlds: int, size: int | None, frame_bytes: int, window: int) -> None:
        """`size` is the number of steps to keep, and `window` the number of slots in a sample."""
        size = size or min(_DEFAULT_STEPS, _DEFAULT_BYTES // frame_bytes)
        self._slots, self._window = max(-(-size // worlds), window) + 1, window
        check_memory(
            self._slots * worlds * frame_bytes,
            f"a replay of {self._slots * worlds:,} steps",
            "Use a smaller buffer_size or num_envs, or observation: compact",
        )
        self._worlds = np.arange(worlds)
        self._written = np.zeros(worlds, np.int64)
        self._arrays: Fields = {}

    def add(self, step: Fields, after: Fields, useful: Array) -> None:
        """One step of every world. Only where `useful`, bool (B,), can a sample start."""
        now, following = self._written % self._slots, (self._written + 1) % self._slots
        self._write(now, step | {"leads_on": np.ones_like(useful), "useful": useful})
        self._write(following, after | dict.fromkeys(("leads_on", "useful"), np.zeros_like(useful)))
        self._written += 1 + step["ended"]

    def useful_places(self) -> Array:
        return np.flatnonzero(self._arrays["useful"])

    def windows(self, places: Array, lead_in: int) -> Fields:
        """Arrays (window, places, ...) of consecutive slots, each from `lead_in` slots before a place."""
        slots, worlds = np.divmod(places, len(self._worlds))
        slots = (slots + np.arange(-lead_in, self._window - lead_in)[:, None]) % self._slots
        flat = slots * len(self._worlds) + worlds
        return {
            name: array.reshape(-1, *array.shape[2:]).take(flat, axis=0)
            for name, array in self._arrays.items()
        }

    def state_dict(self) -> Tree:
        used = int(self._written.max()) + 1
        arrays = {name: array[:used].copy() for name, array in self._arrays.items()}
        return {"written": self._written.copy(), "arrays": arrays}

    def load_state_dict(self, state: Tree) -> None:
        self._written, self._arrays = state["written"].copy(), {}
        for name, saved in state["arrays"].items():
            self._array(name, saved[0])[: len(saved)] = saved

    def _write(self, slots: Array, fields: Fields) -> None:
        for name, values in fields.items():
            self._array(name, values)[slots, self._worlds] = values

    def _array(self, name: str, like: Array) -> Array:
        if name not in self._arrays:
            self._arrays[name] = np.zeros((self._slots, *like.shape), like.dtype)
        return self._arrays[name]
