"""The peers, each in a virtual environment of its own, as their requirements clash."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
_OUR_VERSIONS = ("--constraint", str(ROOT / "constraints.txt"))


class BenchmarkError(Exception):
    """A part of the benchmark could not be measured."""


class Peer(NamedTuple):
    installs: list[list[str]]
    """The arguments of each `pip install`, in order."""
    packages: list[str]
    """Those whose versions are reported."""


PEERS = {
    "jumanji": Peer([["jumanji==1.1.2", "dm-tree"]], ["jumanji", "jax"]),
    "lbforaging": Peer([["lbforaging==2.0.0"]], ["lbforaging"]),
    "ppage": Peer([["ppage==0.9.2"]], ["ppage"]),
    "rware": Peer([["rware==2.0.0"]], ["rware"]),
    # Its own pins no longer install, and it needs a NumPy that has wheels only up to Python 3.11.
    "economist": Peer(
        [["--no-deps", "ai-economist==1.7.1"], ["numpy<1.24", "scipy", "lz4", "pycryptodome", "GPUtil"]],
        ["ai-economist"],
    ),
    "torchrl": Peer(
        [[*_OUR_VERSIONS, "torch"], [*_OUR_VERSIONS, "torchrl", "lbforaging==2.0.0"]],
        ["torch", "torchrl", "lbforaging"],
    ),
}


def peer_python(name: str, folder: Path) -> Path:
    """The interpreter of `folder/name`. That environment is made if it is missing, and else left alone."""
    home = folder / name
    python = home / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not home.exists():
        print(f"Installing {name} into {home}", file=sys.stderr)
        try:
            _run(name, [sys.executable, "-m", "venv", home])
            for arguments in PEERS[name].installs:
                _run(name, [python, "-m", "pip", "install", "--quiet", *arguments])
        except BaseException:
            # The next run would take half an installation for a whole one.
            shutil.rmtree(home, ignore_errors=True)
            raise
    if not python.exists():
        raise BenchmarkError(f"{home} is not a virtual environment; move it away to have {name} installed")
    return python


def _run(name: str, command: list[str | Path]) -> None:
    ran = subprocess.run(command, capture_output=True, text=True)
    if ran.returncode:
        raise BenchmarkError(f"cannot install {name}:\n{ran.stderr[-2000:]}")
