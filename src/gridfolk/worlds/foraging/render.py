"""Foraging's scene. Players and foods show their levels."""

from gridfolk.engine import AGENT_COLORS, Arrays, FieldOfView, Scene, Sprite
from gridfolk.worlds.foraging.options import ForagingOptions

_APPLE_RED, _FOOD = (200, 45, 45), "food (numbers are levels)"


def scene_of(options: ForagingOptions, arrays: Arrays, row: int) -> Scene:
    players, foods = arrays.players[row].tolist(), [food for food in arrays.foods[row].tolist() if food[-1]]
    sprites = [Sprite(y, x, "apple", _APPLE_RED, str(level), "F", name=_FOOD) for y, x, level in foods]
    for index, (y, x, level) in enumerate(players):
        color = AGENT_COLORS[index % len(AGENT_COLORS)]
        sprites.append(Sprite(y, x, "circle", color, str(level), f"P{index}:", agent=True, index=index))
    return Scene(
        *options.field_size,
        sprites,
        caption=f"step {arrays.step_count[row]}   food left {len(foods)}",
        facts=[{"level": level} for _, _, level in players],
        views=[FieldOfView.around(y, x, options.sight) for y, x, _ in players],
    )
