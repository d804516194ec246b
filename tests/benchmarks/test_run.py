"""The benchmarks run, and report what they measured. How fast anything is, is never asserted."""

import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module


@pytest.mark.parametrize(
    ("section", "rows"),
    [
        ("batches", 13),
        ("singles", 4),
        pytest.param("plugins", 8, marks=pytest.mark.slow),
        pytest.param("grids", 5, marks=pytest.mark.slow),
        pytest.param("profiles", 6, marks=pytest.mark.slow),
        pytest.param("training", 2, marks=pytest.mark.slow),
        pytest.param("learners", 6, marks=pytest.mark.slow),
        pytest.param("pools", 5, marks=pytest.mark.slow),
        pytest.param("release", 4, marks=pytest.mark.slow),
        pytest.param("threads", 4, marks=pytest.mark.slow),
        pytest.param("growth", 16, marks=pytest.mark.slow),
        pytest.param("startup", 3, marks=pytest.mark.slow),
        pytest.param("sweep", 3, marks=pytest.mark.slow),
        pytest.param("ippo", 2, marks=pytest.mark.slow),
    ],
)
def test_a_section_runs_without_peers(load, capsys, section, rows):
    status = load("run").main(["--quick", "--no-peers", "--only", section])
    printed, errors = capsys.readouterr()
    assert status == 0, errors
    tables = [table.splitlines() for table in printed.split("\n\n") if table.startswith("|")]
    assert sum(len(lines) - 2 for lines in tables) == rows
    assert all(len({line.count("|") for line in lines}) == 1 for lines in tables)
    assert f"--only {section}" in printed and "numba" in printed


@pytest.mark.parametrize(
    ("rates", "ending"),
    [
        ([16e6, 2e6], "| 16.0M | peer | 2.00M | 8.00x |"),
        ([15e6, 2e6], "| 15.0M | peer | 2.00M | 7.50x |"),
        ([999_999], "| 1.00M | peer | – | – |"),
    ],
)
def test_a_row_shows_the_ratio_if_the_peer_ran(load, rates, ending):
    races, side = load("harness.races"), load("harness.bench").Side("unused", {})
    race = races.Race(races.Entry("ours", side), races.Entry("peer", side))
    assert races.race_table([races.Result(race, [side] * len(rates), rates)]).endswith(ending)


def test_a_ratio_compares_rates_of_the_same_turn(load):
    ours, theirs = [8, 9, 8, 16, 16], [1, 1, 2, 2, 2]
    assert load("harness.bench").median_turn(ours, theirs) in {(8, 1), (16, 2)}


def test_writing_a_section_leaves_the_rest_of_the_page_alone(load):
    page, with_section = (ROOT / "docs/performance.md").read_text("utf-8"), load("harness.page").with_section
    names = list(load("run").SECTIONS)
    written = page
    for name in names:
        written = with_section(written, name, f"new {name}")
    between = r"(?<=-->\n)(.*?)\n?<!-- end -->\n"
    measured = r"<!-- measured: (\w+) -->\n" + between
    assert sorted(re.findall(measured, written, re.DOTALL)) == [
        (name, f"new {name}") for name in sorted(names)
    ]
    assert re.sub(measured, "", written, flags=re.DOTALL) == re.sub(measured, "", page, flags=re.DOTALL)


def test_a_page_without_the_markers_is_refused(load):
    with pytest.raises(load("harness.peers").BenchmarkError, match="measured: threads"):
        load("harness.page").with_section("<!-- measured: threads -->\nprose", "threads", "new")


@pytest.mark.parametrize("shortcut", ["--quick", "--no-peers"])
def test_partial_figures_never_reach_the_page(load, capsys, shortcut):
    with pytest.raises(SystemExit):
        load("run").main(["--write", shortcut])
    assert "--write needs full measurements" in capsys.readouterr().err


def test_a_folder_that_is_no_environment_is_left_alone(load, tmp_path):
    peers = load("harness.peers")
    (tmp_path / "ppage" / "notes").mkdir(parents=True)
    with pytest.raises(peers.BenchmarkError, match="not a virtual environment"):
        peers.peer_python("ppage", tmp_path)
    assert (tmp_path / "ppage" / "notes").exists()
