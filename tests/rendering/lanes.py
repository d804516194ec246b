"""A user's world whose recording can be checked by hand, with names that would be markup in a page."""

import numpy as np
from gymnasium import spaces

from gridfolk.engine import AGENT_COLORS, FieldOfView, Group, Scene, Settings, Sprite, World, WorldSpec

AGENTS = ("<img src=x onerror=alert(1)>", "</script><b>é & ü")
ACTIONS = ("<wait>", "go /* scripts */")
FACT, CHART, THING = "<i>place</i>", "<u>gap", "<s>flag</s>"
END = 5


class Options(Settings):
    horizon: int = 12
    details: bool = True
    has_map: bool = True


class Lanes(World):
    """Each agent walks along its own row, and earns 1 for each cell."""

    Options = Options

    def __init__(self, options):
        super().__init__(options)
        group = Group("walkers", AGENTS, spaces.Box(0, END, (1,)), spaces.Discrete(2), ACTIONS)
        self.spec = WorldSpec((group,), horizon=options.horizon, agent_atoms=("halfway", "home"))
        self.reset, self.advance = [self.begin], [self.walk]

    def allocate(self, count):
        return {"obs": np.zeros((count, 2, 1), np.float32)}

    def begin(self, arrays, rows):
        arrays.obs[rows] = 0

    def walk(self, arrays, rows):
        moves = arrays.action[rows] * (arrays.obs[rows, :, 0] < END)
        arrays.obs[rows, :, 0] += moves
        arrays.reward[rows] += moves
        arrays.agent_labels[rows] = arrays.obs[rows] == (2, END)

    def infos(self, arrays, row):
        return [{"at": place, "nested": [place]} for place in arrays.obs[row, :, 0]]

    def tiles(self, arrays, row):
        places = arrays.obs[row, :, 0].astype(int)
        series = {CHART: places[0] - places[1], "undefined": np.nan}
        if not self.options.has_map:
            return Scene(1, 1, series=series)
        walkers = [Sprite(at, places[at], "square", AGENT_COLORS[at], agent=True) for at in range(2)]
        if not self.options.details:
            return Scene(2, END + 1, walkers)
        return Scene(
            2,
            END + 1,
            [*walkers, Sprite(0, END, "star", (0, 0, 0), name=THING)],
            caption="<h1>lanes</h1>",
            facts=[{FACT: place} for place in places],
            views=[FieldOfView(at, places[at] - 1, 1, 3) for at in range(2)],
            series=series,
        )
