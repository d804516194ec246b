import pytest

import gridfolk
from gridfolk.objectives import compile


@pytest.mark.parametrize("word", ["last", "Last", "LAST"])
def test_constants_have_three_spellings(word):
    monitor = compile(f"F (done & {word})")
    assert monitor.accepts([set(), {"done"}]) and not monitor.accepts([{"done"}, set()])


def test_a_built_in_objectives_class_name_stands_for_it():
    world = "chemistry__two_metabolic_cycles"
    batch = gridfolk.make_batch(world, objective="ChemFoodRewardConstraint")
    assert batch.snapshot()["settings"] == gridfolk.make_batch(world, objective="Food").snapshot()["settings"]
