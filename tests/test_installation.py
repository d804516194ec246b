"""The package as users get it: from a wheel or a git URL, far from the checkout."""

import json
import os
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
WORLDS = {
    "Foraging-8x8-2p-3f-v3": {},
    "PredatorPrey-v0": {"max_steps": 10},
    "chemistry__two_metabolic_cycles": {"observation": "compact"},
    "GatherTradeBuild-v0": {"observation": "compact"},
}
TINY = {"steps": 64, "num_envs": 2, "evaluation": {"episodes": 2, "checkpoints": 0, "max_steps": 5}}
# One process runs all the commands, since each would pay for importing PyTorch.
COMMANDS = """
import json, sys
from gridfolk.cli import main
sys.exit(any(main(command) for command in json.loads(sys.argv[1])))
"""


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(python, *arguments, cwd):
    run(python, "-m", "pip", *arguments, "--no-deps", "--no-index", "--no-build-isolation", cwd=cwd)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """What a build reads, as it is now, in a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    author = ("-c", "user.name=gridfolk", "-c", "user.email=gridfolk@example.invalid")
    for arguments in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Copy"]):
        run("git", *arguments, cwd=folder)
    return folder


def install(target, folder):
    """A new environment with `target` in it, and this one's dependencies. Gives the installed package."""
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv/bin/python"
    (packages,) = folder.glob("venv/lib/*/site-packages")
    # The `.pth` files in these folders are not read, so an editable install stays out of sight.
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    pip(python, "install", "--ignore-installed", "--no-compile", target, cwd=folder)
    found = run(python, "-c", "import gridfolk; print(gridfolk.__file__)", cwd=folder)
    assert Path(found.strip()) == packages / "gridfolk/__init__.py"
    assert run(folder / "venv/bin/gridfolk", "--version", cwd=folder).startswith("gridfolk ")
    return packages / "gridfolk"


def files_of(package):
    paths = (path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(package).as_posix(): path.read_bytes() for path in paths}


@pytest.mark.slow
def test_a_git_url_installs_every_file(repository, tmp_path):
    installed = files_of(install(f"git+{repository.as_uri()}", tmp_path))
    assert "py.typed" in installed
    assert installed == files_of(repository / "src/gridfolk")


def test_a_wheel_installs_every_file_and_trains_and_renders_every_family(repository, tmp_path):
    pip(sys.executable, "wheel", repository, cwd=tmp_path)
    (wheel,) = tmp_path.glob("gridfolk-*.whl")
    assert files_of(install(wheel, tmp_path)) == files_of(repository / "src/gridfolk")

    commands = []
    for world, options in WORLDS.items():
        (tmp_path / f"{world}.yaml").write_text(json.dumps({"world": world, "options": options, **TINY}))
        commands += [["train", f"{world}.yaml", "--out", world], ["render", world, "--out", f"{world}.gif"]]
    run(tmp_path / "venv/bin/python", "-c", COMMANDS, json.dumps(commands), cwd=tmp_path)
    for world in WORLDS:
        assert json.loads((tmp_path / world / "result.json").read_text())["steps_played"] == TINY["steps"]
        with Image.open(tmp_path / f"{world}.gif") as picture:
            assert len(picture.convert("RGB").getcolors(2**24)) > 3
