"""The examples of other people's trainers. RLlib's has a command of its own: see docs/adapters.md."""

import re
import runpy
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "examples" / "trainers"
EXAMPLES = ["torchrl_ppo.py", "sb3_ppo.py", "gymnasium_vector.py"]


def returns(capsys, name, *steps):
    if name == "torchrl_ppo.py":
        pytest.importorskip("torchrl", minversion="0.13")
    runpy.run_path(str(FOLDER / name))["main"](*steps)
    before, after = re.search(r"team return: (\S+) before, (\S+) after", capsys.readouterr().out).groups()
    return float(before), float(after)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_improves_its_policy(capsys, name):
    before, after = returns(capsys, name, 120_000)
    assert before < 0.6 and after > before + 0.15


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_learns(capsys, name):
    assert returns(capsys, name)[1] > 0.9
