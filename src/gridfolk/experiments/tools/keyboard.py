"""A person playing one agent, key by key."""

import re
import string
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gridfolk.engine import Array, Scene, Sprite
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.evaluation.evaluate import evaluation_batch, evaluation_seed
from gridfolk.policies import PolicyMap
from gridfolk.rendering import with_indices

_ARROWS = {
    "up": ("up", "north", "forward"),
    "down": ("down", "south", "backward"),
    "left": ("left", "west"),
    "right": ("right", "east"),
}
_HIGHLIGHT = (255, 226, 90)
_RESTART, _QUIT = "r", ("escape", "q")
_SPARE_KEYS = [key for key in f"123456789{string.ascii_lowercase}" if key != _RESTART and key not in _QUIT]


class Game:
    """Keys have pygame's names. An agent with several action heads chooses in its first only."""

    _starts: Array
    _score: float

    def __init__(self, experiment: Experiment, others: PolicyMap, agent: str | None, seed: int) -> None:
        spec = experiment.spec
        self._index = spec.select(agent)[0] if agent else 0
        self.agent = spec.agents[self._index]
        self._group = next(group for group in spec.groups if self.agent in group.agents)
        self._names = self._group.names_by_head[0]
        self._actions = _bind_keys(self._names, self._group.idle_action or 0)
        seed = evaluation_seed(seed, "play")
        self._batch, self._actor = evaluation_batch(experiment, others, 1, seed), others.actor(1, seed)
        self._carried = experiment.carried
        self.is_over = False
        self._restart()

    def key_table(self) -> list[tuple[str, str]]:
        keys = [(key, self._names[action]) for key, action in self._actions.items()]
        return [*keys, (_RESTART, "start a new episode"), (" or ".join(_QUIT), "quit")]

    def scene(self) -> Scene:
        """With the player's agent on a yellow cell, and after an @ in text."""
        scene = with_indices(self._batch.scene(), self._batch.spec)
        sprites, caption = list(scene.sprites), scene.caption
        for place, sprite in enumerate(scene.sprites):
            if sprite.agent and sprite.index == self._index:
                sprites[place] = replace(sprite, glyph=f"@{sprite.glyph or sprite.shape[0]}")
                sprites.insert(0, Sprite(sprite.row, sprite.col, "square", _HIGHLIGHT, size=1))
                caption += f"\nyou are {self.agent} (@, on yellow)"
                break
        return replace(scene, sprites=sprites, caption=caption.strip())

    def press(self, key: str) -> str | None:
        """Act on a key, and give anything that the player should be told."""
        self.is_over |= key in _QUIT
        step, seat = self._batch.latest, self._index - self._group.first
        if self.is_over:
            return None
        if key == _RESTART or step.done[0]:
            self._restart()
            return None
        if key not in self._actions:
            return f"{key} does nothing"
        action = self._actions[key]
        if not step.action_mask[self._group.name][0, seat, action]:
            return f"{self._names[action]} is not allowed now"
        actions = {
            name: np.array(group_actions) for name, group_actions in self._actor(step, self._starts).items()
        }
        actions[self._group.name][(0, seat, 0) if self._group.multi_head else (0, seat)] = action
        self._batch.step(actions)
        self._starts = np.zeros(1, bool)
        self._score += step.world_reward.all[0, self._index]
        return (
            f"The episode is over, and your return is {self._score:.4g}. Any key starts another."
            if step.done[0]
            else None
        )

    def _restart(self) -> None:
        self._batch.load_carried_state(self._carried)
        self._batch.reset()
        self._starts, self._score = np.ones(1, bool), 0.0


def _bind_keys(names: Sequence[str], idle: int) -> dict[str, int]:
    """Arrows for the moves, space for waiting, and digits and letters for the rest."""
    keys = {"space": idle}
    last_words = [re.split("[^a-z]+", name.lower())[-1] for name in names]
    for arrow, words in _ARROWS.items():
        moves = [action for action, word in enumerate(last_words) if word in words and action != idle]
        if moves:
            keys[arrow] = moves[0]
    rest = [action for action in range(len(names)) if action not in keys.values()]
    return keys | dict(zip(_SPARE_KEYS, rest, strict=False))
