"""`python -m gridfolk` is the `gridfolk` command."""

import sys

from gridfolk.cli import main

if __name__ == "__main__":
    sys.exit(main())
