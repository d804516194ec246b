"""The whole chemistry suite at one budget, as in docs/chemistry-suite.md. Then: gridfolk report exports"""

from gridfolk.experiments import run_chemistry_experiments

SHARED = {
    "steps": 400_000,
    "seeds": 3,
    "overrides": {"evaluation": {"episodes": 500, "checkpoints": 4, "checkpoint_episodes": 50}},
}

if __name__ == "__main__":
    for objective in ("Food", "FoodThenXY"):
        run_chemistry_experiments(
            objective, variants=["base", "cer", "handcrafted", "pr2", "nash_q"], **SHARED
        )
        run_chemistry_experiments(objective, algorithms="ippo", variants="novelty", **SHARED)
