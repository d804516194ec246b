"""What every layer needs: errors, typed settings, limits and files."""

import time

IMPORTED_AT = time.time()
"""When this process imported gridfolk."""
