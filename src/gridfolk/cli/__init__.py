"""The `gridfolk` command: argument parsing and printing only.

Each command imports what it needs when it runs, so that `--help` loads neither Numba nor PyTorch.
"""

from gridfolk.cli.app import main

__all__ = ["main"]
