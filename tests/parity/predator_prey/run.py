"""Compare gridfolk's predator-prey world with results recorded from ppage 0.9.2.

    python run.py [CASE_DIR]             check gridfolk.worlds.predator_prey
    python run.py [CASE_DIR] --peer      check an installed ppage instead
    python run.py [CASE_DIR] --record    rewrite the expectations from ppage

A case is NAME.py, defining run(api), with its expectation in NAME.json.
Files whose names start with an underscore are not cases.
"""

import argparse
import importlib
import importlib.util
import json
import math
import os
import sys
import traceback
import types
from pathlib import Path

TOLERANCE = 1e-5
PEER_MODULES = ["core.agent", "core.gridworld", "rewards", "observations", "actions", "wrappers", "registry"]


def load_api(peer):
    if not peer:
        return importlib.import_module("gridfolk.worlds.predator_prey")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    names = {}
    for suffix in PEER_MODULES:
        module = importlib.import_module("ppage." + suffix)
        for name in getattr(module, "__all__", ["Agent", "GridWorldEnv"]):
            if hasattr(module, name):
                names[name] = getattr(module, name)
    return types.SimpleNamespace(**names)


def first_difference(want, got, key="result"):
    """Describe the first place where two JSON values differ, or return None."""
    if isinstance(want, dict) and isinstance(got, dict):
        for name in want:
            if name not in got:
                return f"{key}.{name}: missing"
            if found := first_difference(want[name], got[name], f"{key}.{name}"):
                return found
        extra = [name for name in got if name not in want]
        return f"{key}.{extra[0]}: not expected" if extra else None
    if isinstance(want, list) and isinstance(got, list):
        for i, (a, b) in enumerate(zip(want, got, strict=False)):
            if found := first_difference(a, b, f"{key}[{i}]"):
                return found
        return None if len(want) == len(got) else f"{key}: expected {len(want)} items, got {len(got)}"
    if type(want) in (int, float) and type(got) in (int, float):
        same = math.isclose(want, got, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    else:
        same = type(want) is type(got) and want == got
    return None if same else f"{key}: expected {want!r:.100}, got {got!r:.100}"


def run_case(path, api):
    spec = importlib.util.spec_from_file_location("case_" + path.stem, path)
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return json.dumps(module.run(api), separators=(",", ":"), default=lambda value: value.tolist())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case_dir", nargs="?", type=Path, default=Path(__file__).parent)
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()

    sys.dont_write_bytecode = True
    sys.path.insert(0, str(args.case_dir.resolve()))
    cases = [p for p in sorted(args.case_dir.glob("*.py")) if p.name != "run.py" and p.name[0] != "_"]
    matched = 0
    try:
        api = load_api(args.peer or args.record)
    except Exception as error:
        print(f"cannot import the implementation: {error!r}")
    else:
        for path in cases:
            expected = path.with_suffix(".json")
            try:
                text = run_case(path, api)
                if args.record:
                    expected.write_text(text + "\n")
                problem = first_difference(json.loads(expected.read_text()), json.loads(text))
            except Exception as error:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                problem = f"{error!r} at {Path(frame.filename).name}:{frame.lineno}"
            if problem:
                print(f"FAIL {path.stem}: {problem}")
            else:
                matched += 1
    print(f"{matched}/{len(cases)} predator-prey cases match")
    return 0 if cases and matched == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
