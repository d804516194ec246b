"""Policies that are written by hand: their contract, their names, and how a batch runs them."""

import inspect
import reprlib
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, ClassVar

import numpy as np

from gridfolk._base.errors import InputError, InputTypeError
from gridfolk._base.trees import Tree
from gridfolk.assembly import PythonPasses, Step
from gridfolk.engine import (
    Array,
    Arrays,
    Group,
    Rows,
    World,
    WorldSpec,
    as_rows,
    derive_seed,
    new_streams,
    read_only,
)
from gridfolk.plugins import (
    Entry,
    PluginPass,
    Registry,
    SharedState,
    build_plugin,
    contract_error,
    has_batch_method,
    import_object,
    is_thread_safe,
    running,
)
from gridfolk.policies.policy import Player, Policy

RESERVED_NAMES = ("random", "current", "past")


class ScriptedPolicy:
    """Define `act` or `act_batch`. In a batch, `act` gets an instance for each world, and `act_batch` one."""

    family: ClassVar[str | None] = None
    """The only family of worlds that it understands, if it is not meant for all."""
    thread_safe: ClassVar[bool] = False
    """Set this if `act_batch` draws no global random numbers."""

    def setup(self, world: World) -> None:
        """Called once, before the first action."""

    def act(self, env: Any, agent: Any) -> Any:
        """The action of one of `env.agents`: an integer, or one for each head."""
        raise NotImplementedError

    def act_batch(self, state: Arrays, rows: Rows, agents: Array) -> Array:
        """Integers (len(rows), len(agents)), with a last axis of heads if the group has several."""
        raise NotImplementedError

    def reset(self) -> None:
        """Called before the first `act` of each episode that this instance plays."""

    def reset_batch(self, state: Arrays, rows: Rows) -> None:
        """Beside `act_batch`: called before the first action of the episodes of the worlds `rows`."""


POLICIES: Registry[ScriptedPolicy] = Registry(
    "policy",
    ScriptedPolicy,
    {
        "chase": "gridfolk.worlds.predator_prey.policies:Chase",
        "flee": "gridfolk.worlds.predator_prey.policies:Flee",
        "greedy": "gridfolk.worlds.foraging.policies:Greedy",
    },
)


def register_policy(name: str, policy: type[ScriptedPolicy] | Callable[[Any, Any], Any]) -> None:
    """Make a function of `(env, agent)`, or a `ScriptedPolicy` subclass, available under `policies`."""
    if str(name).lower() in RESERVED_NAMES:
        raise InputError(f"{name!r} has a meaning of its own under `policies`; choose another name")
    POLICIES.add(name, _as_class(policy))


def scripted_class(name: str, family: str) -> type[ScriptedPolicy]:
    """What a registered name, `module:Class` or `module:function` stands for in this family of worlds."""
    policy = _as_class(import_object(name) if ":" in name and name not in POLICIES else POLICIES.get(name))
    if policy.family not in (None, family):
        raise InputError(f"{name!r} works only in {policy.family} worlds")
    return policy


def _as_class(policy: Any) -> type[ScriptedPolicy]:
    if isinstance(policy, type):
        policy = POLICIES.checked(policy)
        if policy.act is ScriptedPolicy.act and policy.act_batch is ScriptedPolicy.act_batch:
            raise InputError(f"{policy.__name__} must define act or act_batch")
        return policy
    try:
        inspect.signature(policy).bind(None, None)
    except (TypeError, ValueError):
        raise InputTypeError(
            f"a policy is a function of (env, agent) or a ScriptedPolicy subclass, not {reprlib.repr(policy)}"
        ) from None
    return type(getattr(policy, "__name__", "policy"), (ScriptedPolicy,), {"act": staticmethod(policy)})


class PolicyPass(PluginPass):
    """Writes the actions of some `agents` of one group into `actions`, int32 (B, N, most heads)."""

    def __init__(
        self, name: str, plugin: type[ScriptedPolicy], world: World, agents: tuple[int, ...], actions: Array
    ) -> None:
        self.plugin, self.agents, self.actions = plugin, agents, actions
        self.group: Group = world.spec.group_of(agents[0])
        self._indices = read_only(np.array(agents))
        super().__init__(partial(_build, plugin, world), world.view)
        first, batched = self.instances[0], has_batch_method(plugin, ScriptedPolicy, "act_batch", "act")
        method = first.act_batch if batched else first.act
        self.choose_route(method, batched, is_thread_safe(plugin, "act_batch"), f"policy {name}")
        reset = "reset_batch" if batched else "reset"
        self.resets = getattr(plugin, reset) is not getattr(ScriptedPolicy, reset)
        self.result = (len(agents), *(self.group.action_space.shape or ())), np.int64

    def entry(self, instance: ScriptedPolicy, env: Any, out: Any) -> Entry:
        agents = getattr(env, "all_agents", env.agents)
        return _act, instance, env, [agents[index] for index in self.agents], out

    def call_one(self, instance: ScriptedPolicy, env: Any) -> list[Any]:
        # An economy's `agents` leave the planner out.
        agents = getattr(env, "all_agents", env.agents)
        return [self._checked(instance.act(env, agents[index]), ()) for index in self.agents]

    def call_batch(self, instance: ScriptedPolicy, state: Arrays, rows: Rows) -> Array:
        return self._checked(instance.act_batch(state, rows, self._indices), (len(rows), len(self.agents)))

    def store(self, arrays: Arrays, rows: Rows, values: Array) -> None:
        heads = self.group.heads
        values = values.reshape(len(rows), len(self.agents), len(heads))
        if (wrong := (values < 0) | (values >= heads)).any():
            row, agent, head = np.argwhere(wrong)[0]
            raise contract_error(
                self.method,
                f"gave {arrays.spec.agents[self.agents[agent]]} the action {values[row, agent, head]}, "
                f"not one from 0 to {heads[head] - 1}",
                self.__name__,
            )
        self.actions[rows[:, None], self._indices, : len(heads)] = values

    def reset(self, arrays: Arrays, rows: Rows) -> None:
        if self.batched:
            with running(self.instances[0].reset_batch):
                self.instances[0].reset_batch(arrays.read_only(), read_only(rows))
        else:
            with running(self.instances[0].reset):
                for row in rows.tolist():
                    self.instance(row).reset()

    def _checked(self, returned: Any, shape: tuple[int, ...]) -> Array:
        chosen, shape = np.asarray(returned), (*shape, *(self.group.action_space.shape or ()))
        if chosen.shape != shape or chosen.dtype.kind not in "iu":
            found = f"{chosen.dtype} of shape {chosen.shape}" if chosen.ndim else reprlib.repr(returned)
            wanted = f"integers of shape {shape}" if shape else "an integer"
            raise contract_error(self.method, f"gave {found}, not {wanted}", self.__name__)
        return chosen


def _act(policy: ScriptedPolicy, env: Any, agents: list[Any], out: Array) -> None:
    for line, agent in enumerate(agents):
        action = np.asarray(policy.act(env, agent))
        assert action.shape == out.shape[1:] and action.dtype.kind in "iu"
        out[line] = action


def _build(plugin: type[ScriptedPolicy], world: World) -> ScriptedPolicy:
    policy: ScriptedPolicy = build_plugin(plugin, {})
    with running(policy.setup):
        policy.setup(world)
    return policy


class Script(Policy):
    """A `ScriptedPolicy` by its name."""

    def __init__(self, name: str, spec: WorldSpec) -> None:
        self.name, self.plugin = name, scripted_class(name, spec.family)

    def player(self, agents: tuple[int, ...], num_envs: int, seed: int) -> Player:
        return _ScriptPlayer(self, agents, num_envs, seed)

    def style(self, agents: tuple[int, ...]) -> str:
        return self.name


class _ScriptPlayer(Player):
    """A script reads the world itself, which it first meets in a step."""

    def __init__(self, script: Script, agents: tuple[int, ...], num_envs: int, seed: int) -> None:
        self._script, self._agents, self._rows = script, agents, as_rows(range(num_envs))
        self._python = PythonPasses(derive_seed(seed, "script", *agents))
        self._streams = new_streams(derive_seed(seed, "script", *agents), num_envs)
        """For compiled draws. The worlds' own must depend on the actions alone."""
        self._shared_state = SharedState(script.plugin)
        self._pass: PolicyPass | None = None
        self._arrays: Arrays | None = None
        self._instances: Tree = None
        """Their saved state, until there is a pass to give it to."""

    def act(self, step: Step, starts: Array, worlds: Array | None, actions: Array) -> None:
        if step._arrays is not self._arrays:
            self._bind(step, actions)
        assert self._pass is not None
        rows = self._rows if worlds is None else as_rows(np.sort(worlds[worlds >= 0]))
        is_python = self._python.in_steps or self._pass.resets
        with self._python.own_random_numbers() if is_python else nullcontext():
            if self._pass.resets and len(new := rows[starts[rows]]):
                self._pass.reset(step._arrays, new)
            self._python.refresh(len(rows))
            self._run(rows)

    def _bind(self, step: Step, actions: Array) -> None:
        with self._python.own_random_numbers():
            self._pass = PolicyPass(
                self._script.name, self._script.plugin, step._world, self._agents, actions
            )
            self._pass.prepare(len(self._rows))
        self._pass.streams, self._python.compiling = self._streams, step._compile_plugins
        self._arrays, self._run = step._arrays, self._python.bind(self._pass, step._arrays)
        if self._instances is not None:
            self._python.load_routes(self._instances.get("routes"))
            self._streams[:] = self._instances.get("streams", self._streams)
            self._pass.load_state_dict(self._instances["passes"])
            self._python.load_state_dict(self._instances["python"])
            self._instances = None

    @property
    def python_passes(self) -> dict[str, float]:
        return dict(self._python.seconds)

    @property
    def compiling(self) -> dict[str, str]:
        return self._python.outcomes

    @property
    def kernel_sources(self) -> dict[str, str]:
        return self._python.sources

    def state_dict(self) -> Tree:
        self._shared_state.warn_of_changes()
        if self._pass is None:
            return self._instances
        routes = {"routes": self._python.routes(), "streams": self._streams.copy()}
        return {"passes": self._pass.state_dict(), "python": self._python.state_dict(), **routes}

    def load_state_dict(self, state: Tree) -> None:
        self._instances, self._pass, self._arrays = state, None, None
