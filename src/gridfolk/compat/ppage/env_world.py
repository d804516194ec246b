"""A user's own PPAGE-style envs as a world, so that learners can play them with all their hooks."""

import hashlib
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from gridfolk._base.errors import InputError, InputTypeError, StateError
from gridfolk.assembly import ByGroup, Percept
from gridfolk.engine import Array, Arrays, Group, Rows, Scene, World, WorldSpec

STEP_LIMIT = 500
"""For an env without `max_steps`."""
_KEY_WORDS = 2
State = Any


class EnvWorld(World):
    """World i is `envs[i]`. The predators form the first group, and all the others the second.

    A table gets a hash of the whole observation. A network gets the env's `observation_encoder` of it, or
    else all the numbers in it.
    """

    def __init__(self, envs: Sequence[Any], hashed: bool) -> None:
        super().__init__()
        self._envs, self._hashed, env = envs, hashed, envs[0]
        for member in envs:
            if not all(hasattr(member, needed) for needed in ("agents", "reset", "step")):
                raise InputTypeError(f"must be a GridWorldEnv, not {type(member).__name__}", ["env"])
        plugin = getattr(env, "action_space_plugin", None)
        self.actions = int(env.action_space.n if plugin is None else plugin.n_actions)
        sides: dict[str, list[str]] = {"predator": [], "prey": []}
        for agent in env.agents:
            sides["predator" if str(agent.agent_type).startswith("predator") else "prey"].append(
                agent.agent_name
            )
        self.hashes: dict[State, Array] = {}
        """For tables: the hash of each state that has come up, since a table holds only hashes."""
        self.joint_states: dict[tuple[State, ...], None] | None = None
        """If set, it collects the states that have come up together, in the order of the spec's agents."""
        self._states: dict[bytes, State] = {}
        self._space: spaces.Box
        if hashed:
            self._space = spaces.Box(0, 2**32 - 1, (_KEY_WORDS,), np.uint32)
        else:
            size = len(_encoded(env.reset()[0][env.agents[0].agent_name], env))
            self._space = spaces.Box(-np.inf, np.inf, (size,), np.float32)
        choices = spaces.Discrete(self.actions)
        self.spec = WorldSpec(
            tuple(Group(side, tuple(names), self._space, choices) for side, names in sides.items() if names)
        )
        self.reset, self.advance = [self._reset_envs], [self._step_envs]

    def allocate(self, count: int) -> dict[str, Array]:
        return {"obs": np.zeros((count, len(self.spec.agents), *self._space.shape), self._space.dtype)}

    def tiles(self, arrays: Arrays, row: int) -> Scene:
        raise StateError("these envs draw themselves; call their render()")

    def percept(self, observations: Mapping[str, Any], env: Any) -> Percept:
        """What one env shows, as a batch of one. Agents that are left out see zeros."""
        vectors = self.allocate(1)["obs"]
        self._write(observations, env, vectors[0])
        return self.percept_of(vectors)

    def percept_of(self, vectors: Array) -> Percept:
        active = np.ones(vectors.shape[:2], bool)
        masks = ByGroup(self.spec, np.ones((*active.shape, self.actions), bool))
        obs: dict[str, Any] = ByGroup(self.spec, vectors)
        return Percept(obs, masks, ByGroup(self.spec, active), np.ones(len(active), np.float32), *[None] * 5)

    def hash_of(self, observation: Any) -> Array:
        hashed = _hashed(observation)
        if hashed.tobytes() not in self._states:
            state = self._states[hashed.tobytes()] = state_of(observation)
            self.hashes[state] = hashed
        return hashed

    def _reset_envs(self, arrays: Arrays, rows: Rows) -> None:
        for row in rows:
            self._write(self._envs[row].reset()[0], self._envs[row], arrays.obs[row])

    def _step_envs(self, arrays: Arrays, rows: Rows) -> None:
        for row in rows:
            env = self._envs[row]
            result = env.step(dict(zip(self.spec.agents, arrays.action[row].tolist(), strict=True)))
            self._write(result["obs"], env, arrays.obs[row])
            arrays.reward[row] = [result["reward"].get(name, 0.0) for name in self.spec.agents]
            cut = getattr(env, "max_steps", None) is None and arrays.step_count[row] >= STEP_LIMIT
            arrays.terminated[row], arrays.truncated[row] = result["terminated"], result["truncated"] or cut

    # The envs are the user's, so they keep the user's global random numbers and raise their own errors.
    _reset_envs.thread_safe = _step_envs.thread_safe = True  # type: ignore[attr-defined]

    def _write(self, observations: Mapping[str, Any], env: Any, out: Array) -> None:
        for name, target in zip(self.spec.agents, out, strict=True):
            if name in observations:
                vector = (
                    self.hash_of(observations[name]) if self._hashed else _encoded(observations[name], env)
                )
                if len(vector) != len(target):
                    raise InputError(
                        f"the observation of {name} has {len(vector)} numbers, not {len(target)}. Set "
                        "env.observation_encoder to one whose length never changes, such as builder.encode"
                    )
                target[:] = vector
        if self.joint_states is not None and len(observations) == len(out):
            self.joint_states[tuple(self._states[vector.tobytes()] for vector in out)] = None


def state_of(value: Any) -> State:
    """An observation as the nested tuples that are the keys of PPAGE's tables."""
    if isinstance(value, Mapping):
        return tuple((state_of(key), state_of(value[key])) for key in sorted(value, key=str))
    if isinstance(value, np.ndarray | np.generic):
        return state_of(value.tolist())
    if isinstance(value, list | tuple | set | frozenset):
        return tuple(map(state_of, value if isinstance(value, list | tuple) else sorted(value, key=repr)))
    return value if value is None or isinstance(value, int | float) else str(value)


def _encoded(observation: Any, env: Any) -> Array:
    encode = getattr(env, "observation_encoder", None)
    if encode is None:
        builder = getattr(getattr(env, "observation_builder", None), "__self__", None)
        encode = getattr(builder, "encode", None)
    if encode is None:
        return np.array([part for part in _parts(observation) if isinstance(part, float)], np.float32)
    return np.asarray(encode(observation, env), np.float32).ravel()


def _hashed(observation: Any) -> Array:
    text = repr(list(_parts(observation))).encode()
    return np.frombuffer(hashlib.blake2b(text, digest_size=4 * _KEY_WORDS).digest(), "<u4")


def _parts(value: Any) -> Iterator[float | str]:
    """The numbers and words in an observation, alike whatever their types and the order of its dicts."""
    if isinstance(value, Mapping):
        yield f"{len(value)} keys"
        for key in sorted(value, key=str):
            yield str(key)
            yield from _parts(value[key])
    elif isinstance(value, np.ndarray):
        yield from _parts(value.tolist())
    elif isinstance(value, list | tuple | set | frozenset):
        yield f"{len(value)} items"
        for item in value if isinstance(value, list | tuple) else sorted(value, key=repr):
            yield from _parts(item)
    else:
        yield float(value) + 0.0 if isinstance(value, numbers.Real | np.bool_) else str(value)
