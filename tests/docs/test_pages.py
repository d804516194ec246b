import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gridfolk.plugins.registry import import_object

ROOT = Path(__file__).parents[2]
RUNNER = Path(__file__).with_name("run_page.py")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
examples = runpy.run_path(str(RUNNER))["examples"]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def read(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", read(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each([page for page in PAGES if any(examples(read(page)))])
def test_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    ran = subprocess.run([sys.executable, RUNNER, page], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[-3000:] + ran.stderr[-3000:]


def test_output_that_a_page_shows_must_be_printed(tmp_path):
    (tmp_path / "page.md").write_text("```console\n$ python -c 'print(0.52)'\n...\n0.425\n```\n")
    ran = subprocess.run([sys.executable, RUNNER, "page.md"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 1
    assert "did not print ['0.425']" in ran.stderr


@pytest.mark.parametrize(
    ("row", "constants"),
    [
        (
            "A YAML file",
            "_base.yaml:MAX_YAML_CHARACTERS _base.yaml:MAX_YAML_DEPTH _base.yaml:MAX_YAML_VALUES",
        ),
        ("A map's side", "_base.limits:MAX_MAP_SIDE worlds.chemistry.substrate:MAX_SIDE"),
        (
            "Agents in a world",
            "_base.limits:MAX_AGENTS worlds.chemistry.options:MAX_PLAYERS worlds.dilemmas.world:MAX_PLAYERS",
        ),
        ("Threads", "_base.limits:MAX_THREADS"),
        ("`num_envs`", "experiments.config.schema:MAX_TRAINING_ENVS"),
        ("Runs in a sweep", "experiments.sweeps.grid:MAX_RUNS"),
        ("Entries in a pool", "experiments.config.seats:MAX_POOL"),
        ("Stages", "experiments.config.stages:MAX_STAGES"),
        ("Runs in a cross-play", "experiments.reports.crossplay:MAX_RUNS"),
        ("Episodes in an evaluation", "experiments.config.schema:MAX_EVALUATION_EPISODES"),
        ("Foraging", "worlds.foraging.options:MAX_FOODS worlds.foraging.options:MAX_LEVEL"),
        ("Predator-prey", "worlds.predator_prey.actions.moves:MAX_ACTIONS"),
        (
            "An economy |",
            "worlds.economy.api.options:MAX_COMPONENTS "
            "worlds.economy.builtin_components.tax_options:MAX_BRACKETS "
            "worlds.economy.builtin_components.auction:MAX_PRICE worlds.economy.api.actions:MAX_ACTIONS",
        ),
    ],
)
def test_the_listed_limits_are_the_code_s(row, constants):
    (line,) = (line for line in read(ROOT / "docs/limits.md").splitlines() if line.startswith(f"| {row}"))
    listed = [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", line)]
    assert listed == [import_object(f"gridfolk.{name}") for name in constants.split()]


@each(PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", read(page), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = read(PAGES[0])
    assert [page.name for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in listed] == []


def test_generated_tables_match_the_code():
    ran = subprocess.run(
        [sys.executable, ROOT / "docs/generate.py", "--check"], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
