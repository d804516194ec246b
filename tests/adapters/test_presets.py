"""What importing gridfolk does, each in a process of its own."""

import subprocess
import sys

import pytest

NOTHING_HEAVY = "assert not [name for name in sys.modules if name.startswith({})]"


def run(*lines):
    subprocess.run([sys.executable, "-W", "error", "-c", "\n".join(["import sys", *lines])], check=True)


def test_importing_gridfolk_loads_no_world_and_neither_numba_nor_pytorch():
    run("import gridfolk", NOTHING_HEAVY.format(("numba", "torch", "gridfolk.worlds")))


@pytest.mark.parametrize(
    "imports",
    [
        "import gymnasium, pettingzoo, gridfolk",
        "import gridfolk, pettingzoo, gymnasium",
        "import gridfolk, importlib.util as u; u.find_spec('gymnasium'); import gymnasium, pettingzoo",
    ],
)
def test_presets_are_registered_in_any_order_of_imports(imports):
    run(
        imports,
        "assert gymnasium.spec('gridfolk/Foraging-15x15-4p-5f-v1').disable_env_checker",
        "if hasattr(pettingzoo, 'make'): assert 'gridfolk/PredatorPrey-v0' in pettingzoo.parallel_registry",
        "assert not [finder for finder in sys.meta_path if 'gridfolk' in repr(finder)]",
        NOTHING_HEAVY.format(("numba", "torch", "gridfolk.worlds")),
    )


def test_a_missing_extra_says_how_to_install_it():
    run(
        "import pytest",
        "sys.modules['torchrl'] = sys.modules['stable_baselines3'] = None",
        "for extra in ('torchrl', 'sb3'):",
        "    with pytest.raises(ImportError, match=f'pip install .*{extra}'):",
        "        __import__(f'gridfolk.adapters.{extra}')",
    )
