"""Chemistry on the World contract."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from gridfolk._base.errors import InputError
from gridfolk.adapters import Palette
from gridfolk.engine import (
    Array,
    Arrays,
    Compiled,
    Group,
    Observation,
    Pass,
    Rows,
    Scene,
    World,
    WorldSpec,
    end_at_random,
    layout_option,
    rename_max_steps,
)
from gridfolk.worlds.chemistry import observations, render, rules
from gridfolk.worlds.chemistry.built_in_substrates import built_in_substrate
from gridfolk.worlds.chemistry.compact import compact_space, observe_compact, sighting_table
from gridfolk.worlds.chemistry.events import EventLog
from gridfolk.worlds.chemistry.options import ChemistryOptions
from gridfolk.worlds.chemistry.reactions import draw_initiators, fire_reactions
from gridfolk.worlds.chemistry.reset import start_pass
from gridfolk.worlds.chemistry.state import ACTION_NAMES, ALL_FIRED, ALL_PAID, COL, WINDOW, allocate_state
from gridfolk.worlds.chemistry.substrate import Substrate
from gridfolk.worlds.chemistry.tables import AtomTables, atom_tables, partner_table, reaction_tables

_ENDING_CHANCE = 0.2


class Chemistry(World):
    """Players carry one molecule each around a dish in which neighbouring molecules react at random.

    Plug-ins can read the compound ids in `ground` (rows, cols) and `held` (players,), and `players`, whose
    rows are (row, col, facing, cooldown).
    """

    Options = ChemistryOptions
    options: ChemistryOptions
    parallel_env = "gridfolk.worlds.chemistry:ChemistryEnv"

    def __init__(self, options: ChemistryOptions) -> None:
        super().__init__(options)
        if options.substrate is None:
            raise InputError("is required", ["substrate"])
        self.substrate: Substrate = options.substrate
        size, players = self.substrate.size, options.num_players
        if players > size[0] * size[1]:
            raise InputError(f"{players} players do not fit on a {size[0]} x {size[1]} map", ["num_players"])
        self._compounds = len(self.substrate.names)
        self._view = size if options.global_observations else WINDOW
        self._layers = observations.structured_space(self._compounds, self._view)
        self._events = EventLog(self.substrate)
        self._space, self.observe = self._observation()
        atoms = atom_tables(self.substrate)
        names = tuple(f"player_{index}" for index in range(players))
        # A critic beside compact actors gets their observations, joined, and not some 11,000 numbers.
        planes = (
            None if options.form == "compact" else observations.flat_space(self._compounds, size, players)
        )
        actions = spaces.Discrete(len(ACTION_NAMES))
        ids = ("ground", "held", "players") if options.form == "structured" else ()
        self.spec = WorldSpec(
            groups=(Group("agents", names, self._space, actions, ACTION_NAMES, id_fields=ids),),
            horizon=options.max_episode_steps,
            atoms=atoms.atoms,
            agent_atoms=atoms.agent_atoms,
            state_space=planes,
            family="chemistry",
        )
        self.reset = [start_pass(self.substrate, players)]
        self.advance = self._phases(atoms)

    @classmethod
    def create(cls, world_id: str, options: Mapping[str, Any]) -> Self:
        parsed = ChemistryOptions.parse(rename_max_steps(options, "max_episode_steps"))
        return cls(parsed.model_copy(update={"substrate": parsed.substrate or built_in_substrate(world_id)}))

    @classmethod
    def learner_defaults(cls, world_id: str, learner: str) -> dict[str, Any]:
        # Fresh steps are cheaper than a second epoch, and reactions are found only by wandering.
        exploring = {"epochs": 1, "entropy_coef": 0.02, "final_entropy_coef": 0.005}
        if learner in ("pqn", "vdn", "qmix", "pr2", "nash_q"):
            # Or PR2's network spends itself on predicting the others.
            larger = {"reward_multiplier": 8} if learner == "pr2" else {}
            return {"gamma": 0.98, "hidden_layers": [64, 64], **larger}
        return exploring if learner in ("ippo", "mappo") else {}

    @cached_property
    def palette(self) -> Palette:
        return render.palette(self.substrate)

    def _phases(self, atoms: AtomTables) -> list[Pass]:
        tables = reaction_tables(self.substrate)
        amounts = np.array([reaction.reward for reaction in self.substrate.reactions.values()])
        return [
            Compiled(
                rules.add_rewards, amounts=amounts, columns=atoms.columns, agent_columns=atoms.agent_columns
            ),
            Compiled(draw_initiators, tables=tables),
            Compiled(fire_reactions, tables=tables),
            Compiled(rules.exchange),
            Compiled(rules.move, size=self.substrate.size),
            Compiled(rules.settle, first_holds_atom=len(atoms.agent_atoms) - self._compounds),
            Compiled(end_at_random, horizon=self.options.max_episode_steps, chance=_ENDING_CHANCE),
        ]

    def _observation(self) -> tuple[Any, list[Pass]]:
        """One player's space, and the passes that fill it."""
        form, whole_map, compounds = self.options.form, self.options.global_observations, self._compounds
        if form == "compact":
            partners = partner_table(self.substrate)
            return compact_space(compounds), [
                Compiled(
                    observe_compact,
                    partners=partners,
                    sightings=sighting_table(*self.substrate.size, whole_map),
                )
            ]
        layers: list[Pass] = [
            Compiled(
                observations.observe_layers, off_map=compounds, whole_map=whole_map, own_facing=form == "rgb"
            ),
            Compiled(
                observations.observe_self, size=self.substrate.size, horizon=self.options.max_episode_steps
            ),
        ]
        if form == "flat":
            flatten = Compiled(observations.flatten, compounds=compounds)
            return observations.flat_space(compounds, self._view), [*layers, flatten]
        if form == "rgb":
            painting = self.palette.passes({key: f"seen_{key}" for key in self._layers}, "obs")
            return self.palette.space(self._view), [*layers, *painting]
        return self._layers, layers

    def allocate(self, count: int) -> dict[str, Array]:
        players, form = self.options.num_players, self.options.form
        arrays = allocate_state(self.substrate.size, players, count)
        boxes: dict[str, Any] = {} if form == "structured" else {"obs": self._space}
        if form == "compact":
            arrays["nearest"] = np.zeros((count, self._compounds), np.int32)
        else:
            boxes |= {f"seen_{key}": box for key, box in self._layers.items()}
        return arrays | {
            name: np.zeros((count, players, *box.shape), box.dtype) for name, box in boxes.items()
        }

    def observations(self, arrays: Arrays) -> dict[str, Observation]:
        if self.options.form == "structured":
            return {"agents": {key: arrays[f"seen_{key}"] for key in self._layers}}
        return super().observations(arrays)

    def global_state(self, arrays: Arrays, rows: Rows) -> Array:
        if self.spec.state_space is None:
            return super().global_state(arrays, rows)
        return observations.flat_state(arrays, rows, self.spec.state_space.shape[0], self._compounds)

    def positions(self, arrays: Arrays) -> Array:
        return arrays.players[:, :, : COL + 1]

    def fixed_start(self, options: Mapping[str, Any]) -> Pass | None:
        layout = layout_option(options)
        return None if layout is None else start_pass(self.substrate, self.options.num_players, layout)

    def infos(self, arrays: Arrays, row: int) -> list[dict[str, Any]]:
        events = self._events.read(arrays, row)
        return [{"events": list(map(dict, events))} for _ in self.spec.agents]

    def metrics(self, arrays: Arrays, rows: Rows) -> dict[str, Array]:
        return {
            "reactions": arrays.counters[rows, ALL_FIRED],
            "vesicle_reactions": arrays.counters[rows, ALL_PAID],
        }

    def tiles(self, arrays: Arrays, row: int) -> Scene:
        return render.scene(self.substrate, arrays, row, self.options.global_observations)
