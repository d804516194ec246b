"""Worlds at work: in a TorchRL rollout, and under tabular Q-learning."""

from harness.bench import Bench, Side
from harness.races import Entry, Race, race_table, run_race
from sections.setups import FORAGING, PREDATOR_PREY

_ROLLOUT = {"world": FORAGING.world}
_RACES = (
    Race(
        Entry("TorchRL rollout of `GridfolkEnv`", Side("torchrl.gridfolk_rollout", _ROLLOUT), (4096,)),
        Entry("TorchRL's wrapper over lbforaging", Side("torchrl.peer_rollout", _ROLLOUT, "torchrl")),
    ),
    Race(
        Entry("Tabular `iql` on predator-prey", PREDATOR_PREY.side("training.tabular"), (1024, 4096)),
        Entry("ppage's IQL", Side("familiar.tabular_training", {}, "ppage")),
    ),
)


def measure(bench: Bench) -> list[str]:
    return [race_table([run_race(bench, race) for race in _RACES])]
