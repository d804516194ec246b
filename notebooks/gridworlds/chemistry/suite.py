"""What the two notebooks share: the suite's entries and budgets, as in docs/chemistry-suite.md."""

from pathlib import Path

import marimo as mo

from gridfolk.experiments import report, run_chemistry_experiments

STEPS = {"Food": 1_000_000, "FoodThenXY": 2_000_000}
ALGORITHMS = "ippo,pqn,iql"
VARIANTS = "base,cer,handcrafted,novelty,pr2,nash_q"
OVERRIDES = {"evaluation": {"episodes": 500, "checkpoints": 5, "checkpoint_episodes": 50}, "pictures": False}
PICTURES = Path(__file__).parents[3] / "docs/pictures"


def recorded(objective):
    """What the defaults gave."""
    picture = str(PICTURES / f"suite_{objective}.png")
    return mo.image(picture, caption="The twelve best entries, over seeds 0 to 2")


def settings(objective):
    given = mo.cli_args()
    return {
        "objective": objective,
        "steps": given.get("steps", STEPS[objective]),
        "seeds": given.get("seeds", 3),
        "algorithms": given.get("algorithms", ALGORITHMS).split(","),
        "variants": given.get("variants", VARIANTS).split(","),
        "out": given.get("out", "exports"),
    }


def train(settings, started):
    """In a notebook, it waits until the button is pressed. Finished runs are kept."""
    mo.stop(mo.running_in_notebook() and not started)
    runs = run_chemistry_experiments(**settings, overrides=OVERRIDES)
    page = report(runs[0].folder.parents[1])
    print(f"The report is {page}")
    return mo.iframe(page.read_text("utf-8"), height="900px")
