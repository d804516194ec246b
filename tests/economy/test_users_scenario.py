"""The tests that loop over every built-in id, run on a user's scenario."""

import inspect
import runpy
from pathlib import Path

import pytest
from registry import test_contract, test_interfaces

EXAMPLE = Path(__file__).parents[2] / "examples" / "economy" / "coin_harvest.py"
OF_ONE_WORLD = {
    name: (module, test)
    for module in (test_contract, test_interfaces)
    for name, test in vars(module).items()
    if name.startswith("test_") and "world_id" in inspect.signature(test).parameters
}
# The example draws from np.random, which repeats only for the same batch size.
del OF_ONE_WORLD["test_a_single_env_is_the_first_world_of_a_batch"]


@pytest.mark.parametrize("name", OF_ONE_WORLD)
def test_the_coin_harvest_example_passes(name, monkeypatch):
    module, test = OF_ONE_WORLD[name]
    monkeypatch.setattr(module, "short_episodes", lambda world_id, steps=12: {"episode_length": steps})
    own_atom = {"objective": "F player_i_rich"} if "objective" in inspect.signature(test).parameters else {}
    test(runpy.run_path(str(EXAMPLE))["CoinHarvest"].name, **own_atom)
