"""float32 arithmetic for networks, which gives the same bits on every processor.

Each sum takes its terms in a fixed order, so the width of a vector register changes nothing. Matrices are
C-contiguous, and their rows are a multiple of `LANES` long.
"""

from gridfolk.engine.jit.kernels import PLAIN
from gridfolk.engine.jit.linalg.elementary import exp, log
from gridfolk.engine.jit.linalg.plain import (
    LANES,
    aligned_zeros,
    dot,
    lowest_bit,
    product,
    sparse_outer,
    sparse_product,
)
from gridfolk.engine.jit.linalg.tiles import Tiled
from gridfolk.engine.jit.linalg.workers import run_in_parts

if not PLAIN:
    from gridfolk.engine.jit.linalg.intrinsics import dot, lowest_bit, product, sparse_outer, sparse_product
