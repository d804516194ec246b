"""Run the economy oracle cases.

    python run.py [CASE_DIR] [--only TEXT] [--rng N]   check gridfolk.worlds.economy
    python run.py [CASE_DIR] --peer [--record]         check (or record from) ai-economist 1.7.1

A case is NAME.py with `run(api)`; NAME.json beside it holds the expected result. Results do not
depend on any random generator. Numbers match within 1e-5 (absolute or relative); dict order and
int/float/bool type are ignored; NaN is written "nan".
"""

import argparse
import contextlib
import importlib
import importlib.util
import io
import json
import math
import os
import random
import sys
import traceback
import types
import warnings
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path.insert(0, str(HERE))

from _stage import plain  # noqa: E402

TOLERANCE = 1e-5


def load_peer():
    """Gather the peer's names into one flat namespace shaped like gridfolk.worlds.economy."""
    warnings.simplefilter("ignore")
    with contextlib.redirect_stdout(io.StringIO()):
        top = importlib.import_module("ai_economist.foundation")
    api = types.SimpleNamespace()
    for module, names in {
        "": "scenarios components resources landmarks endogenous agents",
        ".base.base_env": "BaseEnvironment scenario_registry",
        ".base.base_component": "BaseComponent component_registry",
        ".base.base_agent": "BaseAgent agent_registry",
        ".base.world": "World",
        ".entities.resources": "Resource resource_registry",
        ".entities.landmarks": "Landmark landmark_registry",
        ".entities.endogenous": "Endogenous endogenous_registry",
        ".scenarios.utils": "rewards social_metrics",
    }.items():
        for name in names.split():
            setattr(api, name, getattr(importlib.import_module(top.__name__ + module), name))
    bundled = Path(top.__file__).resolve().parent / "scenarios/simple_wood_and_stone/map_txt"

    def make_env_instance(scenario_name, **kwargs):
        path = kwargs.get("env_layout_file", "")
        if os.path.isabs(path):  # the peer only takes paths relative to its own map folder
            kwargs["env_layout_file"] = os.path.relpath(path, bundled)
        return top.make_env_instance(scenario_name, **kwargs)

    api.make_env_instance = make_env_instance
    return api


@contextlib.contextmanager
def patched_peer(api):
    """Lend the peer the three additions of the spec's section 9, for cases that ask for them."""
    from unittest import mock

    @api.landmarks.add
    class CoinSource(api.Landmark):
        name, color, ownable, solid = "CoinSourceBlock", [0, 0, 0], False, False

    def free_cell(world):
        return tuple(random.choice(np.argwhere(world.maps.unoccupied).tolist()))

    strict = api.BaseAgent.parse_actions

    def lenient(agent, action):
        if not np.array_equal(action, agent.action_spaces):
            strict(agent, action)

    with mock.patch.object(api.resources.get("Coin"), "collectible", True):
        with mock.patch.object(api.World, "get_random_unoccupied_loc", free_cell, create=True):
            with mock.patch.object(api.BaseAgent, "parse_actions", lenient):
                yield


def first_difference(want, got, where="result"):
    if isinstance(want, dict) and isinstance(got, dict):
        for key in want:
            if key not in got:
                return f"{where}[{key!r}]: missing"
            if found := first_difference(want[key], got[key], f"{where}[{key!r}]"):
                return found
        return next((f"{where}[{key!r}]: not expected" for key in got if key not in want), None)
    if isinstance(want, list) and isinstance(got, list):
        if len(want) != len(got):
            return f"{where}: expected length {len(want)}, got {len(got)}"
        for i, pair in enumerate(zip(want, got, strict=False)):
            if found := first_difference(*pair, f"{where}[{i}]"):
                return found
        return None
    if isinstance(want, (int, float)) and isinstance(got, (int, float)):
        same = math.isclose(want, got, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    else:
        same = want == got
    return None if same else f"{where}: expected {want!r:.120}, got {got!r:.120}"


def run_case(path, api, args):
    spec = importlib.util.spec_from_file_location("economy_case_" + path.stem, path)
    case = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(case)
    np.random.seed(args.rng)
    random.seed(args.rng)
    patch = args.peer and getattr(case, "PEER_NEEDS_PATCH", False)
    with patched_peer(api) if patch else contextlib.nullcontext():
        got = plain(case.run(api))
    expected = path.with_suffix(".json")
    if args.record:
        short = json.loads(json.dumps(got), parse_float=lambda s: float(f"{float(s):.9g}"))
        expected.write_text(json.dumps(short, separators=(",", ":")) + "\n")
    return first_difference(json.loads(expected.read_text()), got)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("case_dir", nargs="?", type=Path, default=HERE)
    parser.add_argument("--peer", action="store_true", help="run against ai-economist")
    parser.add_argument("--record", action="store_true", help="with --peer: rewrite the JSON")
    parser.add_argument("--only", default="", help="only cases whose name contains this")
    parser.add_argument("--rng", type=int, default=1, help="start value of the global generators")
    args = parser.parse_args()
    if args.record and not args.peer:
        parser.error("--record needs --peer")
    paths = [
        p
        for p in sorted(args.case_dir.glob("*.py"))
        if p.name != "run.py" and not p.name.startswith("_") and args.only in p.stem
    ]
    try:
        api = load_peer() if args.peer else importlib.import_module("gridfolk.worlds.economy")
    except Exception as error:
        print(f"cannot import the implementation: {error!r}")
        print(f"0/{len(paths)} economy cases match")
        return 1
    passed = 0
    for path in paths:
        try:
            problem = run_case(path, api, args)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            problem = f"raised {error!r} at {Path(frame.filename).name}:{frame.lineno}"
        if problem:
            print(f"FAIL {path.stem}: {problem}")
        else:
            passed += 1
    print(f"{passed}/{len(paths)} economy cases match")
    return 0 if paths and passed == len(paths) else 1


if __name__ == "__main__":
    sys.exit(main())
