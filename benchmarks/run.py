"""Times gridfolk and its peers side by side, and prints the tables of docs/performance.md."""

import argparse
import sys
import time
from contextlib import closing
from pathlib import Path

from harness.bench import Bench
from harness.page import caption, load_average, with_section
from harness.peers import ROOT, BenchmarkError
from sections import (
    batches,
    grids,
    growth,
    ippo,
    learners,
    plugins,
    pools,
    profiles,
    release,
    singles,
    startup,
    sweep,
    threads,
    training,
)

PAGE = ROOT / "docs" / "performance.md"
SECTIONS = {
    "batches": batches.measure,
    "plugins": plugins.measure,
    "grids": grids.measure,
    "profiles": profiles.measure,
    "singles": singles.measure,
    "training": training.measure,
    "learners": learners.measure,
    "release": release.measure,
    "pools": pools.measure,
    "threads": threads.measure,
    "growth": growth.measure,
    "startup": startup.measure,
    "sweep": sweep.measure,
    "ippo": ippo.measure,
}


def parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Sections: {', '.join(SECTIONS)}.")
    names = {"nargs": "+", "action": "extend", "choices": SECTIONS, "metavar": "SECTION", "default": []}
    parser.add_argument("--only", **names, help="run these sections alone")
    parser.add_argument("--skip", **names, help="leave these out; `ippo` takes as long as all the others")
    parser.add_argument(
        "--peers",
        type=Path,
        default=ROOT / ".peers",
        metavar="FOLDER",
        help="holds a virtual environment for each peer; missing ones are installed (default: .peers)",
    )
    parser.add_argument("--no-peers", action="store_true", help="time gridfolk alone, and install nothing")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, only to see that it all runs")
    parser.add_argument("--write", action="store_true", help="also replace the tables in docs/performance.md")
    options = parser.parse_args(arguments)
    if options.write and (options.quick or options.no_peers):
        parser.error("--write needs full measurements, so it cannot go with --quick or --no-peers")
    return options


def run_section(name: str, options: argparse.Namespace) -> str:
    peers = None if options.no_peers else options.peers.resolve()
    with closing(Bench(peers, options.quick)) as bench:
        tables = SECTIONS[name](bench)
        return "\n\n".join([*tables, caption(name, bench.versions(), load_average())])


def main(arguments: list[str] | None = None) -> int:
    """Gives 1 if a section could not be measured."""
    options, status = parse_arguments(arguments), 0
    for name in SECTIONS:
        if name in options.skip or (options.only and name not in options.only):
            continue
        began = time.perf_counter()
        try:
            text = run_section(name, options)
            print(f"## {name} ({time.perf_counter() - began:.0f} s)\n\n{text}\n", flush=True)
            if options.write:
                PAGE.write_text(with_section(PAGE.read_text("utf-8"), name, text), "utf-8")
        except BenchmarkError as error:
            print(f"{name}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
