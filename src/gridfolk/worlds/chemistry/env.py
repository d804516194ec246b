"""The familiar face: one chemistry world as a PettingZoo env, with its factory and its pixel wrapper."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import InputTypeError
from gridfolk.adapters import GridfolkParallelEnv, RGBObservationWrapper
from gridfolk.engine import Array, as_rows
from gridfolk.worlds.chemistry.built_in_substrates import built_in_substrate
from gridfolk.worlds.chemistry.labels import ChemistryLabelMixin
from gridfolk.worlds.chemistry.observations import ONESELF, OWN_FACING, map_layers
from gridfolk.worlds.chemistry.options import ChemistryOptions
from gridfolk.worlds.chemistry.substrate import Reaction
from gridfolk.worlds.chemistry.world import Chemistry


class ChemistryEnv(ChemistryLabelMixin, GridfolkParallelEnv):
    """What `gridfolk.make` and `make_chemistry_env` build."""

    @property
    def world(self) -> Chemistry:
        assert isinstance(self.batch.world, Chemistry)
        return self.batch.world

    @property
    def max_episode_steps(self) -> int:
        return self.world.options.max_episode_steps

    @property
    def compounds(self) -> tuple[str, ...]:
        """The compounds' names by id."""
        return self.world.substrate.names

    @property
    def reactions(self) -> dict[str, Reaction]:
        return dict(self.world.substrate.reactions)

    @property
    def _step_count(self) -> int:
        return int(self.batch.arrays.step_count[0])

    def render(self, mode: str | None = None) -> Array | str | None:
        """The whole map. An `rgb_array` has the 8 pixels a cell of the observations."""
        if str(mode or self.render_mode).lower() != "rgb_array":
            return super().render(mode)
        _ = self.batch.latest  # refuses before the first reset
        layers = map_layers(self.batch.arrays, as_rows(0))
        return self.world.palette.paint({key: layer[0, 0] for key, layer in layers.items()})


class ChemistryRGBObservationWrapper(RGBObservationWrapper):
    """Draws a chemistry env's structured observations as uint8 pixels, 8 a cell."""

    def __init__(self, env: Any) -> None:
        inner = getattr(env, "unwrapped", None)
        if not isinstance(inner, ChemistryEnv):
            raise InputTypeError(f"this wrapper needs a chemistry env, not {type(inner or env).__name__}")
        super().__init__(env, inner.world.palette)
        self._north_is_up = inner.world.options.global_observations

    def layers(self, observation: Mapping[str, Array]) -> Mapping[str, Array]:
        if not self._north_is_up:
            return observation
        players = observation["players"].copy()
        players[players == ONESELF] += np.uint8(observation["self"][OWN_FACING].argmax())
        return {**observation, "players": players}


def make_chemistry_env(
    substrate_name: str,
    num_players: int = 8,
    seed: int | None = None,
    max_episode_steps: int = 1000,
    global_observations: bool = False,
    render_mode: str | None = None,
    flatten_observations: bool = False,
    **options: Any,
) -> ChemistryEnv | ChemistryRGBObservationWrapper:
    """One of the four substrates as a `ParallelEnv`. `options` are the further ones of `gridfolk.make`.

    With a `render_mode`, structured observations become pixels.
    """
    built_in_substrate(substrate_name)
    if max_episode_steps != ChemistryOptions.model_fields["max_episode_steps"].default:
        options["max_episode_steps"] = max_episode_steps
    env = ChemistryEnv(
        substrate_name,
        num_players=num_players,
        seed=seed,
        global_observations=global_observations,
        render_mode=render_mode,
        flatten_observations=flatten_observations,
        **options,
    )
    if render_mode is not None and env.world.options.form == "structured":
        return ChemistryRGBObservationWrapper(env)
    return env
