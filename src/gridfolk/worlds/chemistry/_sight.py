"""What a player can see, in its own frame: so many cells ahead, and so many to the right."""

from gridfolk.engine import COL_STEP, ROW_STEP, kernel

AHEAD, BEHIND, ASIDE = 9, 1, 5
WINDOW = (AHEAD + 1 + BEHIND, 2 * ASIDE + 1)


@kernel(inline=True)
def turned(down: int, across: int, facing: int) -> tuple[int, int]:
    """An offset on the map as (ahead, right)."""
    ahead = down * ROW_STEP[facing & 3] + across * COL_STEP[facing & 3]
    return ahead, down * COL_STEP[facing & 3] - across * ROW_STEP[facing & 3]


@kernel(inline=True)
def in_window(ahead: int, right: int) -> bool:
    return (ahead >= -BEHIND) & (ahead <= AHEAD) & (abs(right) <= ASIDE)


@kernel(inline=True)
def room(row: int, col: int, direction: int, height: int, width: int) -> int:
    """The number of cells between this one and the edge of the map."""
    down, across = ROW_STEP[direction & 3], COL_STEP[direction & 3]
    return (down > 0) * (height - 1) + (across > 0) * (width - 1) - down * row - across * col
