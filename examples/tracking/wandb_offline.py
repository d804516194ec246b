"""Logs a run to Weights & Biases, offline. `wandb sync` can upload it later.

python examples/tracking/wandb_offline.py runs/tracked [STEPS]
"""

import os
import sys

os.environ["WANDB_ERROR_REPORTING"] = "false"  # Even offline, it would send crash reports.

import wandb

import gridfolk


def main(out: str, steps: float = 500_000) -> None:
    experiment = {"world": "Foraging-5x5-2p-1f-v3", "steps": steps, "pictures": False}
    logs = f"{out}_wandb"
    os.makedirs(logs, exist_ok=True)  # Without the folder, older versions log to a temporary one.
    with wandb.init(project="gridfolk", mode="offline", dir=logs, config=experiment) as run:
        result = gridfolk.train(experiment, out, callback=lambda row: run.log(row, step=row["step"]))
        run.summary["return"] = result["evaluation"]["group_return"]["agents"]
        print(f"Logged {run.summary['episodes']:,} episodes")


if __name__ == "__main__":
    main(*sys.argv[1:])
