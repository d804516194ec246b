"""Slips in layout files and in batch methods."""

import numpy as np
import pytest

import gridfolk
from gridfolk.worlds import economy
from gridfolk.worlds.economy.builtin_components.auction import ContinuousDoubleAuction
from gridfolk.worlds.economy.builtin_scenarios.from_file import LayoutFromFile
from gridfolk.worlds.economy.builtin_scenarios.layouts import load_layout

MAP = "WW @ S;\nW  @ S;\n S @W ;\n"


def read(tmp_path, text):
    (tmp_path / "map.txt").write_text(text)
    return ["".join(row) for row in load_layout(tmp_path / "map.txt", 3, 6)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ending", [";\n", "; \n", ";\t\r\n", ";\n \n", ";", "\n", "   \n"])
def test_row_endings_do_not_move_cells(tmp_path, ending):
    assert read(tmp_path, MAP.replace(";\n", ending)) == ["WW @ S", "W  @ S", " S @W "]


def test_doubtful_layouts_are_named(tmp_path):
    with pytest.warns(UserWarning, match="is empty"):
        read(tmp_path, " \n")
    with pytest.warns(UserWarning, match="line 1: 'w' is read as one bare cell"):
        read(tmp_path, MAP.lower())
    with pytest.warns(UserWarning, match="line 1: without a ';'"):
        read(tmp_path, "WW\nS;\n@;")


@economy.scenarios.add
class Slipping(LayoutFromFile):
    name = "slipping"
    slips = False

    def compute_reward_batch(self, state, rows):
        if self.slips:
            state.loc[rows] -= 1
        return super().compute_reward_batch(state, rows)


@economy.components.add
class WatchedAuction(ContinuousDoubleAuction):
    name = "WatchedAuction"

    def generate_observations_batch(self, state, rows):
        assert not state.orders.flags.writeable
        return super().generate_observations_batch(state, rows)


def test_a_reward_twin_cannot_move_agents():
    batch = gridfolk.make_batch("slipping", 2, components=["Gather", "WatchedAuction"])
    batch.reset()
    assert np.isfinite(batch.step(batch.sample_actions()).reward.all).all()
    batch.world.view(batch.arrays, 0).slips = True
    with pytest.raises(gridfolk.PluginError, match="read-only"):
        batch.step(batch.sample_actions())
