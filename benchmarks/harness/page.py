"""Figures as Markdown, and their places on the page."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.peers import BenchmarkError

ABSENT = "–"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def figure(value: float) -> str:
    """Three significant digits, with no exponent: 0.0421, 12.0, 1,230."""
    scientific = f"{value:.2e}"
    decimals = max(0, 2 - int(scientific.partition("e")[2]))
    return f"{float(scientific):,.{decimals}f}"


def count(value: float) -> str:
    """Like `figure`, in thousands or millions where it can be: 620, 4.05k, 18.2M."""
    rounded = float(f"{value:.2e}")
    for unit, suffix in ((1e6, "M"), (1e3, "k")):
        if rounded >= unit:
            return figure(rounded / unit) + suffix
    return figure(value)


def times(ratio: float) -> str:
    return f"{figure(ratio)}x"


def caption(name: str, versions: Sequence[str], load: float | None) -> str:
    """The command and the machine. A load well above 1 means that other work disturbed the figures."""
    busy = "" if load is None else f", load average {load:.1f}"
    machine = f"{_processor()}, {os.cpu_count()} cores{busy}, {platform.system()}"
    software = ", ".join([f"Python {platform.python_version()}", *versions])
    return f"`python benchmarks/run.py --only {name}` on {machine}; {software}."


def load_average() -> float | None:
    return os.getloadavg()[0] if hasattr(os, "getloadavg") else None


def _processor() -> str:
    """Its name and its widest vectors, as a virtual machine gives many generations one name."""
    file = Path("/proc/cpuinfo")
    described = file.read_text() if file.exists() else ""
    named = re.search(r"model name\s*: (.*)", described)
    vectors = " with AVX-512" if "avx512bw" in described else " with AVX2" if "avx2" in described else ""
    return (named[1] if named else platform.processor() or platform.machine()) + vectors


def with_section(page: str, name: str, text: str) -> str:
    """The page with `text` between `<!-- measured: NAME -->` and the `<!-- end -->` after it."""
    opening = f"<!-- measured: {name} -->\n"
    before, _, rest = page.partition(opening)
    old, closing, after = rest.partition("<!-- end -->")
    if not closing or "<!--" in old:
        raise BenchmarkError(f"the page needs a line {opening.strip()}, and <!-- end --> after it")
    return f"{before}{opening}{text}\n{closing}{after}"
