import subprocess
import sys
from pathlib import Path

import pytest

REPLAYS = sorted(Path(__file__).parent.glob("*/run.py"))


@pytest.mark.parametrize("replay", REPLAYS, ids=lambda path: path.parent.name)
def test_the_recorded_results_hold(replay, tmp_path):
    done = subprocess.run([sys.executable, replay], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
