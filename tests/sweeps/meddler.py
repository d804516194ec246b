"""A reward that can fail, end its process, and hold its run back. It notes each attempt in a diary.

`MEDDLER` names a folder for the diary. While that holds a file called `brake`, steps are slow.
"""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np

from gridfolk.rewards import RewardFunction, register_reward

CONTROL = Path(os.environ["MEDDLER"])
noted = False


class Meddler(RewardFunction):
    def __init__(self, weight=1.0, fault="none"):
        super().__init__(weight)
        if fault == "unbuildable":
            raise RuntimeError("no such part")
        self.fault, self.steps = fault, 0

    def compute(self, env):
        raise NotImplementedError

    def compute_batch(self, state, rows):
        global noted
        if not noted:
            noted = True
            with (CONTROL / "diary").open("a") as diary:
                diary.write(json.dumps({"pid": os.getpid(), "file": __file__, "step": self.steps}) + "\n")
        if (CONTROL / "brake").exists():
            time.sleep(0.2)
        self.steps += 1
        if self.steps == 5 and self.fault == "raise" and not (CONTROL / "mended").exists():
            raise RuntimeError("out of cheese")
        if self.steps == 5 and self.fault == "die":
            os._exit(7)
        if self.steps == 5 and self.fault == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        return np.full((len(rows), len(state.spec.agents)), self.weight * np.sin(self.steps))


register_reward("meddler", Meddler)
