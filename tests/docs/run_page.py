"""Runs the examples of one page of the manual, in order, in the current folder.

A fence with `title="name"` is written to that file. Other `python` fences run in one namespace, and in a
`console` fence each line that starts with `$ ` must exit with 0, and print the lines below it, other
than `...`. Nothing else runs.
"""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

FENCE = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PROGRAMS = {"python": [], "gridfolk": ["-m", "gridfolk"], "pytest": ["-m", "pytest"]}


def examples(text):
    """(language, file name or None, body, first line) of each fence that takes part."""
    for fence in FENCE.finditer(text):
        title = re.search(r'title="([^"]+)"', fence[3])
        if title or fence[2] in ("python", "console"):
            yield fence[2], title and title[1], textwrap.dedent(fence[4]), text.count("\n", 0, fence.start(4))


def run_commands(body):
    for block in re.split(r"^\$ ", body.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        command, *shown = block.splitlines()
        program, *arguments = shlex.split(command, comments=True)
        ran = subprocess.run(
            [sys.executable, *PROGRAMS[program], *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert ran.returncode == 0, f"{command}\n{ran.stdout}"
        printed = [line.split() for line in ran.stdout.splitlines()]
        missing = [line for line in shown if line != "..." and line.split() not in printed]
        assert not missing, f"{command}\n{ran.stdout}\ndid not print {missing}"


def run_page(page):
    sys.path.insert(0, os.getcwd())
    namespace = {"__name__": "__main__"}
    for language, title, body, line in examples(page.read_text(encoding="utf-8")):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(body, encoding="utf-8")
        elif language == "python":
            exec(compile("\n" * line + body, str(page), "exec"), namespace)
        else:
            run_commands(body)


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
