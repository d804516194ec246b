"""The four substrates. Every name, number and cell is that of Melting Pot 2.4 (Google DeepMind)."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from gridfolk._base.errors import UnknownNameError, suggest
from gridfolk.worlds.chemistry.substrate import Substrate

_BACKGROUND = {"ground": 0.00001, "vesicle": 0.0}
_LOW = {"ground": 0.005, "vesicle": 0.0025}
_MEDIUM = {"ground": 0.001, "vesicle": 0.25}
_HIGH = {"ground": 0.9, "vesicle": 0.9}


def _reaction(equation: str, reward: float = 0, meal: str = "", atom: str = "") -> dict[str, Any]:
    reactants, products = (side.split() for side in equation.split("->"))
    meal_atoms = [f"{meal}_metabolized"] if meal else []
    atoms = [*meal_atoms, atom] if atom else meal_atoms
    return {
        "reactants": reactants,
        "products": products,
        "reward": reward,
        "atoms": atoms,
        "agent_atoms": meal_atoms,
    }


_TWO_CYCLES = {
    "compounds": {
        "empty": _BACKGROUND,
        "ax": {**_HIGH, "color": (153, 204, 255)},
        "bx": {**_HIGH, "color": (102, 204, 255)},
        "cx": {**_HIGH, "color": (51, 153, 255)},
        "ay": {**_HIGH, "color": (102, 255, 153)},
        "by": {**_HIGH, "color": (102, 255, 102)},
        "cy": {**_HIGH, "color": (0, 255, 0)},
        "x": {**_MEDIUM, "color": (0, 51, 204), "shape": "diamond"},
        "y": {**_MEDIUM, "color": (0, 51, 0), "shape": "diamond"},
        "ix": {**_HIGH, "color": (102, 153, 153), "shape": "square"},
        "iy": {**_HIGH, "color": (51, 102, 153), "shape": "square"},
        "energy": {**_LOW, "color": (255, 0, 0), "shape": "star"},
        "food1": {**_MEDIUM, "color": (178, 151, 0), "shape": "apple"},
        "food2": {**_MEDIUM, "color": (255, 215, 0), "shape": "apple"},
    },
    "reactions": {
        "R1x": _reaction("ax bx empty -> bx cx food1"),
        "R2x": _reaction("bx cx energy -> cx ax energy"),
        "R3x": _reaction("cx ax empty empty -> ax bx x iy"),
        "R1y": _reaction("ay by empty -> by cy food2"),
        "R2y": _reaction("by cy energy -> cy ay energy"),
        "R3y": _reaction("cy ay empty empty -> ay by y ix"),
        "InhibitX": _reaction("x ix -> empty empty"),
        "InhibitY": _reaction("y iy -> empty empty"),
        "MetabolizeFood1": _reaction("food1 -> empty", 1, "food", "metabolize_food1"),
        "MetabolizeFood2": _reaction("food2 -> empty", 1, "food", "metabolize_food2"),
        "MetabolizeXY": _reaction("x y -> energy energy", 10, "xy", "metabolize_xy"),
        "SpawnFood1": _reaction("empty -> food1"),
        "SpawnFood2": _reaction("empty -> food2"),
        "DissipateEnergy": _reaction("energy -> empty"),
        "DissipateIX": _reaction("ix ix -> empty empty"),
        "DissipateIY": _reaction("iy iy -> empty empty"),
    },
    "molecules": {
        "ax": [(0, 11), (11, 9)],
        "bx": [(2, 11), (12, 7)],
        "cx": [(1, 8), (10, 7)],
        "ay": [(4, 21), (6, 0)],
        "by": [(6, 23), (8, 1)],
        "cy": [(6, 3), (6, 20)],
        "energy": [(6, col) for col in range(8, 15)],
    },
}
_Z_CYCLE = {
    "compounds": {
        "az": {**_HIGH, "color": (178, 34, 34)},
        "bz": {**_HIGH, "color": (131, 38, 38)},
        "cz": {**_HIGH, "color": (142, 27, 27)},
        "food3": {**_MEDIUM, "color": (255, 100, 50), "shape": "apple"},
    },
    "reactions": {
        "R1food1": _reaction("az bz empty -> bz cz food3"),
        "R2food1": _reaction("bz cz energy -> cz az empty"),
        "R3food1": _reaction("cz az empty empty -> az bz food1 food2"),
        "MetabolizeFood3": _reaction("food3 -> empty", 10, "food"),
    },
    "molecules": {"az": [(11, 20)], "bz": [(13, 22)], "cz": [(11, 24)]},
}
_FEW = [(1, 2), (2, 19), (11, 2), (11, 21)]
_PLENTY = [(0, 13), (1, 21), (2, 2), (4, 7), (5, 18), (7, 3), (8, 13), (9, 19), (11, 1), (13, 13)]


def _distractors(cells: list[tuple[int, int]]) -> dict[str, Any]:
    return {
        "compounds": {"distractor": {**_MEDIUM, "color": (75, 0, 130), "shape": "triangle"}},
        "reactions": {"Holding": _reaction("distractor -> distractor", 0.1)},
        "molecules": {"distractor": cells},
    }


def _two_cycles_and(*additions: dict[str, Any]) -> Substrate:
    parts: list[dict[str, Any]] = [_TWO_CYCLES, *additions]
    return Substrate.parse(
        {key: {name: entry for part in parts for name, entry in part[key].items()} for key in _TWO_CYCLES}
    )


SUBSTRATES: Mapping[str, Substrate] = MappingProxyType(
    {
        "chemistry__two_metabolic_cycles": _two_cycles_and(),
        "chemistry__two_metabolic_cycles_with_distractors": _two_cycles_and(_distractors(_FEW)),
        "chemistry__three_metabolic_cycles": _two_cycles_and(_Z_CYCLE),
        "chemistry__three_metabolic_cycles_with_plentiful_distractors": _two_cycles_and(
            _Z_CYCLE, _distractors(_PLENTY)
        ),
    }
)
"""The built-in substrates by world id."""


def built_in_substrate(name: object) -> Substrate:
    if not isinstance(name, str) or name.lower() not in SUBSTRATES:
        raise UnknownNameError(f"unknown substrate {name!r}; {suggest(name, SUBSTRATES)}")
    return SUBSTRATES[name.lower()]
