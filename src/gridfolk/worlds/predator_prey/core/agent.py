"""One agent of a `GridWorldEnv`."""

from typing import Any

import numpy as np
from gymnasium import spaces

from gridfolk._base.peers import PeerMembers
from gridfolk.worlds.predator_prey.actions.built_in import DiscreteActionSpace

__all__ = ["Agent"]


class Agent(PeerMembers):
    """A predator if `agent_type` starts with "predator", a prey if with "prey", and else a bystander.

    `agent_speed` and `stamina` count only under `SpeedWrapper`. `stamina` is the allowance for an
    episode, and play leaves it alone.
    """

    ABSENT = {
        "get_agent_color total_subteams render": "the env draws its agents; use `env.render()`",
        "_actions_to_directions _action_to_direction": "use an action space's `to_direction`",
    }

    def __init__(self, agent_type: str, agent_team: str | int | None, agent_name: str) -> None:
        self.agent_type = agent_type
        self.agent_team = agent_team
        self.agent_name = agent_name
        self.agent_speed = 3 if agent_type == "prey" else 1
        self.stamina = 10
        self.action_space: spaces.Discrete = spaces.Discrete(DiscreteActionSpace.n_actions)
        self._agent_location = np.zeros(2, np.int32)
        self._start_location = np.zeros(2, np.int32)

    def _get_info(self) -> dict[str, Any]:
        return {
            "name": self.agent_name,
            "type": self.agent_type,
            "team": self.agent_team,
            "speed": self.agent_speed,
            "stamina": self.stamina,
        }

    def _get_obs(self, global_obs: Any = None) -> dict[str, Any]:
        return {"local": np.array(self._agent_location, np.int32), "global": global_obs}

    def __repr__(self) -> str:
        return f"Agent({self.agent_type!r}, {self.agent_team!r}, {self.agent_name!r})"
