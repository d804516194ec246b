"""The worlds as they are timed, and the peers' versions of them."""

from typing import Any, NamedTuple

from harness.bench import Side
from harness.races import Entry

SHORT_HORIZON = 100


class Setup(NamedTuple):
    title: str
    world: str
    options: dict[str, Any]
    horizon_option: str
    sizes: tuple[int, ...]
    """The batch sizes among which the best lies."""

    def but(self, title: str, **options: Any) -> "Setup":
        return self._replace(title=title, options={**self.options, **options})

    def shortened(self) -> "Setup":
        """With episodes that are short enough to play whole in a large batch."""
        return self.but(self.title, **{self.horizon_option: SHORT_HORIZON})

    def side(self, workload: str = "batch.replay") -> Side:
        return Side(workload, {"world": self.world, "options": self.options})

    def batch(self) -> Entry:
        return Entry(self.title, self.side(), self.sizes)


FORAGING = Setup("Foraging", "Foraging-8x8-2p-3f-v3", {}, "max_episode_steps", (1024, 4096, 16384))
PREDATOR_PREY = Setup(
    "Predator-prey",
    "PredatorPrey-v0",
    {"rewards": {"shaping": [{"name": "predator_distance"}]}},
    "max_steps",
    (256, 1024, 4096),
)
ECONOMY = Setup("Economy", "GatherTradeBuild-v0", {}, "episode_length", (64, 96, 128))
CHEMISTRY = Setup(
    "Chemistry", "chemistry__two_metabolic_cycles", {"num_players": 4}, "max_episode_steps", (32, 128, 512)
)
FAMILIES = (FORAGING, PREDATOR_PREY, ECONOMY, CHEMISTRY)
MONITORED_CHEMISTRY = CHEMISTRY.but("Chemistry with labels and monitors", objective={"name": "FoodThenXY"})

PPAGE = Entry("ppage", Side("familiar.grid_world", {"package": "ppage"}, "ppage"))
ECONOMIST = Entry(
    "ai-economist", Side("familiar.economy", {"package": "ai_economist.foundation"}, "economist")
)
