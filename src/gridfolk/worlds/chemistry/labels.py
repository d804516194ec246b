"""Atoms from what a PettingZoo env returns, so that saved and injected traces can be labelled too.

The kernels set the same atoms from the reaction table, and a test holds the two equal.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import InputTypeError
from gridfolk._base.settings import as_real, section
from gridfolk.worlds.chemistry.events import decode_events
from gridfolk.worlds.chemistry.objectives import CYCLE_REACTIONS
from gridfolk.worlds.chemistry.substrate import RANDOM_END_ATOM

_LEAST_FOOD_REWARD, _LEAST_XY_REWARD = 1, 10
_RICH_FOOD = "MetabolizeFood3"
_MEALS = ("food_metabolized", "xy_metabolized")
_METABOLISMS = {
    "metabolize_food1": "MetabolizeFood1",
    "metabolize_food2": "MetabolizeFood2",
    "metabolize_xy": "MetabolizeXY",
}


class ChemistryLabelMixin:
    """Adds `label` to a chemistry env or to a wrapper of one. List it first among the base classes."""

    literal_reward_thresholds = False
    """Judge by rewards alone, so that food3, which pays 10, counts as XY."""
    last_labels: dict[str, bool]
    """What `label` last returned. All atoms are false after `reset`."""

    def reset(self, *arguments: Any, **keywords: Any) -> Any:
        """Reset the env, and clear the sticky atoms."""
        reset = getattr(super(), "reset", None)
        result = None if reset is None else reset(*arguments, **keywords)
        self.last_labels = {}
        self.last_labels = dict.fromkeys(self.label({}), False)
        return result

    def label(
        self,
        infos: Mapping[str, Mapping[str, Any]],
        *,
        rewards: Mapping[str, float] | None = None,
        terms: Mapping[str, bool] | None = None,
        truncs: Mapping[str, bool] | None = None,
    ) -> dict[str, bool]:
        """Every atom of one step, from the dicts that `step` returned. Call it once after each step.

        `rewards` must be the world's own, from beneath any shaping, scaling, team sum or frame skip.
        """
        arguments = {"infos": infos, "rewards": rewards, "terms": terms, "truncs": truncs}
        infos, rewards, terms, truncs = (_by_agent(name, value) for name, value in arguments.items())
        agents = self._from_env("possible_agents") or list({**infos, **rewards})
        reacted = _vesicle_reactions(infos.values())
        timeout = any(truncs.values()) or self._out_of_time()
        ended = any(terms.values())
        labels = {"timeout": timeout, "terminal": timeout or ended, RANDOM_END_ATOM: ended and not timeout}
        meals: dict[str, bool] = {}
        for agent in agents:
            with section("rewards", agent):
                reward = as_real(np.asarray(rewards.get(agent, 0), object).tolist())
            meal = self._meal(reward, (agent, _RICH_FOOD) in reacted)
            meals |= {f"{agent}_{atom}": atom == meal for atom in _MEALS}
            labels |= {
                f"{agent}_reaction_{name.lower()}": (agent, name) in reacted for name in CYCLE_REACTIONS
            }
        meals |= {atom: any(meals[f"{agent}_{atom}"] for agent in agents) for atom in _MEALS}
        labels |= {atom: any(name == wanted for _, name in reacted) for atom, wanted in _METABOLISMS.items()}
        # Through `vars`, since a wrapper would otherwise find the labels of the env inside it.
        before = vars(self).get("last_labels", {})
        labels |= meals | {
            f"{atom}_ever": now or before.get(f"{atom}_ever", False) for atom, now in meals.items()
        }
        self.last_labels = labels
        return labels.copy()

    def _meal(self, reward: float, rich_food: bool) -> str | None:
        food, xy = _MEALS
        if rich_food and not self.literal_reward_thresholds:
            return food
        return xy if reward >= _LEAST_XY_REWARD else food if reward >= _LEAST_FOOD_REWARD else None

    def _out_of_time(self) -> bool:
        steps, limit = self._from_env("_step_count"), self._from_env("max_episode_steps")
        return steps is not None and limit is not None and bool(steps >= limit)

    def _from_env(self, name: str) -> Any:
        holders = (self, getattr(self, "unwrapped", None), getattr(self, "env", None))
        return next((getattr(holder, name) for holder in holders if hasattr(holder, name)), None)


def _by_agent(name: str, values: Any) -> Mapping[str, Any]:
    if values is not None and not isinstance(values, Mapping):
        raise InputTypeError(f"must be a dict by agent's name, not {type(values).__name__}", [name])
    return values or {}


def _vesicle_reactions(infos: Iterable[Any]) -> set[tuple[str | None, str | None]]:
    """(agent, reaction) pairs. As a set, it is the same whether one info lists an event or all do."""
    return {
        (event.get("agent"), event.get("reaction_name"))
        for info in infos
        if isinstance(info, Mapping) and info.get("events") is not None
        for event in decode_events(info["events"])
        if event["event"] == "vesicle_reaction"
    }
