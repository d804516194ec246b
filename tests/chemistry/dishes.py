"""Small dishes drawn as text, and a way to watch them."""

import numpy as np

import gridfolk
from gridfolk.worlds.chemistry import SUBSTRATES, Substrate

TWO, TWO_DISTRACTORS, THREE, THREE_DISTRACTORS = SUBSTRATES
NONE, FORWARD, BACKWARD, LEFT, RIGHT, TURN_LEFT, TURN_RIGHT, IO = range(8)
ARROWS = {"^": "N", ">": "E", "v": "S", "<": "W"}


def layout(picture):
    """A cell is `.`, a compound, a player (`^`, or `^x` holding x), or both (`food1+^x`)."""
    molecules, players = {}, []
    for row, line in enumerate(picture.strip().splitlines()):
        for col, cell in enumerate(line.split()):
            for part in cell.split("+"):
                if part[0] in ARROWS:
                    held = part[1:] or "empty"
                    players.append({"position": [row, col], "facing": ARROWS[part[0]], "held": held})
                elif part != ".":
                    molecules.setdefault(part, []).append([row, col])
    return {"molecules": molecules, "players": players}


def certain(picture, ground=(), vesicle=()):
    """All of the built-in reactions on a map of the picture's size, with chances of 1 where named, else 0."""
    data = SUBSTRATES[THREE_DISTRACTORS].model_dump()
    for name, compound in data["compounds"].items():
        compound.update(ground=float(name in ground), vesicle=float(name in vesicle))
    lines = picture.strip().splitlines()
    return Substrate.parse({**data, "molecules": {}, "size": (len(lines), len(lines[0].split()))})


class Dish:
    """One env, started from a picture."""

    def __init__(self, picture, ground=(), vesicle=(), **options):
        start = layout(picture)
        options.setdefault("substrate", certain(picture, ground, vesicle))
        self.env = gridfolk.make(TWO, num_players=len(start["players"]), **options)
        self.obs, _ = self.env.reset(seed=0, options={"layout": start})
        self.arrays = self.env.batch.arrays

    def step(self, *actions):
        """Returns the rewards."""
        self.obs, rewards, _, _, self.infos = self.env.step(dict(zip(self.env.agents, actions, strict=False)))
        self.events = self.infos["player_0"]["events"]
        return list(rewards.values())

    def play(self, *actions):
        """Give player 0 these actions in turn. Returns its rewards."""
        return [self.step(action)[0] for action in actions]

    @property
    def held(self):
        return [self.env.compounds[compound] for compound in self.arrays.held[0]]

    @property
    def ground(self):
        names = [".", *self.env.compounds[1:]]
        return [" ".join(names[compound] for compound in line) for line in self.arrays.ground[0]]

    @property
    def positions(self):
        return [tuple(player[:2]) for player in self.arrays.players[0].tolist()]


def many(picture, count=2000, substrate=None, **options):
    """A batch in which every world starts from the picture."""
    start = layout(picture)
    batch = gridfolk.make_batch(TWO, count, num_players=len(start["players"]), substrate=substrate, **options)
    batch.reset(options={"layout": start})
    return batch


def step_all(batch, *actions):
    chosen = actions or [NONE] * len(batch.spec.agents)
    return batch.step({"agents": np.tile(chosen, (batch.num_envs, 1))})


def soup(world_id, players, seed):
    """A crowded layout, in which random players meet every reaction."""
    rng = np.random.default_rng(seed)
    names = SUBSTRATES[world_id].names[2:]
    molecules = {name: [] for name in names}
    for cell in rng.permutation(14 * 25)[:200].tolist():
        molecules[rng.choice(names)].append(divmod(cell, 25))
    cells = rng.permutation(14 * 25)[:players].tolist()
    starts = [
        {"position": divmod(cell, 25), "facing": "NESW"[cell % 4], "held": str(rng.choice(names))}
        for cell in cells
    ]
    return {"molecules": molecules, "players": starts}


def random_steps(env, seed=0):
    """Play an episode to its end. Yields what each step returns."""
    rng = np.random.default_rng(seed)
    while env.agents:
        yield env.step(dict(zip(env.agents, rng.integers(8, size=len(env.agents)).tolist(), strict=True)))
