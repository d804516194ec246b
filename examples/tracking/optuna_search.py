"""Searches for a learning rate with Optuna, which stops the trials that fall behind.

python examples/tracking/optuna_search.py runs/search [TRIALS] [STEPS]
"""

import sys

import optuna

import gridfolk

SCORE = "evaluation/group_return/agents"


def main(out: str, trials: int = 12, steps: float = 300_000) -> optuna.Study:
    def objective(trial: optuna.Trial) -> float:
        def falls_behind(row: dict[str, float]) -> bool:
            if SCORE not in row:
                return False
            trial.report(row[SCORE], row["step"])
            return trial.should_prune()

        experiment = {
            "world": "Foraging-5x5-2p-1f-v3",
            "learner": {"lr": trial.suggest_float("lr", 1e-5, 3e-2, log=True)},
            "steps": steps,
            "seed": 100,  # Report the winner on other seeds than it was chosen on.
            "evaluation": {"checkpoints": 5},
            "pictures": False,
        }
        result = gridfolk.train(experiment, f"{out}/trial_{trial.number}", callback=falls_behind, quiet=True)
        if result is None:
            raise optuna.TrialPruned
        return result["evaluation"]["group_return"]["agents"]

    sampler, pruner = optuna.samplers.TPESampler(seed=0), optuna.pruners.MedianPruner(n_startup_trials=2)
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
    study.optimize(objective, int(trials))
    print(f"The best return is {study.best_value:.3f}, with {study.best_params}")
    return study


if __name__ == "__main__":
    main(*sys.argv[1:])
