"""Holds the two promises to release 1: its programs still run, and what it stored still opens.

    python run.py [FOLDER]             check the installed gridfolk
    python run.py [FOLDER] --record    record from it; only ever with the release itself

FOLDER/plan.json names the experiments and batches. Stored results are never edited: migrate on opening.
"""

import argparse
import functools
import json
import shutil
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path.insert(0, str(HERE))

import _stored  # noqa: E402
import _surface  # noqa: E402


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", nargs="?", default=HERE, type=Path)
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--only", default="")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    folder = args.folder.resolve()
    plan = json.loads((folder / "plan.json").read_text())
    if args.record:
        _stored.record(folder, plan)
        if plan.get("surface"):
            (folder / "surface.json").write_text(json.dumps(_surface.read(), indent=0, sort_keys=True))
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        shutil.unpack_archive(folder / "stored.tar.xz", scratch)
        checks = dict(_stored.checks(Path(scratch), plan))
        if plan.get("surface"):
            checks["surface"] = functools.partial(
                _surface.check, json.loads((folder / "surface.json").read_text())
            )
        checks = {name: check for name, check in checks.items() if args.only in name}
        failed = 0
        for name, check in checks.items():
            try:
                check()
            except Exception:
                failed += 1
                print(f"FAIL {name}\n{traceback.format_exc(limit=-2)}")
    print(f"release_1: {len(checks) - failed} passed, {failed} failed")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
