"""Plug-ins in plain Python: the examples', and the manual's own, read from its pages."""

import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import gridfolk
from gridfolk.worlds import economy
from worker import Stopwatch
from workloads import batch

_ROOT = Path(__file__).resolve().parents[2]
# The compiler reads the source, so the files must outlast the import.
_FOLDER = tempfile.TemporaryDirectory()
sys.path.append(_FOLDER.name)
for _page in ("reward", "scenario", "component"):
    _text = (_ROOT / "docs" / "how-to" / f"write-a-{_page}.md").read_text("utf-8")
    for _name, _source in re.findall(r'```python title="(?!test_)(.*?)"\n(.*?)```', _text, re.DOTALL):
        Path(_FOLDER.name, _name).write_text(_source, "utf-8")
        __import__(Path(_name).stem)
gridfolk.load_plugin(_ROOT / "examples" / "economy" / "coin_harvest.py")


@economy.component_registry.add
class BatchKiln(sys.modules["kiln"].Kiln):
    name = "BatchKiln"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.world.declare_field("firings")
        self.wood, self.stone, self.brick = map(self.world.resources.index, ("Wood", "Stone", "Brick"))
        self.labor = self.world.endogenous.index("Labor")

    def component_step_batch(self, state: Any, rows: np.ndarray) -> None:
        stones, held = state.choice[rows, :, self.world.choice_column(self.name)], state.inventory[rows, :-1]
        fires = (stones > 0) & (held[..., self.wood] >= 1) & (held[..., self.stone] >= stones)
        held[..., self.wood] -= fires
        held[..., self.stone] -= fires * stones
        held[..., self.brick] += fires * stones
        state.inventory[rows, :-1] = held
        state.endogenous[rows, :, self.labor] += fires * self.fire_labor
        state.firings[rows] += fires

    def generate_masks_batch(self, state: Any, rows: np.ndarray) -> dict[str, Any]:
        held, loads = state.inventory[rows, :-1], np.arange(1, self.capacity + 1)
        return {"agents": (held[..., self.wood, None] >= 1) & (held[..., self.stone, None] >= loads)}

    def generate_observations_batch(self, state: Any, rows: np.ndarray) -> dict[str, Any]:
        return {"agents": {"firings": state.firings[rows] * self.inv_scale}}

    def generate_labels_batch(self, state: Any, rows: np.ndarray) -> dict[str, Any]:
        return {"player_i_has_bricks": state.inventory[rows, :-1, self.brick] > 0}


def replay(watch: Stopwatch, **arguments: Any) -> Iterator[int]:
    return batch.replay(watch, **arguments)


def seconds_to_compile(plugin: str, agents: int, name: str) -> float:
    """CPU seconds more than Python takes to a first step. A class of a new `name` is in no cache."""
    if plugin == "reward":
        gridfolk.register_reward(name, type(name, (batch.PlainTeamProximity,), {}))
        world, options = "PredatorPrey-v0", {"rewards": {"shaping": [{"name": name}]}}
        options |= {"size": 20, "predators": agents * 3 // 4, "prey": agents // 4}
    else:
        scenario = type(name, (economy.scenario_registry.get("coin-springs"),), {"name": name})
        world, options = economy.scenario_registry.add(scenario).name, {"n_agents": agents}
    taken = []
    for compiled in (False, False, True):
        began = time.process_time()
        worlds = gridfolk.make_batch(world, 8, compile_plugins=compiled, **options)
        worlds.reset()
        worlds.step(worlds.sample_actions())
        taken.append(time.process_time() - began)
    assert worlds.compiled_methods and not worlds.python_reasons, worlds.python_reasons
    return taken[2] - taken[1]
