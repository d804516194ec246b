"""Speed and stamina for a single env."""

from collections.abc import Mapping
from typing import Any

from gridfolk.worlds.predator_prey.actions.built_in import DEFAULT_ACTIONS
from gridfolk.worlds.predator_prey.actions.moves import STAY, moves_of
from gridfolk.worlds.predator_prey.rules import move_budget
from gridfolk.worlds.predator_prey.state import as_moves

__all__ = ["SpeedWrapper"]

_OWN = frozenset({"env", "_speeds", "_allowances", "_stamina", "_substeps"})


class SpeedWrapper:
    """Turns one `step` into as many steps of `env` as the highest speed, and sums their rewards.

    An agent repeats its move as often as its speed and stamina allow. Speeds and stamina are read once,
    here. If no speed is above 1, stamina does not count. Every other attribute is that of `env`.
    """

    NOOP = 4

    def __init__(self, env: Any) -> None:
        self.env = env
        self._speeds = {agent.agent_name: as_moves(agent.agent_speed) for agent in env.agents}
        self._allowances = {agent.agent_name: agent.stamina for agent in env.agents}
        self._stamina = dict(self._allowances)
        self._substeps = max(self._speeds.values())

    def reset(self, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        observations, infos = self.env.reset(*args, **kwargs)
        self._stamina = dict(self._allowances)
        return observations, self._with_stamina(infos)

    def step(self, actions: Mapping[str, Any]) -> dict[str, Any]:
        result: dict[str, Any]
        if self._substeps <= 1:
            result = self.env.step(actions)
            return result
        budgets, rewards = self._budgets(actions), dict.fromkeys(self._speeds, 0.0)
        for substep in range(self._substeps):
            result = self.env.step(
                {name: actions[name] for name, budget in budgets.items() if substep < budget}
            )
            for name, reward in result["reward"].items():
                rewards[name] += reward
            if result["terminated"] or result["truncated"]:
                break
        for name, budget in budgets.items():
            if self._stamina[name] is not None:
                self._stamina[name] -= budget
        return {**result, "reward": rewards, "info": self._with_stamina(result["info"])}

    def _budgets(self, actions: Mapping[str, Any]) -> dict[str, int]:
        """The number of inner steps that each agent who wants to move may move in."""
        moves = moves_of(self.env.action_space_plugin or DEFAULT_ACTIONS, actions, list(self._speeds))
        return {
            name: move_budget(speed, as_moves(self._stamina[name]))
            for (name, speed), move in zip(self._speeds.items(), moves, strict=True)
            if move != STAY
        }

    def _with_stamina(self, infos: dict[str, Any]) -> dict[str, Any]:
        return {name: {**info, "stamina": self._stamina[name]} for name, info in infos.items()}

    def __getattr__(self, name: str) -> Any:
        # Copying asks for special methods before `env` is set, and must not get those of `env`.
        if name in _OWN or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _OWN or hasattr(type(self), name) or "env" not in vars(self):
            super().__setattr__(name, value)
        else:
            setattr(self.env, name, value)
