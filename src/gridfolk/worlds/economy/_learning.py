"""Learner settings that suit economies better than the learners' own defaults."""

from typing import Any

_SMALL_AND_FRESH = {"hidden_layers": [64, 64], "epochs": 1, "minibatch_size": 1024}
# Acting costs labor long before it pays, so with a usual entropy bonus agents learn to stand idle.
_ON_A_MAP = {"gamma": 0.98, "entropy_coef": 0.15, "final_entropy_coef": 0.02}
# The planner's choice pays at the next tax day.
_PLANNER_ON_A_MAP = {
    "gamma": 0.998,
    "gae_lambda": 0.99,
    "n_steps": 128,
    "entropy_coef": 0.01,
    "final_entropy_coef": 0.0,
}
_ONE_STEP = {"gamma": 1.0, "gae_lambda": 1.0, "n_steps": 4, "entropy_coef": 0.3, "final_entropy_coef": 0.01}
# Agents must see varied rates, and learn faster than the planner, or it overtaxes those who do not yet react.
_PLANNER_IN_ONE_STEP = {"lr": 5e-4, "entropy_coef": 0.1, "final_entropy_coef": 0.02}
# Steps in Python cost more than learning from them does.
_IN_A_USERS_SCENARIO = {**_SMALL_AND_FRESH, "epochs": 4, "minibatch_size": 512}


def learner_defaults(world_id: str, learner: str) -> dict[str, Any]:
    if learner not in ("ippo", "mappo"):
        return {}
    name = world_id.lower()
    if name in ("onestepeconomy-v0", "one-step-economy"):
        return {**_SMALL_AND_FRESH, **_ONE_STEP, "planner": _PLANNER_IN_ONE_STEP}
    if name == "gathertradebuild-v0" or name.endswith("/simple_wood_and_stone"):
        return {**_SMALL_AND_FRESH, **_ON_A_MAP, "planner": _PLANNER_ON_A_MAP}
    return _IN_A_USERS_SCENARIO
