"""Clean Up and Commons Harvest on the grid toolkit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import Field

from gridfolk._base.limits import MAX_HORIZON
from gridfolk._base.settings import Settings, Whole
from gridfolk.engine import (
    NOBODY,
    Array,
    Arrays,
    Compiled,
    GridWorld,
    Pass,
    Rows,
    Scene,
    Sprite,
    end_at_random,
    layout_option,
    read_map,
    rename_max_steps,
)
from gridfolk.worlds.dilemmas import maps, observations, rules
from gridfolk.worlds.dilemmas.layouts import FACINGS, read_layout

MAX_PLAYERS = 15
_MOVES = ("none", "forward", "backward", "step_left", "step_right", "turn_left", "turn_right")


class DilemmaOptions(Settings):
    num_players: Whole = Field(7, ge=1, le=MAX_PLAYERS, description=f"from 1 to {MAX_PLAYERS}")
    max_episode_steps: Whole = Field(5000, ge=1, le=MAX_HORIZON, description="step limit; also `max_steps`")
    observation: Literal["structured", "flat", "compact", "rgb"] = Field(
        "structured", description="`structured`, `flat`, `compact` or `rgb`"
    )
    global_observations: bool = Field(False, description="players see the whole map, not 11 x 11 cells")


class Dilemma(GridWorld):
    """What the two worlds share. Plug-ins can read the counts `apples` and `dirt`, and `score` by player."""

    Options = DilemmaOptions
    options: DilemmaOptions
    family, legend, spawn, window = "dilemmas", maps.LEGEND, "+", observations.WINDOW
    counters = ("zaps", "cleanings")
    _beam_names = ("zap", "cleaning beam")
    zap_cooldown: int
    steps_removed: int
    ending_chance: float

    def __init__(self, options: DilemmaOptions) -> None:
        self.num_agents = players = options.num_players
        characters = read_map(self.map, "".join(self.legend))
        places = {"sites": "aA", "river": "ox", "inside": "i"}
        marked = {name: np.isin(characters, list(marks)).ravel() for name, marks in places.items()}
        self.constants = {
            **{name: np.flatnonzero(cells).astype(np.uint32) for name, cells in marked.items()},
            "is_site": marked["sites"],
            "regrows": rules.regrow in self.advance,
            "zap_cooldown": self.zap_cooldown,
            "steps_removed": self.steps_removed,
        }
        per_player = ("zap_cooldown", "cleaning_cooldown", "cleaned", "cleaned_before", "paid_steps")
        self.state = {
            **dict.fromkeys(("apples", "dirt", "steps_removed", "num_eaten"), 0),
            **{name: np.zeros(players, np.int32) for name in per_player},
            **{name: np.zeros(players, np.int64) for name in ("returns_at", "score", "paid_step_total")},
            # The player that each lane hit in this step, and scratch space for the dirt that lanes hit.
            "zapped": np.full((players, rules.LANES), NOBODY, np.int32),
            "hits": np.zeros((players * rules.LANES, 2), np.int32),
            # The step in which each cell was last eaten from, and the cells eaten from in this one.
            "eaten_at": np.zeros(characters.size, np.int32),
            "eaten": np.zeros(2 * players, np.uint32),
            # The apples on each cell's neighbours: now, and after each of the last two steps.
            "near": np.zeros(characters.shape, np.uint8),
            **{
                name: np.zeros(characters.size, np.uint8)
                for name in ("near_before", "near_earlier", "barren")
            },
            "packed": np.pad(np.zeros(characters.shape, np.uint16), observations.MARGIN),
        }
        self._choose_observation(
            options, characters.shape if options.global_observations else self.window.shape
        )
        ending = Compiled(end_at_random, horizon=options.max_episode_steps, chance=self.ending_chance)
        self.advance = [*self.advance, rules.settle_players, ending]
        super().__init__(options)

    def _choose_observation(self, options: DilemmaOptions, view: tuple[int, ...]) -> None:
        form, layers = options.observation, observations.layer_boxes(view, self.num_agents)
        constants: dict[str, Any] = {"shows_own_facing": form == "rgb"}
        passes: list[Pass] = [observations.see_layers]
        scratch = {
            f"obs_{key}": np.zeros((self.num_agents, *box.shape), box.dtype) for key, box in layers.items()
        }
        if form == "structured":
            self.observation_space, scratch = spaces.Dict(list(layers.items())), {}
        elif form == "flat":
            self.observation_space = observations.flat_space(view)
            passes.append(observations.flatten)
        elif form == "compact":
            self.observation_space, passes = observations.compact_space(), [observations.summarise]
            constants["keys"] = keys = observations.sighting_keys(view)
            ahead, _, aside = self.window
            in_window = keys[view[0] - 1 - ahead :, view[1] - 1 - aside :][: view[0], : view[1]]
            scratch = {"obs_self": scratch["obs_self"], "keys": in_window}
        else:
            palette = observations.palette(self.num_agents)
            self.observation_space = palette.space(view)
            passes += palette.passes({key: f"obs_{key}" for key in palette.layers}, "obs")
        self.observe = [observations.pack_views, observations.see_self, *passes]
        self.state = {**self.state, **scratch, "views": np.zeros((self.num_agents, *view), np.uint16)}
        self.constants = {**self.constants, **constants}

    @classmethod
    def create(cls, world_id: str, options: Mapping[str, Any]) -> Self:
        return super().create(world_id, rename_max_steps(options, "max_episode_steps"))

    def horizon(self) -> int:
        return self.options.max_episode_steps

    def fixed_start(self, options: Mapping[str, Any]) -> Pass | None:
        layout = layout_option(options)
        if layout is None:
            return None
        return self.as_pass(rules.start_from_layout, **read_layout(layout, self.characters, self.num_agents))

    def infos(self, arrays: Arrays, row: int) -> list[dict[str, Any]]:
        events = self._events(arrays, row) if arrays.step_count[row] else []
        counts = {"apples": arrays.apples.item(row), "dirt": arrays.dirt.item(row)}
        names = ("position", "facing", "zap_cooldown", "cleaned_before")
        cleaners = int(arrays.cleaned_before[row].sum())
        return [
            {
                **counts,
                "removed": cell[0] < 0,
                "position": None if cell[0] < 0 else cell,
                "facing": None if cell[0] < 0 else FACINGS[facing],
                "ready_to_shoot": 0.0 if cell[0] < 0 else 1 - cooldown / self.zap_cooldown,
                "num_others_who_cleaned": cleaners - cleaned,
                "events": list(map(dict, events)),
            }
            for cell, facing, cooldown, cleaned in zip(
                *(arrays[name][row].tolist() for name in names), strict=True
            )
        ]

    def _events(self, arrays: Arrays, row: int) -> list[dict[str, Any]]:
        agents, events = self.spec.agents, []
        for name, counts in (("edible_consumed", arrays.reward), ("player_cleaned", arrays.cleaned)):
            for player, count in enumerate(counts[row].tolist()):
                events += [{"event": name, "agent": agents[player], "player_index": player + 1}] * int(count)
        return events + [
            {
                "event": "zap",
                "agent": agents[player],
                "target_agent": agents[target],
                "source": player + 1,
                "target": target + 1,
            }
            for player, targets in enumerate(arrays.zapped[row].tolist())
            for target in targets
            if target != NOBODY
        ]

    def metrics(self, arrays: Arrays, rows: Rows) -> dict[str, Array]:
        """Those of Perolat et al. (2017), beside some counts."""
        scores, steps, paid = arrays.score[rows], arrays.step_count[rows], arrays.paid_steps[rows]
        total, gaps = scores.sum(axis=1), abs(scores[:, None] - scores[:, :, None]).sum(axis=(1, 2))
        paydays = (arrays.paid_step_total[rows] / np.maximum(paid, 1)).sum(axis=1)
        return {
            "collective_return": total,
            "efficiency": total / steps,
            "equality": 1 - gaps / np.maximum(2 * self.num_agents * total, 1),
            "sustainability": paydays / np.maximum(np.count_nonzero(paid, axis=1), 1),
            "peace": self.num_agents - arrays.steps_removed[rows] / steps,
            **super().metrics(arrays, rows),
            "apples_left": arrays.apples[rows],
        }

    def agent_sprite(self, arrays: Arrays, row: int, agent: int) -> Sprite:
        return replace(super().agent_sprite(arrays, row, agent), color=observations.player_color(agent))

    def tiles(self, arrays: Arrays, row: int) -> Scene:
        scene = super().tiles(arrays, row)
        series = {"cells/apples": arrays.apples.item(row)}
        if len(self.constants["river"]):
            series["cells/dirt"] = arrays.dirt.item(row)
        facts = [
            {"apples eaten": score, "removed": info["removed"], "ready to shoot": info["ready_to_shoot"]}
            for score, info in zip(arrays.score[row].tolist(), self.infos(arrays, row), strict=True)
        ]
        views = () if self.options.global_observations else scene.views
        legend = {name.replace("site", "bare apple site"): color for name, color in scene.legend.items()}
        return replace(scene, legend=legend, series=series, facts=facts, views=views)


class CleanUp(Dilemma):
    """Apples grow only while somebody keeps the river clean, and cleaning pays nothing."""

    map, actions = maps.CLEAN_UP, (*_MOVES, "zap", "clean")
    zap_cooldown, steps_removed, ending_chance = 10, 51, 0.2
    atoms = ("stochastic_termination", "apples_gone", "river_clean")
    agent_atoms = ("ate", "zapped", "was_zapped", "removed", "cleaned")
    reset = [rules.take_stock]
    advance = [rules.pollute_and_grow, rules.move_and_zap, rules.clean, rules.bring_back, rules.settle_apples]


class CommonsHarvest(Dilemma):
    """Apples regrow only near other apples, so a patch that is eaten bare is lost for good."""

    map, actions = maps.COMMONS, (*_MOVES, "zap")
    zap_cooldown, steps_removed, ending_chance = 2, 5, 0.15
    atoms = ("stochastic_termination", "apples_gone")
    agent_atoms = ("ate", "zapped", "was_zapped", "removed", "ate_last_apple")
    reset = [rules.seat_insiders, rules.take_stock]
    advance = [
        *(rules.survey_sites, rules.move_and_zap, rules.bring_back),
        *(rules.regrow, rules.settle_apples, rules.label_last_apples),
    ]
